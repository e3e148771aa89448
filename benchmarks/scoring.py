"""Scoring beside Arc's cell-eval, in CPU seconds on one thread with the answers compared, and memory at scale.

    python benchmarks/scoring.py peer PYTHON_THAT_HAS_CELL_EVAL [--cells N] [--genes N] [--cell-level]
    python benchmarks/scoring.py memory [--cells N] [--genes N] [--depth N]

Each side runs in a fresh process, after a run on a small screen that loads and compiles what it needs. Both read the
same log-normalised files and test every held-out perturbation against the controls. Cellwright also scores its
baselines. Predictions are means, so that cell-eval has one set of cells to test, as Cellwright has; with --cell-level
they are cells, as cell-eval usually gets them, and it tests those too.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

THREADS = ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS", "POLARS_MAX_THREADS"]
os.environ.update(dict.fromkeys(THREADS, "1"))

SHARED = {"mse": "mse", "mae": "mae", "pearson_delta": "pearson_delta", "discrimination_l1": "discrimination_score_l1"}


def ours(folder: Path) -> dict[str, Any]:
    from cellwright.perturb.scoring import evaluate

    (run,) = evaluate(folder / "screen.h5ad", folder / "predicted.h5ad")
    return {
        each.perturbation: [*(each.scores["model"][metric] for metric in SHARED), each.de_genes]
        for each in run.conditions
    }


def theirs(folder: Path) -> dict[str, Any]:
    import anndata
    import polars as pl
    from cell_eval import MetricsEvaluator, metrics_registry

    real, predicted = (anndata.read_h5ad(folder / name) for name in ("held_out.h5ad", "predicted.h5ad"))
    evaluator = MetricsEvaluator(
        predicted, real, control_pert="control", pert_col="perturbation", num_threads=1, outdir=str(folder / "out")
    )
    results, _ = evaluator.compute(
        metric_configs={"discrimination_score_l1": {"exclude_target_gene": False}},
        skip_metrics=[name for name in metrics_registry.list_metrics() if name not in SHARED.values()],
        write_csv=False,
    )
    tests = pl.read_csv(folder / "out" / "real_de.csv")
    found = tests.filter((pl.col("fdr") < 0.05) & (pl.col("log2_fold_change").abs() > 0.5))["target"].to_list()
    return {
        row["perturbation"]: [*(row[metric] for metric in SHARED.values()), found.count(row["perturbation"])]
        for row in results.to_dicts()
    }


def prepare(folder: Path, cells: int, genes: int, cell_level: bool) -> None:
    """Nine perturbations in ten are held out. The predictions are another draw of the same cells' counts."""
    import anndata
    import numpy as np
    import pandas as pd

    from cellwright.perturb.simulate import write_screen

    screen = anndata.read_h5ad(write_screen(folder / "counts.h5ad", cells=cells, genes=genes))
    names = sorted(set(screen.obs["perturbation"]) - {"control"})
    kept = ~screen.obs["perturbation"].isin(names[::10]).to_numpy()
    predicted = screen[kept].copy()
    predicted.X.data = np.random.default_rng(0).poisson(predicted.X.data).astype(np.float32)
    predicted.X.eliminate_zeros()
    for each in (screen, predicted):
        each.X.data *= np.repeat(1e4 / np.asarray(each.X.sum(axis=1)).ravel(), np.diff(each.X.indptr))
        np.log1p(each.X.data, out=each.X.data)
    if not cell_level:
        rows = predicted.obs.groupby("perturbation", observed=True).indices
        means = np.vstack([np.asarray(predicted.X[each].mean(axis=0)) for each in rows.values()])
        obs = pd.DataFrame({"perturbation": list(rows)}, index=list(rows))
        predicted = anndata.AnnData(means, obs=obs, var=screen.var)
    # cell-eval takes changes from the predicted control, so that is made the true one.
    controls = screen[screen.obs["perturbation"] == "control"].copy()
    if not cell_level:
        controls = anndata.AnnData(
            np.asarray(controls.X.astype(float).mean(axis=0)), obs=controls.obs[:1], var=screen.var
        )
    predicted = anndata.concat([controls, predicted[predicted.obs["perturbation"] != "control"]])
    screen.write_h5ad(folder / "screen.h5ad")
    screen[kept].copy().write_h5ad(folder / "held_out.h5ad")
    predicted.write_h5ad(folder / "predicted.h5ad")


def side(python: str, name: str, folder: Path) -> dict[str, Any]:
    done = subprocess.run([python, __file__, "side", name, folder], capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])


def peak_gb() -> float:
    """The process's own peak: the kernel's count for `getrusage` starts from its parent's."""
    status = Path("/proc/self/status")
    if not status.exists():
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e9
    return int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e9


def run_side(name: str, folder: Path) -> None:
    work = {"ours": ours, "theirs": theirs, "baselines": baselines}[name]
    work(folder / "small")
    start = time.process_time()
    answer = work(folder)
    print(json.dumps({"seconds": time.process_time() - start, "gb": peak_gb(), "answer": answer}))


def baselines(folder: Path) -> dict[str, Any]:
    from cellwright.perturb.scoring import evaluate

    return evaluate(folder / "screen.h5ad")[0].baseline_mse


def peer(folder: Path, options: argparse.Namespace) -> None:
    import numpy as np

    prepare(folder / "small", 1000, 50, options.cell_level)
    prepare(folder, options.cells, options.genes, options.cell_level)
    sides = {"Cellwright": side(sys.executable, "ours", folder), "cell-eval": side(options.python, "theirs", folder)}
    for name, result in sides.items():
        print(f"{name:11} {result['seconds']:7.2f} s  {result['gb']:.2f} GB")
    own, other = sides.values()
    a, b = (np.array([result["answer"][name] for name in other["answer"]]) for result in (own, other))
    print(f"{other['seconds'] / own['seconds']:.1f} times as fast, on {len(a)} perturbations. Largest differences:")
    print(
        *(f"  {name} {gap:.2g}" for name, gap in zip([*SHARED, "DE genes"], abs(a - b).max(0), strict=True)), sep="\n"
    )
    np.testing.assert_allclose(a[:, :-1], b[:, :-1], rtol=1e-3, atol=1e-5)
    print(f"DE genes in all: {a[:, -1].sum():.0f} and {b[:, -1].sum():.0f}")
    np.testing.assert_allclose(a[:, -1].sum(), b[:, -1].sum(), rtol=1e-3)


def memory(folder: Path, options: argparse.Namespace) -> None:
    from cellwright.perturb.simulate import write_screen

    write_screen(folder / "small" / "screen.h5ad")
    start = time.process_time()
    path = write_screen(folder / "screen.h5ad", cells=options.cells, genes=options.genes, depth=options.depth)
    print(f"Simulated {path.stat().st_size / 1e9:.1f} GB in {time.process_time() - start:.0f} s, {peak_gb():.2f} GB")
    result = side(sys.executable, "baselines", folder)
    print(f"Profiled and scored in {result['seconds']:.0f} s, {result['gb']:.2f} GB: {result['answer']}")


def main() -> None:
    if sys.argv[1:2] == ["side"]:
        return run_side(sys.argv[2], Path(sys.argv[3]))
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    jobs = parser.add_subparsers(required=True)
    for job, cells, genes in ((peer, 100_000, 2000), (memory, 1_000_000, 20_000)):
        options = jobs.add_parser(job.__name__)
        options.set_defaults(job=job)
        options.add_argument("--cells", type=int, default=cells)
        options.add_argument("--genes", type=int, default=genes)
    jobs.choices["peer"].add_argument("python")
    jobs.choices["peer"].add_argument("--cell-level", action="store_true")
    jobs.choices["memory"].add_argument("--depth", type=int, default=1000, help="counts in a cell")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        return options.job(Path(folder), options)


if __name__ == "__main__":
    main()

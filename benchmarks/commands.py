"""Times every command by the clock, on a small and a large input, with a scripted model that takes 2 s a call.

Usage: commands.py FOLDER small|large. The large cohort is 1,000 slides by about 500 measures, and the large screen
is 100,000 cells by 20,000 genes. `literature fetch` and `demo` need downloads, so neither is here.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import anndata
import numpy as np
import pandas as pd

from cellwright.perturb.simulate import write_screen

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.panel import scripted
from support.processes import free_port, started
from support.provider import Provider, agreeable

SIZES = {"small": (40, 500, 4, 3000, 200, 20), "large": (1000, 2000, 12, 100_000, 20_000, 1000)}
CALL_SECONDS = 2
ROOT = Path(__file__).parents[1]
STUDY = """question = "What predicts survival?"
[cohort]
cells = "slides/*.parquet"
um_per_px = 1
patch_um = 350
clinical = "clinical.csv"
[outcome]
time = "time"
event = "event"
covariates = ["age"]
holdout = 0.3
"""
API = "from cellwright.flows.associate import associate; import sys, time; associate(sys.argv[1])"
API += "; start = time.time(); associate(sys.argv[1]); print(f'again in that process: {time.time() - start:.1f} s')"


def write_cohort(folder: Path, slides: int, cells: int, classes: int) -> None:
    rng, rows = np.random.default_rng(8), []
    (folder / "slides").mkdir(parents=True)
    for number in range(slides):
        shares = rng.dirichlet(np.full(classes, 4.0))
        kinds = rng.choice([f"Type{i}" for i in range(classes)], cells, p=shares)
        table = pd.DataFrame({"x": rng.uniform(0, 700, cells), "y": rng.uniform(0, 700, cells), "class": kinds})
        table.assign(size=rng.lognormal(3, 0.3, cells)).to_parquet(folder / "slides" / f"P{number}.parquet")
        rows.append(
            [f"P{number}", rng.exponential(np.exp(-3 * classes * shares[0])), rng.random() < 0.6, rng.normal(60, 9)]
        )
    pd.DataFrame(rows, columns=["patient", "time", "event", "age"]).to_csv(folder / "clinical.csv", index=False)


def write_papers(path: Path, papers: int) -> None:
    """Each has twelve sentences of this manual's words."""
    rng, words = np.random.default_rng(8), re.findall(r"[a-z]+", (ROOT / "docs" / "statistics.md").read_text("utf-8"))
    texts = (". ".join(map(" ".join, rng.choice(words, (12, 16)))) for _ in range(papers))
    path.write_text("".join(json.dumps({"_id": name, "text": text}) + "\n" for name, text in enumerate(texts)))


def report(start: float, command: Iterable[object], said: str) -> None:
    print(f"{time.monotonic() - start:6.1f} s  {' '.join(map(str, command))[:44]:44} {said.strip()[:110]}", flush=True)


def timed(*command: object, program: str = "cellwright") -> None:
    start = time.monotonic()
    done = subprocess.run([Path(sys.executable).with_name(program), *map(str, command)], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    report(start, command, done.stdout.strip().partition("\n")[0])


def biomarkers() -> None:
    timed("--help")
    for name in ("study/slides/P0.parquet", "slide.h5ad"):
        timed("inspect", name, "--um-per-px", 1)
    timed("init", "study", "--um-per-px", 1)
    Path("study/study.toml").write_text(STUDY)
    timed("doctor", "study")
    timed("measure", "study", "--panel")
    for command in ("associate", "confirm", "reprocess"):
        timed(command, "study")
    timed("-c", API, "study", program="python")
    for kind in ("anndata", "qupath", "spark"):
        timed("export", "study", kind)
    served()
    start = time.monotonic()
    shutil.rmtree("study/results/spark")
    report(start, ["removing that export, as the next new result would"], "")
    timed("discover", "study", "--ideas", "ideas.txt")
    timed("check", "study/measures/fraction_type0.py")


def served() -> None:
    start, port = time.monotonic(), free_port()
    with started(["cellwright", "serve", "--port", port], stdout=subprocess.PIPE, text=True) as server:
        report(start, ["serve"], server.stdout.readline())
        os.environ["PREFECT_API_URL"] = f"http://127.0.0.1:{port}/api"
        run = "deployment", "run", "reprocess/cellwright", "-p", f"study={Path('study').resolve()}"
        timed(*run, "--watch", "--watch-interval", 1, program="prefect")
        timed("deploy", "--pool", "lab")
        del os.environ["PREFECT_API_URL"]


def models() -> None:
    timed("inspect", "screen.h5ad")
    timed("evaluate", "screen.h5ad")
    for _ in ("plan", "script"):
        timed("design", "screen.h5ad", "--task", "task.txt", "--out", "model")
        timed("approve", "model")
    timed("autorun", "model")
    Path("wanted.txt").write_text("\n".join(json.loads(Path("model/plan.json").read_text())["splits"][0]["test"]))
    timed("predict", "model", "--perturbations", "wanted.txt")
    timed("reject", "model")
    timed("revise", "model", "--comment", "Again.")


def main(folder: Path, size: str) -> None:
    slides, cells, classes, screened, genes, papers = SIZES[size]
    folder.mkdir(parents=True)
    os.chdir(folder)
    write_cohort(Path("study"), slides, cells, classes)
    slide = pd.read_parquet("study/slides/P0.parquet").rename(index=str)
    anndata.AnnData(obs=slide[["class"]], obsm={"spatial": slide[["x", "y"]].to_numpy()}).write_h5ad("slide.h5ad")
    write_screen(Path("screen.h5ad"), "genetic", cells=screened, genes=genes, seed=8)
    write_papers(Path("papers.jsonl"), papers)
    Path("task.txt").write_text("Predict pairs.")
    Path("ideas.txt").write_text("Fraction of Type0 cells")
    os.sync()  # or else the first commands share the machine with the writing of their inputs
    panel, debating = scripted(rating=lambda *_: 7), list[float]()
    ideas = agreeable(lambda _: {"spec": {"kind": "fraction", "cells": ["Type0"], "other": []}, "python_code": None})

    def script(seen: Any) -> Any:
        debating.extend([time.monotonic()] * ("review panel" in seen.prompt))
        time.sleep(CALL_SECONDS)
        reply = (panel if "Predict pairs" in seen.prompt else ideas)(seen)
        return reply | {"classes": ["Type0"]} if "classes" in reply else reply

    with Provider() as provider:
        provider.script = script
        os.environ.update(
            CELLWRIGHT_MODEL="openai/scripted", CELLWRIGHT_BASE_URL=provider.url, CELLWRIGHT_MAX_ROUNDS="4"
        )
        os.environ["PREFECT_HOME"] = str(folder.with_name("prefect"))
        biomarkers()
        models()
    timed("literature", "index", "papers.jsonl", "--library", "library")
    timed("literature", "search", "permutation test of a hazard", "--library", "library")
    print("Rounds of the debate, the first with start-up:", np.diff(sorted(debating)[::9]).round(1), "s")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2])

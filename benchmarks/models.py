"""Held-out error of the delivered model, and of each family, against the baselines on the Norman and Papalexi subsets.

    python benchmarks/models.py DATA_FOLDER [--seeds 1 2 3] [--families linear low_rank]
    python benchmarks/models.py --scale [--cells 100000]

The delivered model is the family whose pilot is best on a fold's validation data. The blocks were developed on
simulated data and split seed 0, so report other seeds. They reshuffle the same perturbations, and are not new data.
"""

import argparse
import resource
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import fmean

import numpy as np
from scipy import stats

from cellwright.perturb import blocks
from cellwright.perturb.export import write_task
from cellwright.perturb.pilots import Pilots, build
from cellwright.perturb.recipe import GLOSSARY, Recipe
from cellwright.perturb.scoring import score
from cellwright.perturb.screen import Screen
from cellwright.perturb.simulate import write_screen
from cellwright.perturb.splits import make_splits
from cellwright.study.screen import Splitting

METRICS = ("mse", "mse_top20")
CHOSEN = "baseline chosen on validation"


def recipe(family: str) -> Recipe:
    choices = {"preprocessing": "log", "encoding": "coexpression", "loss": "mse", "training": "balanced"}
    return Recipe.model_validate(choices | {"family": family})


def accuracy(path: Path, seeds: list[int], families: list[str], folder: Path) -> None:
    screen = Screen.open(path)
    families = [family for family in families if family != "interaction" or screen.profile.combinations]
    errors: dict = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))  # predictor, metric, perturbation
    weights, baselines = defaultdict(list), set()
    for split in (split for seed in seeds for split in make_splits(screen, Splitting(folds=5, seed=seed))):
        pilots = Pilots(screen, split, folder, seconds=600)
        delivered = min(families, key=lambda family: pilots.of(recipe(family)).mse or np.inf)
        write_task(screen, split, folder, "test")
        task, requests = blocks.Task.read(folder), blocks.read_requests(folder / "requests.csv")
        for family in families:
            model = build(recipe(family))
            predictions = model.predict(model.fit(task, 0), requests)
            predictions.write_h5ad(folder / "predictions.h5ad")
            scores = score(screen, split, folder / "predictions.h5ad", "test")
            weights[family] += list(predictions.obs["model_weight"])
            shown = {family: "model"}
            if family == delivered:
                shown |= {"delivered": "model", CHOSEN: scores.best_baseline} | {n: n for n in scores.baselines}
                baselines |= set(scores.baselines)
            for name, predictor in shown.items():
                for metric in METRICS:
                    for perturbation, error in scores.errors(predictor, metric).items():
                        errors[name][metric][perturbation].append(error)

    tested = list(errors["delivered"]["mse"])
    print(f"\n{path.stem}: {len(tested)} perturbations, 5 folds, split seeds {seeds}")
    for metric in METRICS:
        table = {
            name: np.array([fmean(own[metric][each]) for each in tested])
            for name, own in errors.items()
            if len(own[metric]) == len(tested)
        }
        best = min(baselines & set(table), key=lambda name: table[name].mean())
        print(f"  {metric}: less error than {best}, the best baseline in hindsight, with a paired 95% interval")
        for name, own in sorted(table.items(), key=lambda item: item[1].mean()):
            gains = (table[best] - own) / table[best].mean()
            margin = stats.t.ppf(0.975, len(gains) - 1) * stats.sem(gains)
            weight = f"  weight {fmean(weights[name]):.2f}" if name in weights else ""
            print(f"    {name:30} {own.mean():.5f} {gains.mean():+7.1%} ± {margin:.1%}{weight}", flush=True)


def export(folder: Path, cells: int) -> None:
    screen = Screen.open(write_screen(folder / "screen.h5ad", cells=cells, genes=2000))
    write_task(screen, make_splits(screen)[0], folder, "test")


def train(folder: Path, family: str) -> None:
    start = time.process_time()
    build(recipe(family)).fit(blocks.Task.read(folder), 0)
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    print(f"{family:15} {time.process_time() - start:5.0f} CPU s {peak_mb:6} MB", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    job = parser.add_mutually_exclusive_group(required=True)
    job.add_argument("data", type=Path, nargs="?", help="the folder that holds the subsets, or one .h5ad file")
    job.add_argument("--scale", action="store_true", help="time and memory on a simulated screen of 2,000 genes")
    parser.add_argument("--cells", type=int, default=100_000)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--families", nargs="+", choices=GLOSSARY["family"], default=list(GLOSSARY["family"]))
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if given.scale:
            with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
                fresh.submit(export, Path(scratch), given.cells).result()
                for name in given.families:
                    fresh.submit(train, Path(scratch), name).result()
        else:
            for file in sorted(given.data.glob("*_subset.h5ad")) if given.data.is_dir() else [given.data]:
                accuracy(file, given.seeds, given.families, Path(scratch))

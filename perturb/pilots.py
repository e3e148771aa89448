"""Tries a recipe for seconds, on the CPU, on training and validation data alone."""

import tempfile
import threading
import time
from functools import cache, cached_property
from pathlib import Path
from statistics import fmean

import numpy as np
import pandas as pd
from pydantic import BaseModel

from ..study.errors import listed
from ..study.files import digest, write_text
from ..study.workspace import FORMAT
from . import blocks
from .compiler import block_names
from .export import write_task
from .recipe import Recipe
from .scoring import score
from .screen import Screen
from .splits import Split

MOST_CELLS, MOST_GENES = 300, 500  # the cells are those of one condition
LEVEL = 0.05  # of the one-sided paired test


class Pilot(BaseModel):
    """Mean squared errors over the validation perturbations. A pilot that failed has an `error` instead."""

    format: int = FORMAT
    mse: float | None = None
    top20_mse: float | None = None
    baselines: dict[str, float] = {}
    errors: dict[str, float] = {}  # by perturbation
    model_weight: float | None = None  # the mean share of the family in the predictions; the rest is a baseline
    unencoded: list[str] = []  # perturbations with a target that the encoding does not know
    seconds: float = 0
    error: str | None = None

    def summary(self) -> str:
        if self.mse is None:
            return f"The pilot failed: {self.error}"
        name, best = min(self.baselines.items(), key=lambda item: item[1])
        gain = 1 - self.mse / best if best else 0
        against = f"{abs(gain):.0%} {'below' if gain > 0 else 'above'}" if abs(gain) >= 0.005 else "level with"
        return (
            f"Validation MSE {self.mse:.3g} on {len(self.errors)} perturbations, {against} the best baseline "
            f"({name}, {best:.3g}). The model has {self.model_weight or 0:.0%} of the weight, and a baseline the rest."
            + (f" A target has no encoding in {listed(self.unencoded, 3)}." if self.unencoded else "")
        )

    def worse_than(self, other: "Pilot") -> bool:
        """By a paired t-test on the logarithms of the errors. A failed pilot is worse than any that ran."""
        from scipy.special import stdtr

        if self.mse is None or other.mse is None:
            return other.mse is not None
        pairs = np.array([(error, other.errors[name]) for name, error in self.errors.items() if name in other.errors])
        if len(pairs) < 2 or self.mse <= other.mse * 1.001:
            return False
        excess = np.log(pairs + 1e-12) @ [1, -1]
        statistic = excess.mean() / (excess.std(ddof=1) / len(excess) ** 0.5 + 1e-12)
        return bool(stdtr(len(excess) - 1, -statistic) < LEVEL)


class Pilots:
    """Safe to share between threads. The time limit is checked between fits, and a failure is not kept on disk."""

    def __init__(self, screen: Screen, split: Split, cache_folder: Path, seconds: float = 60, seed: int = 0) -> None:
        self.screen, self.split, self.folder, self.seconds, self.seed = screen, split, cache_folder, seconds, seed
        self._done: dict[str, Pilot] = {}
        self._turn = threading.Lock()

    def of(self, recipe: Recipe) -> Pilot:
        data = self.screen.fingerprint, self.split.train, self.split.validation
        key = digest(_source(), data, recipe.model_dump(), self.seed)
        path = self.folder / f"{key}.json"
        with self._turn:
            if key not in self._done:
                self._done[key] = pilot = (
                    Pilot.model_validate_json(path.read_bytes()) if path.exists() else self._run(recipe)
                )
                if not pilot.error and not path.exists():
                    write_text(path, pilot.model_dump_json())
            return self._done[key]

    @cached_property
    def _task(self) -> tuple[blocks.Task, pd.DataFrame]:
        with tempfile.TemporaryDirectory(prefix="cellwright-") as folder:
            write_task(self.screen, self.split, Path(folder), "validation", MOST_CELLS, MOST_GENES)
            return blocks.Task.read(Path(folder)), blocks.read_requests(Path(folder, "requests.csv"))

    def _run(self, recipe: Recipe) -> Pilot:
        (task, requests), model = self._task, build(recipe, device="cpu")
        start = time.monotonic()

        def check_time() -> None:
            if time.monotonic() - start > self.seconds:
                raise TimeoutError(f"it took more than {self.seconds:g} s.")

        try:
            predictions = model.predict(model.fit(task, self.seed, check_time), requests)
        except (TimeoutError, np.linalg.LinAlgError) as error:
            return Pilot(error=str(error), seconds=time.monotonic() - start)
        with tempfile.TemporaryDirectory(prefix="cellwright-") as folder:
            predictions.write_h5ad(path := Path(folder, "predictions.h5ad"))
            evaluation = score(self.screen, self.split, path, "validation", MOST_GENES)
        obs, errors = predictions.obs, evaluation.errors()
        return Pilot(
            mse=evaluation.model_mse,
            top20_mse=fmean(evaluation.errors(metric="mse_top20").values()),
            baselines=evaluation.baseline_mse,
            errors=errors,
            model_weight=fmean(obs["model_weight"]),
            unencoded=sorted(set(obs["perturbation"][obs["note"] != ""])),
            seconds=time.monotonic() - start,
        )


def build(recipe: Recipe, folds: int = 5, device: str | None = None) -> blocks.Model:
    """The model that the recipe's script builds."""
    chosen = {field: getattr(blocks, name)() for field, name in block_names(recipe).items()}
    return blocks.Model(**chosen, folds=folds, device=device)


@cache
def _source() -> str:
    """Changes with the code that makes a pilot."""
    here = Path(__file__).parent
    return digest(
        [path.read_text(encoding="utf-8") for path in sorted([*here.glob("*.py"), *here.glob("blocks/*.py")])]
    )

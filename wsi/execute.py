"""Runs a measure's code over a slide's patches. This is what the sandbox calls, and what runs specs outside it."""

import contextlib
import functools
import importlib
import math
import re
import tempfile
from collections.abc import Callable
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from pydantic import BaseModel

from . import simulate, store
from .library import graphs
from .patch import Patch
from .readers.pictures import open_picture
from .slide import Slide
from .spark import running
from .spark.contract import Presentation
from .spark.view import Pixels
from .vocabulary import Vocabulary

Columns = dict[str, list[float] | None]  # None for one that is not numeric

PRELOADED = ("pandas", "scipy.spatial", f"{__package__}.probes.running")
MOST_PARAMETERS = 200
NAME = re.compile(r"\w.{0,99}")


def evaluate(code: str, slide: Slide) -> dict[str, list[float]]:
    """Each parameter's value in each patch. Infinite values, and those that a patch leaves out, are NaN."""
    measure = _load(code)
    values: dict[str, list[float]] = {}
    with np.errstate(all="ignore"):
        for number, patch in enumerate(slide.patches):
            result = measure(patch)
            if not isinstance(result, dict):
                raise TypeError(f"measure() must return a dict of names and numbers, not a {type(result).__name__}.")
            for name, value in result.items():
                if type(value) is not float and not isinstance(value, Real | np.bool_ | None):
                    raise TypeError(f'The parameter "{name}" must be one number, not a {type(value).__name__}.')
                if name not in values:
                    values[name] = [math.nan] * len(slide.patches)
                    check_names(values)
                if value is not None and math.isfinite(value):
                    values[name][number] = float(value)
    return values


class Function(BaseModel):
    """Code in our contract or, with `spark`, in SPARK's."""

    code: str
    spark: Presentation | None = None

    def on(self, slide: Slide, pixels: Pixels | None = None, *, simulated: bool = False) -> Columns:
        if self.spark:
            return running.evaluate(self.code, slide, self.spark, running.painted if simulated else pixels)
        return dict(evaluate(self.code, slide))


def check_names(values: dict[Any, Any]) -> None:
    if len(values) > MOST_PARAMETERS:
        raise ValueError(f"A measure may return at most {MOST_PARAMETERS} parameters.")
    if not all(isinstance(name, str) and NAME.fullmatch(name) and name.isprintable() for name in values):
        raise ValueError(
            "A parameter's name must be at most 100 printable characters, and start with a letter or digit."
        )


def in_sandbox(
    function: dict[str, Any], folder: str, vocabulary: dict[str, Any], image: str | None = None, um_per_px: float = 1
) -> Columns:
    slide = Slide(folder, Vocabulary.model_validate(vocabulary))
    with open_picture(Path(image)) if image else contextlib.nullcontext() as picture:
        return Function.model_validate(function).on(slide, running.scanned(picture, um_per_px) if picture else None)


def warm_up() -> None:
    """Loads every kernel, so that no sandboxed process spends its time limit on that, or needs to write a cache."""
    for module in PRELOADED:
        importlib.import_module(module)
    cells, regions = simulate.like(Vocabulary(classes=["a", "b"]), size_um=100)
    with tempfile.TemporaryDirectory() as root:
        cells = Slide(store.write(Path(root), cells, 1, math.inf, regions).folder).patches[0].cells()
        _ = cells.count_within(10), cells.distance_to(), cells.feature("solidity"), graphs.radius_graph(cells, 10)
        cells.slide.lattice.covered_by(shapely.box(0, 0, 1, 1))


@functools.lru_cache(maxsize=8192)
def _load(code: str) -> Callable[[Patch], object]:
    namespace: dict[str, Any] = {"__name__": "measure"}
    exec(compile(code, "<measure>", "exec"), namespace)
    if not callable(namespace.get("measure")):
        raise TypeError("The file must define measure(patch).")
    return namespace["measure"]

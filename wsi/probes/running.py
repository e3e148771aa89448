"""Runs one function over the scenes. This is what the sandbox calls."""

import contextlib
import time
from typing import Any

from pydantic import BaseModel

from ..execute import Function
from ..slide import Slide
from ..vocabulary import Vocabulary

SLOW_SECONDS = 0.04  # below it, fixed costs hide how the time grows
STEEP = 9.5  # for four times the cells: linear is 4, and all pairs 16
SETTLED_SECONDS = 0.15


class Roles(BaseModel):
    """The names that the scenes' numbered classes, compartments and markers take for one function."""

    classes: list[str]
    compartments: list[str]
    markers: list[str]
    vocabulary: Vocabulary

    def open(self, folder: str) -> Slide:
        slide = Slide(folder, self.vocabulary)
        slide.classes = [self.classes[int(number)] for number in slide.classes]
        slide.compartments = (
            [self.compartments[int(number)] for number in slide.compartments] if self.compartments else []
        )
        slide.values = [self.markers[int(number)] for number in slide.values]
        slide.features += slide.values
        return slide


class Observed(BaseModel):
    values: dict[str, list[dict[str, float | None]]] = {}  # by scene and replicate; None if it is not a number
    errors: dict[str, str] = {}
    seconds: list[float] = []  # as the cells grow fourfold


def observe(function: dict[str, Any], roles: dict[str, Any], scenes: dict[str, list[str]]) -> dict[str, Any]:
    """Stops early if the function fails on plain tissue, or is too slow for the rest to be worth the wait."""
    run, names, observed = Function.model_validate(function), Roles.model_validate(roles), Observed()

    def values(folder: str) -> dict[str, float | None]:
        columns = run.on(slide := names.open(folder), simulated=True)
        slide.release()
        return {name: column[-1] if column else None for name, column in columns.items()}

    def seconds(folder: str) -> float:
        start = time.process_time()
        values(folder)
        return time.process_time() - start

    growing = scenes.pop("growing")
    observed.values["base"] = [values(growing[0])]  # an error here is the function's plain failure
    for folder in growing:
        observed.seconds.append(seconds(folder))
        if is_steep(observed.seconds) and observed.seconds[-1] < 1:  # a stray pause must not decide it
            observed.seconds[-1] = min(observed.seconds[-1], seconds(folder), seconds(folder))
        if is_steep(observed.seconds):
            return observed.model_dump()
        if (
            len(observed.seconds) > 1
            and observed.seconds[-1] > SETTLED_SECONDS
            and observed.seconds[-1] < 6 * observed.seconds[-2]
        ):
            break
    for scene, folders in scenes.items():
        try:
            observed.values[scene] = [values(folder) for folder in folders]
        except Exception as error:
            observed.errors[scene] = f"{type(error).__name__}: {str(error)[:300]}"
    return observed.model_dump()


def is_steep(seconds: list[float]) -> bool:
    return len(seconds) > 1 and seconds[-1] > SLOW_SECONDS and seconds[-1] > STEEP * seconds[-2]


class _Asked(Slide):
    """Answers to any name, and notes it."""

    asked: dict[str, dict[str, None]]

    def _place(self, what: str, name: str, own: list[str], known: list[str]) -> int | None:
        self.asked[what][name] = None
        return list(self.asked[what]).index(name) % len(own)

    def feature(self, name: str) -> Any:
        return (
            super().feature(name)
            if name in self.features
            else self.column(f"value{self._place('feature', name, self.values, [])}")
        )


def names_used(function: dict[str, Any], folder: str) -> dict[str, list[str]]:
    """The classes, compartments and markers that a function asks for, to probe one that comes with no study."""
    slide = _Asked(folder)
    slide.asked = {"class": {}, "compartment": {}, "feature": {}}
    with contextlib.suppress(Exception):  # the probes meet it again, and report it
        Function.model_validate(function).on(slide, simulated=True)
    return {what: list(names) for what, names in slide.asked.items()}

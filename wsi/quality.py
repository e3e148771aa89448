"""Slides that stand out from their cohort. They are named, not removed: that is a person's decision."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..study.records import SlideRecord

FEWEST_SLIDES = 3


class Check(NamedTuple):
    words: str
    value: Callable[[SlideRecord], float | None]
    plausible: tuple[float, float]
    fold: float  # how far from the cohort's median an outlier is, at least
    deviations: float  # and by how many robust SDs of the logarithm
    advice: str


CHECKS = [
    # Half or twice the scale changes an area fourfold, however many slides it happened to.
    Check("median nucleus {} µm²", lambda slide: slide.nucleus_um2, (8, 400), 2.5, 0, "Is its scale right?"),
    Check(
        "{} cells/mm²",
        lambda slide: slide.cells / slide.area_mm2,
        (20, 40_000),
        3,
        3.5,
        "Are its scale and mask right?",
    ),
    Check(
        "{} mm² of tissue", lambda slide: slide.area_mm2, (0, np.inf), 3, 3.5, "Is the file whole, and the scale right?"
    ),
]


def outliers(slides: list[SlideRecord]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for check in CHECKS:
        values = {slide.name: value for slide in slides if (value := check.value(slide)) and value > 0}
        if not values:
            continue
        logarithms = np.log(list(values.values()))
        middle = np.quantile(logarithms, 0.5, method="lower")
        apart = np.abs(logarithms - middle)
        unusual = (apart >= np.log(check.fold)) & (apart >= check.deviations * 1.4826 * np.median(apart))
        for (name, value), stands_out in zip(values.items(), unusual, strict=True):
            if stands_out and (len(values) >= FEWEST_SLIDES or not check.deviations):
                against = f"against a median of {_rounded(np.exp(middle))}"
            elif not check.plausible[0] <= value <= check.plausible[1]:
                against = "which is implausible"
            else:
                continue
            found.setdefault(name, []).append(f"{check.words.format(_rounded(value))}, {against}. {check.advice}")
    return found


def _rounded(value: float) -> str:
    return f"{float(f'{value:.3g}'):,g}"

"""Specs of a number that each cell has: its shape, or a column such as a marker's level."""

from typing import Literal

from ..shape import SHAPES, Feature
from ..vocabulary import Vocabulary
from .base import Spec, literal

STATISTICS = {"mean": "mean", "median": "median", "sd": "standard deviation of", "cv": "coefficient of variation of"}


def describe(feature: str) -> Feature:
    return SHAPES.get(feature) or Feature(feature, f"as {feature}")


class FeatureSummary(Spec):
    summary = "a statistic of one feature, such as nuclear size or shape, over `cells`"

    kind: Literal["feature_summary"] = "feature_summary"
    cells: tuple[str, ...] = ()
    feature: str
    statistic: Literal["mean", "median", "sd", "cv"] = "mean"

    @classmethod
    def applies_to(cls, vocabulary: Vocabulary) -> bool:
        return bool(vocabulary.features)

    @property
    def unit(self) -> str:
        return "ratio" if self.statistic == "cv" else describe(self.feature).unit

    def phrase(self) -> str:
        return f"{STATISTICS[self.statistic]} {describe(self.feature).words} of {self.subject()}"

    def detail(self) -> str:
        few = "fewer than two such cells have" if self.statistic in ("sd", "cv") else "no such cell has"
        return f"{describe(self.feature).formula} Undefined where {few} a value.".lstrip()

    def name_parts(self) -> list[str]:
        return [self.statistic, self.feature, *self.cells]

    def body(self) -> list[str]:
        return [f"cells = {self.select(self.cells)}", f"{self.statistic}(cells.feature({literal(self.feature)}))"]

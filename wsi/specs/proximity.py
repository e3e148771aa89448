"""Specs of which cells lie near which."""

from typing import Literal

from ..vocabulary import Vocabulary
from .base import DISTANCES, Population, Radius, Spec, cells_words


class NearestDistance(Spec):
    summary = "mean or median µm from each of `cells` to the nearest of `other`"

    kind: Literal["nearest_distance"] = "nearest_distance"
    other: Population
    statistic: Literal["mean", "median"] = "mean"

    @property
    def unit(self) -> str:
        return "µm"

    def phrase(self) -> str:
        return f"{self.statistic} distance from {self.subject()} to the nearest {cells_words(self.other, 'cell')}"

    def detail(self) -> str:
        return f"{DISTANCES} Undefined where the patch has none of the former or the slide none of the latter."

    def name_parts(self) -> list[str]:
        return [self.statistic, "distance", *self.cells, "to", *self.other]

    def body(self) -> list[str]:
        return [f"cells = {self.select(self.cells)}", f"{self.statistic}(cells.distance_to({self.of(self.other)}))"]


class Within(Spec):
    """A spec about the cells of `other` within a radius."""

    other: Population
    radius_um: Radius

    def detail(self) -> str:
        return f"{DISTANCES} Undefined where the patch has no {self.subject()}."

    @property
    def radius(self) -> str:
        return f"{self.radius_um:.10g}"

    def neighbours(self, cells: str) -> str:
        return f"{cells}.count_within({self.radius}, of={self.of(self.other)})"


class ShareWithNeighbour(Within):
    summary = "share of `cells` that have at least one of `other` within `radius_um`"

    kind: Literal["share_with_neighbour"] = "share_with_neighbour"

    @property
    def unit(self) -> str:
        return "fraction"

    def phrase(self) -> str:
        return f"share of {self.subject()} with at least one {cells_words(self.other, 'cell')} within {self.radius} µm"

    def name_parts(self) -> list[str]:
        return ["share", *self.cells, "near", *self.other, f"{self.radius}um"]

    def body(self) -> list[str]:
        return [f"cells = {self.select(self.cells)}", f"mean({self.neighbours('cells')} > 0)"]


class NeighbourCount(Within):
    summary = "mean number of `other` within `radius_um` of each of `cells`"

    kind: Literal["neighbour_count"] = "neighbour_count"

    @property
    def unit(self) -> str:
        return "cells per cell"

    def phrase(self) -> str:
        around = f"each {cells_words(self.cells, 'cell')}{self.where()}"
        return f"mean number of {cells_words(self.other)} within {self.radius} µm of {around}"

    def name_parts(self) -> list[str]:
        return ["count", *self.other, "around", *self.cells, f"{self.radius}um"]

    def body(self) -> list[str]:
        return [f"cells = {self.select(self.cells)}", f"mean({self.neighbours('cells')})"]


class Mixing(Within):
    summary = "pairs of one of `cells` and one of `other` within `radius_um`, over such pairs of two of `other`"

    kind: Literal["mixing"] = "mixing"

    @classmethod
    def applies_to(cls, vocabulary: Vocabulary) -> bool:
        return len(vocabulary.classes) > 1

    @property
    def unit(self) -> str:
        return "ratio"

    def check(self) -> None:
        self.require_apart(self.other)

    def phrase(self) -> str:
        pair = f"{cells_words(self.cells)} with {cells_words(self.other)}"
        return f"mixing score of {pair} at {self.radius} µm{self.where()}"

    def detail(self) -> str:
        return (
            "Unordered pairs of one of each within that distance, over such pairs of two of the latter "
            f"(Keren et al. 2018). {DISTANCES} Undefined where there is no pair of the latter."
        )

    def name_parts(self) -> list[str]:
        return ["mixing", *self.cells, "with", *self.other, f"{self.radius}um"]

    def body(self) -> list[str]:
        return [
            f"mixed_pairs = {self.neighbours(self.select(self.cells))}.sum()",
            f"like_pairs = {self.neighbours(self.select(self.other))}.sum() / 2",
            "ratio(mixed_pairs, like_pairs)",
        ]

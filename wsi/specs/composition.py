"""Specs of how many cells there are."""

from typing import Literal

from ..vocabulary import Vocabulary
from .base import Population, Spec, cells_words


class Density(Spec):
    summary = "`cells` per mm² of tissue"
    uses_area = True

    kind: Literal["density"] = "density"
    cells: tuple[str, ...] = ()

    @property
    def unit(self) -> str:
        return "cells/mm²"

    def phrase(self) -> str:
        return f"density of {self.subject()}"

    def detail(self) -> str:
        area = f"the {self.compartment} compartment" if self.compartment else "tissue"
        return f"Their number per mm² of {area}. Undefined where the patch has none of it."

    def name_parts(self) -> list[str]:
        return ["density", *self.cells]

    def body(self) -> list[str]:
        return [f"patch.density({self.arguments(self.cells)})"]


class Fraction(Spec):
    summary = "`cells` as a share of all cells"

    kind: Literal["fraction"] = "fraction"
    other: tuple[str, ...] = ()

    @classmethod
    def applies_to(cls, vocabulary: Vocabulary) -> bool:
        return len(vocabulary.classes) > 1

    @property
    def unit(self) -> str:
        return "fraction"

    def check(self) -> None:
        if self.other and not set(self.classes(self.cells)) < set(self.classes(self.other)):
            raise ValueError("A fraction's cells must be some, and not all, of those that it is taken among.")

    def phrase(self) -> str:
        return f"fraction of {cells_words(self.cells)} among {cells_words(self.other)}{self.where()}"

    def detail(self) -> str:
        return "Undefined where the patch has none of the latter."

    def name_parts(self) -> list[str]:
        return ["fraction", *self.cells, *(["of", *self.other] if self.other else [])]

    def body(self) -> list[str]:
        return [
            f"cells = {self.select(self.cells)}",
            f"among = {self.select(self.other)}",
            "ratio(len(cells), len(among))",
        ]


class Ratio(Spec):
    summary = "the number of `cells` divided by the number of `other`"

    kind: Literal["ratio"] = "ratio"
    other: Population

    @classmethod
    def applies_to(cls, vocabulary: Vocabulary) -> bool:
        return len(vocabulary.classes) > 1

    @property
    def unit(self) -> str:
        return "ratio"

    def check(self) -> None:
        self.require_apart(self.other)

    def phrase(self) -> str:
        return f"ratio of {cells_words(self.cells)} to {cells_words(self.other)}{self.where()}"

    def detail(self) -> str:
        return "A ratio of their numbers. Undefined where the patch has none of the latter."

    def name_parts(self) -> list[str]:
        return ["ratio", *self.cells, "to", *self.other]

    def body(self) -> list[str]:
        return [
            f"cells = {self.select(self.cells)}",
            f"other = {self.select(self.other)}",
            "ratio(len(cells), len(other))",
        ]

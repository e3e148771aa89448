"""Specs of how many cells there are."""

from typing import Literal

from .base import Form, Population, Spec


class Density(Spec):
    summary = "`cells` per mm² of tissue"
    uses_area = True
    form = Form(
        "density_{cells}",
        "density of {cells}{where}",
        "Their number per mm² of the tissue{where}. Undefined where the patch has none of it.",
        "cells/mm²",
        "patch.density({arguments})",
    )

    kind: Literal["density"] = "density"
    cells: tuple[str, ...] = ()


class Fraction(Spec):
    summary = "`cells` as a share of all cells"
    fewest_classes = 2
    form = Form(
        "fraction_{cells}",
        "fraction of {cells} among {other}{where}",
        "Undefined where the patch has none of the latter.",
        "fraction",
        "cells = {cells}; among = {other}; ratio(len(cells), len(among))",
    )

    kind: Literal["fraction"] = "fraction"
    other: tuple[str, ...] = ()

    def chosen_form(self) -> Form:
        return self.form._replace(name="fraction_{cells}_of_{other}") if self.other else self.form

    def check(self) -> None:
        if self.other and not set(self.classes(self.cells)) < set(self.classes(self.other)):
            raise ValueError("A fraction's cells must be some, and not all, of those that it is taken among.")


class Ratio(Spec):
    summary = "the number of `cells` divided by the number of `other`"
    fewest_classes = 2
    apart = True
    form = Form(
        "ratio_{cells}_to_{other}",
        "ratio of {cells} to {other}{where}",
        "A ratio of their numbers. Undefined where the patch has none of the latter.",
        "ratio",
        "cells = {cells}; other = {other}; ratio(len(cells), len(other))",
    )

    kind: Literal["ratio"] = "ratio"
    other: Population


class Diversity(Spec):
    summary = "how evenly `cells` are spread over the classes"
    fewest_classes = 2
    form = Form(
        "{index}_{cells}",
        "{index} index of the classes of {cells}{where}",
        "With p the share of each class of the cohort, Shannon's is −Σ p ln p, Simpson's 1 − Σ p², and Gini's their "
        "inequality. Undefined with no cell.",
        "index",
        "cells = {cells}; {index}(cells.counts())",
    )

    kind: Literal["diversity"] = "diversity"
    cells: tuple[str, ...] = ()
    index: Literal["shannon", "simpson", "gini"] = "shannon"

    def check(self) -> None:
        if len(self.classes(self.cells)) == 1:
            raise ValueError("Diversity needs several classes, or none for all.")

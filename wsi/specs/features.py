"""Specs of a number that each cell has: its shape, its stain, or a column such as a marker's level."""

from typing import Literal

from ..vocabulary import Vocabulary
from .base import Form, Radius, Spec, Threshold

STATISTICS = {"mean": "mean", "median": "median", "sd": "standard deviation of", "cv": "coefficient of variation of"}
SPATIAL = {
    "moran": ("Moran's I of", "Near 0 at random, and positive where neighbours are alike.", "index", "morans_i({})"),
    "geary": ("Geary's C of", "Near 1 at random, and lower where neighbours are alike.", "index", "gearys_c({})"),
    "lag": ("mean spatial lag of", "A cell's lag is its neighbours' mean.", "{feature.unit}", "mean(spatial_lag({}))"),
    "hot_spots": (
        "share in hot spots of",
        "A hot spot has a Getis–Ord Gi* of at least 1.96 against the whole slide.",
        "fraction",
        "share_above(getis_ord({}), 1.96)",
    ),
}
NO_VALUE = "{feature.formula} Undefined where no such cell has a value."


class OfFeature(Spec):
    cells: tuple[str, ...] = ()
    feature: str


class FeatureSummary(OfFeature):
    summary = "a statistic of one feature, such as nuclear size or shape, over `cells`"

    kind: Literal["feature_summary"] = "feature_summary"
    statistic: Literal["mean", "median", "sd", "cv"] = "mean"

    def chosen_form(self) -> Form:
        return Form(
            "{statistic}_{feature}_{cells}",
            STATISTICS[self.statistic] + " {feature.words} of {cells}{where}",
            NO_VALUE.replace("no such cell has", "fewer than two have") if self.statistic in ("sd", "cv") else NO_VALUE,
            "ratio" if self.statistic == "cv" else "{feature.unit}",
            "cells = {cells}; {statistic}(cells.feature({feature}))",
        )


class PositiveShare(OfFeature):
    summary = "share of `cells` whose feature reaches a threshold that the idea gives"
    form = Form(
        "share_{cells}_{feature}_from_{threshold}",
        "share of {cells}{where} with {feature.words} of at least {threshold}",
        NO_VALUE,
        "fraction",
        "cells = {cells}; share_above(cells.feature({feature}), {threshold})",
    )

    kind: Literal["positive_share"] = "positive_share"
    threshold: Threshold


class HScore(OfFeature):
    summary = "H-score of a feature over `cells`, at three rising thresholds that the idea gives"
    form = Form(
        "h_score_{feature}_{cells}_{weak}_{moderate}_{strong}",
        "H-score of {feature.words} in {cells}{where} at {weak}, {moderate} and {strong}",
        f"The per cents of cells that reach each threshold, added up. {NO_VALUE}",
        "0 to 300",
        "cells = {cells}; h_score(cells.feature({feature}), {weak}, {moderate}, {strong})",
    )

    kind: Literal["h_score"] = "h_score"
    weak: Threshold
    moderate: Threshold
    strong: Threshold

    def check(self) -> None:
        if not self.weak < self.moderate < self.strong:
            raise ValueError("An H-score's thresholds must rise.")


class Autocorrelation(OfFeature):
    summary = "whether a feature is alike among `cells` within `radius_um` of each other"

    kind: Literal["autocorrelation"] = "autocorrelation"
    radius_um: Radius
    statistic: Literal["moran", "geary", "lag", "hot_spots"] = "moran"

    def chosen_form(self) -> Form:
        words, meaning, unit, call = SPATIAL[self.statistic]
        return Form(
            "{statistic}_{feature}_{cells}_{radius_um}um",
            words + " {feature.words} among {cells}{where} within {radius_um} µm",
            meaning + " Neighbours are of the same classes, in any patch. Undefined where there are none with a value.",
            unit,
            "cells = {cells}; " + call.format("cells, {feature}, {radius_um}"),
        )


class Alignment(Spec):
    summary = "how parallel the nuclei of `cells` are to those within `radius_um`"
    form = Form(
        "alignment_{cells}_{radius_um}um",
        "alignment of the nuclei of {cells}{where} within {radius_um} µm",
        "The mean cosine of twice the angle between neighbours' major axes: 1 is parallel and 0 random. Neighbours are "
        "of the same classes, in any patch. Undefined where there are none.",
        "−1 to 1",
        "cells = {cells}; mean(alignment(cells, {radius_um}))",
    )

    kind: Literal["alignment"] = "alignment"
    cells: tuple[str, ...] = ()
    radius_um: Radius

    @classmethod
    def applies_to(cls, vocabulary: Vocabulary) -> bool:
        return "orientation_deg" in vocabulary.features

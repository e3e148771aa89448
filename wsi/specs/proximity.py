"""Specs of which cells lie near which."""

from typing import Literal

from .base import DISTANCES, Form, Population, Radius, Spec

NO_CELLS = f"{DISTANCES} Undefined where the patch has no {{cells}}{{where}}."


class NearestDistance(Spec):
    summary = "mean or median µm from each of `cells` to the nearest of `other`"
    form = Form(
        "{statistic}_distance_{cells}_to_{other}",
        "{statistic} distance from {cells}{where} to the nearest {one}",
        f"{DISTANCES} Undefined where the patch has none of the former or the slide none of the latter.",
        "µm",
        "cells = {cells}; {statistic}(cells.distance_to({of}))",
    )

    kind: Literal["nearest_distance"] = "nearest_distance"
    other: Population
    statistic: Literal["mean", "median"] = "mean"


class Within(Spec):
    """A spec about the cells of `other` within a radius."""

    other: Population
    radius_um: Radius


class ShareWithNeighbour(Within):
    summary = "share of `cells` that have at least one of `other` within `radius_um`"
    form = Form(
        "share_{cells}_near_{other}_{radius_um}um",
        "share of {cells}{where} with at least one {one} within {radius_um} µm",
        NO_CELLS,
        "fraction",
        "cells = {cells}; mean(cells.count_within({radius_um}, of={of}) > 0)",
    )

    kind: Literal["share_with_neighbour"] = "share_with_neighbour"


class NeighbourCount(Within):
    summary = "mean number of `other` within `radius_um` of each of `cells`"
    form = Form(
        "count_{other}_around_{cells}_{radius_um}um",
        "mean number of {other} within {radius_um} µm of each {cell}{where}",
        NO_CELLS,
        "cells per cell",
        "cells = {cells}; mean(cells.count_within({radius_um}, of={of}))",
    )

    kind: Literal["neighbour_count"] = "neighbour_count"


class NeighbourhoodShare(Within):
    summary = "share of `other` among all the neighbours within `radius_um` of `cells`"
    fewest_classes = 2
    form = Form(
        "share_{other}_around_{cells}_{radius_um}um",
        "share of {other} among the neighbours within {radius_um} µm of {cells}{where}",
        f"All their neighbours are pooled. {DISTANCES} Undefined where they have none.",
        "fraction",
        "cells = {cells}; ratio(cells.count_within({radius_um}, of={of}).sum(), cells.count_within({radius_um}).sum())",
    )

    kind: Literal["neighbourhood_share"] = "neighbourhood_share"


class Mixing(Within):
    summary = "pairs of one of `cells` and one of `other` within `radius_um`, over such pairs of two of `other`"
    fewest_classes = 2
    apart = True
    form = Form(
        "mixing_{cells}_with_{other}_{radius_um}um",
        "mixing score of {cells} with {other} at {radius_um} µm{where}",
        "Unordered pairs of one of each within that distance, over such pairs of two of the latter "
        f"(Keren et al. 2018). {DISTANCES} Undefined where there is no pair of the latter.",
        "ratio",
        "mixed_pairs = {cells}.count_within({radius_um}, of={of}).sum(); "
        "like_pairs = {other}.count_within({radius_um}, of={of}).sum() / 2; ratio(mixed_pairs, like_pairs)",
    )

    kind: Literal["mixing"] = "mixing"


class CoOccurrence(Within):
    summary = "how much likelier `other` is within `radius_um` of `cells` than near any cell"
    fewest_classes = 2
    located = False
    form = Form(
        "cooccurrence_{other}_around_{cells}_{radius_um}um",
        "co-occurrence of {other} within {radius_um} µm of {cells}",
        f"Their share among those neighbours, over their share among the neighbours of all cells. {DISTANCES} "
        "Undefined where either is absent.",
        "ratio",
        "co_occurrence(patch, {classes}, {of}, {radius_um})",
    )

    kind: Literal["co_occurrence"] = "co_occurrence"


class Enrichment(Within):
    summary = "excess of pairs of `cells` and `other` within `radius_um` over what shuffling the classes would give"
    fewest_classes = 2
    located = False
    form = Form(
        "enrichment_{cells}_with_{other}_{radius_um}um",
        "neighbourhood enrichment of {cells} with {other} at {radius_um} µm",
        "The z-score of their pairs within the patch against shuffled classes, over the root of the patch's cells so "
        "that it does not grow with area. Undefined where either is absent.",
        "z/√cells",
        "ratio(enrichment(patch, {classes}, {of}, {radius_um}), len(patch.cells()) ** 0.5)",
    )

    kind: Literal["enrichment"] = "enrichment"

    def check(self) -> None:
        super().check()
        first, second = set(self.classes(self.cells)), set(self.classes(self.other))
        if first != second and first & second:
            raise ValueError("Enrichment needs two populations that are the same, or share no class.")


class NicheShare(Within):
    summary = "share of `cells` around which, within `radius_um`, `other` is the commonest"
    fewest_classes = 2
    form = Form(
        "share_{cells}_in_{other}_niche_{radius_um}um",
        "share of {cells}{where} whose commonest neighbours within {radius_um} µm are {other}",
        NO_CELLS,
        "fraction",
        "cells = {cells}; mean(cells.in_niche({of}, {radius_um}))",
    )

    kind: Literal["niche_share"] = "niche_share"


class HotSpots(Within):
    summary = "share of `cells` that lie in a hot spot of `other`, judged within `radius_um`"
    fewest_classes = 2
    form = Form(
        "share_{cells}_in_{other}_hot_spot_{radius_um}um",
        "share of {cells}{where} in a hot spot of {other} at {radius_um} µm",
        f"A hot spot has a Getis–Ord Gi* of at least 1.96 against the whole slide. {NO_CELLS}",
        "fraction",
        "cells = {cells}; share_above(hot_spots(cells, {of}, {radius_um}), 1.96)",
    )

    kind: Literal["hot_spots"] = "hot_spots"

"""Specs of how cells are arranged: point patterns, graphs and clusters."""

from typing import Annotated, Literal

from pydantic import Field

from .base import DISTANCES, Form, Radius, Spec
from .proximity import Within

INTERIOR = "What lies nearer than that to the tissue's edge is left out. Undefined where nothing is left."
RIPLEY = {
    "k": ("Ripley's K", "Their mean number within the radius over their density in the patch.", "µm²", "ripley_k"),
    "l": ("Ripley's L", "It is √(K / π) less the radius: 0 at random, positive if clustered.", "µm", "ripley_l"),
    "g": ("Ripley's G", "The share of the latter with one of the former within the radius.", "fraction", "ripley_g"),
    "pcf": (
        "pair correlation",
        "Their density from 0.8 to 1.2 radii over that in the patch.",
        "ratio",
        "pair_correlation",
    ),
}
GRAPHS = {
    "radius": ("the graph that joins those within {size} µm", "radius_graph"),
    "knn": ("the graph of their {size} nearest neighbours", "knn_graph"),
    "delaunay": ("their Delaunay graph with edges up to {size} µm", "delaunay_graph"),
}
GRAPH_MEASURES = {
    "degree": ("degree", "edges per cell"),
    "edge_length_um": ("edge length", "µm"),
    "clustering": ("clustering coefficient", "0 to 1"),
}
CLUSTER_MEASURES = {
    "share": ("share", "fraction", "mean(found.size > 0)"),
    "size": ("mean cluster size", "cells", "mean(found.size[found.size > 0])"),
    "hull_area": ("mean cluster hull area", "µm²", "mean(found.hull_area_um2)"),
    "dispersion": ("mean cluster radius (root mean square)", "µm", "mean(found.dispersion_um)"),
}


class Ripley(Within):
    summary = "Ripley's K, L or G, or the pair correlation, of `other` at `radius_um` around `cells`"
    located = False
    uses_area = True

    kind: Literal["ripley"] = "ripley"
    function: Literal["l", "k", "g", "pcf"] = "l"

    def chosen_form(self) -> Form:
        words, meaning, unit, call = RIPLEY[self.function]
        return Form(
            "ripley_{function}_{other}_around_{cells}_{radius_um}um",
            words + " of {other} at {radius_um} µm around {cells}",
            f"{meaning} {INTERIOR}",
            unit,
            call + "({cells}, {of}, {radius_um})",
        )


class Coverage(Spec):
    summary = "share of the tissue's area within `radius_um` of one of `cells` (Ripley's F)"
    located = False
    uses_area = True
    form = Form(
        "ripley_f_{cells}_{radius_um}um",
        "share of the tissue within {radius_um} µm of a {cell}",
        f"It is Ripley's F, on a lattice of about 12 µm. {INTERIOR}",
        "fraction",
        "ripley_f(patch, {classes}, {radius_um})",
    )

    kind: Literal["coverage"] = "coverage"
    radius_um: Radius


class ClarkEvans(Spec):
    summary = "whether `cells` cluster or keep apart (the Clark–Evans index)"
    located = False
    uses_area = True
    form = Form(
        "clark_evans_{cells}",
        "Clark–Evans index of {cells}",
        "Their mean distance to the nearest of their own, over that of random cells at the patch's density: below 1 "
        "they cluster. Undefined with fewer than two.",
        "ratio",
        "clark_evans({cells})",
    )

    kind: Literal["clark_evans"] = "clark_evans"
    cells: tuple[str, ...] = ()


class Colocalisation(Within):
    summary = "Morisita–Horn overlap of `cells` and `other` in squares whose side is `radius_um`"
    fewest_classes = 2
    apart = True
    form = Form(
        "morisita_horn_{cells}_with_{other}_{radius_um}um",
        "Morisita–Horn index of {cells} and {other}{where} in {radius_um} µm squares",
        "It is 0 if they never share a square and 1 if spread alike. Undefined where either is absent.",
        "0 to 1",
        "cells = {cells}; other = {other}; morisita_horn(cells, other, {radius_um})",
    )

    kind: Literal["colocalisation"] = "colocalisation"


class GraphSummary(Spec):
    summary = "degree, edge length or clustering in a graph of `cells`; size is its longest edge in µm, or k"

    kind: Literal["graph"] = "graph"
    cells: tuple[str, ...] = ()
    graph: Literal["delaunay", "radius", "knn"] = "delaunay"
    size: Annotated[int, Field(gt=0, le=200)] = 50
    measure: Literal["degree", "edge_length_um", "clustering"] = "degree"

    def chosen_form(self) -> Form:
        (graph, call), (words, unit) = GRAPHS[self.graph], GRAPH_MEASURES[self.measure]
        return Form(
            "{graph}{size}_{measure}_{cells}",
            f"mean {words} of {{cells}}{{where}} in {graph}",
            f"The mean is over cells. {DISTANCES} Undefined where none has enough edges.",
            unit,
            "cells = {cells}; mean(" + call + "(cells, {size}).{measure})",
        )


class ClusterSummary(Spec):
    summary = "share of `cells` in clusters at `radius_um`, or those clusters' size, hull area or dispersion"

    kind: Literal["clusters"] = "clusters"
    radius_um: Annotated[float, Field(gt=0, le=100)]
    measure: Literal["share", "size", "hull_area", "dispersion"] = "share"

    def chosen_form(self) -> Form:
        words, unit, value = CLUSTER_MEASURES[self.measure]
        return Form(
            "cluster_{measure}_{cells}_{radius_um}um",
            words + " of {cells}{where} in clusters at {radius_um} µm",
            "Clusters are DBSCAN's, with five cells to a core, over the slide. A mean is over clustered cells, so "
            "large clusters weigh more. Undefined where there is no such cell.",
            unit,
            "found = clusters({cells}, {radius_um}); " + value,
        )

"""Thirty measures, as specs and as loops over cell objects of the kind that SPARK's functions are given."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import shapely
from scipy.spatial import cKDTree
from tissue import CLASSES, MASK_UM, Tissue

from cellwright.wsi import specs


@dataclass(slots=True)
class Cell:
    cell_class: str
    polygon: shapely.Polygon
    centroid: tuple[float, float]
    in_tumour: bool
    neighbourhood: list[int]  # within 50 µm
    nearest: dict[str, int]


def build(tissue: Tissue) -> tuple[list[Cell], list[list[int]]]:
    """The cells, and those of each 1 mm patch."""
    xy, everyone = tissue.xy, np.arange(len(tissue.xy))
    near = cKDTree(xy).query_ball_point(xy, 50)
    nearest = [(members := everyone[tissue.kind == k])[cKDTree(xy[members]).query(xy)[1]].tolist() for k in range(7)]
    in_tumour = tissue.mask()[tuple((xy // MASK_UM).astype(int).T[::-1])] == 1
    columns = (
        tissue.kind,
        shapely.polygons(tissue.rings()),
        xy.tolist(),
        in_tumour.tolist(),
        near,
        zip(*nearest, strict=True),
    )
    cells = [
        Cell(
            CLASSES[kind], polygon, centre, inside, [j for j in ids if j != i], dict(zip(CLASSES, closest, strict=True))
        )
        for i, (kind, polygon, centre, inside, ids, closest) in enumerate(zip(*columns, strict=True))
    ]
    patch = (xy // 1000) @ [1, 1e6]
    return cells, [np.flatnonzero(patch == each).tolist() for each in np.unique(patch)]


def apart(a: Cell, b: Cell) -> float:
    return ((a.centroid[0] - b.centroid[0]) ** 2 + (a.centroid[1] - b.centroid[1]) ** 2) ** 0.5


def of(name: str, cells: list[Cell], ids: list[int]) -> list[Cell]:
    return [cells[i] for i in ids if cells[i].cell_class == name]


def quotient(a: float, b: float) -> float:
    return a / b if b else float("nan")


def average(values: list[float]) -> float:
    return statistics.fmean(values) if values else float("nan")


def fraction(a: str, _: str, cells: list[Cell], ids: list[int]) -> float:
    inside = [i for i in ids if cells[i].in_tumour]
    return quotient(len(of(a, cells, inside)), len(inside))


def ratio(a: str, b: str, cells: list[Cell], ids: list[int]) -> float:
    return quotient(len(of(a, cells, ids)), len(of(b, cells, ids)))


def distance(a: str, b: str, cells: list[Cell], ids: list[int]) -> float:
    return average([apart(cell, cells[cell.nearest[b]]) for cell in of(a, cells, ids)])


def share(a: str, b: str, cells: list[Cell], ids: list[int]) -> float:
    return average([any(apart(c, o) <= 30 for o in of(b, cells, c.neighbourhood)) for c in of(a, cells, ids)])


def count(a: str, b: str, cells: list[Cell], ids: list[int]) -> float:
    return average([len(of(b, cells, cell.neighbourhood)) for cell in of(a, cells, ids)])


def mixing(a: str, b: str, cells: list[Cell], ids: list[int]) -> float:
    mixed, like = (sum(len(of(b, cells, cell.neighbourhood)) for cell in of(each, cells, ids)) for each in (a, b))
    return quotient(mixed, like / 2)


def area(a: str, _: str, cells: list[Cell], ids: list[int]) -> float:
    return average([cell.polygon.area for cell in of(a, cells, ids)])


def circularity(a: str, _: str, cells: list[Cell], ids: list[int]) -> float:
    return average([4 * np.pi * cell.polygon.area / cell.polygon.length**2 for cell in of(a, cells, ids)])


def solidity(a: str, _: str, cells: list[Cell], ids: list[int]) -> float:
    return average([cell.polygon.area / cell.polygon.convex_hull.area for cell in of(a, cells, ids)])


def composition(a: str, b: str, cells: list[Cell], ids: list[int]) -> float:
    around = [i for cell in of(a, cells, ids) for i in cell.neighbourhood]
    return quotient(len(of(b, cells, around)), len(around))


def measures() -> list[tuple[specs.Spec, Callable[[list[Cell], list[int]], float]]]:
    """Ten kinds, each for three pairs of classes."""
    both = []
    for a, b in (("Tumor", "Lymphocyte"), ("Macrophage", "Tumor"), ("Connective", "Plasma")):
        pair = {"cells": (a,), "other": (b,)}
        kinds = {
            fraction: specs.Fraction(cells=(a,), compartment="Tumor"),
            ratio: specs.Ratio(**pair),
            distance: specs.NearestDistance(**pair),
            share: specs.ShareWithNeighbour(**pair, radius_um=30),
            count: specs.NeighbourCount(**pair, radius_um=50),
            mixing: specs.Mixing(**pair, radius_um=50),
            composition: specs.NeighbourhoodShare(**pair, radius_um=50),
            area: specs.FeatureSummary(cells=(a,), feature="area_um2"),
            circularity: specs.FeatureSummary(cells=(a,), feature="circularity"),
            solidity: specs.FeatureSummary(cells=(a,), feature="solidity"),
        }
        both += [(spec, partial(loop, a, b)) for loop, spec in kinds.items()]
    return both

"""Point patterns: whether cells cluster, keep apart, or mingle with another class."""

import math
from itertools import pairwise
from typing import TypeVar

import numpy as np

from ...study.kernel import Array
from ..grid import neighbour_counts
from ..patch import Cells, Names, Patch, Points, listed
from ..slide import checked_radius
from ..summaries import mean, ratio

AnyPoints = TypeVar("AnyPoints", bound=Points)


def ripley_k(cells: Cells, of: Names, radius_um: float) -> float:
    """K in µm²: a cell's neighbours of `of` over their density in the patch. π × radius² if they lie at random.

    Edges are corrected by leaving out cells nearer than the radius to the tissue's edge. Undefined if that is all.
    """
    return _per_density(_interior(cells, radius_um).count_within(radius_um, of), cells.patch, of)


def ripley_l(cells: Cells, of: Names, radius_um: float) -> float:
    """√(K / π) − radius, in µm: 0 at random, positive where they cluster."""
    return math.sqrt(ripley_k(cells, of, radius_um) / math.pi) - radius_um


def ripley_g(cells: Points, of: Names, radius_um: float) -> float:
    """The share of cells with one of `of` within the radius, with the same correction for edges."""
    return mean(_interior(cells, radius_um).distance_to(of) <= radius_um)


def ripley_f(patch: Patch, of: Names, radius_um: float) -> float:
    """The share of the tissue's area with one of `of` within the radius, with the same correction for edges."""
    return ripley_g(patch.sites(), of, radius_um)


def pair_correlation(cells: Cells, of: Names, radius_um: float) -> float:
    """The density of `of` in the ring from 0.8 to 1.2 radii around a cell, over that in the patch: 1 at random."""
    inner, outer = 0.8 * radius_um, 1.2 * radius_um
    interior = _interior(cells, outer)
    ring = interior.count_within(outer, of) - interior.count_within(inner, of)
    return _per_density(ring, cells.patch, of) / (math.pi * (outer**2 - inner**2))


def clark_evans(cells: Cells) -> float:
    """The mean distance to the nearest cell of their own classes, over that expected at the patch's density.

    Below 1 they cluster. The tissue's edge raises it a little, and more for few cells. Undefined with fewer than two.
    """
    if len(cells) < 2:
        return math.nan
    return mean(cells.distance_to(cells.classes)) * 2 * math.sqrt(len(cells) / cells.patch.area_mm2()) / 1000


def morisita_horn(cells: Cells, other: Cells, square_um: float) -> float:
    """2 Σ pq / (Σ p² + Σ q²), for each one's shares in the squares of a grid: 0 if apart, 1 if spread alike."""
    if not len(cells) or not len(other):
        return math.nan
    squares = np.concatenate([each.x // square_um + 1j * (each.y // square_um) for each in (cells, other)])
    found, place = np.unique(squares, return_inverse=True)
    p, q = (np.bincount(part, minlength=len(found)) / len(part) for part in np.split(place, [len(cells)]))
    return float(2 * p @ q / (p @ p + q @ q))


def co_occurrence(patch: Patch, classes: Names, of: Names, radius_um: float) -> float:
    """The share of `of` among the neighbours of `classes`, over its share among the neighbours of all cells."""
    slide = patch.slide
    pairs = patch.once(
        ("pairs", radius_um), lambda: _pair_table(patch.cells(), slide.counts(radius_um)[patch.cells().rows])
    )
    near, columns = pairs[slide.kinds(classes)].sum(axis=0), slide.kinds(of)
    return ratio(ratio(near[columns].sum(), near.sum()), ratio(pairs[:, columns].sum(), pairs.sum()))


def enrichment(patch: Patch, classes: Names, of: Names, radius_um: float) -> float:
    """The z-score of the number of neighbouring pairs of two populations, against shuffling the patch's classes.

    The mean and variance under shuffling are exact (Cliff and Ord's join counts), so nothing is drawn at random. Only
    pairs within the patch count, and z grows as the root of its cells. The populations must be the same, or distinct.
    """
    first, second, n = patch.slide.kinds(classes), patch.slide.kinds(of), len(patch.cells())
    if first != second and set(first) & set(second):
        raise ValueError("Enrichment needs two populations that are the same, or share no class.")
    if n < 4:
        return math.nan
    pairs, sizes, edges, squares = patch.once(("graph", radius_um), lambda: _own_graph(patch.cells(), radius_um))
    a, b = int(sizes[first].sum()), int(sizes[second].sum())
    # Two ordered pairs can be one pair, share a cell, or be apart. Each way has its own chance of both counting.
    ways = edges, 4 * (squares - edges), edges**2 + 2 * edges - 4 * squares
    if first == second:
        chance, chances = math.perm(a, 2), (2 * math.perm(a, 2), math.perm(a, 3), math.perm(a, 4))
    else:
        chance, chances = a * b, (a * b, a * b * (a + b - 2) / 4, math.perm(a, 2) * math.perm(b, 2))
    expected = edges * chance / math.perm(n, 2)
    variance = sum(
        way * each / math.perm(n, size) for size, (way, each) in enumerate(zip(ways, chances, strict=True), 2)
    )
    variance -= expected**2
    return (int(pairs[first][:, second].sum()) - expected) / math.sqrt(variance) if variance > 1e-9 else math.nan


def _interior(points: AnyPoints, radius_um: float) -> AnyPoints:
    return points.where(points.distance_to_edge() >= radius_um)


def _per_density(counts: Array, patch: Patch, of: Names) -> float:
    return ratio(mean(counts), patch.density(*listed(of)) / 1e6)


def _pair_table(cells: Cells, counts: Array) -> Array:
    """Ordered pairs by class and class. A patch's cells are in order of class."""
    edges = np.searchsorted(cells.slide.column("kind")[cells.rows], np.arange(counts.shape[1] + 1))
    return np.stack([counts[start:stop].sum(axis=0) for start, stop in pairwise(edges)])


def _own_graph(cells: Cells, radius_um: float) -> tuple[Array, Array, int, int]:
    kind, kinds = cells.slide.column("kind")[cells.rows], len(cells.slide.classes)
    counts = neighbour_counts(cells.x, cells.y, kind, kinds, checked_radius(radius_um))
    degree = np.einsum("ij->i", counts, dtype=np.int64)
    return _pair_table(cells, counts), np.bincount(kind, minlength=kinds), int(degree.sum()), int(degree @ degree)

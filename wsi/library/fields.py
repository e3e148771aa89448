"""How a value that each cell has varies in space. A cell's neighbours are those of its selection's classes."""

from collections.abc import Callable

import numpy as np

from ...study.files import digest
from ...study.kernel import Array
from ..grid import pairs_within
from ..patch import Cells, Names
from ..slide import checked_radius
from ..summaries import mean, ratio, sd


def spatial_lag(cells: Cells, feature: str, radius_um: float) -> Array:
    """For each cell, the mean of a feature over its neighbours; NaN if none has a value."""
    count, total, _ = _feature_sums(cells, feature, radius_um)
    return total / np.where(count > 0, count, np.nan) + _overall(cells, feature)[1]


def morans_i(cells: Cells, feature: str, radius_um: float) -> float:
    """n Σ zᵢzⱼ / (pairs × Σ zᵢ²) over neighbours, with z about the cells' mean: near 0 at random, positive if alike."""
    values, count, total, _ = _with_values(cells, feature, radius_um)
    z = values - mean(values)
    return ratio(len(z) * (z * (total - count * mean(values))).sum(), count.sum() * (z * z).sum())


def gearys_c(cells: Cells, feature: str, radius_um: float) -> float:
    """Half the mean squared difference between neighbours, over the variance: 1 at random, lower if alike."""
    values, count, total, squares = _with_values(cells, feature, radius_um)
    return ratio((count * values**2 - 2 * values * total + squares).sum(), 2 * count.sum() * sd(values) ** 2)


def getis_ord(cells: Cells, feature: str, radius_um: float) -> Array:
    """For each cell, Gi*: the z-score of the feature over it and its neighbours, against the whole slide."""
    (n, middle, spread), (count, total, _) = _overall(cells, feature), _feature_sums(cells, feature, radius_um)
    return _local_z(total + cells.feature(feature) - middle, count + 1, n, spread)


def hot_spots(cells: Cells, of: Names, radius_um: float) -> Array:
    """For each cell, Gi* of being of `of`, over it and its neighbours of any class. Above 1.96 is a hot spot."""
    slide = cells.slide
    share = slide.column(digest("share", slide.kinds(of)), lambda: slide.members(of).mean(keepdims=True))[0]
    count = cells.count_within(radius_um) + 1
    excess = cells.count_within(radius_um, of) + cells.is_of(of) - share * count
    return _local_z(excess, count, len(slide), np.sqrt(share * (1 - share)))


def alignment(cells: Cells, radius_um: float) -> Array:
    """For each cell, the mean cosine of twice the angle between its major axis and a neighbour's.

    1 is parallel, 0 random and −1 at right angles. Round nuclei have no true axis, and draw it towards 0.
    """

    def direction(rows: slice | Array) -> list[Array]:
        doubled = np.radians(2 * cells.slide.feature("orientation_deg")[rows])
        return [np.cos(doubled), np.sin(doubled)]

    count, cosines, sines = _sums(cells, ["direction"], lambda: direction(slice(None)), radius_um)
    own_cosine, own_sine = direction(cells.rows)
    return (own_cosine * cosines + own_sine * sines) / np.where(count > 0, count, np.nan)


def _local_z(excess: Array, count: Array, n: float, spread: float) -> Array:
    with np.errstate(all="ignore"):
        z = excess / (spread * np.sqrt(count * (n - count) / (n - 1)))
    return np.where(np.isfinite(z), z, np.nan)


def _overall(cells: Cells, feature: str) -> Array:
    """The number, mean and population SD of a feature over the slide's cells of the selection's classes."""

    def compute() -> Array:
        values = cells.slide.feature(feature)[cells.slide.members(cells.classes)]
        return np.array([np.isfinite(values).sum(), mean(values), np.sqrt(mean((values - mean(values)) ** 2))])

    return cells.slide.column(digest("overall", feature, cells.slide.kinds(cells.classes)), compute)


def _feature_sums(cells: Cells, feature: str, radius_um: float) -> Array:
    """Taken about the slide's mean, so that the squares lose no precision."""

    def powers() -> list[Array]:
        centred = cells.slide.feature(feature) - _overall(cells, feature)[1]
        return [centred, centred**2]

    return _sums(cells, ["feature", feature], powers, radius_um)


def _with_values(cells: Cells, feature: str, radius_um: float) -> list[Array]:
    cells = cells.where(np.isfinite(cells.feature(feature)))
    return [cells.feature(feature) - _overall(cells, feature)[1], *_feature_sums(cells, feature, radius_um)]


def _sums(cells: Cells, name: list[str], columns: Callable[[], list[Array]], radius_um: float) -> Array:
    """For each cell, the number of neighbours that have values, and their sum of each column."""
    slide = cells.slide

    def compute() -> Array:
        values = np.array([np.ones(len(slide)), *columns()])
        members = np.flatnonzero(slide.members(cells.classes))
        weights = np.where(np.isfinite(values[:, members]).all(axis=0), values[:, members], 0)
        sums = np.zeros_like(values)
        for own, other in pairs_within(slide.cells.x[members], slide.cells.y[members], radius_um):
            sums[:, members] += [np.bincount(own, weight[other], len(members)) for weight in weights]
        return sums

    return slide.column(digest(name, slide.kinds(cells.classes), checked_radius(radius_um)), compute)[:, cells.rows]

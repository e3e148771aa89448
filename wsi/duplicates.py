"""Finds the second copy of a cell that two tiles of a segmentation both reported."""

import numpy as np
import shapely

from ..study.kernel import Array
from .grid import pairs_within
from .segmentation import Segmentation

NEAR_UM = 3
SAME_POINT_UM = 1
IDENTICAL_UM = 0.01
SAME_OVERLAP = 0.8
SAMPLE = 300


def copies(cells: Segmentation, scale: float) -> Array:
    """True for the smaller, or else the later, of two objects that are one cell. `scale` turns positions into µm.

    Objects of one class in one place always are. So are outlines of which one covers 80% of the other, and bare points
    within 1 µm, but only if such pairs are over twice as common as those that merely crowd each other. Where they are
    not, cells do overlap in this tissue, and no pair can be told from a copy.
    """
    x, y, copy = cells.x * scale, cells.y * scale, np.zeros(len(cells), bool)
    a, b = np.concatenate([pair[:, pair[0] < pair[1]] for pair in pairs_within(x, y, NEAR_UM)], axis=1)
    distance = np.hypot(x[a] - x[b], y[a] - y[b])
    same = (distance <= IDENTICAL_UM) & (cells.classes.codes[a] == cells.classes.codes[b])
    doubtful = np.flatnonzero(~same)
    sample = doubtful[:: len(doubtful) // SAMPLE + 1]
    overlap = _overlap(cells, a[sample], b[sample], distance[sample])
    if (overlap > SAME_OVERLAP).sum() > 2 * ((overlap > 0.2) & (overlap <= SAME_OVERLAP)).sum():
        same[doubtful] = _overlap(cells, a[doubtful], b[doubtful], distance[doubtful]) > SAME_OVERLAP
    a, b = a[same], b[same]
    copy[b if cells.area is None else np.where(cells.area[a] < cells.area[b], a, b)] = True
    return copy


def _overlap(cells: Segmentation, a: Array, b: Array, distance_um: Array) -> Array:
    as_points = np.where(distance_um <= SAME_POINT_UM, 1.0, 0.5)
    if not cells.outlines:
        return as_points
    first, second = cells.outlines.take(a).to_shapely(), cells.outlines.take(b).to_shapely()
    with np.errstate(all="ignore"):
        share = shapely.area(shapely.intersection(first, second)) / np.minimum(*shapely.area([first, second]))
    return np.where(np.isnan(share), as_points, share)

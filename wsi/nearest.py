"""Distances to the nearest of some targets, over the grid."""

import numpy as np

from ..study.kernel import Array, Index, inlined, kernel
from .grid import Grid, make_grid

POINTS_PER_BIN = 28
TARGETS_PER_BIN = 8
LANES = 16  # candidates are padded to a multiple of this, for vector instructions
FAR = 1e100
NONE = (1 << 63) - 1


def query_grid(x: Array, y: Array) -> Grid:
    return _fitted(x, y, POINTS_PER_BIN, len(x))


def nearest_distances(cells: Grid, is_target: Array) -> Array:
    """For each point of `cells`, the distance to the nearest other point that is a target; NaN if there is none."""
    places = np.flatnonzero(np.asarray(is_target)[cells.order])
    return distances_to(cells, cells.x[places], cells.y[places], places)


def distances_to(points: Grid, x: Array, y: Array, own_places: Array | None = None) -> Array:
    """For each of `points`, the distance to the nearest of some targets, which are at `own_places` if among them."""
    if not len(x):
        return np.full(len(points.x), np.nan)
    targets = _fitted(x, y, TARGETS_PER_BIN, max(len(x), len(points.x) // 8))
    return _nearest(points, targets, np.full(len(x), -1) if own_places is None else own_places[targets.order])


def _fitted(x: Array, y: Array, per_bin: float, most_bins: int) -> Grid:
    """A grid in which a point shares its bin with about `per_bin` others, however much of the slide is glass."""
    grid = make_grid(x, y, 0, int(len(x) / per_bin) + 1)
    counts = np.diff(grid.start).astype(float)
    crowding = (float(counts @ counts) / len(x) - 1) / per_bin
    return make_grid(x, y, grid.size / crowding**0.5, 2 * most_bins) if crowding > 2 else grid


@kernel
def _nearest(points: Grid, targets: Grid, own_place: Array) -> Array:
    """Takes a bin's points together. Their nearest targets all lie in one circle, a little past that of its middle."""
    distances, found = np.empty(len(points.x)), 0
    x, y, own = (
        np.empty(len(own_place) + LANES),
        np.empty(len(own_place) + LANES),
        np.zeros(len(own_place) + LANES, np.int64),
    )
    for here in range(len(points.start) - 1):
        if points.start[here] == points.start[here + 1]:
            continue
        middle_x = points.left + (here % points.columns + 0.5) * points.size
        middle_y = points.top + (here // points.columns + 0.5) * points.size
        found = _search(targets, own_place, -2, middle_x, middle_y, found)
        bins = (np.sqrt(_squared(targets, found, middle_x, middle_y)) + 1.42 * points.size) / targets.size
        across, down, filled = (
            (middle_x - targets.left) / targets.size,
            (middle_y - targets.top) / targets.size,
            np.uint64(0),
        )
        for row in range(int(max(down - bins, 0)), int(min(down + bins + 1, targets.rows))):
            start, stop = _chord(targets, row, across, down, bins * bins)
            for j in range(start, stop):
                x[filled], y[filled], own[filled] = targets.x[j], targets.y[j], own_place[j]
                filled += np.uint64(1)
        for j in range(np.uint64(LANES)):
            x[filled + j] = y[filled + j] = FAR
        padded = np.uint64((np.int64(filled) + LANES - 1) & -LANES)
        for i in range(points.start[here], points.start[here + 1]):
            own_x, own_y = points.x[np.uint64(i)], points.y[np.uint64(i)]
            if own_place[found] == i:  # the circle was drawn through this very point
                other = _search(targets, own_place, i, own_x, own_y, (found + 1) % len(own_place))
                squared = np.nan if other == found else _squared(targets, other, own_x, own_y)
            else:
                # Positive floats are ordered as their bits are, and the compiler will vectorise a minimum of integers.
                least = NONE
                for j in range(padded):
                    bits = np.float64((own_x - x[j]) ** 2 + (own_y - y[j]) ** 2).view(np.int64)
                    least = min(least, bits | (NONE * (own[j] == i)))
                squared = np.int64(least).view(np.float64)
            distances[np.uint64(points.order[np.uint64(i)])] = np.sqrt(squared)
    return distances


@inlined
def _search(targets: Grid, own_place: Array, place: int, x: float, y: float, guess: Index) -> Index:
    """The target nearest to one position, other than that at `place`. A good guess keeps the search small."""
    best, scale = _squared(targets, guess, x, y), 1 / targets.size
    across, down = (x - targets.left) * scale, (y - targets.top) * scale
    home = min(max(int(down), 0), targets.rows - 1)
    for direction in (1, -1):
        row = home if direction == 1 else home - 1
        while 0 <= row < targets.rows and max(row - down, down - row - 1, 0.0) ** 2 <= best * scale * scale + 1e-9:
            start, stop = _chord(targets, row, across, down, best * scale * scale)
            for j in range(start, stop):
                squared = _squared(targets, j, x, y)
                if (squared < best) & (own_place[j] != place):
                    best, guess = squared, np.int64(j)
            row += direction
    return guess


@inlined
def _chord(grid: Grid, row: int, across: float, down: float, squared_radius: float) -> tuple[Index, Index]:
    """The points of the bins in one row that a circle touches. The circle is measured in bins."""
    half = np.sqrt(max(squared_radius - max(row - down, down - row - 1, 0.0) ** 2, 0.0)) + 1e-6
    first, last = min(max(across - half, 0.0), grid.columns), min(max(across + half + 1, 0.0), grid.columns)
    before = row * grid.columns
    return np.uint64(grid.start[np.uint64(before + int(first))]), np.uint64(grid.start[np.uint64(before + int(last))])


@inlined
def _squared(grid: Grid, place: Index, x: float, y: float) -> float:
    return (x - grid.x[np.uint64(place)]) ** 2 + (y - grid.y[np.uint64(place)]) ** 2

"""A counting-sorted grid, and the neighbours within a radius that it finds.

Bins are stored row by row, so any run of bins in a row is one contiguous slice of points.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..study.kernel import Array, inlined, kernel

PAIRS = 1 << 22
LOT = 240  # candidates at a time: their count must fit a byte


class Grid(NamedTuple):
    x: Array  # the points, sorted by bin
    y: Array
    order: Array  # where each sorted point came from
    start: Array  # where each bin's points begin
    left: float
    top: float
    size: float
    columns: int
    rows: int


def make_grid(x: Array, y: Array, bin_um: float, most_bins: int) -> Grid:
    """Bins are `bin_um` wide, or wider if there would be more than about `most_bins`. Needs at least one point."""
    x, y = np.ascontiguousarray(x, np.float64), np.ascontiguousarray(y, np.float64)
    left, top = float(x.min()), float(y.min())
    width, height = float(x.max()) - left, float(y.max()) - top
    size = max(bin_um, (width * height / most_bins) ** 0.5, max(width, height) / most_bins, 1e-6)
    columns, rows = int(width / size) + 1, int(height / size) + 1
    return Grid(*_sort(frozen(x), frozen(y), left, top, size, columns, rows), left, top, size, columns, rows)


def frozen(array: Array) -> Array:
    """A read-only view. Stored columns are read-only, and one type of argument means one compilation."""
    view = np.asarray(array).view()
    view.flags.writeable = False
    return view


def neighbour_counts(x: Array, y: Array, kind: Array, kinds: int, radius_um: float) -> Array:
    """For each point and each kind, the other points of that kind at most `radius_um` away. Shape (points, kinds)."""
    if not len(x):
        return np.zeros((0, kinds), np.int32)
    grid = make_grid(x, y, radius_um * (1 + 1e-9), 8 * len(x))
    return _count(grid, np.asarray(kind).astype(np.uint8)[grid.order], kinds, float(radius_um))


def pairs_within(x: Array, y: Array, radius_um: float) -> Iterator[Array]:
    """Every ordered pair of two points at most `radius_um` apart, as two rows of indices, a bounded lot at a time."""
    if not len(x):
        return
    grid, done = make_grid(x, y, radius_um * (1 + 1e-9), 2 * len(x)), 0
    while done < len(x):
        pairs = np.empty((2, len(x) + PAIRS), np.int32)  # room for one more point, even if it neighbours all
        done, filled = _pairs(grid, float(radius_um), done, pairs)
        yield pairs[:, :filled]


@kernel
def _sort(
    x: Array, y: Array, left: float, top: float, size: float, columns: int, rows: int
) -> tuple[Array, Array, Array, Array]:
    bins = np.empty(len(x), np.int32)
    start = np.zeros(columns * rows + 2, np.int32)
    for i in range(len(x)):
        bins[i] = int((y[i] - top) / size) * columns + int((x[i] - left) / size)
        start[bins[i] + 2] += 1
    for b in range(2, len(start)):
        start[b] += start[b - 1]
    sorted_x, sorted_y, order = np.empty(len(x)), np.empty(len(x)), np.empty(len(x), np.int32)
    for i in range(len(x)):
        place = start[bins[i] + 1]
        start[bins[i] + 1] += 1
        sorted_x[place], sorted_y[place], order[place] = x[i], y[i], i
    return sorted_x, sorted_y, order, start[:-1]


@kernel
def _count(grid: Grid, kind: Array, kinds: int, radius: float) -> Array:
    """A bin's candidates are copied side by side, each kind as a 1 in its own byte of a word.

    Summing those words counts eight kinds at once, in a loop that the compiler turns into vector instructions.
    """
    x, y, start, columns = grid.x, grid.y, grid.start, grid.columns
    counts = np.zeros((len(x), kinds), np.int32)
    near_x, near_y, ones = np.empty(LOT), np.empty(LOT), np.zeros(LOT, np.uint64)
    for group in range(0, kinds, 8):
        one_of = np.zeros(kinds, np.uint64)
        for k in range(min(8, kinds - group)):
            one_of[group + k] = 1 << (8 * k)
        for here in range(grid.rows * columns):
            if start[here] == start[here + 1]:
                continue
            row, column = divmod(here, columns)
            filled = 0
            for near_row in range(max(row - 1, 0), min(row + 2, grid.rows)):
                first, last = _three_bins(grid, near_row, column)
                while first < last:
                    if filled == LOT:
                        _add_lot(grid, here, near_x, near_y, ones, LOT, radius, counts, group)
                        filled = 0
                    size = min(last - first, LOT - filled)
                    for j in range(np.uint64(size)):
                        source, target = np.uint64(first) + j, np.uint64(filled) + j
                        near_x[target], near_y[target], ones[target] = x[source], y[source], one_of[kind[source]]
                    first, filled = first + size, filled + size
            padded = (filled + 15) & -16
            for j in range(filled, padded):
                ones[j] = 0
            _add_lot(grid, here, near_x, near_y, ones, padded, radius, counts, group)
            for i in range(start[here], start[here + 1]):
                counts[grid.order[i], kind[i]] -= group == 0  # it met itself
    return counts


@inlined
def _add_lot(
    grid: Grid, here: int, x: Array, y: Array, ones: Array, size: int, radius: float, counts: Array, group: int
) -> None:
    for i in range(np.uint64(grid.start[here]), np.uint64(grid.start[here + 1])):
        total, own_x, own_y, place = np.uint64(0), grid.x[i], grid.y[i], np.uint64(grid.order[i])
        for j in range(np.uint64(size)):
            total += ones[j] * np.uint64((own_x - x[j]) ** 2 + (own_y - y[j]) ** 2 <= radius * radius)
        for k in range(np.uint64(min(8, counts.shape[1] - group))):
            counts[place, np.uint64(group) + k] += (total >> (np.uint64(8) * k)) & np.uint64(255)


@inlined
def _three_bins(grid: Grid, row: int, column: int) -> tuple[int, int]:
    first_bin = row * grid.columns
    return grid.start[first_bin + max(column - 1, 0)], grid.start[first_bin + min(column + 2, grid.columns)]


@kernel
def _pairs(grid: Grid, radius: float, done: int, pairs: Array) -> tuple[int, int]:
    x, y, filled = grid.x, grid.y, 0
    while done < len(x) and filled < PAIRS:
        row, column = int((y[done] - grid.top) / grid.size), int((x[done] - grid.left) / grid.size)
        for near_row in range(max(row - 1, 0), min(row + 2, grid.rows)):
            first, last = _three_bins(grid, near_row, column)
            for j in range(first, last):
                pairs[0, filled], pairs[1, filled] = grid.order[done], grid.order[j]
                filled += ((x[done] - x[j]) ** 2 + (y[done] - y[j]) ** 2 <= radius * radius) & (j != done)
        done += 1
    return done, filled

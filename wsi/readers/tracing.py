"""Outlines of the objects in a label image, in time proportional to its size.

Pixel (row, column) covers [column, column + 1) × [row, row + 1). Following the pixels' own edges would overstate a
disc's perimeter by 27%. So a ring joins the middles of those edges, is smoothed once, and is then scaled and moved to
have exactly the area and centroid of the pixels that it encloses.
"""

from typing import NamedTuple

import numpy as np

from ...study.kernel import Array, inlined, kernel
from ..outlines import Outlines, moments, offsets

DOWN, RIGHT = (0, 1, 0, -1), (1, 0, -1, 0)  # a step along a pixel's top, right, bottom and left side, clockwise
TOP = 0


class Traced(NamedTuple):
    ids: Array  # in rising order
    pixels: Array
    outlines: Outlines


def trace(image: Array, edges: int) -> Traced:
    """`edges` is what `count_edges` gave. Pixels that touch only at a corner are separate parts of their object."""
    points, most = np.empty((edges, 2)), edges // 4
    spans, sums = np.empty((most, 2), np.int64), np.zeros((most, 3))
    owners, parts = np.empty(most, image.dtype), np.empty(most, np.int64)
    count = _trace(image, np.zeros(image.shape, np.int32), points, spans, sums, owners, parts)
    spans, sums, owners, parts = spans[:count], sums[:count], owners[:count], parts[:count]
    _fit(points, spans, sums, moments(Outlines(points, spans, np.zeros(count, bool), np.arange(count + 1))))
    order = np.lexsort((parts, owners))  # stable, and a part is met before its holes
    ids, owner, rings = np.unique(owners, return_inverse=True, return_counts=True)
    outlines = Outlines(points, spans[order], sums[order, 0] < 0, offsets(rings))
    return Traced(ids, np.bincount(owner, sums[:, 0], len(ids)), outlines)


@inlined
def _has(image: Array, row: int, column: int, number: int) -> bool:
    return 0 <= row < image.shape[0] and 0 <= column < image.shape[1] and image[row, column] == number


@kernel
def count_edges(image: Array) -> int:
    """How many sides of pixels bound an object. Each gives a vertex."""
    edges = 0
    for row in range(image.shape[0]):
        for column in range(image.shape[1]):
            number = image[row, column]
            if number != 0:
                edges += (not _has(image, row - 1, column, number)) + (not _has(image, row, column - 1, number))
    return 2 * edges


@kernel
def _trace(image: Array, part_at: Array, points: Array, spans: Array, sums: Array, owners: Array, parts: Array) -> int:
    """Fills a row of the last four for each ring. `sums` are its area and first moments, negative for a hole.

    `part_at` marks each top side that has been followed with its part's number from 1.
    """
    rings = filled = 0
    for first_row in range(image.shape[0]):
        for first_column in range(image.shape[1]):
            number = image[first_row, first_column]
            if number == 0 or part_at[first_row, first_column] or _has(image, first_row - 1, first_column, number):
                continue
            start = filled
            filled, row, column = _follow(image, first_row, first_column, points, start, sums[rings])
            part = rings + 1
            if sums[rings, 0] < 0:  # straight above a hole's roof lies a top side of its part, already followed
                while _has(image, row - 1, column, number):
                    row -= 1
                part = part_at[row, column]
            for i in range(start, filled):
                x, y = points[i]
                if y == int(y) and _has(image, int(y), int(x), number):
                    part_at[int(y), int(x)] = part
            _smooth(points[start:filled])
            spans[rings, 0], spans[rings, 1], owners[rings], parts[rings] = start, filled, number, part
            rings += 1
    return rings


@kernel
def _follow(
    image: Array, first_row: int, first_column: int, points: Array, at: int, sums: Array
) -> tuple[int, int, int]:
    """Goes round from a pixel's top side. Returns where the points end, and the highest pixel that was passed."""
    number = image[first_row, first_column]
    row, column, side = first_row, first_column, TOP
    highest = row, column
    while True:
        out = (side + 3) % 4
        x, y = column + 0.5 + RIGHT[out] / 2, row + 0.5 + DOWN[out] / 2
        points[at, 0], points[at, 1] = x, y
        at += 1
        signed = y * DOWN[out]  # each column of pixels counts from its top side to its bottom side
        sums[0] += signed
        sums[1] += signed * x
        sums[2] += signed * y / 2
        if row < highest[0]:
            highest = row, column
        if not _has(image, row + DOWN[side], column + RIGHT[side], number):
            side = (side + 1) % 4
        else:
            row, column = row + DOWN[side], column + RIGHT[side]
            if _has(image, row + DOWN[out], column + RIGHT[out], number):
                row, column, side = row + DOWN[out], column + RIGHT[out], out
        if row == first_row and column == first_column and side == TOP:
            return at, highest[0], highest[1]


@kernel
def _smooth(ring: Array) -> None:
    for axis in range(2):
        first, before = ring[0, axis], ring[-1, axis]
        for i in range(len(ring)):
            here, after = ring[i, axis], ring[i + 1, axis] if i + 1 < len(ring) else first
            ring[i, axis], before = (before + 2 * here + after) / 4, here


@kernel
def _fit(points: Array, spans: Array, sums: Array, smoothed: Array) -> None:
    for ring in range(len(spans)):
        scale = np.sqrt(abs(sums[ring, 0]) / smoothed[0, ring])
        for axis in range(2):
            centre = sums[ring, 1 + axis] / sums[ring, 0]
            for i in range(spans[ring, 0], spans[ring, 1]):
                points[i, axis] = centre + (points[i, axis] - smoothed[2 + axis, ring]) * scale

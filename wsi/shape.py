"""The shape of each nucleus, from its outline in µm. Every value is NaN for a cell whose outline has no area."""

import numpy as np

from ..study.kernel import Array, Index, inlined, kernel
from .outlines import Outlines, moments

FEW = 96
ONE = np.uint64(1)  # with a signed 1, numba would make an unsigned index a float


def moment_features(outlines: Outlines) -> Array:
    """A row for each of `features.MOMENT_FEATURES`."""
    area, perimeter, _, _, xx, yy, xy = moments(outlines)
    middle, spread = (xx + yy) / 2, np.sqrt(((xx - yy) / 2) ** 2 + xy**2)
    major, minor = middle + spread, np.maximum(middle - spread, 0)
    circularity = 4 * np.pi * area / perimeter**2
    orientation = np.degrees(np.arctan2(2 * xy, xx - yy)) / 2
    eccentricity = np.sqrt(1 - minor / major)
    return np.stack([area, perimeter, circularity, eccentricity, 4 * np.sqrt(major), 4 * np.sqrt(minor), orientation])


@kernel
def hull_features(outlines: Outlines, area: Array, widths: bool) -> Array:
    """Solidity or, with `widths`, a row for each of `features.HULL_FEATURES`. Outlines must be as they are stored.

    A nucleus has so few points that wrongly predicted branches would be most of the cost, so the loops avoid branches.
    """
    table, edges = (
        np.full((3 if widths else 1, len(area)), np.nan),
        np.append(outlines.rings[:, 0], len(outlines.points)),
    )
    starts = edges[outlines.first_ring]
    room = 2 * (np.diff(starts).max() + FEW)
    keys, order, tour = np.empty(room, np.int64), np.empty(room, np.uint32), np.empty(room, np.uint32)
    x, y, points, bits = np.empty(room), np.empty(room), outlines.points, outlines.points.view(np.int32)
    for cell in range(len(area)):
        if area[cell] > 0:
            start, count = np.uint64(starts[cell]), starts[cell + 1] - starts[cell]
            turn = np.uint64(0)
            if outlines.first_ring[cell + 1] - outlines.first_ring[cell] > 1 or not _round(points, start, count, tour):
                _sort(bits, start, count, keys, order)
                turn = _out_and_back(points, start, count, order, tour)
            corners = _hull(points, start, count, tour, turn, x, y)
            doubled = 0.0
            for i in range(corners):
                doubled += x[i] * y[i + ONE] - y[i] * x[i + ONE]
            table[0, cell] = min(2 * area[cell] / doubled, 1.0)
            if widths:
                table[1, cell], table[2, cell] = _callipers(x, y, corners)
    return table


@inlined
def _round(points: Array, start: Index, count: int, tour: Array) -> bool:
    """Most rings go round their centroid without turning back, so are a tour already. It ends at the leftmost."""
    left = right = edges = 0
    x0, y0 = points[start + np.uint64(count - 1), 0], points[start + np.uint64(count - 1), 1]
    leftmost, least_x, least_y = 0, np.float32(np.inf), np.float32(np.inf)
    for i in range(count):
        x1, y1 = points[start + np.uint64(i), 0], points[start + np.uint64(i), 1]
        left, right, edges = left + (x0 * y1 > x1 * y0), right + (x0 * y1 < x1 * y0), edges + ((x0 != x1) | (y0 != y1))
        less = (x1 < least_x) | ((x1 == least_x) & (y1 < least_y))
        leftmost, least_x, least_y = (i if less else leftmost), (x1 if less else least_x), (y1 if less else least_y)
        x0, y0 = x1, y1
    for i in range(count):
        place = leftmost + (i + 1 if left else count - 1 - i)
        tour[np.uint64(i)] = place - count * (place >= count)
    return max(left, right) == edges


@inlined
def _sort(bits: Array, start: Index, count: int, keys: Array, order: Array) -> None:
    """Orders points by x and then y, as integers that sort as their floats do. A few are placed by their rank."""
    for i in range(np.uint64(count)):
        x, y = np.int64(bits[start + i, 0]), np.int64(bits[start + i, 1])
        keys[i] = ((-(x & 0x7FFFFFFF) if x < 0 else x) << 32) + (-(y & 0x7FFFFFFF) if y < 0 else y)
    if count > FEW:
        order[:count] = np.argsort(keys[:count], kind="mergesort")
        return
    padded = np.uint64((count + 7) & -8)
    for i in range(np.uint64(count), padded):
        keys[i] = (1 << 63) - 1
    for i in range(np.uint64(count)):
        rank, key = np.uint64(0), keys[i]
        for j in range(padded):
            rank += np.uint64(keys[j] < key + (j < i))
        order[rank] = i


@inlined
def _out_and_back(points: Array, start: Index, count: int, order: Array, tour: Array) -> Index:
    """A tour of sorted points: out on one side of the line between the extremes, and back. Returns where it turns."""
    first, last = start + order[0], start + order[count - 1]
    x0, y0 = np.float64(points[first, 0]), np.float64(points[first, 1])
    along_x, along_y = points[last, 0] - x0, points[last, 1] - y0
    out, back = np.uint64(0), np.uint64(count - 2)
    for i in range(np.uint64(1), np.uint64(count - 1)):
        point = start + order[i]
        below = along_x * (points[point, 1] - y0) < along_y * (points[point, 0] - x0)
        tour[out] = tour[back] = order[i]
        out, back = out + np.uint64(below), back - np.uint64(not below)
    tour[out], tour[count - 1] = order[count - 1], order[0]
    return out + ONE


@inlined
def _hull(points: Array, start: Index, count: int, tour: Array, turn: Index, x: Array, y: Array) -> Index:
    """Graham's scan along a tour. Returns the number of corners; the first is repeated after them."""
    home = start + tour[count - 1]
    x[0], y[0], top, floor = points[home, 0], points[home, 1], np.uint64(0), np.uint64(0)
    for i in range(np.uint64(count)):
        next_x, next_y = np.float64(points[start + tour[i], 0]), np.float64(points[start + tour[i], 1])
        while top > floor and (x[top] - x[top - ONE]) * (next_y - y[top]) <= (y[top] - y[top - ONE]) * (
            next_x - x[top]
        ):
            top -= ONE
        top += ONE
        x[top], y[top] = next_x, next_y
        floor = top if i + ONE == turn else floor
    return top


@inlined
def _callipers(x: Array, y: Array, corners: Index) -> tuple[float, float]:
    """A convex polygon's largest and smallest width, by rotating callipers."""
    longest, narrowest, far = 0.0, np.inf, ONE
    for i in range(ONE, corners):  # the far jaw goes round at most twice
        x[corners + i], y[corners + i] = x[i], y[i]
    for near in range(corners):
        own_x, own_y = x[near], y[near]
        along_x, along_y = x[near + ONE] - own_x, y[near + ONE] - own_y
        height = along_x * (y[far] - own_y) - along_y * (x[far] - own_x)
        longest = max(longest, (x[far] - own_x) ** 2 + (y[far] - own_y) ** 2)
        while far + ONE < near + corners:
            to_x, to_y = x[far + ONE] - own_x, y[far + ONE] - own_y
            if along_x * to_y - along_y * to_x < height:
                break
            far, height, longest = far + ONE, along_x * to_y - along_y * to_x, max(longest, to_x * to_x + to_y * to_y)
        narrowest = min(narrowest, height * height / (along_x * along_x + along_y * along_y))
    return np.sqrt(longest), np.sqrt(narrowest)

"""The shape of each nucleus, from its outline in µm. Every value is NaN for a cell whose outline has no area."""

import numpy as np

from ..study.kernel import Array, kernel
from .outlines import Outlines, moments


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
def hull_features(outlines: Outlines, area: Array) -> Array:
    """A row for each of `features.HULL_FEATURES`."""
    table = np.full((3, len(area)), np.nan)
    x, y, hull_x, hull_y = np.empty(0), np.empty(0), np.empty(0), np.empty(0)
    for cell in range(len(area)):
        if not area[cell] > 0:
            continue
        start = outlines.rings[outlines.first_ring[cell], 0]  # stored outlines are packed: one run of points a cell
        count = outlines.rings[outlines.first_ring[cell + 1] - 1, 1] - start
        if count > len(x):
            x, y, hull_x, hull_y = np.empty(2 * count), np.empty(2 * count), np.empty(4 * count), np.empty(4 * count)
        _sort_points(outlines.points[start : start + count], x, y)
        corners = _hull(x, y, count, hull_x, hull_y)
        hull_area, table[1, cell], table[2, cell] = _callipers(hull_x, hull_y, corners)
        table[0, cell] = min(area[cell] / hull_area, 1.0)
    return table


@kernel
def _sort_points(points: Array, x: Array, y: Array) -> None:
    """Shell's sort, by x and then y: for a nucleus's few points, that is insertion with nothing to allocate."""
    count = len(points)
    for i in range(count):
        x[i], y[i] = points[i, 0], points[i, 1]
    gap = count // 24 + 1
    while gap:
        for i in range(gap, count):
            moved_x, moved_y, j = x[i], y[i], i
            while j >= gap and (x[j - gap] > moved_x or (x[j - gap] == moved_x and y[j - gap] > moved_y)):
                x[j], y[j] = x[j - gap], y[j - gap]
                j -= gap
            x[j], y[j] = moved_x, moved_y
        gap = (gap + 1) // 3 if gap > 1 else 0


@kernel
def _hull(x: Array, y: Array, count: int, hull_x: Array, hull_y: Array) -> int:
    """Andrew's monotone chain over sorted points. Returns the number of corners; the first is repeated after them."""
    size, floor = 0, 2
    for step in range(2 * count - 1):
        i = step if step < count else 2 * count - 2 - step
        if step == count:
            floor = size + 1
        while size >= floor:
            along_x, along_y = hull_x[size - 1] - hull_x[size - 2], hull_y[size - 1] - hull_y[size - 2]
            if along_x * (y[i] - hull_y[size - 2]) - along_y * (x[i] - hull_x[size - 2]) > 0:
                break
            size -= 1
        hull_x[size], hull_y[size] = x[i], y[i]
        size += 1
    return size - 1


@kernel
def _callipers(x: Array, y: Array, corners: int) -> tuple[float, float, float]:
    """A convex polygon's area, and its largest and smallest width, by rotating callipers."""
    area, longest, narrowest, far = 0.0, 0.0, np.inf, 1
    for i in range(corners):
        along_x, along_y = x[i + 1] - x[i], y[i + 1] - y[i]
        area += x[i] * y[i + 1] - x[i + 1] * y[i]
        for _ in range(corners):
            longest = max(longest, (x[far] - x[i]) ** 2 + (y[far] - y[i]) ** 2)
            if along_x * (y[far + 1] - y[far]) - along_y * (x[far + 1] - x[far]) < 0:
                break
            far = far + 1 if far + 1 < corners else 0
        height = along_x * (y[far] - y[i]) - along_y * (x[far] - x[i])
        narrowest = min(narrowest, height * height / (along_x * along_x + along_y * along_y))
    return area / 2, np.sqrt(longest), np.sqrt(narrowest)

"""Which pixels a polygon covers."""

import math

import numpy as np

from ..study.kernel import Array, kernel


@kernel
def fill(points: Array, rings: Array, left: float, top: float, pixel: float, covered: Array) -> None:
    """Sets `covered` to 1 where a pixel's centre lies inside an odd number of rings, and to 0 elsewhere.

    Each edge flips the first pixel to its right in every row that it crosses, and the flips are then carried along.
    """
    rows, columns = covered.shape
    covered[:] = 0
    for ring in range(len(rings)):
        start, stop = rings[ring, 0], rings[ring, 1]
        x0, y0 = (points[stop - 1, 0] - left) / pixel - 0.5, (points[stop - 1, 1] - top) / pixel - 0.5
        for i in range(start, stop):
            x1, y1 = (points[i, 0] - left) / pixel - 0.5, (points[i, 1] - top) / pixel - 0.5
            for row in range(max(math.ceil(min(y0, y1)), 0), min(math.ceil(max(y0, y1)), rows)):
                column = max(math.ceil(x0 + (row - y0) * (x1 - x0) / (y1 - y0)), 0)
                if column < columns:
                    covered[row, column] ^= 1
            x0, y0 = x1, y1
    for row in range(rows):
        inside = np.uint8(0)
        for column in range(np.uint64(columns)):
            inside ^= covered[row, column]
            covered[row, column] = inside

"""The tissue of a slide that has no mask, estimated from where its cells are."""

import math

import numpy as np

from ..study.kernel import Array
from .regions import Raster
from .segmentation import Labels

SQUARE_UM = 10
CLOSING_SQUARES = 5
ESTIMATE = (
    "With no mask, tissue area is estimated from the cells: "
    f"the {SQUARE_UM} µm squares that hold a cell, closed with a disc of radius {SQUARE_UM * CLOSING_SQUARES} µm."
)


def estimate(x: Array, y: Array, patch_um: float, compartments: Labels | None = None) -> Raster:
    """Fills gaps narrower than 100 µm and leaves wider ones, so it understates tissue where cells are sparse.

    With `compartments`, a square takes that of the nearest square that holds a cell. The squares are resized a little
    where a patch would not hold a whole number of them.
    """
    square_um = SQUARE_UM if math.isinf(patch_um) else patch_um / round(patch_um / SQUARE_UM)
    column, row = np.floor(x / square_um).astype(np.int64), np.floor(y / square_um).astype(np.int64)
    left, top = int(column.min()) - CLOSING_SQUARES, int(row.min()) - CLOSING_SQUARES
    seeds = np.zeros((row.max() + CLOSING_SQUARES + 1 - top, column.max() + CLOSING_SQUARES + 1 - left), np.uint8)
    seeds[row - top, column - left] = compartments.codes + 1 if compartments else 1
    labels = (~_dilate(~_dilate(seeds > 0, border=False), border=True)).view(np.uint8)
    if compartments:
        from scipy.ndimage import distance_transform_edt

        nearest = distance_transform_edt(seeds == 0, return_distances=False, return_indices=True)
        labels = labels * seeds[tuple(np.asarray(nearest))]
    legend = dict(enumerate(compartments.names, 1)) if compartments else {1: ""}
    return Raster(labels, square_um, (left * square_um, top * square_um), legend)


def _dilate(image: Array, *, border: bool) -> Array:
    """By a disc, built from ever wider rows, which is many times as fast as a general dilation."""
    radius, (rows, columns) = CLOSING_SQUARES, image.shape
    padded = np.pad(image, radius, constant_values=border)
    wide, result = np.zeros((len(padded), columns), bool), np.zeros_like(image)
    for half in range(radius + 1):
        for left in {radius - half, radius + half}:
            wide |= padded[:, left : left + columns]
        for down in range(-radius, radius + 1):
            if math.isqrt(radius**2 - down**2) == half:
                result |= wide[radius + down : radius + down + rows]
    return result

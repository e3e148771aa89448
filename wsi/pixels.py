"""Stain and texture of each nucleus, from the pixels whose centres lie inside its outline."""

import math
import re

import numpy as np

from ..study.errors import InputError
from ..study.kernel import Array, kernel
from .features import STAINS
from .fill import fill
from .outlines import Outlines
from .readers.pictures import Picture

BLOCK_PX = 1024
WIDEST_NUCLEUS_PX = 1024
GREY_LEVELS = 16

# Ruifrok and Johnston's stain vectors (2001), scaled as scikit-image scales them, so that values compare with rgb2hed.
UNMIX = np.linalg.inv([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11], [0.27, 0.57, 0.78]])
CLOSENESS = 1 / (1 + np.arange(GREY_LEVELS) ** 2)
ABSORBANCE = np.log(np.maximum(np.arange(256) / 255, 1e-6)) / np.log(1e-6)


def measure_pixels(picture: Picture, outlines: Outlines, x: Array, y: Array) -> dict[str, Array]:
    """A column for each of `STAINS` or, for a picture that is not in colour, for each channel's mean.

    Lengths are in the picture's pixels. Only tiles with a nucleus are read. One that is off the picture has NaN.
    """
    within = (x >= 0) & (x < picture.width) & (y >= 0) & (y < picture.height)
    if within.sum() < len(x) / 2:
        raise InputError("most of its cells lie outside its image. Positions must be in that image's pixels, or in µm.")
    boxes = _boxes(outlines, picture.width, picture.height)
    sides = boxes[:, 2:] - boxes[:, :2]
    usable = np.flatnonzero(within & (sides > 0).all(axis=1) & (sides <= WIDEST_NUCLEUS_PX).all(axis=1))
    block = boxes[usable, 1] // BLOCK_PX * (picture.width // BLOCK_PX + 1) + boxes[usable, 0] // BLOCK_PX
    order = np.argsort(block, kind="stable")
    names = [re.sub(r"\s+", "_", f"{channel}_mean") for channel in picture.channels] or list(STAINS)
    table = np.full((len(names), len(x)), np.nan)
    for cells in np.split(usable[order], np.flatnonzero(np.diff(block[order])) + 1) if len(usable) else ():
        (left, top), (right, bottom) = boxes[cells, :2].min(axis=0).tolist(), boxes[cells, 2:].max(axis=0).tolist()
        window = np.array(picture.window(left, top, right, bottom), np.float32 if picture.channels else np.uint8)
        (_channel_means if picture.channels else _stains)(window, left, top, outlines, boxes, cells, table)
    return dict(zip(names, table, strict=True))


@kernel
def _boxes(outlines: Outlines, width: int, height: int) -> Array:
    boxes = np.zeros((len(outlines.first_ring) - 1, 4), np.int64)
    for cell in range(len(boxes)):
        left, top, right, bottom = float(width), float(height), 0.0, 0.0
        for ring in range(outlines.first_ring[cell], outlines.first_ring[cell + 1]):
            for i in range(outlines.rings[ring, 0], outlines.rings[ring, 1]):
                x, y = outlines.points[i, 0], outlines.points[i, 1]
                left, top, right, bottom = min(left, x), min(top, y), max(right, x), max(bottom, y)
        boxes[cell] = int(max(left, 0)), int(max(top, 0)), math.ceil(min(right, width)), math.ceil(min(bottom, height))
    return boxes


@kernel
def _covered(outlines: Outlines, cell: int, box: Array) -> Array:
    covered = np.empty((box[3] - box[1], box[2] - box[0]), np.uint8)
    rings = outlines.rings[outlines.first_ring[cell] : outlines.first_ring[cell + 1]]
    fill(outlines.points, rings, float(box[0]), float(box[1]), 1.0, covered)
    return covered


@kernel
def _channel_means(
    window: Array, left: int, top: int, outlines: Outlines, boxes: Array, cells: Array, table: Array
) -> None:
    for cell in cells:
        covered = _covered(outlines, cell, boxes[cell])
        pixels, sums = window[boxes[cell, 1] - top :, boxes[cell, 0] - left :], np.zeros(len(table))
        for row, column in np.ndindex(covered.shape):
            for channel in range(len(sums) if covered[row, column] else 0):
                sums[channel] += pixels[row, column, channel]
        table[:, cell] = sums / covered.sum()


@kernel
def _stains(window: Array, left: int, top: int, outlines: Outlines, boxes: Array, cells: Array, table: Array) -> None:
    together = np.empty((GREY_LEVELS, GREY_LEVELS))
    for cell in cells:
        covered = _covered(outlines, cell, boxes[cell])
        pixels = window[boxes[cell, 1] - top :, boxes[cell, 0] - left :]
        haematoxylin, eosin, count = np.empty(covered.size), 0.0, 0
        together[:] = 0
        for row in range(covered.shape[0]):
            for column in range(covered.shape[1]):
                if not covered[row, column]:
                    continue
                red, green, blue = pixels[row, column, 0], pixels[row, column, 1], pixels[row, column, 2]
                r, g, b = ABSORBANCE[red], ABSORBANCE[green], ABSORBANCE[blue]
                haematoxylin[count] = max(r * UNMIX[0, 0] + g * UNMIX[1, 0] + b * UNMIX[2, 0], 0.0)
                eosin += max(r * UNMIX[0, 1] + g * UNMIX[1, 1] + b * UNMIX[2, 1], 0.0)
                count += 1
                level = (2125 * red + 7154 * green + 721 * blue) * GREY_LEVELS // 2_560_000
                covered[row, column] = level + 1  # so that the pixels below and to the right find it here
                if column and covered[row, column - 1]:
                    together[level, covered[row, column - 1] - 1] += 1
                if row and covered[row - 1, column]:
                    together[level, covered[row - 1, column] - 1] += 1
        if count:
            mean, spread = haematoxylin[:count].mean(), haematoxylin[:count].std()
            table[0, cell], table[1, cell], table[2, cell] = mean, spread, eosin / count
            table[3, cell] = (haematoxylin[:count] > 1.2 * mean).sum() / count
            table[4, cell], table[5, cell], table[6, cell], table[7, cell] = _texture(together)


@kernel
def _texture(together: Array) -> tuple[float, float, float, float]:
    """Contrast, homogeneity, energy and correlation of a co-occurrence matrix, made symmetric."""
    total = 2 * together.sum()  # with no pair, every share is NaN
    contrast = homogeneity = energy = mean = square = 0.0
    for a in range(GREY_LEVELS):
        for b in range(GREY_LEVELS):
            share = (together[a, b] + together[b, a]) / total
            contrast += share * (a - b) ** 2
            homogeneity += share * CLOSENESS[abs(a - b)]
            energy += share * share
            mean += share * a
            square += share * a * a
    return contrast, homogeneity, np.sqrt(energy), 1 - contrast / 2 / (square - mean * mean)

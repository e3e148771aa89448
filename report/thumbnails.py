"""A slide as a small picture: its compartments in greys, and its cells by class."""

import base64
import io

import numpy as np
from PIL import Image, ImageColor

from ..wsi.slide import Slide

SIDE_PX = 200
MOST_DOTS = 12_000
GREYS = ["#ececec", "#d4d4d4", "#e0e0e0", "#c6c6c6"]
COLOURS = ["#d55e00", "#0072b2", "#009e73", "#cc79a7", "#e6ab02", "#56b4e9", "#6a3d9a", "#8c510a", "#222222"]


def colour_of(rank: int) -> str:
    """By how common a class is. The rarest share the last colour."""
    return COLOURS[min(rank, len(COLOURS) - 1)]


def thumbnail(slide: Slide) -> str:
    """A PNG, as a data URL."""
    lattice, bits, vocabulary = slide.lattice, slide.column("map"), slide.vocabulary
    step = max(lattice.rows, lattice.columns) / SIDE_PX
    bits = bits[np.ix_(*(np.arange(0, side - 0.01, step).astype(int) for side in bits.shape))]
    image = (bits != 0).astype(np.uint8)
    for rank, name in enumerate(vocabulary.compartments):
        if (place := slide.compartment(name)) is not None:
            image[bits & (1 << place) != 0] = 1 + rank % len(GREYS)
    ranks = {name.casefold(): min(rank, len(COLOURS) - 1) for rank, name in enumerate(vocabulary.classes)}
    colour = np.array([1 + len(GREYS) + ranks[name.casefold()] for name in slide.classes], np.uint8)
    drawn = np.random.default_rng(0).choice(len(slide), min(len(slide), MOST_DOTS), replace=False)
    row = ((slide.cells.y[drawn] - lattice.top) / lattice.pixel_um / step).astype(int)
    column = ((slide.cells.x[drawn] - lattice.left) / lattice.pixel_um / step).astype(int)
    shown = (row >= 0) & (row < image.shape[0]) & (column >= 0) & (column < image.shape[1])
    image[row[shown], column[shown]] = colour[slide.column("kind")[drawn[shown]]]
    slide.release()
    picture, file = Image.fromarray(image), io.BytesIO()
    picture.putpalette([value for name in ("#ffffff", *GREYS, *COLOURS) for value in ImageColor.getrgb(name)])
    picture.save(file, "PNG", compress_level=3)
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"

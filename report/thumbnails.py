"""A slide as a small picture: its compartments in greys, and its cells by class."""

import base64
import io

import numpy as np
from PIL import Image, ImageColor

from ..study.kernel import Array
from ..wsi.slide import Slide

SIDE_PX = 200
MOST_DOTS = 12_000
GREYS = ["#ececec", "#d4d4d4", "#e0e0e0", "#c6c6c6"]
COLOURS = ["#d55e00", "#0072b2", "#009e73", "#cc79a7", "#e6ab02", "#56b4e9", "#6a3d9a", "#8c510a", "#222222"]


def colour_of(rank: int) -> str:
    """By how common a class is. The rarest share the last colour."""
    return COLOURS[min(rank, len(COLOURS) - 1)]


def thumbnail(slide: Slide) -> str:
    picture = overview(slide)
    slide.release()
    return data_url(picture, "PNG")


def overview(slide: Slide) -> Image.Image:
    left, top, pixel_um = slide.lattice.left, slide.lattice.top, slide.lattice.pixel_um
    step = max(slide.lattice.rows, slide.lattice.columns) * pixel_um / SIDE_PX
    xs, ys = (np.arange(0, (side - 0.01) * pixel_um, step) for side in (slide.lattice.columns, slide.lattice.rows))
    image = np.array(ground(slide, left + xs, top + ys))
    ranks = {name.casefold(): min(rank, len(COLOURS) - 1) for rank, name in enumerate(slide.vocabulary.classes)}
    colour = np.array([1 + len(GREYS) + ranks[name.casefold()] for name in slide.classes], np.uint8)
    drawn = np.random.default_rng(0).choice(len(slide), min(len(slide), MOST_DOTS), replace=False)
    row, column = ((slide.cells.y[drawn] - top) / step).astype(int), ((slide.cells.x[drawn] - left) / step).astype(int)
    shown = (row >= 0) & (row < image.shape[0]) & (column >= 0) & (column < image.shape[1])
    image[row[shown], column[shown]] = colour[slide.column("kind")[drawn[shown]]]
    return _coloured(image)


def ground(slide: Slide, xs_um: Array, ys_um: Array) -> Image.Image:
    """The compartments at these positions."""
    lattice = slide.lattice
    rows = ((ys_um - lattice.top) / lattice.pixel_um).astype(int).clip(0, lattice.rows - 1)
    columns = ((xs_um - lattice.left) / lattice.pixel_um).astype(int).clip(0, lattice.columns - 1)
    bits = slide.column("map")[np.ix_(rows, columns)]
    image = (bits != 0).astype(np.uint8)
    for rank, name in enumerate(slide.vocabulary.compartments):
        if (place := slide.compartment(name)) is not None:
            image[bits & (1 << place) != 0] = 1 + rank % len(GREYS)
    return _coloured(image)


def data_url(picture: Image.Image, kind: str) -> str:
    picture.save(file := io.BytesIO(), kind, compress_level=3, quality=85)
    return f"data:image/{kind.lower()};base64,{base64.b64encode(file.getvalue()).decode()}"


def _coloured(image: Array) -> Image.Image:
    picture = Image.fromarray(image)
    picture.putpalette([value for name in ("#ffffff", *GREYS, *COLOURS) for value in ImageColor.getrgb(name)])
    return picture

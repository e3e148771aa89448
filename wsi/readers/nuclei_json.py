"""The JSON of HoVer-Net, CellViT and PUMA: a record for each nucleus, with x before y, in the whole image's pixels."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from ...study.errors import InputError
from ..segmentation import Labels, Segmentation
from . import limits
from .points_json import Lifted
from .records import Rings, chunks


class Nucleus(msgspec.Struct, gc=False):
    contour: Any = None
    centroid: tuple[float | None, float | None] = (None, None)
    type: int | str | None = None


class PumaNucleus(Nucleus, gc=False, rename={"contour": "path_points", "type": "name"}):
    contour: Any = None
    type: int | str | None = None


class Scan(msgspec.Struct):
    base_mpp: float | None = None
    downsampling: float = 1


def hover_net(path: Path, name: str, lifted: Lifted, raw: list[msgspec.Raw]) -> Segmentation:
    """The file has no names for its types, and a magnification but no scale."""
    return _cells(path, name, lifted, raw, Nucleus)


def puma(path: Path, name: str, lifted: Lifted, raw: list[msgspec.Raw]) -> Segmentation:
    return _cells(path, name, lifted, raw, PumaNucleus)


def cellvit(
    path: Path, name: str, lifted: Lifted, raw: list[msgspec.Raw], type_map: dict[str, int | str], scan: Scan | None
) -> Segmentation:
    """CellViT maps names to numbers, and CellViT++ numbers to names.

    Versions differ in how they place the cells of a downsampled slide, so its scale is not taken as theirs.
    """
    cells = _cells(path, name, lifted, raw, Nucleus)
    names = dict((str(value), key) if isinstance(value, int) else (key, value) for key, value in type_map.items())
    classes = Labels([names.get(number, number) for number in cells.classes.names], cells.classes.codes)
    scale = scan.base_mpp if scan and scan.downsampling == 1 else None
    if scale is not None and not 0 < scale < math.inf:
        raise InputError(f"{path.name} has a base_mpp of {scale}. It must be positive.")
    return replace(cells, classes=classes, um_per_px=scale)


def _cells(path: Path, name: str, lifted: Lifted, raw: list[msgspec.Raw], kind: type[Nucleus]) -> Segmentation:
    rings, types, centroids = Rings(), [], [np.empty((0, 2))]
    for nuclei in chunks(path, raw, kind):
        for nucleus in nuclei:
            rings.add([[nucleus.contour]])
        types += [nucleus.type for nucleus in nuclei]
        centroids.append(np.array([nucleus.centroid for nucleus in nuclei], float))
    limits.check_outlines(path, outlines := rings.outlines(lifted))
    classes = Labels.of("" if given is None else str(given) for given in types)
    return Segmentation.from_shapes(name, outlines, np.concatenate(centroids), classes)

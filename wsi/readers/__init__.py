"""One reader for each format, chosen here by the file's name."""

from pathlib import Path

import numpy as np

from ...study.errors import InputError
from ...study.files import reading, size
from ...study.settings import Columns
from ..segmentation import Segmentation
from . import documents, geoparquet, h5ad, hover_next, instances, label_images, limits, table
from .names import ANNDATA, JSON, LABEL_IMAGES, TABLES, stem, suffix

__all__ = ["may_state_scale", "read_cells", "stem", "suffix"]


def may_state_scale(path: Path, columns: Columns) -> bool:
    """Whether the file can give its own scale, from its header alone. Raises if the header is wrong."""
    if path.is_dir():
        hover_next.outputs(path)
        return False
    if geoparquet.is_geoparquet(path):
        return geoparquet.states_scale(path)
    if suffix(path) in TABLES:
        return table.states_scale(path, columns)
    if suffix(path) in JSON:
        return documents.may_state_scale(path)
    if suffix(path) in LABEL_IMAGES:
        return label_images.stated_scale(path) is not None
    if suffix(path) == ANNDATA:
        return h5ad.states_scale(path, columns)
    raise _unknown_kind(path)


def read_cells(
    path: Path, columns: Columns | None = None, name: str | None = None, types: Path | None = None
) -> list[Segmentation]:
    """The slides in a file or folder. One that the file does not name is called `name`, or else after the file.

    `types` is an image of classes, for a label image of instances.
    """
    with reading(path):
        limits.check(path, "bytes", size(path))
    if types and suffix(path) not in LABEL_IMAGES:
        raise InputError(f"{path.name} is not a label image, so {types.name} cannot class it. Remove cohort.types.")
    slides = _read(path, columns or Columns(), name or stem(path.name or path.resolve().name), types)
    placed = [slide.without(~np.isfinite(slide.x + slide.y), "objects with no position left out") for slide in slides]
    if any(map(len, slides)) and not any(map(len, placed)):
        raise InputError(f"No object in {path.name} has a position. Give each a point or an outline, in plain numbers.")
    return placed


def _read(path: Path, columns: Columns, name: str, types: Path | None) -> list[Segmentation]:
    if path.is_dir():
        return [hover_next.read_cells(path, name)]
    if geoparquet.is_geoparquet(path):
        return geoparquet.read_cells(path, name, columns)
    if suffix(path) in TABLES:
        return table.read_cells(path, name, columns)
    if suffix(path) in JSON:
        return [documents.read_cells(path, name)]
    if suffix(path) in LABEL_IMAGES:
        return [instances.read_cells(path, name, types)]
    if suffix(path) == ANNDATA:
        return h5ad.read_cells(path, name, columns)
    raise _unknown_kind(path)


def _unknown_kind(path: Path) -> InputError:
    return InputError(
        f"{path.name} is not a kind of cell file that can be read: "
        "use CSV, TSV, Parquet, GeoJSON, JSON, .h5ad, or a label image as TIFF, PNG, .npy, .npz or .mat."
    )

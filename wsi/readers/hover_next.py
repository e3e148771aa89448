"""HoVer-NeXt's folder for a slide: a table of centroids for each class, and perhaps the outlines."""

from pathlib import Path

import numpy as np

from ...study.errors import InputError
from ...study.files import members, reading
from ...study.table_files import read_table
from ..segmentation import Labels, Segmentation
from . import documents
from .names import stem, suffix


def is_output(path: Path) -> bool:
    return _is_outlines(path) or (path.name.startswith("pred_") and suffix(path) == ".tsv")


def outputs(folder: Path) -> list[Path]:
    with reading(folder):
        if found := list(filter(is_output, members(folder))):
            return found
    raise InputError(f"{folder.name} is a folder without HoVer-NeXt's poly.geojson or pred_*.tsv. Name a file.")


def read_cells(folder: Path, name: str) -> Segmentation:
    files = outputs(folder)
    try:
        outlines = next(filter(_is_outlines, files), None)
        return documents.read_cells(outlines, name) if outlines else _centroids(files, name)
    except InputError as fault:  # every slide's files have the same names
        raise InputError(f"In {folder.name}, {fault}") from None


def _is_outlines(path: Path) -> bool:
    return stem(path.name) == "poly" and suffix(path) == ".geojson"


def _centroids(files: list[Path], name: str) -> Segmentation:
    tables = [read_table(path, ["x", "y"]) for path in files]
    for table in tables:
        if not (table.find("x") and table.find("y")):
            raise InputError(f"{table.name} has no columns x and y. Copy it again.")
    x, y = (np.concatenate([table.numbers(str(table.find(axis))) for table in tables]) for axis in "xy")
    codes = np.repeat(np.arange(len(tables), dtype=np.int32), [len(table) for table in tables])
    return Segmentation(name, x, y, Labels([stem(path.name).removeprefix("pred_") for path in files], codes))

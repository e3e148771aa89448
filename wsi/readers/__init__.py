"""One reader for each format, chosen here by the file's name."""

import re
from pathlib import Path

import numpy as np

from ...study.errors import InputError
from ...study.files import reading
from ...study.settings import Columns
from ..segmentation import Segmentation
from . import geojson, table

MOST_FILE_GB = 32
TABLES = {".csv", ".tsv", ".txt", ".parquet", ".pq"}
JSON = {".geojson", ".json"}
ENDING = re.compile(r"(\.(gz|zip|geojson|json|csv|tsv|txt|parquet|pq|png|jpe?g|ome|tiff?|svs|ndpi))+$", re.IGNORECASE)


def stem(name: str) -> str:
    """A slide's name without the endings of files. Other dots stay: TCGA's names have one."""
    return ENDING.sub("", name) or name


def suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def may_state_scale(path: Path, columns: Columns) -> bool:
    """Whether the file can give its own scale, from its header alone. Raises if the header is wrong."""
    return suffix(path) in TABLES and table.states_scale(path, columns)


def read_cells(
    path: Path, columns: Columns | None = None, name: str | None = None, types: Path | None = None
) -> list[Segmentation]:
    """The slides in a file. One that the file does not name is called `name`, or else after the file."""
    name = name or stem(path.name)
    with reading(path):
        if path.stat().st_size > MOST_FILE_GB << 30:
            raise InputError(f"{path.name} is over the limit of {MOST_FILE_GB} GB. Split it by slide.")
    if suffix(path) in TABLES:
        slides = table.read_cells(path, name, columns or Columns())
    elif suffix(path) in JSON:
        slides = [geojson.read_cells(path, name)]
    else:
        raise InputError(f"{path.name} is not a kind of cell file that can be read: use CSV, TSV, Parquet or GeoJSON.")
    return [slide.without(~np.isfinite(slide.x + slide.y), "objects with no position left out") for slide in slides]

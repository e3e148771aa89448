"""What a file's name says: its kind, and its slide."""

import re
from pathlib import Path

from ...study.table_files import PARQUET

TABLES = {".csv", ".tsv", ".txt", *PARQUET}
JSON = {".geojson", ".json", ".zip"}
TIFF = {".tif", ".tiff"}
ARRAYS = {".npy", ".npz", ".mat"}
LABEL_IMAGES = {".png", *TIFF, *ARRAYS}
PICTURES = {".png", ".jpg", ".jpeg", ".svs", ".ndpi", ".qptiff", ".btf", *TIFF}
ANNDATA = ".h5ad"
_ENDINGS = sorted({*TABLES, *JSON, *LABEL_IMAGES, *PICTURES, ANNDATA, ".gz", ".ome", ".im3", ".mrxs", ".czi", ".scn"})
ENDING = re.compile(f"({'|'.join(map(re.escape, _ENDINGS))})+$", re.IGNORECASE)


def stem(name: str) -> str:
    """A slide's name without the endings of files. Other dots stay: TCGA's names have one."""
    return ENDING.sub("", name) or name


def suffix(path: Path) -> str:
    """The ending that tells the format. An archive with no other is taken for GeoJSON, as QuPath zips it."""
    outer, inner = path.suffix.lower(), Path(path.stem).suffix.lower()
    return inner if outer == ".gz" or (outer == ".zip" and inner in TABLES) else outer

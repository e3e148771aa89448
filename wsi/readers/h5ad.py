"""AnnData with spatial coordinates. Only the parts that are needed are loaded."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ...study.errors import InputError
from ...study.kernel import Array
from ...study.packed import decoding
from ...study.settings import Columns
from ...study.tables import Table
from ..segmentation import Labels, Segmentation
from .columns import find_roles, with_positions
from .table import Placer, has_scale, placer, slides_in

MOST_VARIABLES = 500  # a panel of markers, not a transcriptome
MOST_VALUES = 250_000_000


def states_scale(path: Path, columns: Columns) -> bool:
    with _opened(path) as file:
        header = Table(path.name, pa.table({name: pa.nulls(0) for name in file["obs"]}))
    return has_scale(header, columns) if columns.x or columns.y else "um_per_px" in find_roles(header, columns)


def read_cells(path: Path, name: str, columns: Columns) -> list[Segmentation]:
    with _opened(path) as file:
        obs, spatial = _load(file["obs"]), np.asarray(_load(file["obsm/spatial"]), float)
        if spatial.ndim != 2 or spatial.shape[1] < 2 or len(spatial) != len(obs):
            raise InputError(
                f'{path.name}: obsm["spatial"] has the shape {spatial.shape}. Give each cell an x and a y.'
            )
        table = Table(path.name, pa.Table.from_pandas(obs.assign(__row=np.arange(len(obs))), preserve_index=False))
        markers, left_out = _markers(file, len(obs))
    roles = find_roles(table, columns)
    locate = placer(table, with_positions(table, roles)) if columns.x or columns.y else _at(spatial)

    def place(slide: str, rows: Array, classes: Labels) -> Segmentation:
        cells = locate(slide, rows, classes)
        if left_out:
            cells.notes["variables of X left out, as there are too many"] = left_out
        return replace(cells, values={key: column[rows].astype(float) for key, column in markers.items()})

    return slides_in(path, name, table, roles, place)


def _at(spatial: Array) -> Placer:
    return lambda name, rows, classes: Segmentation(name, spatial[rows, 0], spatial[rows, 1], classes)


def _markers(file: Any, cells: int) -> tuple[dict[str, Array], int]:
    """The columns of X, and how many were left out."""
    if "X" not in file or file["X"].attrs.get("encoding-type") == "null":
        return {}, 0
    names = _load(file["var"]).index
    if len(names) > MOST_VARIABLES or len(names) * cells > MOST_VALUES:
        return {}, len(names)
    if names.has_duplicates:
        raise InputError(
            f'{Path(file.filename).name} has two variables called "{names[names.duplicated()][0]}". Rename one.'
        )
    matrix = _load(file["X"])
    return dict(zip(names, (matrix if isinstance(matrix, np.ndarray) else matrix.toarray()).T, strict=True)), 0


def _load(element: Any) -> Any:
    from anndata.io import read_elem

    return read_elem(element)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import h5py

    with decoding(path, KeyError, TypeError), h5py.File(path) as file:
        if "obsm/spatial" not in file:
            raise InputError(
                f'{path.name} has no spatial coordinates, so it is not a cohort of slides. Put them in obsm["spatial"].'
            )
        yield file

"""GeoParquet: a table whose rows have a geometry."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import shapely

from ...study.files import reading
from ...study.kernel import Array
from ...study.packed import decoding
from ...study.settings import Columns
from ...study.table_files import PARQUET
from ...study.tables import Table
from ..outlines import Outlines
from ..segmentation import Labels, Segmentation
from . import limits
from .columns import find_roles
from .names import suffix
from .table import labels, open_table, slides_in


def is_geoparquet(path: Path) -> bool:
    if suffix(path) not in PARQUET:
        return False
    with reading(path):
        return b"geo" in (pyarrow.parquet.read_schema(path).metadata or {})


def states_scale(path: Path) -> bool:
    """Its coordinate system says nothing: writers put the Earth's there by default."""
    return open_table(path, Columns(), header_only=True).find("um_per_px") is not None


def read_cells(path: Path, name: str, columns: Columns) -> list[Segmentation]:
    table, geometries = _read(path, columns)

    def place(slide: str, rows: Array, classes: Labels) -> Segmentation:
        shapes = geometries[rows]
        limits.check_outlines(path, outlines := Outlines.from_shapely(shapes))
        points = np.full((len(rows), 2), np.nan)
        lone = (shapely.get_type_id(shapes) == shapely.GeometryType.POINT) & ~shapely.is_empty(shapes)
        points[lone] = shapely.get_coordinates(shapes[lone])
        return Segmentation.from_shapes(slide, outlines, points, classes)

    return slides_in(path, name, table, find_roles(table, columns), place)


def read_shapes(path: Path) -> tuple[Outlines, Labels, Labels]:
    """Every row's outline, class and kind of object."""
    table, geometries = _read(path, Columns())
    roles = find_roles(table, Columns())
    classes = labels(table, roles.get("class") or roles.get("compartment") or table.find("name"))
    return Outlines.from_shapely(geometries), classes, labels(table, roles.get("object"))


def _read(path: Path, columns: Columns) -> tuple[Table, Array]:
    table = open_table(path, columns)
    with decoding(path, KeyError, shapely.errors.ShapelyError):
        about = json.loads(table.data.schema.metadata[b"geo"])
        column = about["primary_column"]
        geometries = _geometries(table.data[column], about["columns"][column]["encoding"])
    limits.check(path, "vertices", int(shapely.get_num_coordinates(geometries).sum()))
    data = table.data
    for place, field in enumerate(data.schema):
        if pa.types.is_struct(field.type) and field.type.get_field_index("name") >= 0:  # QuPath's class, by GeoPandas
            data = data.set_column(place, field.name, data.select([place]).flatten()[f"{field.name}.name"])
    return replace(table, data=data), geometries


def _geometries(column: pa.ChunkedArray, encoding: str) -> Array:
    """Well-known binary, or GeoArrow's nested lists of points."""
    if encoding == "WKB":
        return np.asarray(shapely.from_wkb(column.to_numpy(), on_invalid="fix"))
    nested: Any = column.combine_chunks()
    nested, edges = getattr(nested, "storage", nested), []
    while not pa.types.is_struct(nested.type):
        edges.insert(0, np.array(nested.offsets))
        nested = nested.values
    points = np.column_stack([nested.field(axis).to_numpy(zero_copy_only=False) for axis in "xy"])
    return shapely.from_ragged_array(shapely.GeometryType[encoding.upper()], points, tuple(edges) or None)

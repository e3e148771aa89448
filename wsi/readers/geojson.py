"""GeoJSON, as QuPath and nucleus segmenters write it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from ...study.kernel import Array
from ..outlines import Outlines, moments, repaired
from ..segmentation import Labels, Segmentation
from . import limits
from .columns import IDENTIFIER
from .points_json import Lifted
from .qupath import LEFT_OUT, not_cells
from .records import Rings, chunks

RATIO = "nucleus_to_cell_ratio"


class Geometry(msgspec.Struct, gc=False, frozen=True):
    type: str
    coordinates: Any = None


class Classification(msgspec.Struct, gc=False, frozen=True):
    name: str | int | None = None
    names: tuple[str, ...] = ()  # of a derived class


class Measurement(msgspec.Struct, gc=False):
    name: str
    value: Any = None


Class = Classification | tuple[str, ...] | str | int | float | None
Measurements = dict[str, Any] | list[Measurement] | None


class Properties(msgspec.Struct, gc=False, frozen=True):
    objectType: str | None = None
    object_type: str | None = None
    classification: Class = None
    plain_class: Class = msgspec.field(default=None, name="class")
    class_name: Class = None
    cell_type: Class = None
    measurements: Measurements = None


class Feature(msgspec.Struct, gc=False):
    geometry: Geometry | None = None
    nucleusGeometry: Geometry | None = None
    properties: Properties | None = None
    id: Any = None


NO_GEOMETRY, NO_PROPERTIES = Geometry("None"), Properties()


class Objects(NamedTuple):
    """Every feature of a file, be it a cell or an annotation."""

    outlines: Outlines  # of the nucleus, where there is one
    points: Array  # NaN but for features that are points
    classes: Labels
    roles: Labels
    values: dict[str, Array]


def cells_among(path: Path, name: str, objects: Objects) -> Segmentation:
    outlines, points, classes, roles, values = objects
    if (others := not_cells(roles)).any():
        kept = np.flatnonzero(~others)
        outlines, points, classes = outlines.take(kept), points[kept], classes.take(kept)
        values = {key: column[kept] for key, column in values.items()}
    limits.check_outlines(path, outlines)
    cells = Segmentation.from_shapes(name, outlines, points, classes)
    cells.notes[LEFT_OUT] += int(others.sum())
    return replace(cells, values={key: column for key, column in values.items() if not np.isnan(column).all()})


def objects_in(path: Path, lifted: Lifted, raw: list[msgspec.Raw]) -> Objects:
    inner, outer, nucleated = Rings(), Rings(), []
    points, values = np.full((len(raw), 2), np.nan), {}
    classes: dict[Class, int] = {}
    roles: dict[str, int] = {}
    class_codes, role_codes = np.empty((2, len(raw)), np.int32)
    first = 0
    for features in chunks(path, raw, Feature):
        rows = slice(first, first + len(features))
        _add([f.nucleusGeometry or f.geometry or NO_GEOMETRY for f in features], inner, lifted, points[rows])
        if whole := {row: f.geometry for row, f in enumerate(features, first) if f.nucleusGeometry and f.geometry}:
            _add(list(whole.values()), outer, lifted, np.empty((len(whole), 2)))
            nucleated += whole
        properties = [f.properties or NO_PROPERTIES for f in features]
        class_codes[rows] = [classes.setdefault(_class_of(p), len(classes)) for p in properties]
        kinds = [p.objectType or p.object_type or _role_in(f.id) for p, f in zip(properties, features, strict=True)]
        role_codes[rows] = [roles.setdefault(kind, len(roles)) for kind in kinds]
        if any(measured := [p.measurements for p in properties]):
            for key, column in _columns(measured):
                if key not in values:
                    values[key] = np.full(len(raw), np.nan)
                values[key][rows] = column
        first = rows.stop
    raw.clear()  # makes room for the outlines
    outlines = inner.outlines(lifted)
    if nucleated:
        values[RATIO] = np.full(first, np.nan)
        values[RATIO][nucleated] = _areas(path, outlines.take(np.array(nucleated))) / _areas(
            path, outer.outlines(lifted)
        )
    names = [_spelled(given) for given in classes]
    return Objects(outlines, points, Labels(names, class_codes), Labels(list(roles), role_codes), values)


def _add(geometries: list[Geometry], rings: Rings, lifted: Lifted, points: Array) -> None:
    lone = [g.coordinates[0] for g in geometries if g.type == "Polygon" and len(g.coordinates) == 1]
    if len(lone) == len(geometries) and set(map(type, lone)) == {int}:  # as nearly all are
        rings.add_lone(lone)
        return
    for row, geometry in enumerate(geometries):
        kind, coordinates = geometry.type, geometry.coordinates
        if kind == "Point" and coordinates:
            points[row] = coordinates[:2]
        elif kind == "LineString" and _is_closed(coordinates, lifted):  # early HoVer-NeXt wrote outlines so
            kind, coordinates = "Polygon", [coordinates]
        rings.add([coordinates] if kind == "Polygon" else coordinates if kind == "MultiPolygon" else [])


def _is_closed(line: object, lifted: Lifted) -> bool:
    if not isinstance(line, int):
        return False
    start, stop = lifted.rings[line]
    return bool((lifted.points[start] == lifted.points[stop - 1]).all())


def _areas(path: Path, outlines: Outlines) -> Array:
    limits.check_outlines(path, outlines)
    return moments(repaired(outlines, Counter()))[0]


def _columns(measured: list[Measurements]) -> Iterable[tuple[str, Array]]:
    """QuPath lists names and values up to 0.3, and maps them since."""
    rows = [{m.name: m.value for m in given} if isinstance(given, list) else given or {} for given in measured]
    for key in dict.fromkeys(chain.from_iterable(rows)):
        if not IDENTIFIER.search(key):
            column = [row.get(key) for row in rows]
            if not set(map(type, column)) <= {float, int, type(None)}:
                column = [_number(value) for value in column]
            numbers = np.array(column, float)
            yield key, np.where(np.isfinite(numbers), numbers, np.nan)


def _number(value: Any) -> float:
    """A number may be quoted, as NaN often is. Other text is not a measurement."""
    try:
        return float(value)
    except (TypeError, ValueError):
        return np.nan


def _class_of(p: Properties) -> Class:
    """Not by truth, since 0 can be a class."""
    if p.classification is not None:
        return p.classification
    return p.plain_class if p.plain_class is not None else p.class_name if p.class_name is not None else p.cell_type


def _spelled(given: Class) -> str:
    if isinstance(given, Classification):
        given = given.names or given.name
    return "" if given is None else ": ".join(given) if isinstance(given, tuple) else str(given)


def _role_in(identifier: object) -> str:
    """QuPath 0.2 put the kind of object in `id`."""
    return identifier if isinstance(identifier, str) and identifier.endswith("Object") else ""

"""GeoJSON, as QuPath and nucleus segmenters write it."""

import gzip
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from ...study.errors import InputError
from ...study.files import reading
from ...study.kernel import Array
from ..outlines import Outlines, offsets
from ..segmentation import Labels, Segmentation
from .points_json import Lifted, lift

CHUNK = 20_000
NOT_CELLS = {"annotation", "tmacore", "tma_core", "root", "pathannotationobject", "tmacoreobject", "pathrootobject"}
TILES = {"tile", "pathtileobject"}


class Geometry(msgspec.Struct, gc=False):
    type: str
    coordinates: Any = None


class Feature(msgspec.Struct, gc=False):
    geometry: Geometry | None = None
    nucleusGeometry: Geometry | None = None
    properties: dict[str, Any] | None = None
    id: Any = None


class Collection(msgspec.Struct):
    features: list[msgspec.Raw]


class Objects(NamedTuple):
    """Every feature of a file, be it a cell or an annotation."""

    outlines: Outlines
    classes: Labels
    roles: Labels
    lone_points: dict[int, list[float]]

    def having(self, roles: set[str]) -> Array:
        return np.array([role.casefold() in roles for role in self.roles.names], bool)[self.roles.codes]


def read_cells(path: Path, name: str) -> Segmentation:
    objects = read_objects(path)
    cells = Segmentation.from_outlines(name, objects.outlines, objects.classes)
    for cell, (x, y, *_) in objects.lone_points.items():
        cells.x[cell], cells.y[cell] = x, y
    other, tiles = objects.having(NOT_CELLS), objects.having(TILES)
    if (~other & ~tiles).any():  # in a file with nothing but tiles, they are the cells: HoVer-NeXt writes them so
        other |= tiles
    cells = cells.without(other, "annotations left out")
    return cells if cells.outlines else replace(cells, area=None)


def read_objects(path: Path) -> Objects:
    with reading(path), (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        lifted = lift(file)  # pyright: ignore[reportArgumentType]
        try:
            return _objects(lifted)
        except (msgspec.DecodeError, TypeError, IndexError) as error:
            cause = str(error).partition(" (byte")[0]
            raise InputError(f"{path.name} is not whole GeoJSON: {cause}. Export or copy it again.") from None


def _objects(lifted: Lifted) -> Objects:
    document = msgspec.json.decode(lifted.skeleton, type=Collection | list[msgspec.Raw])
    raw = document.features if isinstance(document, Collection) else document
    rings: list[int] = []
    holes: list[int] = []
    sizes, classes, roles, lone_points = [], [], [], {}
    for first in range(0, len(raw), CHUNK):
        for feature in msgspec.json.decode(b"[" + b",".join(raw[first : first + CHUNK]) + b"]", type=list[Feature]):
            geometry = feature.nucleusGeometry or feature.geometry or Geometry("None")
            before = len(rings)
            if geometry.type == "Point":
                lone_points[len(sizes)] = geometry.coordinates
            elif geometry.type in ("Polygon", "MultiPolygon"):
                for part in [geometry.coordinates] if geometry.type == "Polygon" else geometry.coordinates:
                    part = [ring for ring in part if ring != []]
                    holes += range(len(rings) + 1, len(rings) + len(part))
                    rings += part
            sizes.append(len(rings) - before)
            properties = feature.properties or {}
            classes.append(_class_of(properties))
            roles.append(properties.get("objectType") or properties.get("object_type") or _role_in(feature.id))
    hole = np.zeros(len(rings), bool)
    hole[holes] = True
    outlines = Outlines(lifted.points, lifted.rings[np.array(rings, np.int64)], hole, offsets(np.array(sizes)))
    return Objects(outlines, Labels.of(classes), Labels.of(roles), lone_points)


def _class_of(properties: dict[str, Any]) -> str:
    given = properties.get("classification") or properties.get("class") or ""
    return str(given.get("name") or ": ".join(given.get("names", ())) if isinstance(given, dict) else given)


def _role_in(identifier: object) -> str:
    """QuPath 0.2 put the kind of object in `id`."""
    return identifier if isinstance(identifier, str) and identifier.endswith("Object") else ""

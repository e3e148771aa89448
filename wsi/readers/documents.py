"""JSON files, whose outermost keys tell which tool wrote them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from ...study.errors import InputError
from ...study.packed import open_bytes
from ..segmentation import Segmentation
from . import geojson, limits, nuclei_json
from .points_json import Lifted, lift

HEAD_BYTES = 1 << 16


class Document(msgspec.Struct):
    type: object = None
    features: list[msgspec.Raw] | None = None  # GeoJSON
    nuc: dict[str, msgspec.Raw] | None = None  # HoVer-Net
    polygons: list[msgspec.Raw] | None = None  # PUMA
    cells: list[msgspec.Raw] | None = None  # CellViT, as are the next two
    type_map: dict[str, int | str] = {}
    wsi_metadata: nuclei_json.Scan | None = None


def may_state_scale(path: Path) -> bool:
    """Only CellViT does. It writes its metadata first, unless the keys have since been sorted."""
    with open_bytes(path) as file:
        head = file.read(HEAD_BYTES)
    return b'"base_mpp"' in head or bool(re.match(rb'\W*\{\s*"cells"', head))


def read_cells(path: Path, name: str) -> Segmentation:
    with _opened(path) as (lifted, document):
        if document.nuc is not None:
            return nuclei_json.hover_net(path, name, lifted, list(document.nuc.values()))
        if document.polygons is not None:
            return nuclei_json.puma(path, name, lifted, document.polygons)
        if document.cells is not None:
            return nuclei_json.cellvit(path, name, lifted, document.cells, document.type_map, document.wsi_metadata)
        objects = geojson.objects_in(path, lifted, _features(document))
    del lifted, document  # the text is no longer needed, and is as large as the result
    return geojson.cells_among(path, name, objects)


def read_objects(path: Path) -> geojson.Objects:
    with _opened(path) as (lifted, document):
        return geojson.objects_in(path, lifted, _features(document))


def _features(document: Document) -> list[msgspec.Raw]:
    if document.features is None:
        raise msgspec.ValidationError('it has no "features", nor the keys of HoVer-Net, CellViT or PUMA')
    return document.features


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Lifted, Document]]:
    with open_bytes(path) as file:
        lifted = lift(file)
        limits.check(path, "vertices", len(lifted.points))
        try:
            document = msgspec.json.decode(lifted.skeleton, type=Document | list[msgspec.Raw])
            if isinstance(document, list):
                document = Document(features=document)
            elif document.type == "Feature":
                document = Document(features=[msgspec.Raw(lifted.skeleton)])
            yield lifted, document
        except (msgspec.DecodeError, TypeError, IndexError) as error:
            cause = str(error).partition(" (byte")[0]
            raise InputError(
                f"{path.name} is not whole GeoJSON or JSON of nuclei: {cause}. Export or copy it again."
            ) from None

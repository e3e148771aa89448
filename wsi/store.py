"""Writes a slide as a folder of columns in µm, ordered by patch and then by class, and named by its content.

The folder holds no name of a slide or patient, since generated code may read all of it.
"""

import hashlib
import json
import shutil
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..study.errors import InputError
from ..study.files import draft_of
from ..study.kernel import Array
from . import tissue
from .outlines import centred, offsets
from .regions import MOST_COMPARTMENTS, Regions, Tiling
from .segmentation import UNCLASSIFIED, Labels, Segmentation

FORMAT = 1
MOST_CLASSES = 255
MOST_SPAN_MM = 200
MOST_PATCHES = 2_000_000


class Stored(NamedTuple):
    folder: Path
    notes: Counter[str]


def write(root: Path, cells: Segmentation, um_per_px: float, patch_um: float, regions: Regions | None = None) -> Stored:
    """Stores a slide under `root`. `um_per_px` is ignored for whatever the file gave in µm."""
    scale = 1.0 if cells.in_um else um_per_px
    x, y, classes = cells.x * scale, cells.y * scale, cells.classes.tidy(UNCLASSIFIED)
    _refuse_past_limits(x, y, classes)
    ground, names, inside = _ground(x, y, patch_um, regions, cells.compartments)

    tiling = Tiling.covering(ground.bounds, patch_um)
    if tiling.rows * tiling.columns > MOST_PATCHES:
        raise InputError(f"it would have over {MOST_PATCHES:,} patches. Check the scales, or raise cohort.patch_um.")
    areas = ground.areas_um2(tiling)[:, : 1 + len(names)] / 1e6
    kept = np.flatnonzero(areas[:, 0] > 0)
    place = np.full(len(areas) + 1, len(kept))  # cells off the tissue come after the last patch
    place[kept] = np.arange(len(kept))
    tile = np.where(inside > 0, tiling.row_of(y) * tiling.columns + tiling.column_of(x), len(areas))
    group = place[tile] * len(classes.names) + classes.codes
    order = np.argsort(group.astype(np.min_scalar_type(group.max())), kind="stable")  # a radix sort, if they are small
    start = offsets(np.bincount(group, minlength=(len(kept) + 1) * len(classes.names)))

    missed = int(start[-1] - start[len(kept) * len(classes.names)])
    if missed > len(x) / 2:
        raise InputError(
            f"{missed:,} of its {len(x):,} cells miss their mask. "
            "Check um_per_px, origin_px and labels under [cohort.mask] in study.toml."
        )
    columns = {
        "x": x[order],
        "y": y[order],
        "kind": classes.codes.astype(np.uint8)[order],
        "start": start,
        "patches": np.hstack([tiling.boxes(ground.bounds), areas])[kept],
    }
    if names:
        columns["inside"] = inside[order].astype(np.min_scalar_type((1 << len(names)) - 1))
    values = dict(cells.values)
    if cells.outlines:
        columns |= centred(cells.outlines.take(order), cells.x[order], cells.y[order], scale)._asdict()
    elif cells.area is not None:
        values["area_um2"] = cells.area * (1.0 if cells.area_in_um2 else um_per_px**2)
    values = {name: column for name, column in values.items() if not np.isnan(column).all()}
    columns |= {f"value{i}": column[order] for i, column in enumerate(values.values())}
    about = {
        "format": FORMAT,
        "classes": classes.names,
        "compartments": names,
        "values": list(values),
        "outlined": cells.outlines is not None,
        "masked": regions is not None,
    }
    return Stored(_save(root, about, columns), cells.notes + Counter({"cells outside the mask not measured": missed}))


def _refuse_past_limits(x: Array, y: Array, classes: Labels) -> None:
    if not len(x):
        raise InputError("it has no cells. Export the detections, not only annotations.")
    if len(classes.names) > MOST_CLASSES:
        raise InputError(f"it has {len(classes.names):,} classes, over the limit of {MOST_CLASSES}. Check the column.")
    if (span_mm := max(np.ptp(x), np.ptp(y)) / 1000) > MOST_SPAN_MM:
        raise InputError(f"its cells span {span_mm:,.0f} mm, over the limit of {MOST_SPAN_MM} mm. Check its scale.")


def _ground(
    x: Array, y: Array, patch_um: float, regions: Regions | None, column: Labels | None
) -> tuple[Regions, list[str], Array]:
    """The tissue, the names of its compartments, and each cell's bits for them."""
    column = column and column.tidy(UNCLASSIFIED)
    names = regions.names if regions else column.names if column else []
    if len(names) > MOST_COMPARTMENTS:
        raise InputError(f"it has {len(names)} compartments, over the limit of {MOST_COMPARTMENTS}. Merge some.")
    if regions:
        return regions, names, regions.locate(x, y)
    ground = tissue.estimate(x, y, patch_um, column)
    if not column:
        return ground, [], np.ones(len(x), np.uint8)
    bits = np.array([1 << ground.names.index(name) for name in column.names], np.uint64)
    return ground, ground.names, bits[column.codes]


def _save(root: Path, about: dict[str, object], columns: dict[str, Array]) -> Path:
    text = json.dumps(about)
    content = hashlib.sha256(text.encode())
    for column in columns.values():
        content.update(np.ascontiguousarray(column).data)
    folder = root / content.hexdigest()[:24]
    if folder.exists():
        return folder
    draft = draft_of(folder)
    try:
        draft.mkdir()
        (draft / "slide.json").write_text(text)
        for name, column in columns.items():
            np.save(draft / f"{name}.npy", np.ascontiguousarray(column))
        draft.rename(folder)
    except OSError:
        if not folder.exists():  # if it does, another worker stored the same content first
            raise
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return folder

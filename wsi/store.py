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
from .regions import Lattice, Regions, Tiling
from .segmentation import UNCLASSIFIED, Labels, Segmentation

FORMAT = 1
MOST_CLASSES = 255
MOST_PATCHES = 2_000_000


class Stored(NamedTuple):
    folder: Path
    notes: Counter[str]


def write(root: Path, cells: Segmentation, um_per_px: float, patch_um: float, regions: Regions | None = None) -> Stored:
    """Stores a slide as it is under `root`. `um_per_px` is ignored for whatever the file gave in µm."""
    return write_prepared(root, cells, um_per_px, tissue.of(cells, 1 if cells.in_um else um_per_px, patch_um, regions))


def write_prepared(root: Path, cells: Segmentation, um_per_px: float, ground: tissue.Tissue) -> Stored:
    scale, classes = 1.0 if cells.in_um else um_per_px, cells.classes.tidy(UNCLASSIFIED)
    if len(classes.names) > MOST_CLASSES:
        raise InputError(f"it has {len(classes.names):,} classes, over the limit of {MOST_CLASSES}. Check the column.")
    order, columns, notes = _arrange(cells, scale, classes, ground)
    values = dict(cells.values)
    x, y = cells.x[order], cells.y[order]
    if cells.outlines:
        columns |= centred(cells.outlines.take(order), x, y, scale)._asdict()
    elif (areas := cells.areas_um2(um_per_px)) is not None:
        values["area_um2"] = areas
    values = {name: column for name, column in values.items() if not np.isnan(column).all()}
    lattice = Lattice.covering(ground.regions.bounds, ground.regions.map_um)
    columns |= {"x": x * scale, "y": y * scale, "map": ground.regions.draw(lattice)}
    columns |= {f"value{i}": column[order] for i, column in enumerate(values.values())}
    about = {
        "format": FORMAT,
        "classes": classes.names,
        "compartments": ground.names,
        "values": list(values),
        "outlined": cells.outlines is not None,
        "masked": ground.masked,
        "lattice": lattice,
    }
    return Stored(_save(root, about, columns), cells.notes + notes)


def _arrange(
    cells: Segmentation, scale: float, classes: Labels, ground: tissue.Tissue
) -> tuple[Array, dict[str, Array], Counter[str]]:
    """The order of the cells, the columns that describe it, and who is in no measured patch."""
    regions, inside, kinds = ground.regions, ground.locate(cells, scale), len(classes.names)
    if (missed := int((inside == 0).sum())) > len(cells) / 2:
        raise InputError(
            f"{missed:,} of its {len(cells):,} cells miss their mask. Check um_per_px, origin_px and labels under "
            "[cohort.mask] in study.toml, or set outside there if the regions cover only part of the tissue."
        )
    tiling = Tiling.covering(regions.bounds, ground.patch_um)
    if tiling.rows * tiling.columns > MOST_PATCHES:
        raise InputError(f"it would have over {MOST_PATCHES:,} patches. Check the scales, or raise cohort.patch_um.")
    areas = regions.areas_um2(tiling)[:, : 1 + len(ground.names)] / 1e6
    if not len(kept := ground.measured(areas)) or not len(cells):
        raise InputError("no patch of it is left to measure. Check its exclusions, cleaning and cohort.min_tumour.")
    place = np.full(len(areas) + 1, len(kept))  # cells in no measured patch come after the last one
    place[kept] = np.arange(len(kept))
    tile = tiling.row_of(cells.y * scale) * tiling.columns + tiling.column_of(cells.x * scale)
    group = place[np.where(inside > 0, tile, len(areas))] * kinds + classes.codes
    order = np.argsort(group.astype(np.min_scalar_type(group.max())), kind="stable")  # a radix sort, if they are small
    start = offsets(np.bincount(group, minlength=(len(kept) + 1) * kinds))
    patches = np.hstack([tiling.boxes(regions.bounds), areas])[kept]
    columns = {
        "kind": classes.codes.astype(np.uint8)[order],
        "inside": inside[order],
        "start": start,
        "patches": patches,
    }
    left_out = len(cells) - int(start[len(kept) * kinds]) - missed
    notes = {"cells outside the mask not measured": missed, "cells in left-out patches not measured": left_out}
    return order, columns, Counter(notes)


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

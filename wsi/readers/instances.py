"""Label images in which each cell has a number of its own, and 0 is the background."""

from pathlib import Path

import numpy as np

from ...study.errors import InputError
from ...study.kernel import Array, kernel
from ..outlines import moments
from ..segmentation import Labels, Segmentation
from . import limits, tracing
from .label_images import NotLabels, as_classes, as_instances, read_arrays, read_classes, stated_scale

INSTANCE_MAPS = ["inst_map", "instance_map", "instances", "masks", "labels", ""]
TYPE_MAPS = ["type_map", "class_map", "types"]
TYPE_LISTS = ["inst_type", "class"]
ID_LISTS = ["inst_uid", "id"]
MOST_MEAN_RINGS = 10
MOST_MEAN_PIXELS = 100_000


def read_cells(path: Path, name: str, types: Path | None) -> Segmentation:
    arrays = read_arrays(path, [*INSTANCE_MAPS, *TYPE_MAPS, *TYPE_LISTS, *ID_LISTS])
    if (image := _first(arrays, INSTANCE_MAPS)) is None:
        raise NotLabels(f'{path.name} has no array of instances. Call it "{INSTANCE_MAPS[0]}".')
    image = as_instances(path, image)
    edges = tracing.count_edges(image)
    limits.check(path, "vertices", edges)
    ids, pixels, outlines = tracing.trace(image, edges)
    if len(outlines.rings) > MOST_MEAN_RINGS * len(ids) or pixels.sum() > MOST_MEAN_PIXELS * len(ids):
        raise NotLabels(
            f"{path.name} does not number cells: its {len(ids):,} values cover {pixels.sum():,.0f} pixels "
            f"in {len(outlines.rings):,} pieces. Give each cell a number of its own."
        )
    if types:
        classes = _by_majority(image, ids, read_classes(types, TYPE_MAPS), types)
    elif (type_map := _first(arrays, TYPE_MAPS)) is not None:
        classes = _by_majority(image, ids, as_classes(path, type_map), path)
    elif (type_list := _first(arrays, TYPE_LISTS)) is not None:
        classes = _as_listed(ids, type_list.ravel(), _first(arrays, ID_LISTS), path)
    else:
        classes = Labels.blank(len(ids))
    x, y = moments(outlines)[2:4].copy()
    return Segmentation(name, x, y, classes, outlines if len(ids) else None, pixels, um_per_px=stated_scale(path))


def _first(arrays: dict[str, Array], names: list[str]) -> Array | None:
    return next((arrays[name] for name in names if name in arrays), None)


def _by_majority(image: Array, ids: Array, types: Array, path: Path) -> Labels:
    """Background has no vote, and a tie goes to the lower number."""
    if types.shape != image.shape:
        raise InputError(
            f"{path.name} has types of shape {types.shape} for cells of {image.shape}. Make them the same."
        )
    votes = np.zeros((len(ids), int(types.max()) + 1), np.int32)
    _vote(image, ids, types, votes)
    return Labels(["", *map(str, range(1, votes.shape[1]))], votes.argmax(axis=1).astype(np.int32))


@kernel
def _vote(image: Array, ids: Array, types: Array, votes: Array) -> None:
    cell = 0
    for row in range(image.shape[0]):
        for column in range(image.shape[1]):
            if image[row, column] and types[row, column]:
                if ids[cell] != image[row, column]:
                    cell = np.searchsorted(ids, image[row, column])
                votes[cell, types[row, column]] += 1


def _as_listed(ids: Array, types: Array, owners: Array | None, path: Path) -> Labels:
    """With no list of ids, there is a type for each object in order, or for each number up to the highest."""
    if owners is None:
        owners = ids if len(types) == len(ids) else np.arange(1, len(types) + 1)
    listed = dict(zip(owners.ravel().tolist(), types.tolist(), strict=False))
    if owners.size != len(types) or not listed.keys() >= set(ids.tolist()):
        raise InputError(
            f"{path.name} lists {len(types):,} types that do not match its {len(ids):,} cells. Save it again."
        )
    return Labels.of(str(listed[number]).removesuffix(".0") for number in ids.tolist())

"""Compartments, from a label image or from polygons."""

import math
from pathlib import Path

import numpy as np
import shapely

from ...study.errors import InputError
from ...study.settings import Mask
from ..outlines import valid
from ..regions import Polygons, Raster, Regions
from ..segmentation import UNCLASSIFIED
from . import documents, geoparquet
from .label_images import read_classes, stated_scale, values_in
from .names import JSON, suffix
from .qupath import ANNOTATIONS

MASKS = ["mask", "sem_map", "tissue", "labels"]


def read_regions(path: Path, mask: Mask, um_per_px: float | None) -> Regions:
    """`um_per_px` is the slide's, which a mask shares unless its own is set, or stated in its file."""
    stated = stated_scale(path)
    if stated and mask.um_per_px and not math.isclose(stated, mask.um_per_px, rel_tol=0.01):
        raise InputError(
            f"{path.name} states {stated:g} µm per pixel, and cohort.mask.um_per_px is {mask.um_per_px:g}. Correct one."
        )
    pixel_um = mask.um_per_px or stated or um_per_px
    if pixel_um is None:
        raise InputError(f"The scale of {path.name} is unknown. Set cohort.mask.um_per_px in study.toml.")
    if any(mask.origin_px) and not um_per_px:
        raise InputError("cohort.mask.origin_px is in the slide's pixels, whose size is unknown. Set cohort.um_per_px.")
    left, top = (coordinate * (um_per_px or 1) for coordinate in mask.origin_px)
    if suffix(path) in JSON or geoparquet.is_geoparquet(path):
        return _polygons(path, pixel_um, (left, top))
    labels = read_classes(path, MASKS)
    names = mask.labels or {label: f"region {label}" for label in values_in(labels) if label}
    return Raster(labels, pixel_um, (left, top), names)


def _polygons(path: Path, scale: float, origin_um: tuple[float, float]) -> Polygons:
    if suffix(path) in JSON:
        outlines, _, classes, roles, _ = documents.read_objects(path)
    else:
        outlines, classes, roles = geoparquet.read_shapes(path)
    annotations = roles.among(ANNOTATIONS)
    chosen = np.flatnonzero(annotations) if annotations.any() else np.arange(len(annotations))
    shapes = valid(shapely.transform(outlines.take(chosen).to_shapely(), lambda xy: xy * scale + origin_um))
    names, codes = classes.take(chosen).tidy(UNCLASSIFIED)
    return Polygons({name: shapely.union_all(shapes[codes == code]) for code, name in enumerate(names)})

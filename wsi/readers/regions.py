"""Compartments, from a label image or from polygons."""

from pathlib import Path

import numpy as np
import shapely
from PIL import Image

from ...study.errors import InputError
from ...study.files import reading
from ...study.kernel import Array
from ...study.settings import Mask
from ..outlines import valid
from ..regions import Polygons, Raster, Regions
from ..segmentation import UNCLASSIFIED
from . import JSON, geojson, suffix

MOST_MASK_PIXELS = 2_000_000_000


def read_regions(path: Path, mask: Mask, um_per_px: float | None) -> Regions:
    """`um_per_px` is the slide's, which a mask shares unless its own is set."""
    pixel_um = mask.um_per_px or um_per_px
    if pixel_um is None:
        raise InputError(f"The scale of {path.name} is unknown. Set cohort.mask.um_per_px in study.toml.")
    left, top = (coordinate * (um_per_px or 1) for coordinate in mask.origin_px)
    if suffix(path) in JSON:
        return _polygons(path, pixel_um, (left, top))
    labels = _label_image(path)
    found = np.flatnonzero(np.bincount(labels.ravel())).tolist()
    names = mask.labels or {label: f"region {label}" for label in found if label}
    return Raster(labels, pixel_um, (left, top), names)


def _polygons(path: Path, scale: float, origin_um: tuple[float, float]) -> Polygons:
    objects = geojson.read_objects(path)
    annotations = objects.having(geojson.NOT_CELLS)
    chosen = np.flatnonzero(annotations) if annotations.any() else np.arange(len(annotations))
    shapes = valid(shapely.transform(objects.outlines.take(chosen).to_shapely(), lambda xy: xy * scale + origin_um))
    names, codes = objects.classes.take(chosen).tidy(UNCLASSIFIED)
    return Polygons({name: shapely.union_all(shapes[codes == code]) for code, name in enumerate(names)})


def _label_image(path: Path) -> Array:
    Image.MAX_IMAGE_PIXELS = None  # Pillow's limit is below real masks; ours is checked before decoding
    with reading(path), Image.open(path) as image:
        if image.width * image.height > MOST_MASK_PIXELS:
            raise InputError(f"{path.name} is over the limit of {MOST_MASK_PIXELS:,} pixels. Save it smaller.")
        lossy, labels = image.format == "JPEG", np.asarray(image)
    if labels.ndim == 3 and (labels[..., :3] == labels[..., :1]).all():
        labels = labels[..., 0]
    if lossy or labels.ndim != 2 or (labels.astype(np.uint8) != labels).any():
        raise InputError(f"{path.name} is not a label image. Save it as grey or indexed PNG or TIFF, values 0 to 255.")
    return labels.astype(np.uint8)

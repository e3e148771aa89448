"""What is in a file of cells or a picture."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from ..study.packed import decoding
from .readers import read_cells
from .readers.label_images import NotLabels
from .readers.names import LABEL_IMAGES, PICTURES, suffix
from .readers.pictures import open_picture
from .segmentation import UNCLASSIFIED, Segmentation
from .summaries import mean


def inspect(path: Path, um_per_px: float | None = None) -> dict[str, Any]:
    """Classes are as the file spells them. An area is null where the file has none, or its scale is unknown."""
    if path.is_dir() or suffix(path) not in PICTURES:
        return _cells(read_cells(path), um_per_px)
    with decoding(path), open_picture(path) as picture:
        facts = {
            "width": picture.width,
            "height": picture.height,
            "channels": picture.channels or ["red", "green", "blue"],
            "um_per_px": picture.um_per_px or um_per_px,
        }
    if suffix(path) not in LABEL_IMAGES or (not picture.channels and suffix(path) != ".png"):
        return facts
    try:
        return _cells(read_cells(path), um_per_px)
    except NotLabels as reason:
        return facts | ({"not_cells": str(reason)} if len(picture.channels) == 1 else {})


def _cells(slides: list[Segmentation], um_per_px: float | None) -> dict[str, Any]:
    classes, compartments, notes = Counter(), Counter(), Counter()
    for cells in slides:
        classes.update(cells.classes.tidy(UNCLASSIFIED).counts())
        compartments.update(cells.compartments.tidy(UNCLASSIFIED).counts() if cells.compartments else {})
        notes += cells.notes
    area = mean(np.concatenate([[], *(_areas_um2(cells, cells.um_per_px or um_per_px) for cells in slides)]))
    scales = {cells.um_per_px or um_per_px for cells in slides}
    return {
        "cells": sum(map(len, slides)),
        "classes": dict(classes.most_common()),
        "mean_area_um2": None if np.isnan(area) else area,
        "slides": len(slides),
        "patients": len({cells.patient for cells in slides if cells.patient}) or None,
        "compartments": dict(compartments.most_common()),
        "outlines": any(cells.outlines for cells in slides),
        "columns": list(slides[0].values) if slides else [],
        "unit": "µm" if any(cells.in_um for cells in slides) else "px",
        "um_per_px": scales.pop() if len(scales) == 1 else None,
        "notes": dict(notes),
    }


def _areas_um2(cells: Segmentation, um_per_px: float | None) -> np.ndarray:
    areas = cells.areas_um2(um_per_px or np.nan)
    return np.empty(0) if areas is None else areas[~np.isnan(areas)]

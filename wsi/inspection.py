"""What is in a file of cells."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from .readers import read_cells
from .segmentation import UNCLASSIFIED, Segmentation
from .summaries import mean


def inspect(path: Path, um_per_px: float | None = None) -> dict[str, Any]:
    """Classes are as the file spells them. An area is null where the file has none, or its scale is unknown."""
    slides = read_cells(path)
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
    scale = 1 if cells.area_in_um2 else um_per_px
    return np.empty(0) if cells.area is None or scale is None else cells.area * scale**2

"""What a study's settings do to a slide before it is stored: names, copies, exclusions and cleaning."""

import math
import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import shapely

from ..study.errors import InputError, listed
from ..study.kernel import Array
from ..study.settings import Settings
from . import tissue
from .duplicates import copies
from .regions import Regions
from .segmentation import UNCLASSIFIED, Labels, Segmentation

TUMOUR = re.compile(r"(nuclei_)?(tumou?r|neoplastic|cancer)([ _]cells?)?", re.IGNORECASE)
CONNECTIVE = re.compile(r"(nuclei_)?(connective|fibroblasts?|stromal?)([ _](cells?|tissue))*", re.IGNORECASE)
SMALLEST_TUMOUR_UM2, SMALLEST_CONNECTIVE_UM2, SMALLEST_OTHER_UM2 = 15, 6, 4


def prepare(
    settings: Settings,
    cells: Segmentation,
    um_per_px: float,
    regions: Regions | None,
    excluded: shapely.Geometry | None,
) -> tuple[Segmentation, tissue.Tissue]:
    cohort, scale = settings.cohort, 1.0 if cells.in_um else um_per_px
    rename = _renamer(settings.compartments)
    cells = replace(
        cells,
        classes=_renamed(cells.classes, _renamer(settings.classes)),
        compartments=cells.compartments and _renamed(cells.compartments, rename),
    )
    cells = cells.without(copies(cells, scale), "second copies of a cell left out") if len(cells) else cells
    patch_um = math.inf if cohort.patch_um == "slide" else cohort.patch_um
    regions = regions.renamed(rename) if regions and settings.compartments else regions
    ground = tissue.of(cells, scale, patch_um, regions, outside=cohort.mask.outside)
    if excluded:
        shapely.prepare(excluded)
        cells = cells.without(shapely.intersects_xy(excluded, cells.x * scale, cells.y * scale), "excluded cells")
        ground = ground.without(excluded)
    if cohort.spark_cleaning:
        ground = _tumour_and_stroma(ground, cohort.tumour_compartment)
        if ground.names:
            cells = cells.without(ground.locate(cells, scale) == 0, "cells outside tumour and stroma left out")
        cells = cells.without(_too_small(cells, um_per_px, cohort.tumour_class), "small nuclei left out")
    tumour = _tumour(ground.names, cohort.tumour_compartment) if cohort.min_tumour else []
    if cohort.min_tumour and len(tumour) != 1:
        raise InputError(
            f"cohort.min_tumour needs one tumour compartment, and it has {listed(ground.names)}. "
            "If one of those is the tumour, name it in cohort.tumour_compartment."
        )
    return cells, replace(ground, min_tissue=cohort.min_tissue, min_share=dict.fromkeys(tumour, cohort.min_tumour))


def _renamer(names: dict[str, str]) -> Callable[[str], str]:
    folded = {old.casefold(): new for old, new in names.items()}
    return lambda name: folded.get(name.casefold(), name)


def _renamed(labels: Labels, rename: Callable[[str], str]) -> Labels:
    names, codes = labels.tidy(UNCLASSIFIED)
    return Labels([*map(rename, names)], codes).tidy(UNCLASSIFIED)


def _tumour(names: list[str], chosen: str | None) -> list[str]:
    return [name for name in names if (name.casefold() == chosen.casefold() if chosen else TUMOUR.fullmatch(name))]


def _tumour_and_stroma(ground: tissue.Tissue, tumour: str | None) -> tissue.Tissue:
    wanted = [*_tumour(ground.names, tumour), *filter(CONNECTIVE.fullmatch, ground.names)]
    if ground.names and not wanted:
        raise InputError(f"spark_cleaning finds no tumour or stroma among {listed(ground.names)}. Rename them.")
    return ground.only(wanted) if wanted else ground


def _too_small(cells: Segmentation, um_per_px: float, tumour_class: str | None) -> Array:
    if (areas := cells.areas_um2(um_per_px)) is None:
        raise InputError("spark_cleaning needs nuclear areas, and it has none. Remove that setting.")
    tumour = _tumour(cells.classes.names, tumour_class)
    smallest = [
        SMALLEST_TUMOUR_UM2
        if name in tumour
        else SMALLEST_CONNECTIVE_UM2
        if CONNECTIVE.fullmatch(name)
        else SMALLEST_OTHER_UM2
        for name in cells.classes.names
    ]
    return areas < np.array(smallest)[cells.classes.codes]

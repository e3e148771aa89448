"""What a few slides say of a cohort: its scale, the size of its fields, and its classes and compartments."""

import re
from collections import Counter
from pathlib import Path

import numpy as np

from ...study.draft import Draft, toml
from ...study.errors import InputError, listed
from ...study.settings import Mask
from .. import preparation
from ..readers.label_images import stated_scale
from ..readers.regions import read_regions
from ..regions import Raster
from ..segmentation import UNCLASSIFIED, Labels, Segmentation

FIELD_UM = 1500
FIELD_PX = 3000
TUMOUR = re.compile(r"(?<!non)(?<!non[ _-])(tumou?r|neoplas|cancer|malignant|carcinoma)", re.IGNORECASE)


def describe_scale(draft: Draft, slides: list[Segmentation], given: float | None, elsewhere: str | None) -> None:
    """`elsewhere` names what states the scale, if the cell files do not."""
    stated = all(s.um_per_px or (s.in_um and (s.area is None or s.area_in_um2)) for s in slides)
    source = "the cell files" if stated else elsewhere
    if given:
        draft.set("cohort", "um_per_px", given, f"Scale: {given:g} µm per pixel, where a slide's files state none")
    elif source:
        draft.found.append(f"Scale: stated by {source}")
    else:
        draft.doubt(
            "cohort", "The scale is not stated, and it is never guessed. Set um_per_px: 1 if positions are in µm."
        )
        draft.lines["cohort"].append("# um_per_px =")


def describe_patches(draft: Draft, slides: list[Segmentation], um_per_px: float | None) -> None:
    spans = np.array([max(np.ptp(cells.x), np.ptp(cells.y)) for cells in slides])
    scales = [1 if cells.in_um else cells.um_per_px or um_per_px for cells in slides]
    if all(scales):
        if (span := (spans * np.array(scales)).max()) <= FIELD_UM:
            draft.set("cohort", "patch_um", "slide", f"Fields of up to {span:,.0f} µm: each is measured whole")
    elif spans.max() <= FIELD_PX:
        draft.doubt(
            "cohort", f"Slides span up to {spans.max():,.0f} pixels. If they are cores or fields, set patch_um."
        )
        draft.offer("cohort", "patch_um", "slide")


def describe_classes(draft: Draft, slides: list[Segmentation]) -> None:
    classes = _tally([cells.classes for cells in slides])
    draft.found.append(f"Classes: {listed(classes)}")
    if list(classes) == [UNCLASSIFIED]:
        draft.doubt("cohort.columns", "The cells have no classes. If a column holds them, name it.")
        draft.offer("cohort.columns", "class", "")
        return
    if sum(bool(preparation.TUMOUR.fullmatch(name)) for name in classes) != 1:
        likely = [name for name in classes if TUMOUR.search(name)]
        draft.doubt(
            "cohort", f"Which class, if any, is tumour? {f'Perhaps {listed(likely)}. ' * bool(likely)}Set tumour_class."
        )
        draft.offer("cohort", "tumour_class", likely[0] if likely else "")
    _offer_names(draft, "classes", {name: f"{count:,} cells in the slides read" for name, count in classes.items()})


def describe_compartments(draft: Draft, slides: list[Segmentation], regions: list[tuple[Segmentation, Path]]) -> None:
    names = set() if regions else set(_tally([cells.compartments for cells in slides if cells.compartments]))
    values: set[int] = set()
    misfits = []
    for cells, path in regions:
        try:
            found = read_regions(path, Mask(), 1)
        except InputError as fault:
            draft.doubt("cohort", str(fault))
            continue
        if not isinstance(found, Raster):
            names |= set(found.names)
            continue
        values |= set(found.legend)
        (rows, columns), reach = found.labels.shape, (cells.x.max(), cells.y.max())
        if not stated_scale(path) and (cells.in_um or not 0.5 < max(reach[0] / columns, reach[1] / rows) <= 1.02):
            unit = "µm" if cells.in_um else "pixels"
            misfits.append(
                f"{path.name} is {columns} × {rows}, and its cells reach {reach[0]:.0f} × {reach[1]:.0f} {unit}"
            )
    if misfits:
        draft.doubt("cohort.mask", f"The masks may have a scale of their own: {misfits[0]}. Set their um_per_px.")
        draft.lines["cohort.mask"].append("# um_per_px =")
    if values:
        draft.doubt("cohort.mask", f"The masks have the values {listed(sorted(values))}. Name those that are tissue.")
        draft.offer("cohort.mask", "labels", {value: f"region {value}" for value in sorted(values)})
    if names:
        draft.found.append(f"Compartments: {listed(sorted(names))}")
        _offer_names(draft, "compartments", dict.fromkeys(sorted(names), ""))


def _tally(labels: list[Labels]) -> dict[str, int]:
    return dict(sum((Counter(some.tidy(UNCLASSIFIED).counts()) for some in labels), Counter()).most_common())


def _offer_names(draft: Draft, table: str, remarks: dict[str, str]) -> None:
    draft.remark(table, "To rename one, change the name on the right. Those with the same new name become one.")
    for name, remark in remarks.items():
        draft.offer(table, toml(name), name, remark)

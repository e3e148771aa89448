"""Writes a study file from the files in a folder. What they do not tell is named, never guessed."""

from pathlib import Path

from ...study.draft import Draft, write_new
from ...study.errors import InputError, listed
from ...study.packed import decoding
from ...study.settings import Cohort, Settings
from ...study.workspace import Study
from ..readers import read_cells
from ..readers.names import LABEL_IMAGES, stem, suffix
from ..readers.pictures import open_picture
from ..readers.qupath import LEFT_OUT
from ..segmentation import Segmentation
from ..sources import Sources
from . import clinical, slides
from .inventory import Inventory, Kind, commonest, matches, pattern_for, take_inventory

QUESTION = "Which features of the tissue are associated with the outcome?"
COMPANIONS: dict[Kind, str] = {"types": "Type maps", "regions": "Regions", "images": "Images", "exclude": "Exclusions"}
SAMPLED_FILES = 5
SHOWN_FAULTS = 5


def write_study(folder: Path, um_per_px: float | None = None, question: str | None = None) -> Draft:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Name the one that holds the cohort's files.")
    return write_new(folder / "study.toml", lambda: survey(folder.resolve(), um_per_px, question))


def survey(folder: Path, um_per_px: float | None = None, question: str | None = None) -> Draft:
    draft, inventory = Draft(), take_inventory(folder)
    if not question:
        draft.doubt("", "What does the study ask? The agents read the question, so make it your own.")
    draft.set("", "question", question or QUESTION)
    if not inventory.files["cells"]:
        raise _no_cells(folder, inventory)
    patterns = {"cells": _choose(draft, folder, inventory, "cells")}
    sources = _sources(folder, patterns)
    draft.set("cohort", "cells", patterns["cells"], f"Cells: {patterns['cells']} ({len(sources.files):,} found)")
    for kind in COMPANIONS:
        if inventory.files[kind] and (kind != "types" or suffix(Path(patterns["cells"])) in LABEL_IMAGES):
            patterns |= _companion(draft, folder, inventory, kind, patterns["cells"])
    sources = _sources(folder, patterns)
    sample = _sample(sources, inventory.faults)
    if not sample:
        raise _no_cells(folder, inventory)
    read = [cells for _, cells in sample]
    if "regions" not in patterns and any(cells.outlines and cells.notes[LEFT_OUT] for cells in read):
        draft.offer("cohort", "regions", patterns["cells"], "if the annotations among the cells are compartments")

    named = [(name, None, path) for path, name in sources.files.items() if path not in dict(sample)]
    named += [(cells.name, cells.patient, path) for path, cells in sample]
    patients, names = {sources.patient_of(*slide) for slide in named}, {name for name, _, _ in named}
    in_table = clinical.describe(draft, folder, inventory.files["tables"], patients, names)
    in_image = _image_scale(sources, read, inventory.faults)
    slides.describe_scale(draft, read, um_per_px, "the images" if in_image else "the slide table" if in_table else None)
    slides.describe_patches(draft, read, in_image or um_per_px)
    slides.describe_classes(draft, read)
    regions = [(cells, path) for cells in read if (path := sources.companions(cells.name).get("regions"))]
    slides.describe_compartments(draft, read, regions[:SAMPLED_FILES])
    for fault in list(dict.fromkeys(inventory.faults))[:SHOWN_FAULTS]:
        draft.doubt("", f"Not read: {fault}")
    return draft


def _sources(folder: Path, patterns: dict[str, str]) -> Sources:
    """The draft so far, as a run would understand it."""
    return Sources(Study(folder, Settings(question=QUESTION, cohort=Cohort.model_validate(patterns))))


def _choose(draft: Draft, folder: Path, inventory: Inventory, kind: Kind) -> str:
    """The end of the names, as in `*_cells.csv`, is left out where it can be, or later slides might be missed."""
    chosen = commonest(folder, paths := inventory.files[kind])
    stems = {stem(path.name) for path in inventory.files["cells"]}
    alike = all(stem(path.name) in stems for each in COMPANIONS for path in inventory.files[each])
    pattern = pattern_for(folder, chosen, with_ending=not alike or chosen[0].parent == folder)  # where tables will be
    for strays, text in (
        (set(paths) - set(chosen), f"These may also be {kind}, but one pattern cannot name them all"),
        (matches(folder, pattern) - set(paths), f"The pattern of {kind} also matches these, which should be moved"),
    ):
        if strays:
            draft.doubt("cohort", f"{text}: {listed(sorted(path.relative_to(folder) for path in strays), 3)}.")
    return pattern


def _companion(draft: Draft, folder: Path, inventory: Inventory, kind: Kind, cells: str) -> dict[str, str]:
    """Sets the pattern only if it pairs with most slides, since a slide without its partner is not imported."""
    pattern = _choose(draft, folder, inventory, kind)
    sources = _sources(folder, {"cells": cells, kind: pattern})
    try:
        names = list(sources.files.values())
        if len(names) == 1 and kind != "types":  # one table may hold many slides
            names = [slide.name for slide in read_cells(next(iter(sources.files)))]
        alone = [name for name in names if not sources.companions(name)[kind]]
        reason = f"none has the name of {listed(alone, 3)}" if alone else ""
        usable = len(alone) < len(names) if kind == "exclude" else 2 * len(alone) < len(names)
    except InputError as fault:
        reason, usable = str(fault).removesuffix("."), False
    if reason and not (usable and kind == "exclude"):
        draft.doubt("cohort", f"{COMPANIONS[kind]} may be {pattern}, but {reason}.")
    if not usable:
        draft.offer("cohort", kind, pattern)
        return {}
    draft.set("cohort", kind, pattern, f"{COMPANIONS[kind]}: {pattern}")
    return {kind: pattern}


def _sample(sources: Sources, faults: list[str]) -> list[tuple[Path, Segmentation]]:
    """The slides of a few files from across the cohort."""
    files, sample = list(sources.files.items()), []
    for path, name in files[:: -(-len(files) // SAMPLED_FILES)]:
        try:
            read = read_cells(path, None, name, sources.companions(name).get("types"))
            sample += [(path, cells) for cells in read if len(cells)]
        except InputError as fault:
            faults.append(str(fault))
    return sample


def _image_scale(sources: Sources, read: list[Segmentation], faults: list[str]) -> float | None:
    """The coarsest scale of these slides' images, if all state one."""
    scales = []
    for path in filter(None, (sources.companions(cells.name).get("images") for cells in read[:SAMPLED_FILES])):
        try:
            with decoding(path), open_picture(path) as picture:
                scales.append(picture.um_per_px or 0)
        except InputError as fault:
            faults.append(str(fault))
    return max(scales) if scales and all(scales) else None


def _no_cells(folder: Path, inventory: Inventory) -> InputError:
    tables = [path.name for path in inventory.files["tables"]]
    causes = inventory.faults[:SHOWN_FAULTS] + [f"No columns x and y are in {listed(tables, 3)}."] * bool(tables)
    return InputError(
        " ".join([f"No cells were found in {folder}.", *causes, "docs/cell-formats.md lists the formats."])
    )

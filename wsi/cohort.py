"""Imports a study's files into the store, each only once, and gathers them as a cohort."""

import contextlib
import math
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from ..study.errors import InputError
from ..study.files import digest, stamp, write_text
from ..study.records import SlideRecord
from ..study.tables import plain
from . import store
from .readers import read_cells
from .readers.regions import read_regions
from .segmentation import Segmentation
from .slide import Slide
from .sources import ScaleError, Sources
from .vocabulary import Vocabulary, spelled


class Imported(BaseModel):
    """What came of one file."""

    slides: list[SlideRecord] = []
    missing: dict[str, str] = {}
    names: list[str] = []  # of its slides, stored or not
    key: str = ""


@dataclass(frozen=True)
class Cohort:
    slides: list[SlideRecord]
    missing: dict[str, str]
    vocabulary: Vocabulary


def earlier_import(sources: Sources, path: Path) -> Imported | None:
    """What came of this file before, if nothing that decides it has changed."""
    if not (manifest := _manifest(sources, path)).exists():
        return None
    earlier = Imported.model_validate_json(manifest.read_text(encoding="utf-8"))
    stored = all((sources.study.cache / "slides" / slide.key).exists() for slide in earlier.slides)
    return earlier if stored and earlier.key == _key(sources, stamp(path), earlier.names) else None


def import_file(sources: Sources, path: Path) -> Imported:
    """A fault in one file or slide is recorded and costs only that one."""
    imported, before = Imported(), stamp(path)
    try:
        slides = read_cells(path, sources.study.settings.cohort.columns, sources.files[path])
        if not slides:
            raise InputError(f"{path.name} has no cells. Export it again.")
    except InputError as fault:
        return Imported(missing={sources.files[path]: str(fault)})
    imported.names = [cells.name for cells in slides]
    imported.key = _key(sources, before, imported.names)
    private = _not_per_cell(slides, sources.clinical_columns)
    for cells in slides:
        try:
            values = {name: column for name, column in cells.values.items() if name not in private}
            imported.slides.append(_store(sources, replace(cells, values=values)))
        except ScaleError:
            raise
        except InputError as fault:
            imported.missing[cells.name] = f"{path.name}, slide {cells.name}: {fault}"
    write_text(_manifest(sources, path), imported.model_dump_json())
    return imported


def gather(sources: Sources, imports: dict[Path, Imported]) -> Cohort:
    """Gives each slide its patient, and names what the cohort has."""
    slides: dict[tuple[str, str], SlideRecord] = {}
    spelling: dict[str, str] = {}
    missing = {name: reason for path in sources.files for name, reason in imports[path].missing.items()}
    for path in sources.files:
        for slide in imports[path].slides:
            patient = sources.patient_of(slide.name, slide.patient, path)
            patient = spelling.setdefault(patient.casefold(), patient)
            if (patient, slide.name) in slides:
                raise InputError(f'Slide "{slide.name}" is in {path.name} and in another file. Narrow cohort.cells.')
            slides[patient, slide.name] = slide.model_copy(update={"patient": patient})
    if not slides:
        others = f" None of the other {len(missing) - 1} could be imported either." if len(missing) > 1 else ""
        raise InputError(next(iter(missing.values())) + others)
    ordered = [slides[key] for key in sorted(slides)]
    return Cohort(ordered, missing, _vocabulary(ordered, sources.study.settings.groups))


def _store(sources: Sources, cells: Segmentation) -> SlideRecord:
    cohort = sources.study.settings.cohort
    in_pixels = not cells.in_um or (cells.area is not None and not cells.area_in_um2)
    scale = sources.scale_of(cells.name, cells.um_per_px, needed=in_pixels)
    regions = (path := sources.regions_of(cells.name)) and read_regions(path, cohort.mask, scale)
    patch_um = math.inf if cohort.patch_um == "slide" else cohort.patch_um
    folder, notes = store.write(sources.study.cache / "slides", cells, scale or 1.0, patch_um, regions)
    slide = Slide(folder)
    return SlideRecord(
        name=cells.name,
        patient=cells.patient,
        key=folder.name,
        classes=dict(zip(slide.classes, np.bincount(slide.column("kind")).tolist(), strict=True)),
        compartments=slide.compartments,
        features=slide.features,
        masked=slide.masked,
        patches=len(slide.column("patches")),
        area_mm2=slide.column("patches")[:, 4].sum(),
        um_per_px=scale,
        notes=notes,
    )


def _not_per_cell(slides: list[Segmentation], clinical: set[str]) -> set[str]:
    """Columns that describe a patient, so may be outcomes: named in the clinical table, or the same over each slide.

    With one slide in a file, all 0 or all 1 is no sign: a marker can be negative throughout.
    """

    def uniform(name: str) -> bool:
        ranges = [(np.fmin.reduce(v), np.fmax.reduce(v)) for slide in slides if len(v := slide.values[name]) > 1]
        same = bool(ranges) and not any(low < high for low, high in ranges)
        return same and (len(ranges) > 1 or ranges[0][0] not in (0, 1))

    return {name for name in slides[0].values if plain(name) in clinical or uniform(name)}


def _vocabulary(slides: list[SlideRecord], groups: dict[str, list[str]]) -> Vocabulary:
    classes = _commonest([slide.classes for slide in slides])
    try:
        members = {name: sorted({spelled(member, classes, "class") for member in groups[name]}) for name in groups}
    except ValueError as error:
        raise InputError(f"{error} Correct [groups] in study.toml.") from None
    if taken := [name for name in groups if name.casefold() in map(str.casefold, classes)]:
        raise InputError(f'The group "{taken[0]}" has the name of a class. Rename it in study.toml.')
    return Vocabulary(
        classes=classes,
        groups=members,
        compartments=_commonest([dict.fromkeys(slide.compartments, 1) for slide in slides]),
        features=_commonest([dict.fromkeys(slide.features, 1) for slide in slides]),
        masked=slides[0].masked,
    )


def _commonest(tallies: list[dict[str, int]]) -> list[str]:
    spelling: dict[str, str] = {}
    total: Counter[str] = Counter()
    for tally in tallies:
        total.update({spelling.setdefault(name.casefold(), name): count for name, count in tally.items()})
    return [name for name, _ in total.most_common()]


def _manifest(sources: Sources, path: Path) -> Path:
    return sources.study.cache / "imports" / f"{digest(path)}.json"


def _key(sources: Sources, file: object, slides: list[str]) -> str:
    cohort = sources.study.settings.cohort
    context = []
    for name in slides:
        regions = None
        with contextlib.suppress(InputError):
            regions = sources.regions_of(name)
        context.append([sources.listing(name).um_per_px, regions and stamp(regions)])
    settings = cohort.model_dump(
        exclude={"clinical", "slides", "patient", "patient_pattern", "aggregates", "simulated"}
    )
    return digest(store.FORMAT, file, settings, sorted(sources.clinical_columns), context)

"""Imports a study's files into the store, each only once, and gathers them as a cohort."""

import contextlib
import os
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shapely
from pydantic import BaseModel

from ..study.errors import CellwrightError, InputError, closest, listed
from ..study.files import digest, stamp, write_text
from ..study.records import SlideRecord
from ..study.settings import Mask, Settings
from ..study.settling import unsettled
from ..study.tables import plain
from . import store
from .pixels import measure_pixels
from .preparation import prepare
from .quality import outliers
from .readers import read_cells
from .readers.pictures import open_picture
from .readers.regions import read_regions
from .regions import Polygons
from .segmentation import UNCLASSIFIED, Segmentation
from .slide import Slide
from .sources import ScaleError, Sources, is_named
from .summaries import median
from .vocabulary import Vocabulary, setting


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
    outliers: dict[str, list[str]]
    deselected: dict[str, str]


def earlier_import(sources: Sources, path: Path) -> Imported | None:
    """What came of this file before, if nothing that decides it has changed."""
    earlier = _last_import(sources, path)
    return earlier if earlier and earlier.key == _key(sources, stamp(path), earlier.names) else None


def postponed(sources: Sources, paths: list[Path]) -> dict[Path, Imported]:
    """For each of these files that is still being copied, or whose companion is: what it gave before, if anything."""
    cohort, own = (
        sources.study.settings.cohort,
        {path: sources.companions(sources.files[path]).values() for path in paths},
    )
    tables = [sources.study.file(name, "[cohort]") for name in (cohort.clinical, cohort.slides) if name]
    busy = unsettled([*tables, *paths, *(each for others in own.values() for each in others if each)])
    if table := next((path for path in tables if path in busy), None):
        raise CellwrightError(f"{table.name} is still being written, so everything is left for the next run.")

    def meanwhile(path: Path) -> Imported:
        return _last_import(sources, path) or Imported(
            missing={sources.files[path]: f"{path.name} is still being copied."}
        )

    return {path: meanwhile(path) for path in paths if busy & {path, *own[path]}}


def import_file(sources: Sources, path: Path) -> Imported:
    """A fault in one file or slide is recorded and costs only that one."""
    imported, before = Imported(), stamp(path)
    try:
        name = sources.files[path]
        slides = read_cells(path, sources.study.settings.cohort.columns, name, sources.companion("types", name))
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
    deselected = {name: why for name in missing if (why := sources.deselected(name)) and "only" not in why}
    missing, names = {name: reason for name, reason in missing.items() if name not in deselected}, [*missing]
    for path in sources.files:
        for slide in imports[path].slides:
            patient = sources.patient_of(slide.name, slide.patient, path)
            names += [slide.name, patient]
            if why := sources.deselected(slide.name, patient):
                deselected[slide.name] = why
                continue
            image = sources.companion("images", slide.name)
            patient = spelling.setdefault(patient.casefold(), patient)
            if (patient, slide.name) in slides:
                raise InputError(f'Slide "{slide.name}" is in {path.name} and in another file. Narrow cohort.cells.')
            slides[patient, slide.name] = slide.model_copy(
                update={"patient": patient, "image": image and os.path.relpath(image, sources.study.folder)}
            )
    for key in ("only", "leave_out"):
        for pattern in getattr(sources.study.settings.cohort, key):
            if not is_named(pattern, *names):
                raise InputError(
                    f'"{pattern}" names no slide or patient. {closest(pattern, names)} Correct cohort.{key}.'
                )
    if not slides and not missing:
        raise InputError(f"Every slide is left out: {listed(set(deselected.values()))}. Check [cohort] in study.toml.")
    if not slides:
        others = f" None of the other {len(missing) - 1} could be imported either." if len(missing) > 1 else ""
        raise InputError(next(iter(missing.values())) + others)
    for path in sources.unused_exclusions(names):
        missing[path.name] = f"{path.name} has the name of no slide, so nothing in it is excluded. Rename it."
    uses = Counter(name for _, name in slides)  # "ROI 1" may be every patient's
    ordered = [
        slides[patient, name].model_copy(update={"name": name if uses[name] == 1 else f"{patient}/{name}"})
        for patient, name in sorted(slides)
    ]
    vocabulary = vocabulary_of(ordered, sources.study.settings)
    return Cohort(ordered, missing, vocabulary, outliers(ordered), deselected)


def _store(sources: Sources, cells: Segmentation) -> SlideRecord:
    settings, named = sources.study.settings, [*cells.classes.tidy(UNCLASSIFIED).names]
    image, mask, exclusions = (sources.companion(kind, cells.name) for kind in ("images", "regions", "exclude"))
    with open_picture(image) if image else contextlib.nullcontext() as picture:
        in_pixels = (
            not cells.in_um or (cells.area is not None and not cells.area_in_um2) or bool(picture and cells.outlines)
        )
        scale = sources.scale_of(cells.name, cells.um_per_px, picture.um_per_px if picture else None, needed=in_pixels)
        regions = mask and read_regions(mask, settings.cohort.mask, scale)
        named += regions.names if regions else cells.compartments.tidy(UNCLASSIFIED).names if cells.compartments else []
        cells, ground = prepare(settings, cells, scale or 1.0, regions, exclusions and _excluded(exclusions, scale))
        if picture and (outlines := cells.outlines):
            to_pixels = 1 / (scale or 1) if cells.in_um else 1
            outlines = outlines._replace(points=outlines.points * to_pixels) if cells.in_um else outlines
            stains = measure_pixels(picture, outlines, cells.x * to_pixels, cells.y * to_pixels)
            cells = replace(cells, values=cells.values | stains)
    folder, notes = store.write_prepared(sources.study.cache / "slides", cells, scale or 1.0, ground)
    slide, areas = Slide(folder), cells.areas_um2(scale or 1.0)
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
        nucleus_um2=None if areas is None else median(areas),
        named=named,
        notes=notes,
    )


def _excluded(path: Path, um_per_px: float | None) -> shapely.Geometry:
    if not isinstance(regions := read_regions(path, Mask(), um_per_px), Polygons):
        raise InputError(f"{path.name} is an image, but exclusions must be polygons.")
    return regions.union


def _not_per_cell(slides: list[Segmentation], clinical: set[str]) -> set[str]:
    """Columns that are the same over each slide describe a patient, and so may be outcomes.

    With one slide in a file, all 0 or all 1 is no sign, since a marker can be negative throughout; a name that the
    clinical table has is one.
    """

    def of_patient(name: str) -> bool:
        ranges = [(np.fmin.reduce(v), np.fmax.reduce(v)) for slide in slides if len(v := slide.values[name]) > 1]
        telling = plain(name) in clinical or len(ranges) > 1 or any(low not in (0, 1) for low, _ in ranges)
        return telling and not any(low < high for low, high in ranges)

    return set(filter(of_patient, slides[0].values))


def vocabulary_of(slides: list[SlideRecord], settings: Settings) -> Vocabulary:
    """Every name in the study file is checked, since a misspelt one would do nothing, silently."""
    classes, cohort = _commonest([slide.classes for slide in slides]), settings.cohort
    compartments = _commonest([dict.fromkeys(slide.compartments, 1) for slide in slides])
    in_files = sorted({name for slide in slides for name in slide.named})
    for key, renamed in (("[classes]", settings.classes), ("[compartments]", settings.compartments)):
        for name in renamed:
            setting(name, in_files, "name", key)
    if taken := [name for name in settings.groups if name.casefold() in map(str.casefold, classes)]:
        raise InputError(f'The group "{taken[0]}" has the name of a class. Rename it in study.toml.')
    return Vocabulary(
        classes=classes,
        groups={
            name: sorted({setting(each, classes, "name", "[groups]") for each in members})
            for name, members in settings.groups.items()
        },
        compartments=compartments,
        features=_commonest([dict.fromkeys(slide.features, 1) for slide in slides]),
        masked=slides[0].masked,
        tumour_class=cohort.tumour_class and setting(cohort.tumour_class, classes, "name", "cohort.tumour_class"),
        tumour_compartment=cohort.tumour_compartment
        and setting(cohort.tumour_compartment, compartments, "name", "cohort.tumour_compartment"),
        synonyms=settings.synonyms,
    )


def _commonest(tallies: list[dict[str, int]]) -> list[str]:
    spelling: dict[str, str] = {}
    total: Counter[str] = Counter()
    for tally in tallies:
        total.update({spelling.setdefault(name.casefold(), name): count for name, count in tally.items()})
    return [name for name, _ in total.most_common()]


def _last_import(sources: Sources, path: Path) -> Imported | None:
    if not (manifest := _manifest(sources, path)).exists():
        return None
    last = Imported.model_validate_json(manifest.read_text(encoding="utf-8"))
    return last if all((sources.study.cache / "slides" / slide.key).exists() for slide in last.slides) else None


def _manifest(sources: Sources, path: Path) -> Path:
    return sources.study.cache / "imports" / f"{digest(path)}.json"


def _key(sources: Sources, file: object, slides: list[str]) -> str:
    settings = sources.study.settings
    others = [[path and stamp(path) for path in sources.companions(name).values()] for name in slides]
    scales = [sources.listing(name).um_per_px for name in slides]
    names = settings.classes, settings.compartments, sorted(sources.clinical_columns)
    return digest(store.FORMAT, file, others, scales, settings.cohort.preparation, names)

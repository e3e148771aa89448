"""What a study file says about its slides: their files, their scales and their patients."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import combinations
from pathlib import Path, PurePath
from typing import NamedTuple

from ..outcomes import barcodes
from ..study.errors import InputError
from ..study.files import digest
from ..study.records import SlideRecord
from ..study.settings import OF_OUTCOMES
from ..study.table_files import read_table
from ..study.tables import Table, plain
from ..study.workspace import Study
from .readers import may_state_scale, stem
from .readers.columns import USUAL

COMPANIONS = ("regions", "images", "types", "exclude")


class ScaleError(InputError):
    """A scale is unknown or in dispute. That is the study's fault, not one file's, so the run stops."""


class Listing(NamedTuple):
    """A slide's row in the slide table."""

    patient: str | None = None
    um_per_px: float | None = None


@dataclass(frozen=True)
class Sources:
    study: Study

    @cached_property
    def files(self) -> dict[Path, str]:
        """Each file of cells, with the name of its slide unless the file names its own."""
        return self._named("cells", self.study.settings.cohort.cells)

    def check(self) -> None:
        """Raises what can be known to be wrong from names and headers alone."""
        cohort, faults = self.study.settings.cohort, []
        scale_given = cohort.um_per_px or cohort.images or any(listing.um_per_px for listing in self._listings.values())
        _ = self._companions
        for path in self.files:
            try:
                stated = may_state_scale(path, cohort.columns)
            except InputError as fault:
                faults.append(fault)
                continue
            if not (stated or scale_given):
                raise _unknown_scale(path.name)
        if len(faults) == len(self.files):  # fewer are reported with the results, while the others go on
            raise faults[0]

    def companions(self, slide: str) -> dict[str, Path | None]:
        """The slide's file of each kind that the study has beside cells, or None where there is none of its name."""
        keys = _key(slide), _key(slide, self.study.settings.cohort.cells)
        return {kind: paths.get(keys[0]) or paths.get(keys[1]) for kind, paths in self._companions.items()}

    def companion(self, kind: str, slide: str) -> Path | None:
        """Only exclusions may be missing for a slide."""
        found = self.companions(slide)
        if kind in found and not found[kind] and kind != "exclude":
            raise InputError(f'no file of "{getattr(self.study.settings.cohort, kind)}" has the name {slide}. Add one.')
        return found.get(kind)

    def unused_exclusions(self, slides: Iterable[str]) -> list[Path]:
        used = {self.companions(slide).get("exclude") for slide in slides}
        return sorted(set(self._companions.get("exclude", {}).values()) - used)

    def listing(self, slide: str) -> Listing:
        return self._listings.get(_key(slide), Listing())

    def measuring_key(self, slides: Iterable[SlideRecord]) -> str:
        """Of all that decides the patient table of these slides, apart from their files and the functions."""
        settings = self.study.settings
        cohort = settings.cohort.model_dump(exclude=OF_OUTCOMES, exclude_defaults=True)
        listings = [self.listing(slide.name) for slide in slides]
        return digest(cohort, settings.classes, settings.compartments, settings.groups, listings)

    def scale_of(self, slide: str, in_cells: float | None, in_image: float | None, *, needed: bool) -> float | None:
        """The scale from the slide's own files, else from the slide table, else from the study file."""
        sources = {"its file": in_cells, "its image": in_image, "the slide table": self.listing(slide).um_per_px}
        stated = [(source, scale) for source, scale in sources.items() if scale]
        for (first, one), (second, other) in combinations(stated, 2):
            if not math.isclose(one, other, rel_tol=0.01):
                raise ScaleError(f"{slide} has {one:g} µm per pixel in {first} and {other:g} in {second}. Correct one.")
        scale = stated[0][1] if stated else self.study.settings.cohort.um_per_px
        if needed and not scale:
            raise _unknown_scale(slide)
        return scale

    def patient_of(self, slide: str, stated: str | None, path: Path) -> str:
        listed, pattern = self.listing(slide).patient, self.study.settings.cohort.patient_pattern
        if stated and listed and stated.casefold() != listed.casefold():
            raise InputError(
                f'{slide} is of patient "{stated}" in its file and "{listed}" in the slide table. Correct one.'
            )
        if patient := stated or listed:
            return patient
        if match := re.search(pattern or barcodes.PATIENT, slide):
            return next(filter(None, match.groups()), match[0])
        if pattern:
            raise InputError(f'cohort.patient_pattern finds no patient in "{slide}". Correct it in study.toml.')
        # A study's only file holds many patients' slides; each of many files holds one patient's.
        return stem(slide) if not _has_wildcard(self.study.settings.cohort.cells) else self.files[path]

    def deselected(self, slide: str, patient: str = "") -> str:
        """Why the study leaves a slide out, or the empty text."""
        cohort = self.study.settings.cohort
        if barcodes.is_normal(slide) and not cohort.normal_slides:
            return "normal tissue, by its barcode"
        if any(is_named(pattern, slide, patient) for pattern in cohort.leave_out):
            return "named in cohort.leave_out"
        wanted = any(is_named(pattern, slide, patient) for pattern in cohort.only)
        return "not named in cohort.only" if cohort.only and not wanted else ""

    @cached_property
    def clinical_columns(self) -> set[str]:
        """Names that may be outcomes, which generated code must not read."""
        outcome = self.study.settings.outcome
        table = self._table("clinical", header_only=True)
        return set(map(plain, [*(table.columns if table is not None else ()), *(outcome.columns if outcome else ())]))

    @cached_property
    def _companions(self) -> dict[str, dict[str, Path]]:
        patterns = {kind: pattern for kind in COMPANIONS if (pattern := getattr(self.study.settings.cohort, kind))}
        return {kind: self._by_slide(kind, pattern) for kind, pattern in patterns.items()}

    def _by_slide(self, kind: str, pattern: str) -> dict[str, Path]:
        paths, found = self._named(kind, pattern), dict[str, Path]()
        for path, name in paths.items():
            for key in {_key(name), _key(name, pattern)}:
                if found.setdefault(key, path) != path:
                    raise InputError(f"{found[key].name} and {path.name} are of one slide. Narrow cohort.{kind}.")
        if len(paths) == len(self.files) == 1 and not _has_wildcard(pattern):  # named outright, so they are a pair
            found.setdefault(_key(*self.files.values()), next(iter(paths)))
        return found

    @cached_property
    def _listings(self) -> dict[str, Listing]:
        cohort = self.study.settings.cohort
        table = self._table("slides" if cohort.slides else "clinical")
        if table is None or not (cohort.slides or table.find(*USUAL["slide"])):
            return {}
        slides = table.text(table.find(*USUAL["slide"]) or table.require("slide", "cohort.slides"))
        patient, scale = table.find(cohort.patient), table.find("um_per_px")
        patients = table.text(patient) if patient else [None] * len(table)
        scales = table.numbers(scale).tolist() if scale else [math.nan] * len(table)
        listings: dict[str, Listing] = {}
        for slide, patient, scale in zip(slides, patients, scales, strict=True):
            listing = Listing(patient, None if math.isnan(scale) else scale)
            if scale <= 0 or math.isinf(scale):
                raise InputError(f"{table.name} gives {slide} a um_per_px of {scale}. It must be positive.")
            if slide and listings.setdefault(_key(slide), listing) != listing:
                raise InputError(f'{table.name} lists slide "{slide}" twice, differently. Keep one row.')
        return listings

    def _table(self, key: str, *, header_only: bool = False) -> Table | None:
        cohort = self.study.settings.cohort
        if not (name := getattr(cohort, key)):
            return None
        outcome, path = self.study.settings.outcome, self.study.file(name, f"cohort.{key}")
        if key == "slides":
            return read_table(path, [cohort.patient, *USUAL["slide"], "um_per_px"])
        expected = [cohort.patient, *(outcome.columns if outcome else USUAL["slide"])]
        return read_table(path, expected, header_only=header_only, sheet=cohort.sheet)

    def _named(self, kind: str, pattern: str) -> dict[Path, str]:
        """By the last part of the path that varies: the stem or, in `cases/*/cells.csv`, the folder.

        Where that does not tell them apart, as in `*/roi*.csv`, by every part that varies.
        """
        paths = self.study.files(pattern, f"cohort.{kind}")
        varying = [
            place - len(PurePath(pattern).parts)
            for place, part in enumerate(PurePath(pattern).parts)
            if _has_wildcard(part)
        ]
        names = {path: stem(path.parts[varying[-1] if varying else -1]) for path in paths}
        if len(set(names.values())) < len(names) and len(varying) > 1:
            return {
                path: stem("/".join(path.parts[max(place, -len(path.parts))] for place in varying)) for path in paths
            }
        return names


def is_named(pattern: str, *names: str) -> bool:
    pattern = pattern.casefold()
    return any(name.casefold() == pattern or fnmatchcase(name.casefold(), pattern) for name in names)


def _has_wildcard(pattern: str) -> bool:
    return bool(re.search(r"[*?]", pattern))


def _key(name: str, pattern: str = "") -> str:
    """What pairs a slide's files. With their patterns, `*_cells.csv` and `*_mask.png` pair by what the star matched."""
    ending = re.sub(r"\..*", "", PurePath(pattern).name.rpartition("*")[2]) if "*" in PurePath(pattern).name else ""
    return stem(name).removesuffix(ending).casefold()


def _unknown_scale(name: str) -> ScaleError:
    return ScaleError(
        f"The scale of {name} is unknown, and it is never guessed. "
        "Set cohort.um_per_px in study.toml (1 if positions are in µm), or give a slide table a um_per_px column."
    )

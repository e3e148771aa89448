"""One slide's cells as a file gives them: the form that every reader returns."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self
from unicodedata import normalize

import numpy as np

from ..study.kernel import Array
from .outlines import Outlines, moments, repaired

UNCLASSIFIED = "unclassified"


class Labels(NamedTuple):
    """A name for each cell, as a list of names and each cell's place in it."""

    names: list[str]
    codes: Array

    @classmethod
    def of(cls, texts: Iterable[str]) -> Self:
        places: dict[str, int] = {}
        codes = np.array([places.setdefault(text, len(places)) for text in texts], np.int32)
        return cls(list(places), codes)

    @classmethod
    def blank(cls, count: int) -> Self:
        return cls([""], np.zeros(count, np.int32))

    def among(self, names: set[str]) -> Array:
        """Which cells have one of these lower-case names."""
        return np.array([name.casefold() in names for name in self.names], bool)[self.codes]

    def take(self, cells: Array) -> Self:
        return type(self)(self.names, self.codes[cells])

    def tidy(self, blank: str) -> Self:
        """Only the names in use, sorted, with one spelling for those that differ in letter case alone."""
        names = [normalize("NFC", name).strip() or blank for name in self.names]
        counts = np.bincount(self.codes, minlength=len(names))
        spelling = {names[i].casefold(): names[i] for i in np.argsort(counts, kind="stable") if counts[i]}
        places = {key: place for place, key in enumerate(sorted(spelling))}
        codes = np.array([places.get(name.casefold(), 0) for name in names], np.int32)
        return type(self)([spelling[key] for key in places], codes[self.codes])

    def counts(self) -> dict[str, int]:
        return dict(zip(self.names, np.bincount(self.codes, minlength=len(self.names)).tolist(), strict=True))


@dataclass(frozen=True)
class Segmentation:
    """Lengths are in the file's own unit: µm if `in_um`, else pixels."""

    name: str
    x: Array
    y: Array
    classes: Labels
    outlines: Outlines | None = None
    area: Array | None = None  # of the nucleus
    values: dict[str, Array] = field(default_factory=dict)
    compartments: Labels | None = None
    patient: str | None = None
    in_um: bool = False
    area_in_um2: bool = False  # a table may give positions in pixels and areas in µm²
    um_per_px: float | None = None  # where the file states it
    notes: Counter[str] = field(default_factory=Counter)  # what was repaired or left out, for the import summary

    @classmethod
    def from_outlines(cls, name: str, outlines: Outlines, classes: Labels) -> Self:
        """Cells placed at the centroids of their outlines, which are repaired first."""
        notes: Counter[str] = Counter()
        whole = repaired(outlines, notes)
        area, _, x, y = moments(whole)[:4].copy()
        if len(collapsed := np.flatnonzero(np.isnan(x))):
            x[collapsed], y[collapsed] = moments(outlines.take(collapsed))[2:4]
        return cls(name, x, y, classes, whole if len(whole.rings) else None, area, notes=notes)

    @classmethod
    def from_shapes(cls, name: str, outlines: Outlines, points: Array, classes: Labels) -> Self:
        """As `from_outlines`, but a cell with no outline lies at its row of `points`."""
        cells = cls.from_outlines(name, outlines, classes)
        bare = np.isnan(cells.x)
        cells.x[bare], cells.y[bare] = points[bare].T
        return cells if cells.outlines else replace(cells, area=None)

    def __len__(self) -> int:
        return len(self.x)

    def areas_um2(self, um_per_px: float) -> Array | None:
        return self.area if self.area is None or self.area_in_um2 else self.area * um_per_px**2

    def take(self, cells: Array) -> Self:
        return replace(
            self,
            x=self.x[cells],
            y=self.y[cells],
            classes=self.classes.take(cells),
            outlines=self.outlines and self.outlines.take(cells),
            area=None if self.area is None else self.area[cells],
            values={name: column[cells] for name, column in self.values.items()},
            compartments=self.compartments and self.compartments.take(cells),
            notes=self.notes.copy(),
        )

    def without(self, unwanted: Array, note: str) -> Self:
        """The other cells, with a note of how many were left out and why."""
        if not unwanted.any():
            return self
        rest = self.take(np.flatnonzero(~unwanted))
        rest.notes[note] += len(self) - len(rest)
        return rest

"""What a measure sees: a slide's patches and their cells, over memory-mapped columns in µm."""

import json
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path

import numpy as np

from ..study.files import replacing
from ..study.kernel import Array
from . import grid, shape
from .outlines import Outlines
from .summaries import ratio
from .vocabulary import Vocabulary, spelled

Names = str | Iterable[str] | None
MOST_RADIUS_UM = 1000


class Slide:
    """Geometry is computed once for the whole slide, across patch borders, and shared by all that ask for it.

    A name in `vocabulary` that this slide lacks selects no cell. Any other unknown name is an error.
    """

    def __init__(self, folder: Path | str, vocabulary: Vocabulary | None = None) -> None:
        self.folder = Path(folder)
        about = json.loads((self.folder / "slide.json").read_text())
        self.classes: list[str] = about["classes"]
        self.compartments: list[str] = about["compartments"]
        self.values: list[str] = about["values"]
        self.outlined: bool = about["outlined"]
        self.masked: bool = about["masked"]
        self.features = list(dict.fromkeys([*(shape.SHAPES if self.outlined else ()), *self.values]))
        self.vocabulary = vocabulary or Vocabulary(
            classes=self.classes, compartments=self.compartments, features=self.features, masked=self.masked
        )
        self._arrays: dict[str, Array] = {}
        self._places: dict[tuple[str, str], int | None] = {}

    def __len__(self) -> int:
        return len(self.column("x"))

    @cached_property
    def patches(self) -> list["Patch"]:
        table, start, kinds = self.column("patches").tolist(), self.column("start").tolist(), len(self.classes)
        return [Patch(self, row, start[i * kinds : (i + 1) * kinds + 1]) for i, row in enumerate(table)]

    @cached_property
    def outlines(self) -> Outlines:
        """Relative to each cell's centroid."""
        return Outlines(*map(self.column, Outlines._fields))

    def column(self, name: str, compute: Callable[[], Array] | None = None) -> Array:
        """A stored column or, given `compute`, geometry that is computed at most once."""
        if name not in self._arrays:
            path = self.folder / f"{name}.npy"
            self._arrays[name] = grid.frozen(compute() if compute and not path.exists() else np.load(path, "r"))
        return self._arrays[name]

    def share_geometry(self) -> None:
        """Stores the geometry computed so far, for processes that may only read."""
        for name, array in self._arrays.items():
            if not (path := self.folder / f"{name}.npy").exists():
                with replacing(path) as draft, draft.open("wb") as file:
                    np.save(file, array)

    def kinds(self, names: Names) -> list[int]:
        """This slide's codes for some classes or groups. No name stands for all."""
        names = [names] if isinstance(names, str) else list(names or ())
        if not names:
            return list(range(len(self.classes)))
        classes = (member for name in names for member in self.vocabulary.groups.get(name, [name]))
        places = {self._place("class", name, self.classes, self.vocabulary.populations) for name in classes}
        return sorted(place for place in places if place is not None)

    def compartment(self, name: str) -> int | None:
        return self._place("compartment", name, self.compartments, self.vocabulary.compartments)

    def feature(self, name: str) -> Array:
        if self.outlined and name in shape.MOMENT_FEATURES:
            table = self.column("moments", lambda: shape.moment_features(self.outlines))
            return table[list(shape.MOMENT_FEATURES).index(name)]
        if self.outlined and name in shape.HULL_FEATURES:
            table = self.column("hulls", lambda: shape.hull_features(self.outlines, self.feature("area_um2")))
            return table[list(shape.HULL_FEATURES).index(name)]
        place = self._place("feature", name, self.values, self.vocabulary.features)
        return np.broadcast_to(np.nan, len(self)) if place is None else self.column(f"value{place}")

    def counts(self, radius_um: float) -> Array:
        """For each cell and class, the other cells of that class within the radius."""
        if not 0 < radius_um <= MOST_RADIUS_UM:
            raise ValueError(f"A radius must be above 0 and at most {MOST_RADIUS_UM} µm, not {radius_um}.")
        arguments = self.column("x"), self.column("y"), self.column("kind"), len(self.classes), radius_um
        return self.column(f"counts{float(radius_um)}", lambda: grid.neighbour_counts(*arguments))

    def nearest(self, kind: int) -> Array:
        """For each cell, the distance to the nearest other cell of one class."""
        return self.column(f"nearest{kind}", lambda: grid.nearest_distances(self._grid, self.column("kind") == kind))

    @cached_property
    def _grid(self) -> grid.Grid:
        return grid.make_grid(self.column("x"), self.column("y"), 0, len(self) // 4 + 1)

    def _place(self, what: str, name: str, own: list[str], known: list[str]) -> int | None:
        if (what, name) not in self._places:
            key = spelled(name, [*known, *own], what).casefold()
            self._places[what, name] = next((i for i, option in enumerate(own) if option.casefold() == key), None)
        return self._places[what, name]


class Patch:
    """A square of tissue. A cell belongs to the patch that holds its centroid."""

    def __init__(self, slide: Slide, row: list[float], class_start: list[int]) -> None:
        self.slide = slide
        self.bounds_um = tuple(row[:4])
        self._areas_mm2 = row[4:]
        self._class_start = class_start
        self._selections: dict[tuple[tuple[str, ...], str | None], Cells] = {}

    def cells(self, *classes: str, inside: str | None = None) -> "Cells":
        """The patch's cells of these classes or groups (of all, if none is named), in one compartment if given."""
        if (classes, inside) not in self._selections:
            self._selections[classes, inside] = self._within(inside, classes) if inside else self._of(classes)
        return self._selections[classes, inside]

    def area_mm2(self, inside: str | None = None) -> float:
        """The area of the patch's tissue, or of one compartment in it."""
        place = self.slide.compartment(inside) if inside else -1
        return 0.0 if place is None else self._areas_mm2[place + 1]

    def density(self, *classes: str, inside: str | None = None) -> float:
        """Cells per mm² of tissue, or of one compartment; undefined where the patch has none of it."""
        return ratio(len(self.cells(*classes, inside=inside)), self.area_mm2(inside))

    def _of(self, classes: tuple[str, ...]) -> "Cells":
        kinds, start = self.slide.kinds(classes), self._class_start
        if not kinds:
            return Cells(self.slide, slice(0, 0))
        if kinds[-1] - kinds[0] < len(kinds):  # adjacent classes are one run of rows, which needs no copy
            return Cells(self.slide, slice(start[kinds[0]], start[kinds[-1] + 1]))
        return Cells(self.slide, np.concatenate([np.arange(start[kind], start[kind + 1]) for kind in kinds]))

    def _within(self, compartment: str, classes: tuple[str, ...]) -> "Cells":
        cells, place = self.cells(*classes), self.slide.compartment(compartment)
        if place is None:
            return Cells(self.slide, slice(0, 0))
        return cells.where(self.slide.column("inside")[cells.rows] & (1 << place) != 0)


class Cells:
    """Some cells of a patch. Every array has a value for each of them, and their neighbours may lie in any patch."""

    def __init__(self, slide: Slide, rows: slice | Array) -> None:
        self.slide = slide
        self.rows = rows

    def __len__(self) -> int:
        return self.rows.stop - self.rows.start if isinstance(self.rows, slice) else len(self.rows)

    @property
    def x(self) -> Array:
        """Centroids in µm."""
        return self.slide.column("x")[self.rows]

    @property
    def y(self) -> Array:
        return self.slide.column("y")[self.rows]

    def where(self, chosen: Array) -> "Cells":
        """Those for which `chosen` is true."""
        if np.shape(chosen) != (len(self),):
            raise ValueError(f"where() needs a true or false for each of {len(self)} cells, not {np.shape(chosen)}.")
        places = np.flatnonzero(chosen)
        return Cells(self.slide, places + self.rows.start if isinstance(self.rows, slice) else self.rows[places])

    def feature(self, name: str) -> Array:
        """A shape, such as "area_um2", or a numeric column of the cell table; NaN where a cell has none."""
        return self.slide.feature(name)[self.rows]

    def count_within(self, radius_um: float, of: Names = None) -> Array:
        """The other cells of these classes at most `radius_um` away, centroid to centroid. Low near a tissue's edge."""
        counts, total = self.slide.counts(radius_um), np.zeros(len(self), np.int64)
        for kind in self.slide.kinds(of):
            total += counts[:, kind][self.rows]
        return total

    def distance_to(self, classes: Names = None) -> Array:
        """µm to the nearest other cell of these classes, centroid to centroid; NaN if the slide has none."""
        distances = np.full(len(self), np.nan)
        for kind in self.slide.kinds(classes):
            np.fmin(distances, self.slide.nearest(kind)[self.rows], out=distances)
        return distances

"""What a measure sees: a patch, its cells, and sites on its tissue."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np

from ..study.kernel import Array
from .geometry import Layer
from .summaries import mean, ratio

if TYPE_CHECKING:
    from .slide import Slide

T = TypeVar("T")
Names = str | Iterable[str] | None


def listed(names: Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names or ())


class Patch:
    """A square of tissue. A cell belongs to the patch that holds its centroid."""

    def __init__(self, slide: "Slide", row: list[float], class_start: list[int]) -> None:
        self.slide = slide
        self.bounds_um = tuple(row[:4])
        self._areas_mm2 = row[4:]
        self._class_start = class_start
        self._kept: dict[object, Any] = {}

    def cells(self, *classes: str, inside: str | None = None) -> "Cells":
        """The patch's cells of these classes or groups (of all, if none is named), in one compartment if given."""
        if (cells := self._kept.get((classes, inside))) is None:
            cells = self._kept[classes, inside] = self.cells(*classes).inside(inside) if inside else self._of(classes)
        return cells

    def sites(self, inside: str | None = None) -> "Points":
        """Points spread evenly over the patch's tissue, or one compartment. A share of them is a share of its area."""
        layer = self.slide.sites
        sites = self.once("sites", lambda: Points(self, layer, layer.within(*self.bounds_um)))
        return sites.inside(inside) if inside else sites

    def area_mm2(self, inside: str | None = None) -> float:
        """The area of the patch's tissue, or of one compartment in it."""
        place = self.slide.compartment(inside) if inside else -1
        return 0.0 if place is None else self._areas_mm2[place + 1]

    def density(self, *classes: str, inside: str | None = None) -> float:
        """Cells per mm² of tissue, or of one compartment; undefined where the patch has none of it."""
        return ratio(len(self.cells(*classes, inside=inside)), self.area_mm2(inside))

    def band_density(self, classes: Names, compartment: str, from_um: float, to_um: float) -> float:
        """Cells per mm² of the tissue whose `distance_to_border` is in a range; undefined where there is none."""
        cells, sites = (
            points.distance_to_border(compartment) for points in (self.cells(*listed(classes)), self.sites())
        )
        area_mm2 = mean((from_um <= sites) & (sites < to_um)) * self.area_mm2()
        return ratio(((from_um <= cells) & (cells < to_um)).sum(), area_mm2)

    def once(self, key: object, compute: Callable[[], T]) -> T:
        if key not in self._kept:
            self._kept[key] = compute()
        return self._kept[key]

    def _of(self, classes: tuple[str, ...]) -> "Cells":
        kinds, start = self.slide.kinds(classes), self._class_start
        if not kinds:
            rows = slice(0, 0)
        elif kinds[-1] - kinds[0] < len(kinds):  # adjacent classes are one run of rows, which needs no copy
            rows = slice(start[kinds[0]], start[kinds[-1] + 1])
        else:
            rows = np.concatenate([np.arange(start[kind], start[kind + 1]) for kind in kinds])
        return Cells(self, self.slide.cells, rows, classes)


class Points:
    """Some points of a patch. Every array has a value for each of them, and what is near them may lie in any patch."""

    def __init__(self, patch: Patch, layer: Layer, rows: slice | Array, classes: tuple[str, ...] = ()) -> None:
        self.patch, self.slide, self.layer, self.rows, self.classes = patch, patch.slide, layer, rows, classes

    def __len__(self) -> int:
        return self.rows.stop - self.rows.start if isinstance(self.rows, slice) else len(self.rows)

    @property
    def x(self) -> Array:
        """In µm."""
        return self.layer.x[self.rows]

    @property
    def y(self) -> Array:
        return self.layer.y[self.rows]

    def where(self, chosen: Array) -> Self:
        """Those for which `chosen` is true."""
        if np.shape(chosen) != (len(self),):
            raise ValueError(f"where() needs a true or false for each of {len(self)} cells, not {np.shape(chosen)}.")
        places = np.flatnonzero(chosen)
        rows = places + self.rows.start if isinstance(self.rows, slice) else self.rows[places]
        return type(self)(self.patch, self.layer, rows, self.classes)

    def inside(self, compartment: str) -> Self:
        place = self.slide.compartment(compartment)
        return self.where(np.zeros(len(self)) if place is None else self.layer.inside[self.rows] & (1 << place) != 0)

    def distance_to(self, classes: Names = None) -> Array:
        """µm to the nearest other cell of these classes, centroid to centroid; NaN if the slide has none."""
        distances = np.full(len(self), np.nan)
        for kind in self.slide.kinds(classes) if len(self) else ():
            np.fmin(distances, self.layer.nearest(kind)[self.rows], out=distances)
        return distances

    def distance_to_border(self, compartment: str) -> Array:
        """µm to a compartment or, inside it, minus the µm to the nearest other tissue; NaN if the slide has none.

        Glass is no border. It is read from a map of 4 µm pixels, or the mask's own if coarser, and is as exact.
        """
        place = self.slide.compartment(compartment)
        return np.full(len(self), np.nan) if place is None or not len(self) else self.layer.border(place)[self.rows]

    def distance_to_edge(self) -> Array:
        """µm to where the tissue ends: glass, a lumen, or the side of the image."""
        return self.layer.edge()[self.rows] if len(self) else np.empty(0)


class Cells(Points):
    """Some cells of a patch."""

    def feature(self, name: str) -> Array:
        """A shape such as "area_um2", a stain, or a numeric column of the cell table; NaN where a cell has none."""
        return self.slide.feature(name)[self.rows]

    def is_of(self, classes: Names) -> Array:
        return np.isin(self.slide.column("kind")[self.rows], self.slide.kinds(classes))

    def counts(self) -> Array:
        """How many there are of each of the cohort's classes, in no particular order."""
        present = np.bincount(self.slide.column("kind")[self.rows], minlength=len(self.slide.classes))
        return np.pad(present, (0, max(len(self.slide.vocabulary.classes) - len(present), 0)))

    def count_within(self, radius_um: float, of: Names = None) -> Array:
        """The other cells of these classes at most `radius_um` away, centroid to centroid. Low near a tissue's edge."""
        counts, total = self.slide.counts(radius_um), np.zeros(len(self), np.int64)
        for kind in self.slide.kinds(of):
            total += counts[:, kind][self.rows]
        return total

    def in_niche(self, of: Names, radius_um: float) -> Array:
        """Whether these classes together outnumber each other class among the neighbours within `radius_um`.

        A niche named by its commonest class means the same on every slide, which one found by clustering does not.
        """
        others = np.delete(self.slide.counts(radius_um)[self.rows], self.slide.kinds(of), axis=1)
        return self.count_within(radius_um, of) > others.max(axis=1, initial=0)

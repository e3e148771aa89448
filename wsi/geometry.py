"""Distances over a whole slide, for its cells or for sites spread evenly over its tissue."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ..study.kernel import Array
from .grid import Grid
from .nearest import distances_to, nearest_distances, query_grid
from .regions import Lattice

if TYPE_CHECKING:
    from .slide import Slide

SITE_UM = 12


class Layer:
    """Points on a slide. Each array is computed once, and has a value for every point."""

    def __init__(self, slide: "Slide", name: str, x: Array, y: Array) -> None:
        self.slide, self.name, self.x, self.y = slide, name, x, y

    @property
    def inside(self) -> Array:
        """Each point's bits for the compartments."""
        return self.slide.column("inside")

    def nearest(self, kind: int) -> Array:
        """The distance to the nearest cell of one class."""
        return self.slide.column(f"{self.name}_nearest{kind}", lambda: self._nearest(self.slide.column("kind") == kind))

    def border(self, compartment: int) -> Array:
        """Outside a compartment, the distance to it. Inside, minus the distance to the nearest other tissue."""

        def compute() -> Array:
            bits, bit = self.slide.column("map"), 1 << compartment
            own = bits & bit != 0
            return np.where(self.inside & bit != 0, -self._distances_to((bits != 0) & ~own), self._distances_to(own))

        return self.slide.column(f"{self.name}_border{compartment}", compute)

    def edge(self) -> Array:
        """The distance to where the tissue ends."""
        return self.slide.column(f"{self.name}_edge", lambda: self._distances_to(self.slide.column("map") != 0))

    @cached_property
    def _grid(self) -> Grid:
        return query_grid(self.x, self.y)

    def _nearest(self, is_target: Array) -> Array:
        return nearest_distances(self._grid, is_target)

    def _distances_to(self, area: Array) -> Array:
        return distances_to(self._grid, *_outline(area, self.slide.lattice))


class Sites(Layer):
    """A lattice of points on the tissue, about 12 µm apart, in rows. Their number stands for area."""

    def __init__(self, slide: "Slide") -> None:
        lattice = slide.lattice
        step = max(min(round(SITE_UM / lattice.pixel_um), lattice.rows // 4, lattice.columns // 4), 1)
        every = slice(step // 2, None, step)
        bits = slide.column("map")[every, every]
        row, column = np.nonzero(bits)
        self._inside = bits[row, column]
        super().__init__(slide, "sites", lattice.x[every][column], lattice.y[every][row])

    @property
    def inside(self) -> Array:
        return self._inside

    def within(self, left: float, top: float, right: float, bottom: float) -> Array:
        first, last = np.searchsorted(self.y, [top, bottom])
        return first + np.flatnonzero((self.x[first:last] >= left) & (self.x[first:last] < right))

    def _nearest(self, is_target: Array) -> Array:
        return distances_to(self._grid, self.slide.cells.x[is_target], self.slide.cells.y[is_target])


def _outline(area: Array, lattice: Lattice) -> tuple[Array, Array]:
    """The middle of each side that a pixel of the area shares with one that is not in it."""
    padded = np.pad(area, 1)
    row, column = np.nonzero(padded[1:-1, 1:] != padded[1:-1, :-1])
    other_row, other_column = np.nonzero(padded[1:, 1:-1] != padded[:-1, 1:-1])
    x, y = np.concatenate([column, other_column + 0.5]), np.concatenate([row + 0.5, other_row])
    return lattice.left + x * lattice.pixel_um, lattice.top + y * lattice.pixel_um

"""Where compartments lie, and how much of each a patch holds. All lengths are in µm."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

import numpy as np
import shapely

from ..study.kernel import Array, kernel

MOST_COMPARTMENTS = 64  # a cell's compartments are the bits of one integer


class Tiling(NamedTuple):
    """Square patches on a grid through the slide's origin, numbered row by row. An infinite size gives one patch."""

    size_um: float
    first_column: int
    first_row: int
    columns: int
    rows: int

    @classmethod
    def covering(cls, bounds: tuple[float, float, float, float], size_um: float) -> Self:
        left, top, right, bottom = (math.floor(edge / size_um) for edge in bounds)
        return cls(size_um, left, top, right - left + 1, bottom - top + 1)

    def column_of(self, x: Array) -> Array:
        return np.floor(x / self.size_um).astype(np.int64) - self.first_column

    def row_of(self, y: Array) -> Array:
        return np.floor(y / self.size_um).astype(np.int64) - self.first_row

    def boxes(self, whole: tuple[float, float, float, float]) -> Array:
        """Left, top, right and bottom of each patch. A lone patch of infinite size has the `whole` bounds."""
        if math.isinf(self.size_um):
            return np.array([whole], float)
        row, column = np.divmod(np.arange(self.columns * self.rows), self.columns)
        corner = np.column_stack([column + self.first_column, row + self.first_row])
        return np.hstack([corner, corner + 1]) * float(self.size_um)


class Regions(Protocol):
    @property
    def names(self) -> list[str]: ...

    @property
    def bounds(self) -> tuple[float, float, float, float]: ...

    def locate(self, x: Array, y: Array) -> Array:
        """For each point, a bit for each compartment that holds it."""
        ...

    def areas_um2(self, tiling: Tiling) -> Array:
        """For each patch, the area of all tissue, and then of each compartment."""
        ...


@dataclass(frozen=True)
class Raster:
    """A label image. Labels that are not in `legend` are not tissue."""

    labels: Array
    pixel_um: float
    origin_um: tuple[float, float]
    legend: dict[int, str]

    @property
    def names(self) -> list[str]:
        return sorted(set(self.legend.values()))

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        (left, top), (rows, columns) = self.origin_um, self.labels.shape
        return left, top, left + columns * self.pixel_um, top + rows * self.pixel_um

    def locate(self, x: Array, y: Array) -> Array:
        column = np.floor((x - self.origin_um[0]) / self.pixel_um).astype(np.int64)
        row = np.floor((y - self.origin_um[1]) / self.pixel_um).astype(np.int64)
        within = (column >= 0) & (column < self.labels.shape[1]) & (row >= 0) & (row < self.labels.shape[0])
        bits = np.array([0, *(1 << place for place in range(len(self.names)))], np.uint64)[self._places()]
        inside = np.zeros(len(x), np.uint64)
        inside[within] = bits[self.labels[row[within], column[within]]]
        return inside

    def areas_um2(self, tiling: Tiling) -> Array:
        """A pixel belongs to the patch that holds its centre."""
        rows = tiling.row_of(self.origin_um[1] + (np.arange(self.labels.shape[0]) + 0.5) * self.pixel_um)
        columns = tiling.column_of(self.origin_um[0] + (np.arange(self.labels.shape[1]) + 0.5) * self.pixel_um)
        pixels = np.zeros((tiling.rows * tiling.columns, 1 + len(self.names)), np.int64)
        _count_pixels(
            np.require(self.labels, np.uint8, ["C", "W"]), self._places(), rows * tiling.columns, columns, pixels
        )
        pixels[:, 0] = pixels[:, 1:].sum(axis=1)
        return pixels * self.pixel_um**2

    def _places(self) -> Array:
        """For each label, its compartment's place among the names from 1, or 0."""
        places = {name: place for place, name in enumerate(self.names, 1)}
        return np.array([places[self.legend[label]] if label in self.legend else 0 for label in range(256)])


@kernel
def _count_pixels(labels: Array, places: Array, patch_of_row: Array, patch_of_column: Array, pixels: Array) -> None:
    for row in range(labels.shape[0]):
        for column in range(labels.shape[1]):
            pixels[patch_of_row[row] + patch_of_column[column], places[labels[row, column]]] += 1


@dataclass(frozen=True)
class Polygons:
    """A shape for each compartment. Holes are outside, and where two overlap, a cell is in both."""

    shapes: dict[str, shapely.Geometry]

    @property
    def names(self) -> list[str]:
        return list(self.shapes)

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        left, top, right, bottom = np.nan_to_num(shapely.total_bounds(list(self.shapes.values()))).tolist()
        return left, top, right, bottom

    def locate(self, x: Array, y: Array) -> Array:
        inside = np.zeros(len(x), np.uint64)
        for place, shape in enumerate(self.shapes.values()):
            shapely.prepare(shape)
            inside[shapely.intersects_xy(shape, x, y)] |= np.uint64(1 << place)
        return inside

    def areas_um2(self, tiling: Tiling) -> Array:
        shapes = [shapely.union_all(list(self.shapes.values())), *self.shapes.values()]
        if math.isinf(tiling.size_um):
            return shapely.area(shapes)[None]
        areas = []
        for row in tiling.boxes(self.bounds).reshape(tiling.rows, tiling.columns, 4):
            strip = shapely.intersection(shapes, shapely.box(*row[0, :2], *row[-1, 2:]))
            areas += [shapely.area(shapely.intersection(strip, shapely.box(*box))) for box in row]
        return np.array(areas)

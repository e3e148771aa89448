"""Where compartments lie, and how much of each a patch holds. All lengths are in µm."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol, Self

import numpy as np
import shapely

from ..study.kernel import Array, kernel
from .fill import fill
from .outlines import Outlines

MOST_COMPARTMENTS = 64  # a cell's compartments are the bits of one integer
MAP_UM = 4

Bounds = tuple[float, float, float, float]


class Tiling(NamedTuple):
    """Square patches on a grid through the slide's origin, numbered row by row. An infinite size gives one patch."""

    size_um: float
    first_column: int
    first_row: int
    columns: int
    rows: int

    @classmethod
    def covering(cls, bounds: Bounds, size_um: float) -> Self:
        left, top, right, bottom = (math.floor(edge / size_um) for edge in bounds)
        return cls(size_um, left, top, right - left + 1, bottom - top + 1)

    def column_of(self, x: Array) -> Array:
        return np.floor(x / self.size_um).astype(np.int64) - self.first_column

    def row_of(self, y: Array) -> Array:
        return np.floor(y / self.size_um).astype(np.int64) - self.first_row

    def boxes(self, whole: Bounds) -> Array:
        """Left, top, right and bottom of each patch. A lone patch of infinite size has the `whole` bounds."""
        if math.isinf(self.size_um):
            return np.array([whole], float)
        row, column = np.divmod(np.arange(self.columns * self.rows), self.columns)
        corner = np.column_stack([column + self.first_column, row + self.first_row])
        return np.hstack([corner, corner + 1]) * float(self.size_um)


class Lattice(NamedTuple):
    """The pixels of an image that lies on a slide."""

    left: float
    top: float
    pixel_um: float
    rows: int
    columns: int

    @classmethod
    def covering(cls, bounds: Bounds, pixel_um: float) -> Self:
        left, top, right, bottom = bounds
        rows, columns = (max(round(side / pixel_um), 1) for side in (bottom - top, right - left))
        return cls(float(left), float(top), float(pixel_um), rows, columns)

    @property
    def x(self) -> Array:
        """Of each column's centre."""
        return self.left + (np.arange(self.columns) + 0.5) * self.pixel_um

    @property
    def y(self) -> Array:
        return self.top + (np.arange(self.rows) + 0.5) * self.pixel_um

    def covered_by(self, shape: shapely.Geometry) -> Array:
        outlines, covered = Outlines.from_shapely(np.array([shape])), np.empty((self.rows, self.columns), np.uint8)
        fill(outlines.points, outlines.rings, self.left, self.top, self.pixel_um, covered)
        return covered.view(bool)


def bit_type(names: list[str]) -> np.dtype:
    return np.min_scalar_type((1 << len(names)) - 1)


class Regions(Protocol):
    @property
    def names(self) -> list[str]: ...

    @property
    def bounds(self) -> Bounds: ...

    @property
    def map_um(self) -> float:
        """The size of pixel at which it is worth drawing."""
        ...

    def locate(self, x: Array, y: Array) -> Array:
        """For each point, a bit for each compartment that holds it."""
        ...

    def draw(self, lattice: Lattice) -> Array:
        """The same for each pixel's centre."""
        ...

    def areas_um2(self, tiling: Tiling) -> Array:
        """For each patch, the area of all tissue, and then of each compartment."""
        ...

    def without(self, shape: shapely.Geometry) -> "Regions": ...

    def renamed(self, rename: Callable[[str], str | None]) -> "Regions":
        """Those that get one name become one compartment, and those that get None are no longer tissue."""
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
    def bounds(self) -> Bounds:
        (left, top), (rows, columns) = self.origin_um, self.labels.shape
        return left, top, left + columns * self.pixel_um, top + rows * self.pixel_um

    @property
    def map_um(self) -> float:
        return self.pixel_um * max(round(MAP_UM / self.pixel_um), 1)

    @property
    def lattice(self) -> Lattice:
        return Lattice.covering(self.bounds, self.pixel_um)

    def locate(self, x: Array, y: Array) -> Array:
        """`x` and `y` broadcast against each other."""
        column = np.floor((x - self.origin_um[0]) / self.pixel_um).astype(np.int64)
        row = np.floor((y - self.origin_um[1]) / self.pixel_um).astype(np.int64)
        nearest_column, nearest_row = column.clip(0, self.labels.shape[1] - 1), row.clip(0, self.labels.shape[0] - 1)
        bits = np.array([0, *(1 << place for place in range(len(self.names)))], bit_type(self.names))[self._places()]
        return bits[self.labels[nearest_row, nearest_column]] * ((column == nearest_column) & (row == nearest_row))

    def draw(self, lattice: Lattice) -> Array:
        return self.locate(lattice.x, lattice.y[:, None])

    def areas_um2(self, tiling: Tiling) -> Array:
        """A pixel belongs to the patch that holds its centre."""
        rows, columns = tiling.row_of(self.lattice.y) * tiling.columns, tiling.column_of(self.lattice.x)
        pixels = np.zeros((tiling.rows * tiling.columns, 1 + len(self.names)), np.int64)
        _count_pixels(np.require(self.labels, np.uint8, ["C", "W"]), self._places(), rows, columns, pixels)
        pixels[:, 0] = pixels[:, 1:].sum(axis=1)
        return pixels * self.pixel_um**2

    def without(self, shape: shapely.Geometry) -> "Raster":
        return self.cleared(self.lattice.covered_by(shape))

    def cleared(self, pixels: Array) -> "Raster":
        background = np.uint8(min(set(range(256)) - set(self.legend)))
        return replace(self, labels=np.where(pixels, background, self.labels))

    def renamed(self, rename: Callable[[str], str | None]) -> "Raster":
        return replace(self, legend={label: new for label, name in self.legend.items() if (new := rename(name))})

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
    map_um: float = MAP_UM

    @property
    def names(self) -> list[str]:
        return list(self.shapes)

    @property
    def bounds(self) -> Bounds:
        left, top, right, bottom = np.nan_to_num(shapely.total_bounds([None, *self.shapes.values()])).tolist()
        return left, top, right, bottom

    @property
    def union(self) -> shapely.Geometry:
        return shapely.union_all(list(self.shapes.values()))

    def locate(self, x: Array, y: Array) -> Array:
        inside = np.zeros(len(x), bit_type(self.names))
        for place, shape in enumerate(self.shapes.values()):
            shapely.prepare(shape)
            inside[shapely.intersects_xy(shape, x, y)] |= 1 << place
        return inside

    def draw(self, lattice: Lattice) -> Array:
        image = np.zeros((lattice.rows, lattice.columns), bit_type(self.names))
        for place, shape in enumerate(self.shapes.values()):
            image |= lattice.covered_by(shape).astype(image.dtype) << place
        return image

    def areas_um2(self, tiling: Tiling) -> Array:
        shapes = [self.union, *self.shapes.values()]
        if math.isinf(tiling.size_um):
            return shapely.area(shapes)[None]
        areas = []
        for row in tiling.boxes(self.bounds).reshape(tiling.rows, tiling.columns, 4):
            strip = shapely.intersection(shapes, shapely.box(*row[0, :2], *row[-1, 2:]))
            areas += [shapely.area(shapely.intersection(strip, shapely.box(*box))) for box in row]
        return np.array(areas)

    def without(self, shape: shapely.Geometry) -> "Polygons":
        return Polygons({name: shapely.difference(own, shape) for name, own in self.shapes.items()})

    def renamed(self, rename: Callable[[str], str | None]) -> "Polygons":
        parts: dict[str, list[shapely.Geometry]] = {}
        for name, shape in self.shapes.items():
            if new := rename(name):
                parts.setdefault(new, []).append(shape)
        return Polygons({name: shapely.union_all(shapes) for name, shapes in parts.items()})

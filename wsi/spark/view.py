"""A stored slide as SPARK's objects, at its 0.25 µm per pixel. Nothing is built until it is asked for."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import shapely
from PIL import Image

from ...study.kernel import Array
from ..grid import pairs_within
from ..outlines import offsets
from ..patch import Patch
from ..regions import Lattice, Raster
from ..slide import Slide
from .contract import Presentation

UM_PER_PX = 0.25
MASK_UM = 4
MARGIN_PX = 2
NEIGHBOURHOOD_UM = 50
POLYGONS_AT_ONCE = 2048
MASK_VALUES = {"Stroma": 2, "Tumor": 1}
UNKNOWN_TISSUE = 3

# Given a box in µm, the size in pixels to draw it at, and the nucleus within it: the picture there.
Pixels = Callable[[tuple[float, float, float, float], tuple[int, int], Array], Image.Image]


class Lazy(Sequence[Any]):
    def __init__(self, length: int, make: Callable[[int], Any]) -> None:
        self._range, self._make = range(length), make

    def __len__(self) -> int:
        return len(self._range)

    def __getitem__(self, index: Any) -> Any:
        return [*map(self._make, self._range[index])] if isinstance(index, slice) else self._make(self._range[index])

    def __iter__(self) -> Any:
        return map(self._make, self._range)


class View:
    """SPARK's `Eval_Obj`."""

    def __init__(self, slide: Slide, shown: Presentation, code: str, pixels: Pixels | None) -> None:
        self.slide, self.shown, self.pixels = slide, shown, pixels
        # SPARK's paper crops each patch's mask and its prompt does not; they also differ on the alpha channel.
        self.cropped, self.mode = "downscale_point_into_local_area" in code, "RGBA" if "rgba" in code.lower() else "RGB"
        self.origin_um = np.floor(np.minimum([slide.lattice.left, slide.lattice.top], 0) / MASK_UM) * MASK_UM
        spelling = {own.casefold(): name for own, name in shown.classes.items()}
        self.class_names = [spelling.get(own.casefold(), own) for own in slide.classes]
        self.single_cell_list = Lazy(len(slide), self._cell)
        self._cells: list[Cell | None] = [None] * len(slide)
        self._polygons: dict[int, Array] = {}

    def arguments(self) -> tuple["View", list[int], Lazy, Lazy]:
        patches, count = self.slide.patches, len(self.slide.patches)
        ids = Lazy(count, lambda i: np.r_[patches[i].cells(*self.shown.listed).rows].tolist())
        return self, list(range(count)), ids, Lazy(count, lambda i: self._mask(patches[i]))

    def downscale_point_into_local_area(self, point_xy: Any, patch_id: int) -> tuple[int, int]:
        """The column and row, in the patch's cropped mask, of the pixel that holds a point."""
        left, top, _, _ = self._window(self.slide.patches[patch_id])
        x, y = (math.floor(value * UM_PER_PX / MASK_UM) for value in point_xy)
        return x - left, y - top

    @cached_property
    def centroids(self) -> Array:
        return (np.column_stack([self.slide.cells.x, self.slide.cells.y]) - self.origin_um) / UM_PER_PX

    @cached_property
    def compartment_names(self) -> list[str]:
        spelling = {own.casefold(): name for own, name in self.shown.compartments.items()}
        return [spelling.get(own.casefold(), own) for own in self.slide.compartments]

    @cached_property
    def neighbourhoods(self) -> tuple[Array, Array]:
        own, other = np.concatenate(
            [lot.copy() for lot in pairs_within(self.slide.cells.x, self.slide.cells.y, NEIGHBOURHOOD_UM)], axis=1
        )
        return offsets(np.bincount(own, minlength=len(self.slide))), other[np.argsort(own, kind="stable")]

    @cached_property
    def three_nearest(self) -> dict[str, Array]:
        """Three, since one may be the cell itself. A class with fewer is padded with -1."""
        from scipy.spatial import KDTree

        members = {
            name: np.flatnonzero(self.slide.column("kind") == kind) for kind, name in enumerate(self.class_names)
        }
        return {
            name: np.append(ids, -1)[KDTree(self.centroids[ids]).query(self.centroids, 3)[1]]
            for name, ids in members.items()
        }

    def polygon(self, index: int) -> Any:
        if not self.slide.outlined:
            raise ValueError("It needs outlines, and this cohort has only positions.")
        lot, place = divmod(index, POLYGONS_AT_ONCE)
        if lot not in self._polygons:
            cells = np.arange(lot * POLYGONS_AT_ONCE, min((lot + 1) * POLYGONS_AT_ONCE, len(self.slide)))
            shapes = self.slide.outlines.take(cells).to_shapely()
            centres = np.repeat(self.centroids[cells], shapely.get_num_coordinates(shapes), axis=0)
            shapes = shapely.transform(shapes, lambda xy: xy / UM_PER_PX + centres)
            shapes = np.where(shapely.get_num_geometries(shapes) == 1, shapely.get_geometry(shapes, 0), shapes)
            self._polygons[lot] = np.where(shapely.is_missing(shapes), np.array(shapely.Polygon()), shapes)
        return self._polygons[lot][place]

    def _cell(self, index: int) -> "Cell":
        if (cell := self._cells[index]) is None:
            cell = self._cells[index] = Cell(self, index, self.class_names[self._kinds[index]])
        return cell

    @cached_property
    def _kinds(self) -> bytes:
        return self.slide.column("kind").tobytes()

    def _window(self, patch: Patch) -> tuple[int, int, int, int]:
        box = (np.reshape(patch.bounds_um, (2, 2)) - self.origin_um) / MASK_UM
        return (*np.floor(box[0]).clip(0).astype(int).tolist(), *np.ceil(box[1]).astype(int).tolist())

    @cached_property
    def _tissue(self) -> Raster:
        bits, lattice = self.slide.column("map"), self.slide.lattice
        labels = (bits != 0) * np.uint8(0 if MASK_VALUES.keys() & self.compartment_names else UNKNOWN_TISSUE)
        for name, value in MASK_VALUES.items():
            if name in self.compartment_names:
                labels[bits & (1 << self.compartment_names.index(name)) != 0] = value
        return Raster(labels, lattice.pixel_um, (lattice.left, lattice.top), {1: "1", 2: "2", 3: "3"})

    def _mask(self, patch: Patch) -> Array:
        left, top, right, bottom = self._window(patch)
        corner = self.origin_um + MASK_UM * np.array([left, top])
        bits = self._tissue.draw(Lattice(corner[0], corner[1], MASK_UM, bottom - top, right - left))
        crop = np.array([0, 1, 2, 0, UNKNOWN_TISSUE], np.uint8)[bits]
        if self.cropped:
            return crop
        far_x, far_y = np.ceil((self._tissue.bounds[2:] - self.origin_um) / MASK_UM).astype(int)
        whole = np.zeros((max(far_y, bottom), max(far_x, right)), np.uint8)
        whole[top:bottom, left:right] = crop
        return whole


class Cell:
    __slots__ = ("_view", "cell_class", "index")

    def __init__(self, view: View, index: int, cell_class: str) -> None:
        self._view, self.index, self.cell_class = view, index, cell_class

    @property
    def polygon(self) -> Any:
        return self._view.polygon(self.index)

    @property
    def CentroidPix(self) -> tuple[float, float]:
        return tuple(self._view.centroids[self.index].tolist())

    @property
    def in_mask_set(self) -> set[str]:
        bits = int(self._view.slide.column("inside")[self.index])
        return {name for place, name in enumerate(self._view.compartment_names) if bits >> place & 1}

    @property
    def Neighborhood_50ym(self) -> list[int]:
        start, ids = self._view.neighbourhoods
        return ids[start[self.index] : start[self.index + 1]].tolist()

    @property
    def nearest_of_other_type(self) -> dict[str, list[int]]:
        three = {name: ids[self.index].tolist() for name, ids in self._view.three_nearest.items()}
        return {
            name: others for name, ids in three.items() if (others := [i for i in ids if i not in (-1, self.index)][:2])
        }

    @property
    def ImageMask(self) -> Array:
        """True on the nucleus."""
        left, top, right, bottom = self._box()
        return Lattice(float(left), float(top), 1.0, bottom - top, right - left).covered_by(self.polygon)

    @property
    def ImageColor(self) -> Image.Image:
        if not self._view.pixels:
            raise ValueError("It needs pixels, and this study has none. Set cohort.images.")
        left, top, right, bottom = self._box()
        box_um = np.array([left, top, right, bottom]) * UM_PER_PX + np.tile(self._view.origin_um, 2)
        return self._view.pixels(tuple(box_um.tolist()), (right - left, bottom - top), self.ImageMask).convert(
            self._view.mode
        )

    @property
    def ImageGrey(self) -> Array:
        return np.asarray(self.ImageColor.convert("L"))

    def _box(self) -> tuple[int, int, int, int]:
        left, top, right, bottom = np.round(self.CentroidPix * 2 if self.polygon.is_empty else self.polygon.bounds, 3)
        return (
            math.floor(left) - MARGIN_PX,
            math.floor(top) - MARGIN_PX,
            math.ceil(right) + MARGIN_PX,
            math.ceil(bottom) + MARGIN_PX,
        )

"""A slide's tissue: its regions if it has them, and otherwise an estimate from where its cells are."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import shapely

from ..study.errors import InputError
from ..study.kernel import Array
from .regions import MAP_UM, MOST_COMPARTMENTS, Bounds, Lattice, Raster, Regions, Tiling, bit_type
from .segmentation import UNCLASSIFIED, Labels, Segmentation

MOST_SPAN_MM = 100
SQUARE_UM = 10
CLOSING_SQUARES = 5
ESTIMATE = (
    "With no mask, tissue area is estimated from the cells: "
    f"the {SQUARE_UM} µm squares that hold a cell, closed with a disc of radius {SQUARE_UM * CLOSING_SQUARES} µm."
)


@dataclass(frozen=True)
class Tissue:
    """The ground that cells lie on, and the rules for which of its patches are measured."""

    regions: Regions
    patch_um: float
    masked: bool
    min_tissue: float = 0  # as a share of the slide's fullest patch
    min_share: dict[str, float] = field(default_factory=dict)  # of a patch's tissue, by compartment

    @property
    def names(self) -> list[str]:
        return [name for name in self.regions.names if name]

    def locate(self, cells: Segmentation, scale: float) -> Array:
        """Each cell's bits for the compartments; 0 if it is off the tissue."""
        if self.masked:
            return self.regions.locate(cells.x * scale, cells.y * scale)
        if not cells.compartments:
            return np.ones(len(cells), np.uint8)
        column = cells.compartments.tidy(UNCLASSIFIED)
        bits = [1 << self.names.index(name) if name in self.names else 0 for name in column.names]
        return np.array(bits, bit_type(self.names))[column.codes]

    def measured(self, areas: Array) -> Array:
        """Which patches, given each one's area of tissue and of each compartment."""
        enough = (areas[:, 0] > 0) & (areas[:, 0] >= self.min_tissue * areas[:, 0].max())
        for name, share in self.min_share.items():
            enough &= areas[:, 1 + self.names.index(name)] >= share * areas[:, 0]
        return np.flatnonzero(enough)

    def without(self, shape: shapely.Geometry) -> "Tissue":
        return replace(self, regions=self.regions.without(shape))

    def only(self, names: list[str]) -> "Tissue":
        return replace(self, regions=self.regions.renamed(lambda name: name if name in names else None))


@dataclass(frozen=True)
class Completed:
    """Regions that cover only part of the tissue, with the rest of its estimate as one more compartment."""

    regions: Regions
    rest: Raster
    map_um: float = MAP_UM

    @property
    def names(self) -> list[str]:
        return [*self.regions.names, *self.rest.names]

    @property
    def bounds(self) -> Bounds:
        both = np.array([self.regions.bounds, self.rest.bounds])
        return both[:, 0].min(), both[:, 1].min(), both[:, 2].max(), both[:, 3].max()

    def locate(self, x: Array, y: Array) -> Array:
        return self._completed(self.regions.locate(x, y), self.rest.locate(x, y) > 0)

    def draw(self, lattice: Lattice) -> Array:
        return self._completed(self.regions.draw(lattice), self.rest.draw(lattice) > 0)

    def areas_um2(self, tiling: Tiling) -> Array:
        known = self.regions.areas_um2(tiling)
        rest = self.rest.cleared(self.regions.draw(self.rest.lattice) > 0).areas_um2(tiling)
        return np.column_stack([known[:, 0] + rest[:, 0], known[:, 1:], rest[:, 1:]])

    def without(self, shape: shapely.Geometry) -> "Completed":
        return Completed(self.regions.without(shape), self.rest.without(shape))

    def renamed(self, rename: Callable[[str], str | None]) -> Regions:
        """What loses its name is no longer tissue, and so is no part of the rest either."""
        if not (rest := self.rest.renamed(rename)).names:
            return self.regions.renamed(rename)
        dropped = self.regions.renamed(lambda name: None if rename(name) else name)
        return Completed(self.regions.renamed(rename), rest.cleared(dropped.draw(rest.lattice) > 0))

    def _completed(self, bits: Array, on_tissue: Array) -> Array:
        last = np.array(1 << len(self.regions.names), bit_type(self.names))
        return np.where((bits == 0) & on_tissue, last, bits)


def of(
    cells: Segmentation, scale: float, patch_um: float, regions: Regions | None, outside: str | None = None
) -> Tissue:
    """`scale` turns the cells' positions into µm. `outside` names the tissue that the regions do not cover."""
    if not len(cells):
        raise InputError("it has no cells. Export the detections, not only annotations.")
    x, y = cells.x * scale, cells.y * scale
    spans = [np.ptp(x), np.ptp(y), *(np.subtract(regions.bounds[2:], regions.bounds[:2]) if regions else ())]
    if max(spans) > MOST_SPAN_MM * 1000:
        raise InputError(f"it spans {max(spans) / 1000:,.0f} mm, over the limit of {MOST_SPAN_MM} mm. Check its scale.")
    column = cells.compartments and cells.compartments.tidy(UNCLASSIFIED)
    if len(names := regions.names if regions else column.names if column else []) + bool(outside) > MOST_COMPARTMENTS:
        raise InputError(f"it has {len(names)} compartments, over the limit of {MOST_COMPARTMENTS}. Merge some.")
    if not regions:
        return Tissue(estimate(x, y, patch_um, column), patch_um, masked=False)
    if outside and outside.casefold() in map(str.casefold, names):
        raise InputError(f'its regions have a compartment "{outside}" already. Give cohort.mask.outside another name.')
    if outside:
        regions = Completed(regions, replace(estimate(x, y, patch_um), legend={1: outside}))
    return Tissue(regions, patch_um, masked=True)


def estimate(x: Array, y: Array, patch_um: float, compartments: Labels | None = None) -> Raster:
    """Fills gaps narrower than 100 µm and leaves wider ones, so it understates tissue where cells are sparse.

    With `compartments`, a square takes that of the nearest square that holds a cell. The squares are resized a little
    where a patch would not hold a whole number of them.
    """
    square_um = SQUARE_UM if math.isinf(patch_um) else patch_um / round(patch_um / SQUARE_UM)
    column, row = np.floor(x / square_um).astype(np.int64), np.floor(y / square_um).astype(np.int64)
    left, top = int(column.min()) - CLOSING_SQUARES, int(row.min()) - CLOSING_SQUARES
    seeds = np.zeros((row.max() + CLOSING_SQUARES + 1 - top, column.max() + CLOSING_SQUARES + 1 - left), np.uint8)
    if compartments:  # the cell nearest to a square's middle is written last
        last = np.lexsort((compartments.codes, -np.hypot(x / square_um - column - 0.5, y / square_um - row - 0.5)))
        seeds[row[last] - top, column[last] - left] = compartments.codes[last] + 1
    else:
        seeds[row - top, column - left] = 1
    labels = (~_dilate(~_dilate(seeds > 0, border=False), border=True)).view(np.uint8)
    if compartments:
        from scipy.ndimage import distance_transform_edt

        nearest = distance_transform_edt(seeds == 0, return_distances=False, return_indices=True)
        labels = labels * seeds[tuple(np.asarray(nearest))]
    legend = dict(enumerate(compartments.names, 1)) if compartments else {1: ""}
    return Raster(labels, square_um, (left * square_um, top * square_um), legend)


def _dilate(image: Array, *, border: bool) -> Array:
    """By a disc, built from ever wider rows, which is many times as fast as a general dilation."""
    radius, (rows, columns) = CLOSING_SQUARES, image.shape
    padded = np.pad(image, radius, constant_values=border)
    wide, result = np.zeros((len(padded), columns), bool), np.zeros_like(image)
    for half in range(radius + 1):
        for left in {radius - half, radius + half}:
            wide |= padded[:, left : left + columns]
        for down in range(-radius, radius + 1):
            if math.isqrt(radius**2 - down**2) == half:
                result |= wide[radius + down : radius + down + rows]
    return result

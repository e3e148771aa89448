"""Round pieces of simulated tissue that differ as patients do, and the ways of altering one thing about them.

Positions are complex numbers in µm about the piece's centre. Classes and compartments are only numbered, so that one
set of pieces serves every function with as many. The last class is a spare, which no function names.
"""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from ...study.kernel import Array
from .. import simulate, store
from ..regions import Lattice, Raster
from ..segmentation import Labels, Segmentation
from ..simulate import NEST, PIXEL_UM, Kind

STRETCH = 1.3  # tissue is drawn out along x, as real tissue often is, so that a turn changes something


class Cast(NamedTuple):
    """How many of each there are."""

    classes: int
    compartments: int
    markers: int


@dataclass(frozen=True)
class Piece:
    cast: Cast
    position: Array
    rings: Array  # each cell's outline about its position
    kind: Array
    markers: Array  # (cells, markers)
    ground: Raster  # before `turn`, and before it is cut to `radius_um`
    radius_um: float
    turn: complex = 1
    shift: complex = 0

    def take(self, cells: Array) -> Self:
        return replace(
            self,
            position=self.position[cells],
            rings=self.rings[cells],
            kind=self.kind[cells],
            markers=self.markers[cells],
        )

    def cut(self, radius_um: float) -> Self:
        return replace(self.take(np.abs(self.position) < radius_um), radius_um=radius_um)

    def by_size(self) -> Self:
        return self.take(np.argsort(-np.abs(self.rings).mean(axis=1), kind="stable"))

    def rearranged(self) -> Self:
        """Each compartment keeps its cells, but on other sites, and with each class gathered in clumps."""
        rng, position = np.random.default_rng(0), self.position.copy()
        places = self.ground.locate(np.real(position), np.imag(position))
        for place in np.unique(places):
            cells = np.flatnonzero(places == place)
            near = position[cells] + rng.normal(0, 2.5, len(cells)) + 2.5j * rng.normal(size=len(cells))
            sites = np.where(
                (self.ground.locate(np.real(near), np.imag(near)) == place)
                & (np.abs(near) < self.radius_um - 2 * PIXEL_UM),
                near,
                position[cells],
            )
            clumps = np.argsort(np.sin(np.real(sites) / 25) * np.sin(np.imag(sites) / 25))
            position[cells[np.lexsort((rng.random(len(cells)), self.kind[cells]))]] = sites[clumps]
        return replace(self, position=position)

    def reshaped(self, size: float) -> Self:
        rng = np.random.default_rng(0)
        angle = np.exp(1j * rng.uniform(0, np.pi, (len(self.rings), 1)))
        stretched = self.rings + rng.uniform(0, 0.6, angle.shape) * angle * np.conj(self.rings)
        return replace(self, rings=stretched * size * rng.uniform(0.55, 1.25, self.rings.shape))

    def thinned(self, kind: int, kept: float) -> Self:
        """The cells of one class become the spare, but for a share of them: the small ones, and those to one side."""
        cells = np.flatnonzero(self.kind == kind)
        order = np.argsort(np.abs(self.rings[cells]).mean(axis=1) + np.real(self.position[cells]) / 150)
        kinds = self.kind.copy()
        kinds[cells[order[math.ceil(kept * len(cells)) :]]] = self.cast.classes - 1
        return replace(self, kind=kinds)

    def redrawn(self, *, shift: int = 0, swap: int = 0) -> Self:
        """The cells stay, while the compartments move by `shift` pixels and take the name `swap` places on."""
        labels = (np.roll(self.ground.labels, shift, (0, 1)) + swap - 1) % self.cast.compartments + 1
        return replace(self, ground=replace(self.ground, labels=labels))

    def store(self, root: Path, *, side_by_side: int = 1, emptied: bool = False) -> Path:
        """The piece is copied `side_by_side` times each way. With `emptied`, a second patch has tissue alone."""
        pixel_um = self.ground.pixel_um
        side = pixel_um * math.ceil(2 * self.radius_um / pixel_um + 4)
        lattice = Lattice.covering((-side / 2, -side / 2, side / 2, side / 2), pixel_um)
        source = (lattice.x + 1j * lattice.y[:, None]) / self.turn
        bits = self.ground.locate(np.real(source), np.imag(source)) * (np.abs(source) < self.radius_um + pixel_um)
        labels = np.tile(np.frexp(bits.astype(float))[1].astype(np.uint8), (side_by_side, side_by_side + emptied))
        steps = side * (np.arange(side_by_side) + 0.5)
        position = ((steps + 1j * steps[:, None]).reshape(-1, 1) + self.position * self.turn + self.shift).ravel()
        every = self.take(np.tile(np.arange(len(self.kind)), side_by_side**2))
        classes = Labels([f"{i:03}" for i in range(self.cast.classes)], every.kind)
        values = {str(i): column for i, column in enumerate(every.markers.T)}
        outlines = simulate.outlines(every.rings * self.turn + position[:, None])
        x, y = np.real(position).copy(), np.imag(position).copy()
        regions = Raster(labels, pixel_um, (self.shift.real, self.shift.imag), self.ground.legend)
        cells = Segmentation("", x, y, classes, outlines, values=values, in_um=True)
        return store.write(root, cells, 1, side if emptied else math.inf, regions).folder


def grow(cast: Cast, radius_um: float, seed: int) -> Piece:
    """The first class fills the nests, which are the first compartment."""
    rng, others = np.random.default_rng([seed, 7]), cast.classes - 1
    size_um = PIXEL_UM * math.ceil(2 * STRETCH * (radius_um + 20) / PIXEL_UM)
    each = min(2800 / others, 800) * rng.lognormal(0, 0.35, others)
    kinds = [Kind("", density * rng.uniform(0.2, 1), density, clumping=rng.uniform(0.2, 0.8)) for density in each]
    kinds = [Kind("", 3200 * rng.lognormal(0, 0.25), 200 * rng.lognormal(0, 0.4), clumping=0.2), *kinds]
    share, sizes, elongations = (
        rng.uniform(0.35, 0.6),
        rng.lognormal(0, 0.13, cast.classes),
        rng.uniform(0.15, 0.9, cast.classes),
    )
    spread, disorder, levels = rng.uniform(0.12, 0.3), rng.uniform(0.4, 1.1), rng.normal(0, 0.4, cast.markers)
    labels = simulate.nests(size_um, share, rng, width_um=38)
    x, y, kind = simulate.scatter(labels, kinds, rng)
    slope = np.sin((x - size_um / 2) * STRETCH / 190)  # across a piece, a trend along x; across a larger one, a wave
    kept = (kind == 0) | (rng.random(len(x)) < 0.8 + 0.2 * slope)
    x, y, kind, slope = x[kept], y[kept], kind[kept], slope[kept]
    position, count = (x - size_um / 2) * STRETCH + 1j * (y - size_um / 2) / STRETCH, len(x)
    radius = np.where(kind == 0, 4.2, 3) * sizes[kind] * rng.lognormal(0.06 * slope, spread)
    angle = rng.normal(0, disorder, count) + 0.5 * np.sin(np.imag(position) / 60)
    rings = simulate.rings(
        radius,
        1 + elongations[kind] * rng.lognormal(0, 0.4, count),
        angle,
        rng,
        rng.uniform(0.04, 0.11) * rng.lognormal(0, 0.4, (count, 1)),
    )
    wave = np.sin(np.real(position) / 45) * np.cos(np.imag(position) / 45) * rng.uniform(0.2, 1.2) + 0.6 * slope
    markers = np.exp(rng.normal(levels, 0.8, (count, cast.markers)) + wave[:, None])

    lattice = Lattice.covering((-size_um / 2, -size_um / 2, size_um / 2, size_um / 2), PIXEL_UM)
    row, column = ((at + size_um / 2) / PIXEL_UM for at in (lattice.y[:, None] * STRETCH, lattice.x / STRETCH))
    nest = labels[row.astype(int).clip(0, len(labels) - 1), column.astype(int)] == NEST
    stripes = (lattice.y[:, None] // 90).astype(int) % max(cast.compartments - 1, 1)
    ground = np.where(nest, 1, np.minimum(2 + stripes, cast.compartments)).astype(np.uint8)
    return Piece(
        cast,
        position,
        rings,
        kind,
        markers,
        Raster(ground, PIXEL_UM, (lattice.left, lattice.top), _legend(cast)),
        radius_um,
    ).cut(radius_um)


def pairs(cast: Cast, first: int, apart_um: float, spacing_um: float) -> Piece:
    """Lone pairs of tight clumps, a known distance apart: one of class `first`, and one of every other class."""
    rng, sites = np.random.default_rng(0), spacing_um * (np.arange(-2, 3) + 1j * np.arange(-2, 3)[:, None]).ravel()
    cells = [
        (site + end * apart_um, kind)
        for number, site in enumerate(sites)
        for kind in range(cast.classes)
        for end in ((0, 1) if number % 5 == 0 else (int(kind != first),))
        for _ in range(1 if number % 2 else rng.integers(2, 7))
    ]
    position, kind = np.array([cell[0] for cell in cells]), np.array([cell[1] for cell in cells])
    position += rng.normal(0, 0.02, len(cells)) + 0.02j * rng.normal(size=len(cells))
    rings = simulate.rings(
        rng.uniform(2, 5, len(cells)), rng.uniform(1, 2, len(cells)), rng.uniform(0, 3, len(cells)), rng
    )
    squares = (1 + np.indices((9, 9)).sum(axis=0) % cast.compartments).astype(np.uint8).repeat(8, 0).repeat(8, 1)
    ground = Raster(squares, spacing_um / 8, (-4.25 * spacing_um, -4.5 * spacing_um), _legend(cast))
    return Piece(cast, position, rings, kind, rng.lognormal(0, 1, (len(cells), cast.markers)), ground, 4 * spacing_um)


def _legend(cast: Cast) -> dict[int, str]:
    return {label: f"{label - 1:03}" for label in range(1, cast.compartments + 1)}

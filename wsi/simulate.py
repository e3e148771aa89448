"""Simulated tissue: nests in stroma, cells that do not overlap, and nuclei with outlines."""

from dataclasses import dataclass, replace

import numpy as np

from ..study.kernel import Array
from .outlines import Outlines
from .regions import Raster
from .segmentation import Labels, Segmentation
from .vocabulary import Vocabulary

PIXEL_UM = 4
SITE_UM = 10
CORNERS = 12
NEST, STROMA = 1, 2


@dataclass(frozen=True)
class Kind:
    """A class of cells. Densities are per mm², and together cannot pass 10,000."""

    name: str
    in_nests: float
    in_stroma: float
    radius_um: float = 3.5
    elongation: float = 1.2
    clumping: float = 0.0


def nests(size_um: float, share: float, rng: np.random.Generator, width_um: float = 55) -> Array:
    """A label image in which rounded nests, some four widths across, cover `share` of the area."""
    field = _smooth_noise(round(size_um / PIXEL_UM), width_um / PIXEL_UM, rng)
    return np.where(field > np.quantile(field, 1 - share), NEST, STROMA).astype(np.uint8)


def scatter(labels: Array, kinds: list[Kind], rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """The x, y and kind of cells, in µm, on the sites of a jittered lattice, each site holding at most one."""
    size_um = len(labels) * PIXEL_UM
    side = int(size_um / SITE_UM)
    row, column = np.divmod(np.arange(side * side), side)
    x = ((column + 0.25 + row % 2 / 2 + rng.uniform(-0.25, 0.25, side * side)) * SITE_UM).clip(0, size_um - 0.01)
    y = (row + 0.5 + rng.uniform(-0.25, 0.25, side * side)) * SITE_UM
    in_nest = labels[(y / PIXEL_UM).astype(int), (x / PIXEL_UM).astype(int)] == NEST
    filled, code = np.zeros(len(x)), np.zeros(len(x), np.int32)
    draw = rng.random(len(x))
    for kind in kinds:
        clumps = np.exp(kind.clumping * _smooth_noise(side, 30 / SITE_UM, rng).ravel() - kind.clumping**2 / 2)
        filled += np.where(in_nest, kind.in_nests, kind.in_stroma) * clumps * SITE_UM**2 / 1e6
        code += draw >= filled
    taken = np.flatnonzero(code < len(kinds))
    return x[taken], y[taken], code[taken]


def populate(labels: Array, kinds: list[Kind], rng: np.random.Generator) -> Segmentation:
    x, y, code = scatter(labels, kinds, rng)
    radius = np.array([kind.radius_um for kind in kinds])[code] * rng.lognormal(0, 0.12, len(x))
    elongation = 1 + (np.array([kind.elongation for kind in kinds])[code] - 1) * rng.lognormal(0, 0.3, len(x))
    classes = Labels([kind.name for kind in kinds], code)
    nuclei = outlines(rings(radius, elongation, rng.uniform(0, np.pi, len(x)), rng) + (x + 1j * y)[:, None])
    return replace(Segmentation.from_outlines("simulated", nuclei, classes), in_um=True, area_in_um2=True)


def rings(
    radius: Array, elongation: Array, angle: Array, rng: np.random.Generator, roughness: Array | float = 0.05
) -> Array:
    """Slightly irregular ellipses about the origin, as a row of complex numbers each."""
    turn, stretch = np.linspace(0, 2 * np.pi, CORNERS, endpoint=False), np.sqrt(elongation)[:, None]
    ring = (np.cos(turn) * stretch + 1j * np.sin(turn) / stretch) * rng.normal(
        1, roughness, (len(radius), CORNERS)
    ).clip(0.3)
    return ring * (radius * np.exp(1j * angle))[:, None]


def outlines(rings: Array) -> Outlines:
    closed, objects = np.hstack([rings, rings[:, :1]]).ravel(), np.arange(len(rings) + 1)
    spans = (CORNERS + 1) * np.column_stack([objects[:-1], objects[1:]])
    return Outlines(np.column_stack([np.real(closed), np.imag(closed)]), spans, np.zeros(len(rings), bool), objects)


def like(vocabulary: Vocabulary, size_um: float = 600) -> tuple[Segmentation, Raster | None]:
    """Tissue that has every class, compartment and feature of a cohort, and nothing else of it."""
    rng = np.random.default_rng(0)
    labels = nests(size_um, 0.4, rng)
    each = 2500 / len(vocabulary.classes)
    kinds = [Kind(name, each + 3000 * (i == 0), each, clumping=0.4) for i, name in enumerate(vocabulary.classes)]
    cells = populate(labels, kinds, rng)
    cells = replace(cells, values={feature: rng.lognormal(0, 1, len(cells)) for feature in vocabulary.features})
    if not (count := len(vocabulary.compartments)):
        return cells, None
    bands = np.arange(len(labels)) * max(count - 1, 1) // len(labels)  # the stroma is shared among all but the first
    labels = np.where(labels == NEST, 1, np.minimum(2 + bands, count)).astype(np.uint8)
    return cells, Raster(labels, PIXEL_UM, (0, 0), dict(enumerate(vocabulary.compartments, 1)))


def _smooth_noise(side: int, width: float, rng: np.random.Generator) -> Array:
    squared = np.fft.fftfreq(side)[:, None] ** 2 + np.fft.rfftfreq(side) ** 2
    spectrum = np.fft.rfft2(rng.normal(size=(side, side))) * np.exp(-2 * (np.pi * width) ** 2 * squared)
    field = np.fft.irfft2(spectrum, (side, side))
    return (field - field.mean()) / field.std()

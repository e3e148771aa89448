"""A stored slide: memory-mapped columns in µm, and the geometry that its measures share."""

import json
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from ..study.files import replacing
from ..study.kernel import Array
from . import features, grid, shape
from .geometry import Layer, Sites
from .outlines import Outlines
from .patch import Names, Patch, listed
from .regions import Lattice
from .vocabulary import Vocabulary, spelled

MOST_RADIUS_UM = 1000
MAPPED_BYTES = 1 << 18  # a smaller file is read whole, which is faster and holds no file open
GEOMETRY_BYTES_PER_CELL = 400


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
        self.lattice = Lattice(*about["lattice"])
        self.features = list(dict.fromkeys([*(features.SHAPES if self.outlined else ()), *self.values]))
        self.vocabulary = vocabulary or Vocabulary(
            classes=self.classes, compartments=self.compartments, features=self.features, masked=self.masked
        )
        self._arrays: dict[str, Array] = {}
        self._computed: list[str] = []
        self._kinds: dict[object, list[int]] = {}
        self._places: dict[tuple[str, str], int | None] = {}

    def __len__(self) -> int:
        return len(self.column("x"))

    @cached_property
    def patches(self) -> list[Patch]:
        table, start, kinds = self.column("patches").tolist(), self.column("start").tolist(), len(self.classes)
        return [Patch(self, row, start[i * kinds : (i + 1) * kinds + 1]) for i, row in enumerate(table)]

    @cached_property
    def cells(self) -> Layer:
        return Layer(self, "cells", self.column("x"), self.column("y"))

    @cached_property
    def sites(self) -> Sites:
        return Sites(self)

    @cached_property
    def outlines(self) -> Outlines:
        """Relative to each cell's centroid."""
        return Outlines(*map(self.column, Outlines._fields))

    def column(self, name: str, compute: Callable[[], Array] | None = None) -> Array:
        """A stored column or, given `compute`, geometry that is kept for the next to ask, within a bound on memory."""
        if (array := self._arrays.get(name)) is None:
            path = self.folder / f"{name}.npy"
            if compute and not path.exists():
                array = grid.frozen(compute())
                self._make_room()
                self._computed.append(name)
            else:
                array = grid.frozen(np.load(path, "r" if path.stat().st_size > MAPPED_BYTES else None))
            self._arrays[name] = array
        return array

    def share_geometry(self) -> None:
        """Stores the geometry computed so far, for processes that may only read."""
        for name in self._computed:
            with replacing(self.folder / f"{name}.npy") as draft, draft.open("wb") as file:
                np.save(file, self._arrays[name])

    def release(self) -> None:
        """Frees the slide's memory now. Its patches refer back to it, so otherwise that waits for a collection."""
        self.__dict__.clear()

    def kinds(self, names: Names) -> list[int]:
        """This slide's codes for some classes or groups. No name stands for all."""
        names = listed(names)
        if names not in self._kinds:
            groups = {name.casefold(): members for name, members in self.vocabulary.groups.items()}
            classes = (member for name in names for member in groups.get(str(name).casefold(), [name]))
            places = {self._place("class", name, self.classes, self.vocabulary.populations) for name in classes}
            self._kinds[names] = [kind for kind in range(len(self.classes)) if kind in places or not names]
        return self._kinds[names]

    def members(self, names: Names) -> Array:
        """For each cell, whether it is of these classes."""
        return np.isin(np.arange(len(self.classes)), self.kinds(names))[self.column("kind")]

    def compartment(self, name: str) -> int | None:
        return self._place("compartment", name, self.compartments, self.vocabulary.compartments)

    def feature(self, name: str) -> Array:
        name = name if name in self.features else spelled(name, [*self.features, *self.vocabulary.features], "feature")
        if self.outlined and name in features.MOMENT_FEATURES:
            table = self.column("moments", lambda: shape.moment_features(self.outlines))
            return table[list(features.MOMENT_FEATURES).index(name)]
        if self.outlined and name in features.HULL_FEATURES:
            widths = name != "solidity" or "widths" in self._arrays
            compute = partial(shape.hull_features, self.outlines, self.feature("area_um2"), widths)
            table = self.column("widths" if widths else "solidity", compute)
            return table[list(features.HULL_FEATURES).index(name)]
        place = self._place("feature", name, self.values, self.vocabulary.features)
        return np.broadcast_to(np.nan, len(self)) if place is None else self.column(f"value{place}")

    def counts(self, radius_um: float) -> Array:
        """For each cell and class, the other cells of that class within the radius."""
        return self.column(
            f"counts{checked_radius(radius_um)}",
            lambda: grid.neighbour_counts(
                self.cells.x, self.cells.y, self.column("kind"), len(self.classes), radius_um
            ),
        )

    def _make_room(self) -> None:
        most = GEOMETRY_BYTES_PER_CELL * len(self) + (64 << 20)
        while sum(self._arrays[name].nbytes for name in self._computed) > most:
            del self._arrays[self._computed.pop(0)]

    def _place(self, what: str, name: str, own: list[str], known: list[str]) -> int | None:
        if (what, name) not in self._places:
            key = spelled(name, [*known, *own], what).casefold()
            self._places[what, name] = next((i for i, option in enumerate(own) if option.casefold() == key), None)
        return self._places[what, name]


def checked_radius(radius_um: float) -> float:
    if not 0 < radius_um <= MOST_RADIUS_UM:
        raise ValueError(f"A radius must be above 0 and at most {MOST_RADIUS_UM} µm, not {radius_um}.")
    return float(radius_um)

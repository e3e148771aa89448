"""The slides that a function is probed on, each made once and shared by all functions."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from .tissue import Cast, Piece, grow, pairs

REPLICATES = 6
RADIUS_UM = 300
GROWING_RADII_UM = (300, 600, 1200, 2400)
LADDER = (0.1, 0.9, 1.1, 5)  # multiples of a claimed distance


class Scenes:
    """A scene is one alteration, on a few replicates. Replicate i of every scene is the same piece of tissue."""

    def __init__(self, root: Path, cast: Cast) -> None:
        self.root, self.cast = root, cast
        self._large = [grow(cast, 2 * RADIUS_UM, seed) for seed in range(REPLICATES)]
        self._base = [piece.cut(RADIUS_UM) for piece in self._large]
        self.common, self.of_class, self.ladder = cache(self._common), cache(self._of_class), cache(self._ladder)
        self.redrawn = cache(self._redrawn)

    def _common(self) -> dict[str, list[Path]]:
        base, first = self._each(lambda piece: piece), self._base[0]
        return {
            "base": base,
            "again": base,
            "moved": self._each(lambda piece: replace(piece, shift=2711.3 + 1637.9j)),
            "turned": self._each(lambda piece: replace(piece, turn=1j)),  # any other angle would redraw the mask
            "reordered": self._each(Piece.by_size),
            "larger": [piece.store(self.root) for piece in self._large],
            "copied": [piece.store(self.root, side_by_side=2) for piece in self._base[:3]],
            "rearranged": self._each(Piece.rearranged, 3),
            "reshaped": self._each(lambda piece: piece.reshaped(1.3), 3),
            "diluted": self._each(lambda piece: piece.take(np.arange(0, len(piece.kind), 2)), 3),
            "extreme": [
                replace(first.reshaped(size), markers=first.markers * level).store(self.root)
                for size, level in ((0.4, 0.01), (2.5, 100))
            ],
            "empty": [first.store(self.root, emptied=True)],
            "growing": [grow(self.cast, radius_um, 0).store(self.root) for radius_um in GROWING_RADII_UM],
        }

    def _of_class(self, kind: int) -> dict[str, list[Path]]:
        return {
            f"thinned {kind}": self._each(lambda piece: piece.thinned(kind, 0.4), 3),
            f"sparse {kind}": self._each(lambda piece: piece.thinned(kind, 0.01), 1),
            f"absent {kind}": self._each(lambda piece: piece.thinned(kind, 0), 1),
        }

    def _redrawn(self) -> dict[str, list[Path]]:
        """A shift may leave a maximum as it was, and a swap a border."""
        return {
            "shifted": self._each(lambda piece: piece.redrawn(shift=20), 3),
            "swapped": self._each(lambda piece: piece.redrawn(swap=1), 3),
        }

    def _ladder(self, kind: int, reach_um: float) -> list[Path]:
        return [pairs(self.cast, kind, step * reach_um, 14 * reach_um).store(self.root) for step in LADDER]

    def _each(self, alter: Callable[[Piece], Piece], count: int = REPLICATES) -> list[Path]:
        return [alter(piece).store(self.root) for piece in self._base[:count]]

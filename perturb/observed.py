"""What a screen's cells show: each condition's mean, the means of its halves, and the genes that it changes."""

from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
import pandas as pd

from ..study.kernel import Array
from .differential import differs, p_values
from .screen import Screen


@dataclass(frozen=True)
class Observed:
    """A row for each condition of the screen's layout, and a column for each of `genes`."""

    screen: Screen
    genes: Array
    cells: Array
    means: Array
    halves: Array  # of alternate cells
    entries: Array
    _differing: dict[bytes, Array] = field(default_factory=dict)

    def control(self, conditions: Array) -> Array:
        return self.means[self.screen.layout.control_of[conditions]]

    def change(self, conditions: Array) -> Array:
        return self.means[conditions] - self.control(conditions)

    def differing(self, conditions: Array) -> Array:
        if (key := conditions.tobytes()) not in self._differing:
            p = p_values(self.screen, conditions, self.genes, self.entries)
            self._differing[key] = differs(p, self.means[conditions], self.control(conditions))
        return self._differing[key]


def observe(screen: Screen, genes: Array) -> Observed:
    return _observe(screen, tuple(genes.tolist()))


@lru_cache(maxsize=2)
def _observe(screen: Screen, genes: tuple[int, ...]) -> Observed:
    of_cell = screen.layout.of_cell
    half = np.where(of_cell < 0, -1, 2 * of_cell + pd.Series(of_cell).groupby(of_cell).cumcount().to_numpy() % 2)
    sums, entries = (each.reshape(-1, 2, len(genes)) for each in screen.sums(half, np.array(genes)))
    cells = np.bincount(half[half >= 0]).reshape(-1, 2, 1)
    means = sums.sum(axis=1) / cells.sum(axis=1)
    sums /= cells
    return Observed(screen, np.array(genes), cells.sum(axis=(1, 2)), means, sums, entries.sum(axis=1, dtype=np.int32))

"""Differential expression of conditions against their controls: Wilcoxon's rank-sum test, with one sort a gene."""

import numpy as np
from scipy.special import ndtr

from ..study.kernel import Array, kernel
from .matrix import places
from .screen import Screen

FALSE_DISCOVERIES = 0.05
LEAST_LOG2_FOLD = 0.5
MOST_ENTRIES = 1 << 26  # held at once, at 8 bytes each
SIGN = 1 << 31


def differs(p: Array, mean: Array, control: Array) -> Array:
    """Benjamini–Hochberg within a condition, and Scanpy's fold change, which undoes the log of the means."""
    ordered = np.sort(p, axis=1)
    passing = ordered * p.shape[1] / np.arange(1, p.shape[1] + 1) < FALSE_DISCOVERIES
    significant = p <= np.where(passing, ordered, -1).max(axis=1, keepdims=True)
    with np.errstate(all="ignore"):
        fold = np.log2((np.expm1(mean) + 1e-9) / (np.expm1(control) + 1e-9))
    fold = np.where((mean < 0) | (control < 0), (mean - control) / np.log(2), fold)  # centred values have no zero
    return significant & (np.abs(fold) > LEAST_LOG2_FOLD)


def p_values(screen: Screen, conditions: Array, genes: Array, entries: Array) -> Array:
    """Two-sided, by the normal approximation with corrections for ties and continuity.

    `entries` counts the values that are not zero, for every condition of the screen and each of `genes`.
    """
    layout = screen.layout
    groups = np.concatenate([np.unique(layout.control_of[conditions]), conditions])
    place = places(groups, len(layout.conditions) + 1)
    of_cell, control_of = place[layout.of_cell], place[layout.control_of[groups]]
    sizes, lengths = np.bincount(of_cell[of_cell >= 0]).astype(float), entries[groups].sum(axis=0, dtype=np.int64)
    z = np.empty((len(genes), len(groups)))
    for batch in np.split(np.arange(len(genes)), np.flatnonzero(np.diff(lengths.cumsum() // MOST_ENTRIES)) + 1):
        edges = np.concatenate([[0], lengths[batch].cumsum()])
        keys, filled = np.empty(edges[-1], np.uint64), edges[:-1].copy()
        for group, gene, value in screen.tiles(of_cell, genes[batch]):
            _gather(group, gene, value.astype(np.float32).view(np.uint32), keys, filled)
        for gene, start, stop in zip(batch, edges, edges[1:], strict=False):
            keys[start:stop].sort()
            z[gene] = _rank_sums(keys[start:stop], sizes, control_of)
    return 2 * ndtr(-z.T[-len(conditions) :])


@kernel
def _gather(group: Array, gene: Array, bits: Array, keys: Array, filled: Array) -> None:
    """A key sorts by value and then by group, so a tie's controls come first."""
    for entry in range(len(group)):
        value = np.int64(bits[entry])
        ordered = value + SIGN if value < SIGN else 2 * SIGN - 1 - value
        keys[filled[gene[entry]]] = np.uint64(ordered) << np.uint64(32) | np.uint64(group[entry])
        filled[gene[entry]] += 1


@kernel
def _rank_sums(keys: Array, sizes: Array, control_of: Array) -> Array:
    """|z| for each group against its control. The zeros, which have no keys, are one more tie."""
    groups = len(sizes)
    wins, ties, zeros = np.zeros(groups), np.zeros(groups), sizes.copy()
    negative, latest, tied = np.zeros(groups), np.full(groups, -1), np.zeros(groups)
    start = 0
    while start < len(keys):
        stop = start + 1
        while stop < len(keys) and keys[stop] == keys[start]:
            stop += 1
        value, group, count = np.int64(keys[start] >> np.uint64(32)), np.uint32(keys[start]), float(stop - start)
        control = control_of[group]
        equal = tied[control] if latest[control] == value else 0.0
        wins[group] += count * (sizes[control] - zeros[control] - equal / 2)
        ties[group] += (equal + count) ** 3 - equal**3 - count
        zeros[group] -= count
        negative[group] += count * (value < SIGN)
        latest[group], tied[group], start = value, count, stop
    z = np.zeros(groups)
    for group in range(groups):
        control = control_of[group]
        positive, all_zeros = sizes[group] - zeros[group] - negative[group], zeros[group] + zeros[control]
        u = wins[group] + positive * zeros[control] + zeros[group] * (negative[control] + zeros[control] / 2)
        n, pairs = sizes[group] + sizes[control], sizes[group] * sizes[control]
        variance = pairs / 12 * (n + 1 - (ties[group] + ties[control] + all_zeros**3 - all_zeros) / (n * (n - 1)))
        if variance > 1e-6:
            z[group] = max(abs(u - pairs / 2) - 0.5, 0) / np.sqrt(variance)
    return z

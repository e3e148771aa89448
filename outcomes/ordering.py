"""SPARK's order of events, with a null model. Nothing here sees an outcome.

Within a tumour, A is taken to precede B if the patches high in B lie nearly all inside a larger area that is high in A.
Any A that covers most of a tumour passes that rule by chance, which is what the null model is for.
"""

from collections.abc import Sequence

import numpy as np
from scipy import special

from ..study.kernel import Array
from ..study.records import Ordering, Precedence
from .endpoints import LEVEL
from .significance import benjamini_hochberg

FEWEST_PATCHES = 42  # 30 that are high in both, and 12 more
MORE_TUMOURS_THAN = 20
SHIFTS = 24
CHAINED_PAIRS, MOST_CHAINS = 300, 100
EARLY, LATE = 0.66, 0.33


def precedes(both: Array, first_only: Array, second_only: Array) -> Array:
    """SPARK's rule, on the numbers of patches that are high in both, in the first alone and in the second alone."""
    nested = (both >= 30) & (first_only - second_only >= 12) & (first_only > 5 * second_only)
    return nested & (both > 0.85 * (both + second_only)) & (4 * both >= first_only) & (both <= 4 * first_only)


def order_of_events(names: list[str], tumours: Sequence[Array]) -> Ordering:
    """Each tumour is its patches by the parameters, with neighbouring patches in neighbouring rows."""
    large = [values for values in tumours if len(values) >= FEWEST_PATCHES]
    if len(large) <= MORE_TUMOURS_THAN or len(names) < 2:
        return Ordering(tumours=len(large))
    cut = np.nanmedian(np.concatenate(tumours), axis=0)
    states = [(values > cut, values <= cut) for values in large]
    first, second = np.nonzero(sum((_every_pair(*state) for state in states), np.zeros(1, int)) > MORE_TUMOURS_THAN)
    # Sliding B along the rows keeps its area and its clumping, and breaks only its tie to A.
    tried = np.array([_shifted(high, low, first, second) for high, low in states]).reshape(len(large), 2, len(first))
    held, chance = tried[:, 0] > 0, tried[:, 1].mean(axis=0)
    p = special.bdtrc(held.sum(axis=0) - 1, len(large), chance)  # which bounds a sum of unequal chances from above
    q = benjamini_hochberg(p, len(names) * (len(names) - 1))
    kept = [int(i) for i in np.argsort(p, kind="stable") if q[i] < LEVEL]
    shares = np.array([high.sum(axis=0) / np.maximum((high | low).sum(axis=0), 1) for high, low in states])

    def timing(column: int, pair: int) -> str:
        share = np.median(shares[held[:, pair], column])
        return "early" if share >= EARLY else "late" if share <= LATE else "intermediate"

    pairs = [
        Precedence(
            events=[names[first[i]], names[second[i]]],
            timing=[timing(first[i], i), timing(second[i], i)],
            tumours=held[:, i].sum(),
            expected=chance[i] * len(large),
            q=q[i],
        )
        for i in kept
    ]
    best = list(zip(kept, pairs, strict=True))[:CHAINED_PAIRS]
    chains = [
        Precedence(events=[*a.events, b.events[1]], timing=[*a.timing, b.timing[1]], tumours=count, q=max(a.q, b.q))
        for i, a in best
        for j, b in best
        if second[i] == first[j] and (count := (held[:, i] & held[:, j]).sum()) > MORE_TUMOURS_THAN
    ]
    chains.sort(key=lambda chain: -chain.tumours)
    return Ordering(tumours=len(large), by_rule=len(first), pairs=pairs, chains=chains[:MOST_CHAINS])


def _every_pair(high: Array, low: Array) -> Array:
    high, low = high.astype(np.float32), low.astype(np.float32)
    return precedes(high.T @ high, alone := high.T @ low, alone.T)


def _shifted(high: Array, low: Array, first: Array, second: Array) -> tuple[Array, Array]:
    """Whether each pair passes the rule, and the share of shifts, the null one included, in which it does."""

    def packed(state: Array, shift: int) -> Array:
        bits = np.pad(np.roll(state, shift, axis=0).T, ((0, 0), (0, -len(state) % 64)))
        return np.ascontiguousarray(np.packbits(bits, axis=1)).view(np.uint64)

    a_high, a_low, passes = packed(high, 0)[first], packed(low, 0)[first], []
    for shift in (step * len(high) // SHIFTS for step in range(SHIFTS)):
        b_high, b_low = packed(high, shift)[second], packed(low, shift)[second]
        both = (a_high & b_high, a_high & b_low, a_low & b_high)
        passes.append(precedes(*(np.bitwise_count(bits).sum(axis=1, dtype=int) for bits in both)))
    return passes[0], np.mean(passes, axis=0)

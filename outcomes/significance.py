"""P-values that hold for skewed parameters, and their correction for testing many."""

import math
from collections.abc import Iterator

import numpy as np
from scipy import special

from ..study.kernel import Array, kernel
from .adjustment import Null, basis, beyond

ENOUGH_EXCEEDANCES = 100
FIRST_SHUFFLES, MOST_AT_ONCE = 255, 4096
FAR_TAIL = 1e-6  # below which shuffling would take too long, and the saddlepoint takes over
BINS = 32


class Shuffling:
    """A score test that shuffles the null model's residuals within blocks of like patients."""

    def __init__(self, null: Null, seed: int) -> None:
        self.order, self.seed = np.argsort(null.blocks, kind="stable"), seed
        self.blocks = null.blocks[self.order]
        self.edges = np.append(0, np.cumsum(np.bincount(self.blocks)))
        self.spread = null.spread[:, None]  # moved from the residuals to the parameters, so that the former are alike
        self.known = basis(np.hstack([self.spread, null.covariates * self.spread])[self.order], self.blocks)
        self.scores = basis(self._adjusted(null.residuals / self.spread**2), self.blocks)
        exposure = (null.exposure / null.spread**2)[self.order]
        self.exposure = np.stack([exposure, (np.bincount(self.blocks, exposure) / np.diff(self.edges))[self.blocks]])
        # What was observed lies clear of the covariates and a shuffle does not, which would shrink the shuffles.
        freedom = len(self.blocks) - len(self.edges) + 1
        self.shrinkage = (1 - self.known.shape[1] / max(freedom, 1)) * (1 - 1e-9)

    def p(self, parameters: Array, most: int) -> Array:
        """Two-sided, for each column. One stops early once it is plainly unremarkable, whatever the others do."""
        columns = self._adjusted(parameters)
        observed, p = self._observed(columns), np.full(columns.shape[1], np.nan)
        exceeded, undecided, done = np.zeros(len(p)), np.arange(len(p)), 0
        for size, shuffles in self._batches(most):
            statistics = sum((shuffled @ columns[:, undecided]) ** 2 for shuffled in shuffles)
            exceeded[undecided] += np.sum(statistics >= observed[undecided], axis=0) if shuffles else size
            p[undecided] = (exceeded[undecided] + 1) / ((done := done + size) + 1)
            settled = exceeded[undecided] >= ENOUGH_EXCEEDANCES
            for i in (
                np.flatnonzero(exceeded[undecided] == 0) if done + 1 == MOST_AT_ONCE and len(shuffles) == 1 else ()
            ):
                if (tail := self._saddlepoint(columns[:, undecided[i]], math.sqrt(observed[undecided[i]]))) < FAR_TAIL:
                    p[undecided[i]], settled[i] = tail, True
            if not len(undecided := undecided[~settled]):
                break
        return p

    def best(self, candidates: Array, most: int) -> tuple[int, float]:
        """The strongest of several columns, and its p-value corrected for having been chosen."""
        columns = self._adjusted(candidates)
        columns /= np.maximum(np.linalg.norm(columns, axis=0), 1e-9)
        observed, exceeded, done = self._observed(columns), 0, 0
        for size, shuffles in self._batches(most):
            statistics = sum(((shuffled @ columns) ** 2 for shuffled in shuffles), np.zeros((size, 1)))
            exceeded, done = exceeded + np.sum(statistics.max(axis=1) >= observed.max()), done + size
            if exceeded >= ENOUGH_EXCEEDANCES:
                break
        return int(observed.argmax()), float(exceeded + 1) / (done + 1)

    def _adjusted(self, columns: Array) -> Array:
        return beyond((columns * self.spread)[self.order], self.known, self.blocks)

    def _observed(self, columns: Array) -> Array:
        """A column that spreads most among the patients who were followed longest varies more than its shuffles do."""
        own, shuffled = self.exposure @ columns**2
        excess = np.maximum(own / np.maximum(shuffled, 1e-300), 1)
        return ((self.scores.T @ columns) ** 2).sum(axis=0) * self.shrinkage / excess - 1e-18

    def _batches(self, most: int) -> Iterator[tuple[int, list[Array]]]:
        done = 0
        while size := min(max(FIRST_SHUFFLES, done + 1), MOST_AT_ONCE, most - done):
            state = np.random.SeedSequence([self.seed, done]).generate_state(1, np.uint64)[0]
            yield size, [_shuffled(score.copy(), self.edges, size, state) for score in self.scores.T]
            done += size

    def _saddlepoint(self, column: Array, observed: float) -> float:
        """Both tails of the statistic when each residual is drawn from its block's."""
        score, sizes = self.scores[:, 0], np.diff(self.edges)
        bins = self.blocks * BINS + np.digitize(score, np.linspace(score.min(), score.max(), BINS + 1)[1:-1])
        counts, sums = (np.bincount(bins, w, len(sizes) * BINS).reshape(-1, BINS) for w in (None, score))
        values = sums / np.maximum(counts, 1) * np.sqrt(sizes / np.maximum(sizes - 1, 1))[:, None]
        shares = counts / sizes[:, None]
        tails = (_tail(sign * column, self.blocks, values, shares, observed) for sign in (1.0, -1.0))
        return max(sum(min(special.ndtr(-root), bound) for root, bound in tails), 1e-300)


@kernel
def _shuffled(values: Array, edges: Array, count: int, state: np.uint64) -> Array:
    """Fisher and Yates's shuffle within blocks, drawing from the top half of Knuth's 64-bit congruential generator."""
    shuffles = np.empty((count, len(values)))
    for row in range(count):
        for block in range(len(edges) - 1):
            for i in range(np.uint64(edges[block]), np.uint64(edges[block + 1])):
                state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
                j = np.uint64(i) + ((state >> np.uint64(32)) * np.uint64(edges[block + 1] - i) >> np.uint64(32))
                shuffles[row, i] = values[j]
                values[j] = values[i]
                values[i] = shuffles[row, i]
    return shuffles


@kernel
def _tail(column: Array, blocks: Array, values: Array, shares: Array, observed: float) -> tuple[float, float]:
    """Barndorff-Nielsen's r*, and Chernoff's bound for where that fails at the edge of what is possible."""
    t, low, high, gain, variance = 0.0, 0.0, np.inf, 0.0, 1.0
    for _ in range(40):
        cumulant, mean, variance = 0.0, 0.0, 0.0
        for i in range(len(column)):
            own, share = values[blocks[i]], shares[blocks[i]]
            top = t * column[i] * (own.max() if column[i] > 0 else own.min())
            total = first = second = 0.0
            for k in np.flatnonzero(share):
                term = column[i] * own[k]
                weight = share[k] * np.exp(t * term - top)
                total, first, second = total + weight, first + weight * term, second + weight * term * term
            cumulant, mean = cumulant + top + np.log(total), mean + first / total
            variance += second / total - (first / total) ** 2
        gain = max(gain, t * observed - cumulant)
        if abs(mean - observed) < 1e-3 * observed or gain > 700:
            break
        low, high = (t, high) if mean < observed else (low, t)
        step = min(t + (observed - mean) / max(variance, 1e-300), 4 * t if t else np.inf)
        t = step if low < step < high else (low + high) / 2
    root = np.sqrt(2 * gain)
    corrected = root + np.log(t * np.sqrt(variance) / root) / root
    return corrected if np.isfinite(corrected) else 0.0, np.exp(-gain)


def benjamini_hochberg(p: Array, tests: int | None = None) -> Array:
    """q-values over the p-values that are not NaN. Of `tests` in all, those that are not given count as p = 1."""
    tested = np.flatnonzero(~np.isnan(p))
    falling = tested[np.argsort(-p[tested])]
    q = np.full(len(p), np.nan)
    q[falling] = np.minimum.accumulate(p[falling] * (tests or len(tested)) / np.arange(len(tested), 0, -1)).clip(max=1)
    return q


def holm(p: Array) -> Array:
    """Adjusted p-values. One that is NaN still counts as a test."""
    rising = np.argsort(p)
    adjusted = np.empty(len(p))
    adjusted[rising] = np.maximum.accumulate(p[rising] * np.arange(len(p), 0, -1)).clip(max=1)
    return adjusted

"""P-values that hold for skewed parameters, and their correction for testing many."""

import numpy as np

from ..study.kernel import Array

ENOUGH_EXCEEDANCES = 100
BLOCK = 10_000


def permutation_p(parameters: Array, scores: Array, most: int, seed: int) -> Array:
    """The two-sided p-value of each column of `parameters`, whose statistic is |scoresᵀ column|².

    Both have had the covariates taken out, and the rows of `scores` are shuffled. A column stops early once it is
    plainly unremarkable. The shuffles depend only on the seed, so the other columns do not change its answer.
    """
    rng = np.random.default_rng(seed)
    observed = ((scores.T @ parameters) ** 2).sum(axis=0) * (1 - 1e-9)
    exceeded, tried = np.zeros(len(observed)), np.zeros(len(observed))
    undecided, done = np.arange(len(observed)), 0
    while len(undecided) and done < most:
        size = min(max(999, done + 1), BLOCK, most - done)
        shuffles = rng.permuted(np.broadcast_to(np.arange(len(scores)), (size, len(scores))), axis=1)
        columns = parameters[:, undecided]
        statistics = sum((score[shuffles] @ columns) ** 2 for score in scores.T)
        exceeded[undecided] += np.sum(statistics >= observed[undecided], axis=0)
        tried[undecided] = done = done + size
        undecided = undecided[exceeded[undecided] < ENOUGH_EXCEEDANCES]
    return (exceeded + 1) / (tried + 1)


def benjamini_hochberg(p: Array) -> Array:
    """q-values over the p-values that are not NaN."""
    tested = np.flatnonzero(~np.isnan(p))
    falling = tested[np.argsort(-p[tested])]
    q = np.full(len(p), np.nan)
    q[falling] = np.minimum.accumulate(p[falling] * len(tested) / np.arange(len(tested), 0, -1))
    return q

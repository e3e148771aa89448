"""Summaries for measures. Each skips missing values, and is NaN where it is undefined: never zero, never an error."""

import math

import numpy as np
from numpy.typing import ArrayLike

from ..study.kernel import Array


def ratio(numerator: float, denominator: float) -> float:
    """The quotient; undefined where the denominator is zero."""
    return float(numerator / denominator) if denominator else math.nan


def mean(values: ArrayLike) -> float:
    """The mean, which for true and false is the share that is true; undefined with no value."""
    present = _present(values)
    return ratio(present.sum(), len(present))


def quantile(values: ArrayLike, share: float) -> float:
    """The value below which `share` of them lie, interpolated linearly; undefined with no value."""
    ordered = np.sort(_present(values).astype(float, copy=False))
    if not len(ordered):
        return math.nan
    place = share * (len(ordered) - 1)
    below, above = ordered[math.floor(place)], ordered[math.ceil(place)]
    return float(below + (above - below) * (place % 1))


def median(values: ArrayLike) -> float:
    """The middle value; undefined with no value."""
    return quantile(values, 0.5)


def sd(values: ArrayLike) -> float:
    """The sample standard deviation, with n − 1; undefined with fewer than two values."""
    present = _present(values)
    if len(present) < 2:
        return math.nan
    centred = present - present.sum() / len(present)
    return math.sqrt(centred @ centred / (len(present) - 1))


def cv(values: ArrayLike) -> float:
    """The coefficient of variation, `sd / mean`; undefined with fewer than two values or a mean of zero."""
    return ratio(sd(values), mean(values))


def slope(x: ArrayLike, y: ArrayLike) -> float:
    """The least-squares slope of `y` on `x`; undefined unless `x` varies."""
    pairs = np.array([x, y], float)
    along, values = pairs[:, ~np.isnan(pairs).any(axis=0)]
    centred = along - mean(along)
    return ratio(centred @ values, centred @ centred) if len(along) and np.ptp(along) else math.nan


def share_above(values: ArrayLike, threshold: float) -> float:
    """The share of values at or above a threshold, such as a marker's positive share; undefined with no value."""
    return mean(_present(values) >= threshold)


def h_score(values: ArrayLike, weak: float, moderate: float, strong: float) -> float:
    """0 to 300: the per cent of weak values, twice that of moderate, and three times that of strong."""
    return 100 * sum(share_above(values, threshold) for threshold in (weak, moderate, strong))


def shannon(counts: ArrayLike) -> float:
    """−Σ p ln p over shares of the total, in nats. Low for few cells; undefined with none."""
    shares = _shares(counts)
    return float(-shares[shares != 0] @ np.log(shares[shares != 0])) + 0.0


def simpson(counts: ArrayLike) -> float:
    """1 − Σ p²: the chance that two cells differ in class; undefined with none."""
    return float(1 - _shares(counts) @ _shares(counts))


def gini(values: ArrayLike) -> float:
    """Half the mean absolute difference over the mean: 0 if all are equal. Undefined where they sum to zero."""
    shares = np.sort(_shares(values))
    return float(shares @ (2 * np.arange(len(shares)) + 1 - len(shares)) / len(shares))


def _shares(values: ArrayLike) -> Array:
    present = _present(values)
    return present / present.sum() if present.sum() else np.array([np.nan])


def _present(values: ArrayLike) -> Array:
    array = np.asarray(values).ravel()
    if array.dtype.kind in "biu":
        return array
    array = array.astype(float, copy=False)
    missing = np.isnan(array)
    return array[~missing] if missing.any() else array

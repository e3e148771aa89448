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


def _present(values: ArrayLike) -> Array:
    array = np.asarray(values).ravel()
    if array.dtype.kind in "biu":
        return array
    array = array.astype(float, copy=False)
    missing = np.isnan(array)
    return array[~missing] if missing.any() else array

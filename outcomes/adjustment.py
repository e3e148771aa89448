"""Takes the covariates and strata out of parameters and outcomes."""

import math
from functools import cached_property

import numpy as np

from ..study.kernel import Array
from .cox import Cox
from .endpoints import Outcomes, Survival

BLOCK_PATIENTS = 20
MOST_BLOCKS = 6


def centred(columns: Array, groups: Array) -> Array:
    """Less the mean of each patient's group. Groups are numbered from 0."""
    if not groups.any():
        return columns - columns.mean(axis=0)
    members = groups[:, None] == np.arange(groups.max() + 1)
    return columns - (members.T @ columns / np.maximum(members.sum(axis=0), 1)[:, None])[groups]


def basis(columns: Array, groups: Array) -> Array:
    """Orthonormal columns for what varies within groups, so that a constant or repeated one does no harm."""
    within = centred(columns, groups)
    lengths = np.linalg.norm(within, axis=0)
    real = lengths > 1e-10 * np.abs(columns).max(axis=0, initial=0)
    vectors, sizes, _ = np.linalg.svd(within[:, real] / lengths[real], full_matrices=False)
    return vectors[:, sizes > 1e-8]


def beyond(columns: Array, known: Array, groups: Array) -> Array:
    """What neither the groups nor the basis `known` explains."""
    within = centred(columns, groups)
    return within - known @ (known.T @ within)


def standardised(values: Array) -> Array:
    """In SDs from the mean. A constant column is all 0."""
    spread = values.std(axis=0, ddof=1)
    return (values - values.mean(axis=0)) / np.where(spread > 1e-12 * np.abs(values).max(axis=0), spread, np.inf)


class Null:
    """The model with the covariates and strata alone."""

    def __init__(self, outcomes: Outcomes) -> None:
        self.endpoint, self.strata = outcomes.endpoint, outcomes.strata
        self.basis = basis(outcomes.covariates, self.strata)
        self.covariates = self.basis * math.sqrt(len(self.strata))
        if isinstance(endpoint := self.endpoint, Survival):
            self.cox = Cox(endpoint.time, endpoint.event, self.strata)
            self.coefficients = self.cox.coefficients(self.covariates)
            self.risk = self.covariates @ self.coefficients
            self.residuals = self.cox.residuals(self.risk)[:, None]
            self.exposure = endpoint.event - self.residuals[:, 0]  # the events expected of each patient
        else:
            design, self.exposure = endpoint.design(), np.ones(len(self.strata))
            self.residuals = self.adjusted(design)
            self.residuals *= np.abs(self.residuals).max(axis=0) > 1e-9 * np.abs(design).max()
            explained = self.basis.T @ design
            self.risk = self.basis @ explained[:, np.linalg.norm(explained, axis=0).argmax()]

    @property
    def freedom(self) -> int:
        return len(self.strata) - len(np.unique(self.strata)) - self.basis.shape[1]

    def adjusted(self, columns: Array) -> Array:
        return beyond(columns, self.basis, self.strata)

    @cached_property
    def spread(self) -> Array:
        """Each residual's SD, up to a factor. A martingale residual's variance is the chance of seeing the event."""
        if not isinstance(self.endpoint, Survival):
            return np.ones(len(self.risk))
        odds, events = np.exp(self.risk.clip(-6, 6)), self.endpoint.events
        for _ in range(12):
            odds *= events / (odds / (1 + odds)).sum()
        return np.sqrt(odds / (1 + odds))

    @cached_property
    def blocks(self) -> Array:
        """Patients whose residuals are exchangeable: of one stratum, and of like risk.

        A residual's spread and skew depend on the risk. So may a parameter's, and shuffling across risks then errs.
        """
        strata, sizes = np.unique(self.strata, return_inverse=True, return_counts=True)[1:]
        order, risk = np.lexsort((self.risk, strata)), self.risk.round(9)
        place = np.arange(len(order)) - (np.cumsum(sizes) - sizes)[strata[order]]
        differs = (np.diff(risk[order], prepend=np.nan) != 0) | (place == 0)
        place = place[np.maximum.accumulate(np.arange(len(order)) * differs)]  # equal risks stay together
        counts = np.clip(sizes // BLOCK_PATIENTS, 1, MOST_BLOCKS)
        block = np.empty(len(order), int)
        block[order] = place * counts[strata[order]] // sizes[strata[order]]
        return np.unique(strata * MOST_BLOCKS + block, return_inverse=True)[1]

"""How well scores order patients: Harrell's C for a time, the AUC for two levels, and their kin for other labels."""

from typing import NamedTuple

import numpy as np

from ..study.kernel import Array, kernel
from .endpoints import Label, Survival


class Concordance(NamedTuple):
    value: float
    influence: Array  # each patient's, whose squares sum to the variance

    def __sub__(self, other: "Concordance") -> "Concordance":
        return Concordance(self.value - other.value, self.influence - other.influence)

    @property
    def interval(self) -> tuple[float, float, float]:
        margin = 1.96 * float(np.linalg.norm(self.influence))
        return self.value, self.value - margin, self.value + margin


def concordance(scores: Array, endpoint: Survival | Label, groups: Array) -> Concordance:
    """Only patients of one group are compared. Unordered levels have a column of `scores` each, and a mean AUC."""
    if isinstance(endpoint, Survival):
        truths = [(endpoint.time, endpoint.event)]
    else:
        truths = [(-column, np.ones(len(column), bool)) for column in endpoint.design().T]
    parts = []
    for (time, event), score in zip(truths, scores.T, strict=True):
        agreeing, compared = _pairs(time.astype(float), event, np.ascontiguousarray(score), groups)
        if pairs := compared.sum() / 2:
            value = agreeing.sum() / 2 / pairs
            parts.append((value, (agreeing - value * compared) / pairs))
    if not parts:
        return Concordance(np.nan, np.full(len(groups), np.nan))
    return Concordance(float(np.mean([part[0] for part in parts])), np.mean([part[1] for part in parts], axis=0))


@kernel
def _pairs(time: Array, event: Array, score: Array, groups: Array) -> tuple[Array, Array]:
    agreeing, compared = np.zeros(len(time)), np.zeros(len(time))
    for i in np.flatnonzero(event):
        for j in range(len(time)):
            if groups[i] == groups[j] and (time[j] > time[i] or (time[j] == time[i] and not event[j])):
                credit = (score[i] > score[j]) + (score[i] == score[j]) / 2
                agreeing[i], agreeing[j] = agreeing[i] + credit, agreeing[j] + credit
                compared[i], compared[j] = compared[i] + 1, compared[j] + 1
    return agreeing, compared

"""Cox regression with Efron's ties and strata, for many parameters that each join the same covariates.

All columns should be centred and of about unit spread.
"""

from typing import NamedTuple

import numpy as np

from ..study.kernel import Array, kernel

MOST_STEPS = 60
LARGEST_ERROR = 1e3  # of a coefficient per SD: past either, the likelihood has no peak
LARGEST_COEFFICIENT = 15


class RiskSets(NamedTuple):
    """Patients by stratum and then latest first, in runs of equal times."""

    event: Array
    edges: Array  # where each run starts
    opens: Array  # whether a run is the first of its stratum


class Fits(NamedTuple):
    coefficient: Array  # NaN where the fit has no finite answer
    error: Array
    separates: Array  # whether that is because the coefficient runs off, and not for want of convergence
    drift: Array  # χ² on one degree of freedom, against a coefficient that is constant in time


class Cox:
    def __init__(self, time: Array, event: Array, strata: Array) -> None:
        self.order = np.lexsort((-time, strata))
        time, strata = time[self.order], strata[self.order]
        opens = np.diff(strata, prepend=-1) != 0
        starts = np.flatnonzero(opens | (np.diff(time, prepend=np.inf) != 0))
        self.sets = RiskSets(event[self.order], np.append(starts, len(time)), opens[starts])
        deaths = np.sort(time[self.sets.event])
        ranks = np.searchsorted(deaths, time[starts]) + np.searchsorted(deaths, time[starts], "right")
        self.clock = ranks / max(len(deaths), 1) - 1  # each run's rank among the events, from −1 to 1

    def coefficients(self, design: Array, penalty: Array | None = None) -> Array:
        """One joint fit, with a ridge of `penalty` / 2 times each squared coefficient."""
        zeros = np.zeros(design.shape[1])
        return (
            _newton(design[self.order], self.sets, zeros, zeros if penalty is None else penalty)[0]
            if len(zeros)
            else zeros
        )

    def residuals(self, linear: Array) -> Array:
        """Each patient's events seen less events expected, under these log hazards."""
        expected = _expected(np.exp(linear[self.order]), self.sets, np.ones(len(self.clock)))
        return (self.sets.event - expected)[np.argsort(self.order)]

    def each(self, parameters: Array, covariates: Array, start: Array) -> Fits:
        """One fit for each column of `parameters`. `start` is the fit of the covariates alone."""
        design = np.column_stack([np.zeros(len(self.order)), covariates[self.order]])
        columns = np.ascontiguousarray(parameters.T[:, self.order])
        return Fits(*_fit_each(columns, np.ascontiguousarray(design), np.append(0.0, start), self.sets, self.clock))


@kernel
def _fit_each(
    columns: Array, design: Array, start: Array, sets: RiskSets, clock: Array
) -> tuple[Array, Array, Array, Array]:
    coefficient, error, drift = np.full((3, len(columns)), np.nan)
    separates = np.zeros(len(columns), np.bool_)
    for i in range(len(columns)):
        design[:, 0] = columns[i]
        beta, inverse, converged = _newton(design, sets, start, np.zeros(len(start)))
        separates[i] = abs(beta[0]) > LARGEST_COEFFICIENT or inverse[0, 0] > LARGEST_ERROR**2
        if converged and inverse[0, 0] > 0 and not separates[i]:
            coefficient[i], error[i] = beta[0], np.sqrt(inverse[0, 0])
            # Grambsch and Therneau's score test for a further term, the parameter times the clock.
            _, score, crossed = _derivatives(design, sets, beta, clock)
            own = _derivatives(design, sets, beta, clock**2)[2][0, 0]
            drift[i] = score[0] ** 2 / (own - ((inverse * crossed[0]).sum(axis=1) * crossed[0]).sum())
    return coefficient, error, separates, drift


@kernel
def _newton(design: Array, sets: RiskSets, beta: Array, penalty: Array) -> tuple[Array, Array, bool]:
    """Only the first coefficient has to settle: that of a level with no events runs off without harming it."""
    ones, inverse = np.ones(len(sets.opens)), np.eye(len(beta))
    likelihood, score, information = _derivatives(design, sets, beta, ones)
    for _ in range(MOST_STEPS):
        if not np.isfinite(information).all():
            break
        inverse = np.linalg.inv(information + np.diag(penalty + 1e-10))
        score = score - penalty * beta
        step = (inverse * score).sum(axis=1)
        if abs(step[0]) < 1e-7 and (step * score).sum() < 1e-10:
            return beta + step, inverse, True
        before = likelihood - (penalty * beta**2).sum() / 2
        for _ in range(30):
            likelihood, score, information = _derivatives(design, sets, beta + step, ones)
            if before - 1e-9 <= likelihood - (penalty * (beta + step) ** 2).sum() / 2 < np.inf:
                break
            step /= 2
        beta = beta + step
    return beta, inverse, False


@kernel
def _derivatives(design: Array, sets: RiskSets, beta: Array, weight: Array) -> tuple[float, Array, Array]:
    """The log likelihood; and the score and information, with each run's share of them multiplied by its `weight`."""
    (event, edges, opens), width = sets, len(beta)
    likelihood, score, information = 0.0, np.zeros(width), np.zeros((width, width))
    risk = np.empty(len(event))
    for i in range(len(event)):
        linear = 0.0
        for a in range(width):
            linear += design[i, a] * beta[a]
        risk[i] = np.exp(linear)
        likelihood += linear * event[i]
    expected = _expected(risk, sets, weight)
    at_risk, sums, tied_sums, means = 0.0, np.zeros(width), np.zeros(width), np.zeros(width)
    for run in range(len(opens)):
        if opens[run]:
            at_risk, sums[:] = 0.0, 0.0
        deaths, tied = 0, 0.0
        for i in range(edges[run], edges[run + 1]):
            at_risk += risk[i]
            deaths, tied = deaths + event[i], tied + risk[i] * event[i]
            for a in range(width):
                sums[a] += risk[i] * design[i, a]
                tied_sums[a] += risk[i] * design[i, a] * event[i]
                score[a] += (weight[run] * event[i] - expected[i]) * design[i, a]
                for b in range(a + 1):
                    information[a, b] += expected[i] * design[i, a] * design[i, b]
        for k in range(deaths):
            total = at_risk - k / deaths * tied
            likelihood -= np.log(total)
            for a in range(width):
                means[a] = (sums[a] - k / deaths * tied_sums[a]) / total
                for b in range(a + 1):
                    information[a, b] -= weight[run] * means[a] * means[b]
        if deaths:
            tied_sums[:] = 0
    for a in range(width):
        for b in range(a):
            information[b, a] = information[a, b]
    return likelihood, score, information


@kernel
def _expected(risk: Array, sets: RiskSets, weight: Array) -> Array:
    """Each patient's expected events. Under Efron's rule, those who die together leave the risk set by shares."""
    event, edges, opens = sets
    at_risk, total = np.empty(len(opens)), 0.0
    for run in range(len(opens)):
        total = 0.0 if opens[run] else total
        for i in range(edges[run], edges[run + 1]):
            total += risk[i]
        at_risk[run] = total
    expected, hazard = np.empty(len(risk)), 0.0
    for run in range(len(opens) - 1, -1, -1):
        deaths, tied, spared = 0, 0.0, 0.0
        for i in range(edges[run], edges[run + 1]):
            deaths, tied = deaths + event[i], tied + risk[i] * event[i]
        for k in range(deaths):
            step = weight[run] / (at_risk[run] - k / deaths * tied)
            hazard, spared = hazard + step, spared + k / deaths * step
        for i in range(edges[run], edges[run + 1]):
            expected[i] = risk[i] * (hazard - spared * event[i])
        hazard = 0.0 if opens[run] else hazard
    return expected

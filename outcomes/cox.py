"""Cox regression with Efron's ties, for many parameters that each join the same covariates."""

from typing import NamedTuple

import numpy as np

from ..study.kernel import Array, kernel

MOST_STEPS = 60
LARGEST_ERROR = 1e3  # of a coefficient per SD: past it, the likelihood has no peak


class CoxFits(NamedTuple):
    coefficient: Array  # NaN where the fit has no finite answer
    error: Array
    residuals: Array  # each patient's martingale residual under the covariates alone


def fit(parameters: Array, covariates: Array, time: Array, event: Array) -> CoxFits:
    """One fit for each column of `parameters`. All columns should be centred and of about unit spread."""
    order = np.argsort(-time, kind="stable")
    times = np.flatnonzero(np.diff(time[order], prepend=np.inf, append=-np.inf))
    columns = np.ascontiguousarray(parameters[order].T)
    coefficient, error, residuals = _fit_all(columns, np.ascontiguousarray(covariates[order]), event[order], times)
    return CoxFits(coefficient, error, residuals[np.argsort(order)])


@kernel
def _fit_all(columns: Array, covariates: Array, event: Array, times: Array) -> tuple[Array, Array, Array]:
    """Patients come latest first, and `times` says where each run of equal times starts."""
    start = np.zeros(covariates.shape[1] + 1)
    if covariates.shape[1]:
        start[1:] = _newton(covariates, event, times, start[1:].copy())[0]
    design = np.zeros((len(event), len(start)))
    design[:, 1:] = covariates
    residuals = _martingale(np.exp((design * start).sum(axis=1)), event, times)
    coefficient, error = np.full(len(columns), np.nan), np.full(len(columns), np.nan)
    for i in range(len(columns)):
        design[:, 0] = columns[i]
        beta, variance, converged = _newton(design, event, times, start.copy())
        if converged and 0 < variance < LARGEST_ERROR**2:
            coefficient[i], error[i] = beta[0], np.sqrt(variance)
    return coefficient, error, residuals


@kernel
def _newton(design: Array, event: Array, times: Array, beta: Array) -> tuple[Array, float, bool]:
    """Only the first coefficient has to settle: that of a level with no events runs off without harming it."""
    likelihood, score, information = _derivatives(design, event, times, beta)
    for _ in range(MOST_STEPS):
        if not np.isfinite(information).all():
            break
        inverse = np.linalg.inv(information + 1e-10 * np.eye(len(beta)))
        step = (inverse * score).sum(axis=1)
        if abs(step[0]) < 1e-8 and (step * score).sum() < 1e-10:
            return beta + step, inverse[0, 0], True
        before = likelihood
        for _ in range(30):
            likelihood, score, information = _derivatives(design, event, times, beta + step)
            if before - 1e-9 <= likelihood < np.inf:
                break
            step /= 2
        beta = beta + step
    return beta, np.nan, False


@kernel
def _derivatives(design: Array, event: Array, times: Array, beta: Array) -> tuple[float, Array, Array]:
    width = len(beta)
    likelihood, score, information = 0.0, np.zeros(width), np.zeros((width, width))
    risk = np.empty(len(event))
    for i in range(len(event)):
        linear = 0.0
        for a in range(width):
            linear += design[i, a] * beta[a]
        risk[i] = np.exp(linear)
        likelihood += linear * event[i]
    at_risk, sums, tied_sums, means = 0.0, np.zeros(width), np.zeros(width), np.zeros(width)
    for run in range(len(times) - 1):
        deaths, tied = 0, 0.0
        for i in range(times[run], times[run + 1]):
            at_risk += risk[i]
            deaths, tied = deaths + event[i], tied + risk[i] * event[i]
            for a in range(width):
                sums[a] += risk[i] * design[i, a]
                tied_sums[a] += risk[i] * design[i, a] * event[i]
        for k in range(deaths):
            total = at_risk - k / deaths * tied
            likelihood -= np.log(total)
            for a in range(width):
                means[a] = (sums[a] - k / deaths * tied_sums[a]) / total
                for b in range(a + 1):
                    information[a, b] -= means[a] * means[b]
        if deaths:
            tied_sums[:] = 0
    residuals = _martingale(risk, event, times)
    for i in range(len(event)):
        for a in range(width):
            score[a] += residuals[i] * design[i, a]
            for b in range(a + 1):
                information[a, b] += (event[i] - residuals[i]) * design[i, a] * design[i, b]
    for a in range(width):
        for b in range(a):
            information[b, a] = information[a, b]
    return likelihood, score, information


@kernel
def _martingale(risk: Array, event: Array, times: Array) -> Array:
    """Events seen less events expected. Under Efron's rule, those who die together leave the risk set by shares."""
    at_risk = np.cumsum(risk)
    residuals, hazard = np.empty(len(risk)), 0.0
    for run in range(len(times) - 2, -1, -1):
        deaths, tied, spared = 0, 0.0, 0.0
        for i in range(times[run], times[run + 1]):
            deaths, tied = deaths + event[i], tied + risk[i] * event[i]
        for k in range(deaths):
            total = at_risk[times[run + 1] - 1] - k / deaths * tied
            hazard, spared = hazard + 1 / total, spared + k / deaths / total
        for i in range(times[run], times[run + 1]):
            residuals[i] = event[i] - risk[i] * (hazard - spared * event[i])
    return residuals

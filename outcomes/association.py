"""Tests each parameter against the outcome, adjusted for the covariates."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import special

from ..study.kernel import Array
from . import cox
from .clinical import Label, Outcomes, Survival
from .significance import benjamini_hochberg, permutation_p

FEWEST_PATIENTS = 5  # more than there are covariates
FEWEST_EVENTS = 3
FALSE_DISCOVERY_RATE = 0.05


@dataclass(frozen=True)
class Association:
    parameter: str
    n: int
    events: int | None = None
    effect: float = math.nan
    ci_low: float = math.nan
    ci_high: float = math.nan
    p: float = math.nan
    q: float = math.nan
    p_wald: float = math.nan
    direction: str = ""
    note: str = ""

    @property
    def found(self) -> bool:
        return self.q < FALSE_DISCOVERY_RATE and not self.note


class Fits(NamedTuple):
    """For some parameters: a row each of effect, interval and Wald's p; and what the permutation test shuffles."""

    estimates: Array
    directions: list[str]
    scores: Array


def effect_name(endpoint: Survival | Label) -> str:
    if isinstance(endpoint, Survival):
        return "hazard ratio per SD"
    if not endpoint.ordered:
        return f"share of variance explained by {endpoint.name}"
    if len(endpoint.levels) == 2:
        return f"difference in SDs, {endpoint.levels[1]} less {endpoint.levels[0]}"
    return f"change in SDs per {'level' if endpoint.levels else 'SD'} of {endpoint.name}"


def associate(names: list[str], values: Array, outcomes: Outcomes, seed: int = 0) -> list[Association]:
    """`values` has a row for each of the outcomes' patients. A parameter is tested on those who have it. Best first."""
    alike: dict[bytes, list[int]] = {}
    for place, column in enumerate(values.T):
        alike.setdefault(np.isfinite(column).tobytes(), []).append(place)
    most = max(100_000, 200 * len(names)) - 1
    rows: list[Association] = []
    for pattern, places in alike.items():
        have = np.frombuffer(pattern, bool)
        rows += _test([names[i] for i in places], values[:, places][have], outcomes, have, most, seed)
    q = benjamini_hochberg(np.array([row.p for row in rows]))
    rows = [replace(row, q=float(value)) for row, value in zip(rows, q, strict=True)]
    return sorted(rows, key=lambda row: (np.nan_to_num([row.p, row.p_wald], nan=2).tolist(), row.parameter))


def _test(names: list[str], values: Array, outcomes: Outcomes, have: Array, most: int, seed: int) -> list[Association]:
    endpoint, n = outcomes.endpoint, len(values)
    events = int(endpoint.event[have].sum()) if isinstance(endpoint, Survival) else None
    rows = [Association(name, n, events) for name in names]
    if n < FEWEST_PATIENTS + outcomes.covariates.shape[1] or (events is not None and events < FEWEST_EVENTS):
        return [replace(row, note="Not tested: too few patients or events.") for row in rows]
    covariates = _basis(outcomes.covariates[have])
    spread = values.std(axis=0, ddof=1)
    standard = (values - values.mean(axis=0)) / np.where(spread > 1e-12 * np.abs(values).max(axis=0), spread, np.inf)
    adjusted = standard - covariates @ (covariates.T @ standard)
    varying = np.flatnonzero(adjusted.std(axis=0) > 1e-6)
    if isinstance(endpoint, Survival):
        fits = _survival(standard[:, varying], covariates, Survival(endpoint.time[have], endpoint.event[have]))
    else:
        fits = _label(adjusted[:, varying], covariates, replace(endpoint, values=endpoint.values[have]))
    if fits is None:
        return [replace(row, note="Not tested: the label does not vary, beyond the covariates.") for row in rows]
    p = permutation_p(adjusted[:, varying], fits.scores, most, seed)
    tested = {}
    for place, (effect, low, high, wald), direction, value in zip(varying, *fits[:2], p.tolist(), strict=True):
        note = "No finite estimate: the parameter separates the outcomes." if math.isnan(effect) else ""
        tested[place] = Association(names[place], n, events, effect, low, high, value, math.nan, wald, direction, note)
    untested = "Not tested: it does not vary between patients, beyond the covariates."
    return [tested.get(place) or replace(row, note=untested) for place, row in enumerate(rows)]


def _survival(parameters: Array, covariates: Array, endpoint: Survival) -> Fits:
    beta, error, residuals = cox.fit(parameters, covariates * math.sqrt(len(covariates)), endpoint.time, endpoint.event)
    margin = special.ndtri(0.975) * error
    with np.errstate(over="ignore"):
        ratios = np.exp([beta, beta - margin, beta + margin])
    estimates = np.column_stack([*ratios, 2 * special.ndtr(-np.abs(beta / error))])
    directions = ["" if np.isnan(b) else f"higher value, {'higher' if b > 0 else 'lower'} hazard" for b in beta]
    return Fits(estimates, directions, residuals[:, None])


def _label(adjusted: Array, covariates: Array, label: Label) -> Fits | None:
    """Regresses the parameter on the label, which has an answer even where the groups do not overlap."""
    present = np.unique(label.values)
    design = label.values[:, None] if label.ordered else (label.values[:, None] == present).astype(float)
    design = design - design.mean(axis=0)
    design = design - covariates @ (covariates.T @ design)
    scores = _basis(design) if np.abs(design).max() > 1e-9 * np.abs(label.values).max() else design[:, :0]
    if not scores.shape[1] or (freedom := len(design) - 1 - covariates.shape[1] - scores.shape[1]) < 1:
        return None
    explained, total = ((scores.T @ adjusted) ** 2).sum(axis=0), (adjusted**2).sum(axis=0)
    noise = np.maximum(total - explained, 1e-300) / freedom
    wald = special.fdtrc(scores.shape[1], freedom, explained / scores.shape[1] / noise)
    if not label.ordered:
        means = np.stack([adjusted[label.values == level].mean(axis=0) for level in present], axis=1)
        ranks = [[label.levels[int(present[i])] for i in np.argsort(-row)] for row in means]
        blank = np.full(len(total), np.nan)
        return Fits(np.column_stack([explained / total, blank, blank, wald]), [" > ".join(r) for r in ranks], scores)
    step = design[:, 0] / (1 if label.levels else label.values.std(ddof=1))
    slope = step @ adjusted / (step @ step)
    margin = special.stdtrit(freedom, 0.975) * np.sqrt(noise / (step @ step))
    towards = f"from {label.levels[0]} to {label.levels[-1]}" if label.levels else f"with {label.name}"
    directions = [f"{'rises' if value > 0 else 'falls'} {towards}" for value in slope]
    return Fits(np.column_stack([slope, slope - margin, slope + margin, wald]), directions, scores)


def _basis(columns: Array) -> Array:
    """Orthonormal centred columns that span the same space, so that a constant or repeated one does no harm."""
    centred = columns - columns.mean(axis=0)
    lengths = np.linalg.norm(centred, axis=0)
    real = lengths > 1e-10 * np.abs(columns).max(axis=0, initial=0)
    vectors, sizes, _ = np.linalg.svd(centred[:, real] / lengths[real], full_matrices=False)
    return vectors[:, sizes > 1e-8]

"""Tests each parameter against an endpoint, adjusted for the covariates and within strata."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import special

from ..study.kernel import Array
from .adjustment import Null, basis, standardised
from .endpoints import LEVEL, Label, Outcomes, Survival
from .significance import Shuffling, benjamini_hochberg

FEWEST_SPARE_PATIENTS = 4  # beyond one for each covariate and stratum
FEWEST_EVENTS = 3
SEPARATES = "No finite estimate: the parameter separates the outcomes."
DIVERGES = "No estimate: the fit did not converge."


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
    note: str = ""  # why it is no finding, whatever its q
    endpoint: str = ""
    p_proportional: float = math.nan
    flags: str = ""  # what to weigh before trusting it

    @property
    def found(self) -> bool:
        return self.q < LEVEL and not self.note


class Estimates(NamedTuple):
    """For some parameters: a row each of the effect, its interval, Wald's p, and the p of proportional hazards."""

    rows: Array
    directions: list[str]
    notes: list[str]


def associate(names: list[str], values: Array, outcomes: Outcomes, seed: int = 0) -> list[Association]:
    """`values` has a row for each of the outcomes' patients. A parameter is tested on those who have it. Best first."""
    return ranked(tests(names, values, outcomes, seed))


def ranked(rows: list[Association]) -> list[Association]:
    """With q-values over all of them."""
    q = benjamini_hochberg(np.array([row.p for row in rows]))
    rows = [replace(row, q=value) for row, value in zip(rows, q.tolist(), strict=True)]
    return sorted(rows, key=lambda row: (*(2 if math.isnan(p) else p for p in (row.p, row.p_wald)), row.parameter))


def tests(names: list[str], values: Array, outcomes: Outcomes, seed: int) -> list[Association]:
    """In the order of `names`, and with no q-values."""
    alike: dict[bytes, list[int]] = {}
    for place, have in enumerate(np.isfinite(values.T)):
        alike.setdefault(have.tobytes(), []).append(place)
    most = max(100_000, 200 * len(names)) - 1
    rows: dict[int, Association] = {}
    for pattern, places in alike.items():
        have = np.frombuffer(pattern, bool)
        tested = _test([names[i] for i in places], values[:, places][have], outcomes.take(have), most, seed)
        rows.update(zip(places, tested, strict=True))
    return [rows[place] for place in range(len(names))]


def _test(names: list[str], values: Array, outcomes: Outcomes, most: int, seed: int) -> list[Association]:
    endpoint, n = outcomes.endpoint, len(values)
    events = endpoint.events if isinstance(endpoint, Survival) else None

    def untested(reason: str, places: range | set[int]) -> dict[int, Association]:
        return {
            i: Association(names[i], n, events, note=f"Not tested: {reason}.", endpoint=endpoint.name) for i in places
        }

    every = range(len(names))
    too_few = n <= FEWEST_SPARE_PATIENTS or (events is not None and events < FEWEST_EVENTS)
    if too_few or (null := Null(outcomes)).freedom < FEWEST_SPARE_PATIENTS:
        return list(untested("too few patients or events", every).values())
    standard = standardised(values)
    varying = np.flatnonzero(null.adjusted(standard).std(axis=0) > 1e-6)
    if not (estimates := estimate(standard[:, varying], null)):
        return list(untested("the label does not vary, beyond the covariates", every).values())
    rows = untested("it does not vary between patients, beyond the covariates", set(every) - set(varying.tolist()))
    p = Shuffling(null, seed).p(standard[:, varying], most).tolist()
    for i, figures, direction, note, value in zip(
        varying.tolist(), estimates.rows.tolist(), *estimates[1:], p, strict=True
    ):
        named = dict(zip(("effect", "ci_low", "ci_high", "p_wald", "p_proportional"), figures, strict=True))
        rows[i] = Association(
            names[i], n, events, **named, p=value, direction=direction, note=note, endpoint=endpoint.name
        )
    return [rows[i] for i in every]


def estimate(parameters: Array, null: Null) -> Estimates | None:
    """The effect of one unit of each column. None if a label leaves nothing to explain."""
    if isinstance(null.endpoint, Label):
        return _label(null.adjusted(parameters), null, null.endpoint)
    beta, error, separates, drift = null.cox.each(parameters, null.covariates, null.coefficients)
    margin = special.ndtri(0.975) * error
    with np.errstate(over="ignore"):
        ratios = np.exp([beta, beta - margin, beta + margin])
    rows = np.column_stack([*ratios, 2 * special.ndtr(-np.abs(beta / error)), special.chdtrc(1, drift)])
    directions = [
        "" if math.isnan(b) else f"higher value, {'higher' if b > 0 else 'lower'} hazard" for b in beta.tolist()
    ]
    notes = [SEPARATES if off else "" if way else DIVERGES for off, way in zip(separates, directions, strict=True)]
    return Estimates(rows, directions, notes)


def _label(adjusted: Array, null: Null, label: Label) -> Estimates | None:
    """Regresses the parameter on the label, which has an answer even where the groups do not overlap."""
    scores = basis(null.residuals, null.strata)
    if not scores.shape[1] or (freedom := null.freedom - scores.shape[1]) < 1:
        return None
    explained, total = ((scores.T @ adjusted) ** 2).sum(axis=0), (adjusted**2).sum(axis=0)
    noise = np.maximum(total - explained, 1e-300) / freedom
    wald = special.fdtrc(scores.shape[1], freedom, explained / scores.shape[1] / noise)
    blank, notes = np.full(len(total), np.nan), [""] * len(total)
    if not label.ordered:
        present = np.unique(label.values)
        means = np.stack([adjusted[label.values == level].mean(axis=0) for level in present], axis=1)
        ranks = [" > ".join(label.levels[int(present[i])] for i in np.argsort(-row)) for row in means]
        return Estimates(np.column_stack([explained / total, blank, blank, wald, blank]), ranks, notes)
    step = null.residuals[:, 0] / (1 if label.levels else label.values.std(ddof=1))
    slope = step @ adjusted / (step @ step)
    margin = special.stdtrit(freedom, 0.975) * np.sqrt(noise / (step @ step))
    towards = f"from {label.levels[0]} to {label.levels[-1]}" if label.levels else f"with {label.name}"
    directions = [f"{'rises' if value > 0 else 'falls'} {towards}" for value in slope]
    return Estimates(np.column_stack([slope, slope - margin, slope + margin, wald, blank]), directions, notes)

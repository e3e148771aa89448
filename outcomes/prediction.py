"""How well the parameters together predict an endpoint, with every choice made inside nested cross-validation."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..study.kernel import Array
from .concordance import Concordance, concordance
from .endpoints import Outcomes, Survival
from .learners import Learner, learners, strongest

OUTER_FOLDS, INNER_FOLDS = 5, 3
KEPT = (2, 6, 15, 30)  # how many parameters a model may keep
FEWEST_EVENTS = 25
CLINICAL, OURS, PANEL = "clinical only", "these parameters", "the standard panel"


@dataclass(frozen=True)
class Performance:
    """Every model has the covariates. The gain is over the model that has nothing else, or over chance."""

    endpoint: str
    inputs: str
    model: str
    n: int
    concordance: float
    ci_low: float
    ci_high: float
    gain: float
    gain_low: float
    gain_high: float


@dataclass(frozen=True)
class Prediction:
    performances: list[Performance] = field(default_factory=list)
    attributions: dict[str, float] = field(default_factory=dict)  # of the first model: mean |share|, largest first
    scores: Array | None = None  # of the first model, each from the fold that left the patient out


class Taught(NamedTuple):
    """What a model gave for patients that it had not seen."""

    scores: Array
    shares: Array  # mean |share| of every parameter, and then of every covariate


def cross_validate(names: list[str], inputs: dict[str, Array], outcomes: Outcomes, seed: int) -> Prediction:
    """`inputs` has a table for OURS, whose columns are `names`, and perhaps one for PANEL."""
    folds, taught = _folds(outcomes, OUTER_FOLDS, seed), dict[tuple[str, str], Taught]()
    for key, learner, values in _contenders(inputs, outcomes):
        parts = [
            _teach(learner, values[~unseen], outcomes.take(~unseen), values[unseen], outcomes.covariates[unseen], seed)
            for unseen in folds == np.arange(OUTER_FOLDS)[:, None]
        ]
        scores = np.concatenate([part.scores for part in parts])[np.argsort(np.argsort(folds, kind="stable"))]
        taught[key] = Taught(scores, np.mean([part.shares for part in parts], axis=0))
    first = next(each for (source, _), each in taught.items() if source == OURS)
    shares = zip([*names, *outcomes.covariate_names], first.shares.tolist(), strict=True)
    attributions = {name: share for name, share in sorted(shares, key=lambda each: -each[1]) if share}
    return Prediction(_compare(taught, outcomes, folds), attributions, first.scores)


def try_once(values: Array, outcomes: Outcomes, new_values: Array, new: Outcomes, seed: int) -> list[Performance]:
    """Teaches on all of one set of patients, and scores on another."""
    own = dict(zip(map(str.casefold, new.covariate_names), new.covariates.T, strict=True))
    columns = [
        own.get(name.casefold(), np.zeros(len(new))) for name in outcomes.covariate_names
    ]  # a level that nobody there has
    covariates = np.array(columns).reshape(-1, len(new)).T if columns else new.covariates[:, :0]
    taught = {
        key: _teach(learner, own_values, outcomes, new_values[:, : own_values.shape[1]], covariates, seed)
        for key, learner, own_values in _contenders({OURS: values}, outcomes)
    }
    return _compare(taught, new, np.zeros(len(new), int))


def _contenders(inputs: dict[str, Array], outcomes: Outcomes) -> Iterator[tuple[tuple[str, str], Learner, Array]]:
    every = list(learners(outcomes.endpoint).items())
    if outcomes.covariates.size:
        yield (CLINICAL, every[0][0]), every[0][1], inputs[OURS][:, :0]
    for source, values in inputs.items():
        for name, learner in every if source == OURS else every[:1]:
            yield (source, name), learner, values


def _teach(learner: Learner, values: Array, outcomes: Outcomes, new: Array, new_covariates: Array, seed: int) -> Taught:
    kept = strongest(values, outcomes)[: _best_size(learner, values, outcomes, seed)]
    shares = learner(values[:, kept], outcomes)(new[:, kept], new_covariates)
    sizes = np.zeros(values.shape[1] + new_covariates.shape[1])
    sizes[[*kept, *range(values.shape[1], len(sizes))]] = np.abs(shares - shares.mean(axis=0)).mean(axis=(0, 1))
    return Taught(shares.sum(axis=2), sizes)


def _best_size(learner: Learner, values: Array, outcomes: Outcomes, seed: int) -> int:
    if len(sizes := sorted({min(size, values.shape[1]) for size in KEPT})) == 1:
        return sizes[0]
    folds, merits = _folds(outcomes, INNER_FOLDS, seed), np.zeros(len(sizes))
    for unseen in folds == np.arange(INNER_FOLDS)[:, None]:
        seen, new = outcomes.take(~unseen), outcomes.take(unseen)
        order = strongest(values[~unseen], seen)
        for place, size in enumerate(sizes):
            columns = values[:, order[:size]]
            scores = learner(columns[~unseen], seen)(columns[unseen], new.covariates).sum(axis=2)
            merits[place] += np.nan_to_num(concordance(scores, new.endpoint, new.strata).value)
    return sizes[merits.argmax()]


def _folds(outcomes: Outcomes, count: int, seed: int) -> Array:
    """Each with its share of the events, or of each level."""
    endpoint, shuffled = outcomes.endpoint, np.random.default_rng(seed).random(len(outcomes))
    order = np.lexsort((shuffled, endpoint.event if isinstance(endpoint, Survival) else endpoint.values))
    return np.argsort(order) % count


def _compare(taught: dict[tuple[str, str], Taught], outcomes: Outcomes, folds: Array) -> list[Performance]:
    """Scores of different folds come from different models, and hazards of different strata have different bases."""
    groups = outcomes.strata * OUTER_FOLDS + folds
    merits = {key: concordance(each.scores, outcomes.endpoint, groups) for key, each in taught.items()}
    chance = Concordance(0.5, np.zeros(len(outcomes)))
    base = next((merit for (source, _), merit in merits.items() if source == CLINICAL), chance)
    return [
        Performance(outcomes.endpoint.name, *key, len(outcomes), *merit.interval, *(merit - base).interval)
        for key, merit in merits.items()
    ]

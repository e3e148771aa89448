"""Simple predictions of the change from control, made from the known conditions alone."""

from collections import Counter
from collections.abc import Callable, Hashable
from functools import cache

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from ..study.kernel import Array
from .conditions import Condition
from .naming import parts

PENALTIES = (0.03, 0.3, 3.0)
FOLDS = 5
TUNING_GENES = 100


def predict_changes(known: list[Condition], changes: Array, asked: list[Condition]) -> dict[str, Array]:
    """A row for each asked condition. `additive` is NaN unless every part is known alone in that condition."""
    change_of = dict(zip(known, changes, strict=True))
    usual, undefined = _usual(known, changes), np.full(changes.shape[1], np.nan)
    singles = [number for number, each in enumerate(known) if "+" not in each.perturbation]
    usual_single = _usual([known[number] for number in singles], changes[singles]) if singles else usual

    def alone(each: Condition, otherwise: Array) -> list[Array]:
        return [change_of.get(each._replace(perturbation=part), otherwise) for part in parts(each.perturbation)]

    rules: dict[str, Callable[[Condition], Array]] = {
        "control_mean": lambda _: np.zeros(changes.shape[1]),
        "perturbed_mean": usual,
        "additive": lambda each: np.sum(alone(each, undefined), axis=0),
    }
    if any("+" in each.perturbation for each in known + asked):
        rules["partial_additive"] = lambda each: np.sum(alone(each, usual_single(each)), axis=0)
        rules["matching_mean"] = lambda each: np.mean(alone(each, usual(each)), axis=0)
    predictions = {name: np.array([rule(each) for each in asked]) for name, rule in rules.items()}
    return predictions | {"ridge": _ridge(known, changes, asked)}


def _usual(known: list[Condition], changes: Array) -> Callable[[Condition], Array]:
    """The mean over perturbations at the same dose, time and cell type; failing that, at as many as are known."""

    @cache
    def at(setting: tuple[Hashable, ...]) -> Array:
        rows = [n for n, each in enumerate(known) if each[len(each) - len(setting) :] == setting]
        if not rows:
            return at(setting[1:])
        counts = Counter(known[row].perturbation for row in rows)
        return np.average(changes[rows], axis=0, weights=[1 / counts[known[row].perturbation] for row in rows])

    return lambda each: at(each[1:])


def _ridge(known: list[Condition], changes: Array, asked: list[Condition]) -> Array:
    """On indicators of the targets and covariates, with the penalty chosen by folds of known perturbations."""
    design = _indicators(known + asked)
    seen, fold = design[: len(known)], np.unique([each.perturbation for each in known], return_inverse=True)[1] % FOLDS
    tuning = changes[:, np.argsort(changes.var(axis=0))[-TUNING_GENES:]]

    def error(penalty: float) -> float:
        held = (fold == number for number in np.unique(fold) if fold.any())
        return sum(((seen[out] @ _fit(seen[~out], tuning[~out], penalty) - tuning[out]) ** 2).sum() for out in held)

    return design[len(known) :] @ _fit(seen, changes, min(PENALTIES, key=error))


def _indicators(conditions: list[Condition]) -> sparse.csr_matrix:
    """The first column is the intercept."""
    columns: dict[Hashable, int] = {}
    entries = [
        (row, columns.setdefault(term, len(columns)))
        for row, each in enumerate(conditions)
        for term in [(), *parts(each.perturbation), *(pair for pair in enumerate(each[1:]) if pair[1] is not None)]
    ]
    return sparse.csr_matrix((np.ones(len(entries)), tuple(np.array(entries).T)))


def _fit(design: sparse.csr_matrix, changes: Array, penalty: float) -> Array:
    gram = design.T @ design
    penalties = np.append(0, np.full(gram.shape[0] - 1, penalty))
    return splu(sparse.csc_matrix(gram + sparse.diags(penalties))).solve(design.T @ changes)

"""Risk scores and classifiers. Each is taught on some patients, selection and scaling included, and scores others."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..study.kernel import Array
from .adjustment import Null, basis
from .cox import Cox
from .endpoints import Label, Outcomes, Survival

CLIPPED_SDS = 3
RIDGE_PER_PARAMETER = 2.0
CLINICAL_RIDGE = 0.5  # keeps a level with no events finite
BOOSTING = {"learning_rate": 0.05, "num_leaves": 4, "min_data_in_leaf": 8, "lambda_l2": 5, "feature_fraction": 0.7}
BOOSTING |= {"max_bin": 31, "num_threads": 1, "verbosity": -1, "deterministic": True, "force_col_wise": True}
TREES = 100

# From the chosen parameters and the covariates to each one's share of each score: patients × scores × columns.
Scorer = Callable[[Array, Array], Array]
Learner = Callable[[Array, Outcomes], Scorer]


class Scale(NamedTuple):
    """Learnt on the training patients. A missing value stands at their median."""

    median: Array
    spread: Array

    @classmethod
    def of(cls, values: Array) -> "Scale":
        values = np.where(np.isnan(values).all(axis=0), 0, values)
        spread = np.nanstd(values, axis=0)
        return cls(np.nanmedian(values, axis=0), np.where(spread > 0, spread, np.inf))

    def __call__(self, values: Array, most: float = CLIPPED_SDS) -> Array:
        return np.nan_to_num((values - self.median) / self.spread).clip(-most, most)


def strongest(values: Array, outcomes: Outcomes) -> Array:
    """The columns, in falling order of their correlation with what the covariates leave unexplained."""
    null = Null(outcomes)
    adjusted = null.adjusted(Scale.of(values)(values))
    explained = ((basis(null.residuals, null.strata).T @ adjusted) ** 2).sum(axis=0)
    return np.argsort(-explained / np.maximum((adjusted**2).sum(axis=0), 1e-9), kind="stable")


def penalised_cox(values: Array, outcomes: Outcomes) -> Scorer:
    scale, clinical = Scale.of(values), Scale.of(outcomes.covariates)
    return _cox(scale, clinical, values, outcomes, RIDGE_PER_PARAMETER * values.shape[1], np.eye)


def risk_count(values: Array, outcomes: Outcomes) -> Scorer:
    """SPARK's score: on how many parameters a patient is on the riskier side of the median."""
    scale, null = Scale.of(values), Null(outcomes)
    sides = np.sign(null.residuals[:, 0] @ null.adjusted(scale(values)))

    def states(values: Array) -> Array:
        return np.sign(scale(values)) * sides / 2

    return _cox(states, Scale.of(outcomes.covariates), values, outcomes, CLINICAL_RIDGE, lambda n: np.ones((n, 1)))


def _cox(
    encode: Callable[[Array], Array],
    clinical: Scale,
    values: Array,
    outcomes: Outcomes,
    ridge: float,
    terms: Callable[[int], Array],
) -> Scorer:
    """`terms` says which of the encoded parameters share a coefficient."""
    endpoint = outcomes.endpoint
    assert isinstance(endpoint, Survival)
    shared = terms(values.shape[1])
    design = np.hstack([encode(values) @ shared, clinical(outcomes.covariates, np.inf)])
    penalty = np.where(np.arange(design.shape[1]) < shared.shape[1], ridge, CLINICAL_RIDGE)
    beta = Cox(endpoint.time, endpoint.event, outcomes.strata).coefficients(design, penalty)
    weights = np.append(shared @ beta[: shared.shape[1]], beta[shared.shape[1] :])
    return lambda values, covariates: (np.hstack([encode(values), clinical(covariates, np.inf)]) * weights)[:, None]


def boosting(values: Array, outcomes: Outcomes) -> Scorer:
    """LightGBM, which takes missing values as they are. The shares are its trees' SHAP values."""
    import lightgbm

    label = outcomes.endpoint
    assert isinstance(label, Label)
    scores = 1 if label.ordered else len(label.levels)
    goal = "multiclass" if scores > 1 else "binary" if len(label.levels) == 2 else "regression"
    data = lightgbm.Dataset(np.hstack([values, outcomes.covariates]), label.values)
    trees = lightgbm.train(
        BOOSTING | {"objective": goal, "num_class": scores, "feature_pre_filter": False}, data, TREES
    )

    def shares(values: Array, covariates: Array) -> Array:
        contributions = np.asarray(trees.predict(np.hstack([values, covariates]), pred_contrib=True, num_threads=1))
        return contributions.reshape(len(values), scores, -1)[..., :-1]

    return shares


def learners(endpoint: Survival | Label) -> dict[str, Learner]:
    if isinstance(endpoint, Survival):
        return {"penalised Cox": penalised_cox, "count of high-risk states": risk_count}
    return {"gradient boosting": boosting}

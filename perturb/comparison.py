"""A model against the best baseline, paired by perturbation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import stdtrit

from ..study.kernel import Array
from .evaluation import MODEL, Evaluation, Scored, averaged

NEGLIGIBLE = 0.01  # of the baseline's error
NO_ERROR = 1e-12


@dataclass(frozen=True)
class Comparison:
    """Errors by perturbation. Seeds and folds are averaged first, since they are not further evidence."""

    model: dict[str, float]
    baseline: dict[str, float]
    baselines: list[str]  # the best in each fold
    same_as: list[str]

    @property
    def gain(self) -> float:
        """The share of the baseline's error that the model is without."""
        model, baseline = self._errors.sum(axis=1)
        return float(1 - model / baseline)

    @property
    def interval(self) -> tuple[float, float] | None:
        """95%, for `gain`: Student's, with the jackknife's standard error of the log of the errors' ratio.

        A few perturbations often carry most of the error, so the degrees of freedom are their effective number.
        """
        if (count := len(self.model)) < 2:
            return None
        model, baseline = np.maximum(self._errors.sum(axis=1, keepdims=True) - self._errors, NO_ERROR)
        weights = self._errors.sum(axis=0)
        freedom = min(count - 1, weights.sum() ** 2 / (weights**2).sum())
        spread = np.exp(stdtrit(freedom, 0.975) * np.log(model / baseline).std() * np.sqrt(count - 1))
        return float(1 - (1 - self.gain) * spread), float(1 - (1 - self.gain) / spread)

    @property
    def outcome(self) -> Literal["beats", "loses", "equals", "unclear"]:
        low, high = self.interval or (-float("inf"), float("inf"))
        if self.same_as or -NEGLIGIBLE < low <= high < NEGLIGIBLE:
            return "equals"
        return "beats" if low > 0 else "loses" if high < 0 else "unclear"

    @property
    def _errors(self) -> Array:
        return np.maximum([list(self.model.values()), [self.baseline[name] for name in self.model]], NO_ERROR)


def compare(
    evaluations: Sequence[Evaluation], metric: str = "mse", among: Callable[[Scored], bool] = lambda _: True
) -> Comparison:
    rows = [(each, run.best_baseline) for run in evaluations for each in run.conditions if among(each)]
    best = list(dict.fromkeys(name for _, name in rows))
    copied = [name for name in evaluations[0].baselines if all(name in each.same_as for each, _ in rows)]
    return Comparison(
        model=averaged((each.perturbation, each.scores[MODEL][metric]) for each, _ in rows),
        baseline=averaged((each.perturbation, each.scores[name][metric]) for each, name in rows),
        baselines=best,
        same_as=best if all(name in each.same_as for each, name in rows) else copied[:1],
    )


def by_variant(evaluations: Sequence[Evaluation]) -> dict[str, list[Evaluation]]:
    """The test's evaluations, or else the validation's. The first variant is the delivered one."""
    variants: dict[str, list[Evaluation]] = {}
    for each in [each for each in evaluations if each.stage == "test"] or evaluations:
        variants.setdefault(each.variant, []).append(each)
    return variants


def confirmatory(evaluations: Sequence[Evaluation]) -> list[Evaluation]:
    """Without the exploratory scores."""
    kept = ([each for each in run.conditions if each.perturbation not in run.exploratory] for run in evaluations)
    return [run.model_copy(update={"conditions": rows}) for run, rows in zip(evaluations, kept, strict=True) if rows]

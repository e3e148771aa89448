"""A model against the best baseline, paired by perturbation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Literal

from scipy.special import stdtrit

from .evaluation import MODEL, Evaluation, Scored, averaged

NEGLIGIBLE = 0.01  # of the baseline's error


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
        return fmean(self._gains)

    @property
    def interval(self) -> tuple[float, float] | None:
        """Student's 95% interval for the mean paired difference, in the units of `gain`."""
        if (count := len(self.model)) < 2:
            return None
        margin = float(stdtrit(count - 1, 0.975)) * stdev(self._gains) / count**0.5
        return self.gain - margin, self.gain + margin

    @property
    def outcome(self) -> Literal["beats", "loses", "equals", "unclear"]:
        low, high = self.interval or (-float("inf"), float("inf"))
        if self.same_as or -NEGLIGIBLE < low <= high < NEGLIGIBLE:
            return "equals"
        return "beats" if low > 0 else "loses" if high < 0 else "unclear"

    @property
    def _gains(self) -> list[float]:
        scale = max(fmean(self.baseline.values()), 1e-12)
        return [(self.baseline[name] - error) / scale for name, error in self.model.items()]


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

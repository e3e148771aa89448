"""Scores as records, and their averages: always over a perturbation's conditions first, then over perturbations."""

from collections.abc import Callable, Iterable
from statistics import fmean

from pydantic import BaseModel

from ..study.screen import Modality
from ..study.workspace import FORMAT
from .splits import Stage

MODEL, CEILING = "model", "split_half"
Scores = dict[str, float | None]


class Scored(BaseModel):
    """One held-out condition."""

    perturbation: str
    dose: float | None = None
    time: float | None = None
    cell_type: str | None = None
    kind: str
    cells: int
    de_genes: int
    scores: dict[str, Scores]  # for the model, each baseline that has a prediction, and the ceiling
    same_as: list[str] = []  # the baselines whose prediction the model's is


class Evaluation(BaseModel):
    format: int = FORMAT
    stage: Stage
    split: str
    variant: str = MODEL
    seed: int | None = None
    exploratory: list[str] = []  # perturbations whose cells had a part in choosing the model
    modality: Modality
    genes: int
    baselines: list[str]
    best_baseline: str
    validated: bool  # whether there were validation perturbations to choose it on
    conditions: list[Scored]
    notes: list[str] = []

    @property
    def has_model(self) -> bool:
        return MODEL in self.conditions[0].scores

    @property
    def model_mse(self) -> float | None:
        return means(self.conditions, MODEL).get("mse")

    @property
    def baseline_mse(self) -> dict[str, float]:
        """Of the baselines that predict every condition."""
        complete = [name for name in self.baselines if all(name in each.scores for each in self.conditions)]
        return {name: fmean(self.errors(name).values()) for name in complete}

    def errors(self, predictor: str = MODEL, metric: str = "mse") -> dict[str, float]:
        return by_perturbation(self.conditions, predictor, metric)


def averaged(values: Iterable[tuple[str, float | None]]) -> dict[str, float]:
    """The mean of each name's values, where it has any."""
    groups: dict[str, list[float]] = {}
    for name, value in values:
        if value is not None:
            groups.setdefault(name, []).append(value)
    return {name: fmean(group) for name, group in sorted(groups.items())}


def by_perturbation(conditions: Iterable[Scored], predictor: str, metric: str) -> dict[str, float]:
    return averaged((each.perturbation, each.scores.get(predictor, {}).get(metric)) for each in conditions)


def means(conditions: list[Scored], predictor: str) -> Scores:
    """Each metric over the perturbations for which it is defined. Empty if the predictor predicts none."""
    metrics = next((each.scores[predictor] for each in conditions if predictor in each.scores), {})
    values = {metric: by_perturbation(conditions, predictor, metric).values() for metric in metrics}
    return {metric: fmean(each) if each else None for metric, each in values.items()}


def groups(conditions: list[Scored]) -> dict[str, Callable[[Scored], bool]]:
    """Tests for the groups that are reported apart, of those that have members."""
    tests: dict[str, Callable[[Scored], bool]] = {"responders": lambda each: each.de_genes > 0}
    tests |= {kind: lambda each, kind=kind: each.kind == kind for kind in sorted({each.kind for each in conditions})}
    for role in ("dose", "time", "cell_type"):
        for value in sorted({getattr(each, role) for each in conditions} - {None}):
            name = f"cell type {value}" if role == "cell_type" else f"{role} {value:g}"
            tests[name] = lambda each, role=role, value=value: getattr(each, role) == value
    return {name: test for name, test in tests.items() if any(map(test, conditions))}

"""What a model's scores come to, in sentences and as JSON."""

from collections.abc import Sequence
from typing import Any

from ..perturb.comparison import Comparison, by_variant, compare, confirmatory
from ..perturb.evaluation import CEILING, MODEL, Evaluation, Scored, by_perturbation, groups, means
from ..perturb.profile import FEATURES
from ..study.workspace import FORMAT

PREDICTORS = {
    MODEL: "model",
    "control_mean": "control mean",
    "perturbed_mean": "perturbed mean",
    "additive": "additive",
    "partial_additive": "partial additive",
    "matching_mean": "matching mean",
    "ridge": "ridge",
    CEILING: "split-half ceiling",
}
METRICS = {
    "mse": "MSE",
    "mse_top20": "MSE, top 20",
    "pearson_delta": "Pearson of change",
    "discrimination_l1": "Discrimination",
    "mae": "MAE",
    "pcc": "Pearson",
    "r2": "R²",
    "mse_de": "MSE, DE",
    "pcc_de": "Pearson, DE",
    "r2_de": "R², DE",
    "de_recall": "DE recall",
    "roc_auc": "ROC-AUC",
    "pr_auc": "PR-AUC",
}
MAIN_METRICS = ("mse", "mse_top20", "pearson_delta", "discrimination_l1", "de_recall")
OPENINGS = {
    "beats": "The model beats the best baseline ({best})",
    "loses": "The model is worse than the best baseline ({best})",
    "unclear": "The model is not shown to beat the best baseline ({best})",
    "equals": "The model merely equals the best baseline ({best})",
}


def verdict(evaluations: Sequence[Evaluation]) -> str:
    """Of the first variant, over its folds and seeds. Exploratory scores count only if there are no others."""
    return " ".join(sentences(evaluations))


def sentences(evaluations: Sequence[Evaluation]) -> list[str]:
    if not (runs := next(iter(by_variant(evaluations).values()), [])):
        return ["Nothing was scored."]
    if not runs[0].has_model:
        best = named([run.best_baseline for run in runs])
        how = "best on the validation perturbations" if runs[0].validated else "fixed for want of validation data"
        return [f"No predictions were given. The baseline to beat is {best}, {how}."]
    clean = confirmatory(runs)
    result, count = compare(clean or runs), len(compare(runs).model)
    top = compare(clean or runs, "mse_top20")
    rival = _rival(clean or runs)
    opening = OPENINGS[result.outcome].format(best=named(result.baselines))
    size = f"its squared error is {gain(result)}"
    if result.same_as == result.baselines:
        size = "their predictions are the same"
    elif result.same_as:
        opening = f"The model merely equals a baseline ({named(result.same_as)})"
        size = f"against the best ({named(result.baselines)}), {size}"
    tested = f"{len(result.model):,} {runs[0].stage} perturbation{'s' * (len(result.model) != 1)}"
    stated = [
        (True, f"{opening} on {tested}: {size}."),
        (
            not result.same_as,
            f"On the 20 {FEATURES[runs[0].modality]} that change most it is {gain(top)}.",
        ),
        (result.outcome == "beats" and rival, f"Another baseline ({rival}) has less error on them than the model."),
        (not clean, "This is exploratory: these perturbations had a part in choosing the model."),
        (
            count > len(result.model),
            f"Counting {count - len(result.model):,} more that had a part in choosing the model, "
            f"the squared error is {gain(compare(runs))}, which is exploratory.",
        ),
        (not runs[0].validated, "No perturbation was left for validation, so the baseline was fixed in advance."),
    ]
    return [sentence for holds, sentence in stated if holds]


def _rival(runs: list[Evaluation]) -> str:
    """A baseline that validation did not choose may still do better than the model."""
    rows = table([each for run in runs for each in run.conditions])
    complete = [name for name in rows if name == MODEL or all(name in run.baseline_mse for run in runs)]
    best = min(complete, key=lambda name: rows[name]["mse"])
    return "" if best == MODEL else PREDICTORS[best]


def named(predictors: Sequence[str]) -> str:
    names = list(dict.fromkeys(PREDICTORS[name] for name in predictors))
    return names[0] if len(names) == 1 else f"{' or '.join(names)}, by fold"


def gain(result: Comparison) -> str:
    if result.interval is None:
        return f"{change(result.gain)} (one perturbation gives no interval)"
    low, high = result.interval
    if change(low) == change(high):
        return change(result.gain)
    return f"{change(result.gain)} (95% interval: {change(high)} to {change(low)})"


def change(gain: float) -> str:
    if gain < -1:
        return "over 100 times as high" if gain < -99 else f"{1 - gain:.1f} times as high"
    return f"{abs(gain):.{1 if abs(gain) < 0.1 else 0}%} {'lower' if gain >= 0 else 'higher'}"


def figure(value: float | None) -> str:
    return "–" if value is None else f"{value:.3g}" if abs(value) < 0.1 else f"{value:.3f}"


def table(conditions: list[Scored]) -> dict[str, dict[str, Any]]:
    """The mean scores of each predictor that has any, and how many perturbations it predicts."""
    counts = {name: len(by_perturbation(conditions, name, "mse")) for name in PREDICTORS}
    return {name: means(conditions, name) | {"perturbations": count} for name, count in counts.items() if count}


def rows(conditions: list[Scored]) -> list[list[str]]:
    """The main scores of each predictor, under a header."""
    return [
        ["Predictor", "Perturbations", *(METRICS[metric] for metric in MAIN_METRICS)],
        *(
            [PREDICTORS[name], str(row["perturbations"]), *(figure(row.get(metric)) for metric in MAIN_METRICS)]
            for name, row in table(conditions).items()
        ),
    ]


def summary(evaluations: Sequence[Evaluation]) -> dict[str, Any]:
    """One variant's scores, over its folds."""
    conditions = [each for run in evaluations for each in run.conditions]

    def scores(conditions: list[Scored]) -> dict[str, Any]:
        rows = table(conditions)
        baselines = {name: rows.get(name) for name in evaluations[0].baselines}
        return {"model": rows.get(MODEL), "baselines": baselines, "ceiling": rows[CEILING]}

    result = compare(evaluations) if evaluations[0].has_model else None
    return {
        "format": FORMAT,
        "verdict": verdict(evaluations),
        "comparison": result and {"outcome": result.outcome, "gain": result.gain, "interval": result.interval},
        "best_baseline": {run.split: run.best_baseline for run in evaluations},
        "test": sorted({each.perturbation for each in conditions}),
        "genes": evaluations[0].genes,
        **scores(conditions),
        "groups": {name: scores(list(filter(test, conditions))) for name, test in groups(conditions).items()},
        "conditions": [each.model_dump(exclude={"same_as"}) for each in conditions],
        "notes": list(dict.fromkeys(note for run in evaluations for note in run.notes)),
    }

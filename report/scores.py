"""The report of a model's scores beside the baselines."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from ..perturb.comparison import by_variant, compare, confirmatory
from ..perturb.evaluation import CEILING, MODEL, Evaluation, averaged, by_perturbation, groups
from ..perturb.profile import FEATURES
from . import verdict as wording
from .drawing import BLUE, GREY, ORANGE, drawn
from .templates import write_page

MOST_ROWS = 45  # of a plot that names each perturbation
Series = dict[str, dict[str, float]]


def write_scores(path: Path, title: str, evaluations: Sequence[Evaluation], notes: Sequence[str] = ()) -> Path:
    """The verdict is about the first variant. Validation scores are shown only if there is no test."""
    variants = by_variant(evaluations)
    runs = next(iter(variants.values()), [])
    conditions = [each for run in runs for each in run.conditions]
    exploratory = {name for run in runs for name in run.exploratory}
    has_model = bool(runs) and runs[0].has_model
    parts = {"all": lambda _: True} | groups(conditions)
    series = {metric: _series(runs, metric) for metric in ("mse", "mse_top20", "pearson_delta")}
    return write_page(
        path,
        "scores.html",
        title=title,
        sentences=wording.sentences(evaluations),
        notes=list(dict.fromkeys([*notes, *(note for run in runs for note in run.notes)])),
        runs=runs,
        features=FEATURES[runs[0].modality] if runs else "",
        has_model=has_model,
        plots=[_plot(series[metric], wording.METRICS[metric], exploratory) for metric in ("mse", "mse_top20") if runs],
        tables={name: wording.table(list(filter(test, conditions))) for name, test in parts.items()},
        groups=[
            (name, compare(runs, "mse", test), compare(runs, "mse_top20", test))
            for name, test in parts.items()
            if has_model
        ],
        variants=[
            (name, compare(confirmatory(own) or own), compare(confirmatory(own) or own, "mse_top20"))
            for name, own in variants.items()
            if has_model and len(variants) > 1
        ],
        each_run=[(run, compare([run])) for own in variants.values() for run in own if has_model],
        kinds={each.perturbation: each.kind for each in conditions},
        cells=averaged((each.perturbation, each.cells) for each in conditions),
        de_genes=averaged((each.perturbation, each.de_genes) for each in conditions),
        series=series,
        exploratory=exploratory,
        wording=wording,
    )


def _series(runs: list[Evaluation], metric: str) -> Series:
    conditions = [each for run in runs for each in run.conditions]
    best = ((each.perturbation, each.scores[run.best_baseline][metric]) for run in runs for each in run.conditions)
    return {"best": averaged(best)} | {name: by_perturbation(conditions, name, metric) for name in (MODEL, CEILING)}


def _plot(series: Series, metric: str, exploratory: set[str]) -> str:
    if (rows := len(series["best"])) > MOST_ROWS:
        return _scatter(series, metric)
    height = 1.15 + 0.2 * rows
    return drawn(5.4, height, (0.32, 0.55 / height, 0.64, 1 - 0.9 / height))(_dots)(series, metric, exploratory)


def _dots(axes: Axes, series: Series, metric: str, exploratory: set[str]) -> None:
    names = sorted(series["best"], key=series["best"].__getitem__)
    rows = np.arange(len(names))
    if series[MODEL]:
        axes.hlines(
            rows, [series[MODEL][name] for name in names], [series["best"][name] for name in names], color="#d5dae0"
        )
    for key, label, style in (
        ("best", "Best baseline", {"marker": "o", "color": ORANGE, "markerfacecolor": "none", "markersize": 7.5}),
        (MODEL, "Model", {"marker": "o", "color": BLUE, "markersize": 4.5}),
        (CEILING, "Noise", {"marker": "|", "color": GREY, "markersize": 8}),
    ):
        if series[key]:
            axes.plot([series[key][name] for name in names], rows, linestyle="", label=label, clip_on=False, **style)
    labels = [(name if len(name) < 24 else f"{name[:22]}…") + " *" * (name in exploratory) for name in names]
    axes.set_yticks(rows, labels, fontsize=8)
    axes.set(xlabel=f"{metric} (lower is better)", xlim=(0, None), ylim=(-0.7, len(names) - 0.3))
    axes.locator_params(axis="x", nbins=5)
    axes.legend(frameon=False, ncols=3, loc="lower left", bbox_to_anchor=(-0.05, 1), handletextpad=0, columnspacing=1)


@drawn(5.4, 4.2, (0.16, 0.13, 0.8, 0.83))
def _scatter(axes: Axes, series: Series, metric: str) -> None:
    best = series["best"]
    if not series[MODEL]:
        axes.hist(list(best.values()), bins=30, color=ORANGE)
        axes.set(xlabel=f"{metric} of the best baseline", ylabel="Perturbations")
        return
    axes.plot(list(best.values()), [series[MODEL][name] for name in best], "o", color=BLUE, markersize=3, alpha=0.6)
    limits = (0, 1.05 * max(*best.values(), *series[MODEL].values()))
    axes.set(xlim=limits, ylim=limits)
    axes.axline((0, 0), slope=1, color=GREY, linewidth=1)
    axes.set(xlabel=f"{metric} of the best baseline", ylabel=f"{metric} of the model (better below the line)")

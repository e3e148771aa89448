"""A parameter against the outcome, as SVG."""

import io

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..outcomes.clinical import Label, Survival
from ..study.kernel import Array

LOW, HIGH = "#0072b2", "#d55e00"
STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "cellwright",
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def against_outcome(values: Array, unit: str, endpoint: Survival | Label, time_name: str) -> str:
    have = np.isfinite(values)
    with matplotlib.rc_context(STYLE):  # pyright: ignore[reportArgumentType]
        figure = Figure((4.6, 3.1), layout="constrained")
        axes = figure.subplots()
        if isinstance(endpoint, Survival):
            _survival_curves(axes, values[have], endpoint.time[have], endpoint.event[have])
            axes.set(xlabel=time_name, ylabel="Share without the event", ylim=(0, 1.02))
        else:
            _by_label(axes, values[have], endpoint.values[have], endpoint.levels)
            axes.set(xlabel=endpoint.name, ylabel=unit)
        text = io.StringIO()
        figure.savefig(text, format="svg", metadata={"Date": None, "Creator": None, "Format": None, "Type": None})
    return text.getvalue()[text.getvalue().index("<svg") :]


def kaplan_meier(time: Array, event: Array) -> tuple[Array, Array]:
    """Each distinct time, and the share that is still without the event just after it."""
    times, place, leaving = np.unique(time, return_inverse=True, return_counts=True)
    at_risk = len(time) - np.cumsum(leaving) + leaving
    return times, np.cumprod(1 - np.bincount(place, event) / at_risk)


def _survival_curves(axes: Axes, values: Array, time: Array, event: Array) -> None:
    cut = np.median(values)
    high = values > cut if cut < values.max() else values >= cut
    for name, members, colour in (("Lower", ~high, LOW), ("Higher", high, HIGH)):
        times, share = kaplan_meier(time[members], event[members])
        label = f"{name} values (n = {members.sum()})"
        axes.step([0, *times], [1, *share], where="post", color=colour, label=label)
        censored = np.isin(times, time[members & ~event])
        axes.plot(times[censored], share[censored], "|", color=colour, markersize=5)
    axes.legend(frameon=False)


def _by_label(axes: Axes, values: Array, labels: Array, levels: list[str]) -> None:
    jitter = np.random.default_rng(0).uniform(-0.12, 0.12, len(values)) if levels else 0
    axes.plot(labels + jitter, values, "o", color=LOW, markersize=4, alpha=0.7)
    for place in np.unique(labels) if levels else ():
        axes.hlines(values[labels == place].mean(), place - 0.25, place + 0.25, color=HIGH)
    if levels:
        axes.set_xticks(range(len(levels)), levels)

"""A study's statistics as SVG."""

from collections.abc import Mapping, Sequence
from textwrap import fill, shorten

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FormatStrFormatter, LogLocator, MaxNLocator, NullLocator

from ..outcomes.association import Association
from ..outcomes.endpoints import Label, Survival
from ..study.kernel import Array
from .drawing import BLUE, GREY, ORANGE, drawn


@drawn(4.8, 3.6, (0.17, 0.31, 0.79, 0.66))
def survival_curves(axes: Axes, values: Array, endpoint: Survival, cut: float | None = None) -> None:
    """Split at the median, unless a cut is given."""
    have = np.isfinite(values)
    values, time, event = values[have], endpoint.time[have], endpoint.event[have]
    middle = np.median(values)
    high = values >= cut if cut is not None else values > middle if middle < values.max() else values >= middle
    ticks = [tick for tick in MaxNLocator(6).tick_values(0, time.max()) if 0 <= tick <= time.max()]
    along = axes.get_xaxis_transform()
    axes.text(-0.19, -0.25, "At risk", transform=axes.transAxes, color="#55616e")
    for row, name, members, colour in ((-0.33, "Lower", ~high, BLUE), (-0.41, "Higher", high, ORANGE)):
        times, share = kaplan_meier(time[members], event[members])
        axes.step([0, *times], [1, *share], where="post", color=colour, label=f"{name} values")
        censored = np.isin(times, time[members & ~event])
        axes.plot(times[censored], share[censored], "|", color=colour, markersize=5)
        axes.text(-0.19, row, name, transform=axes.transAxes, color=colour)
        for tick in ticks:
            axes.text(tick, row, str((time[members] >= tick).sum()), transform=along, ha="center", color=colour)
    axes.legend(frameon=False, loc="upper right" if event.mean() > 0.5 else "lower left")
    axes.set(xlabel=endpoint.name, ylabel="Share without the event", ylim=(0, 1.02), xticks=ticks)


def kaplan_meier(time: Array, event: Array) -> tuple[Array, Array]:
    """Each distinct time, and the share that is still without the event just after it."""
    times, place, leaving = np.unique(time, return_inverse=True, return_counts=True)
    at_risk = len(time) - np.cumsum(leaving) + leaving
    return times, np.cumprod(1 - np.bincount(place, event) / at_risk)


@drawn(4.8, 3.6, (0.17, 0.15, 0.79, 0.8))
def by_label(axes: Axes, values: Array, label: Label, unit: str) -> None:
    values, labels = values[np.isfinite(values)], label.values[np.isfinite(values)]
    jitter = np.random.default_rng(0).uniform(-0.12, 0.12, len(values)) if label.levels else 0
    axes.plot(labels + jitter, values, "o", color=BLUE, markersize=4, alpha=0.7)
    for place in np.unique(labels) if label.levels else ():
        axes.hlines(values[labels == place].mean(), place - 0.25, place + 0.25, color=ORANGE)
    if label.levels:
        axes.set_xticks(range(len(label.levels)), label.levels)
    axes.set(xlabel=label.name, ylabel=unit)


@drawn(4.2, 4, (0.15, 0.13, 0.81, 0.83))
def volcano(axes: Axes, rows: Sequence[Association], endpoint: Survival | Label) -> None:
    for found, colour, name in ((False, GREY, "Other"), (True, ORANGE, "Finding")):
        points = np.array([(row.effect, -np.log10(row.p)) for row in rows if row.found == found]).reshape(-1, 2)
        axes.plot(*points.T, "o", color=colour, markersize=4, alpha=0.8, label=f"{name} ({len(points):,})")
    axes.legend(frameon=False)
    axes.set(ylabel="−log₁₀ p")
    _effect_axis(axes, endpoint)


@drawn(6.6, 4, (0.58, 0.13, 0.4, 0.83))
def forest(axes: Axes, rows: Sequence[Association], titles: Mapping[str, str], endpoint: Survival | Label) -> None:
    for place, row in enumerate(rows):
        colour = ORANGE if row.found else GREY
        axes.plot([row.ci_low, row.ci_high], [place, place], color=colour)
        axes.plot(row.effect, place, "s", color=colour, markersize=5)
    axes.set_yticks(
        range(len(rows)), [fill(shorten(titles[row.parameter], 110, placeholder="…"), 58) for row in rows], size=8
    )
    axes.set_ylim(len(rows) - 0.5, -0.5)
    _effect_axis(axes, endpoint)


def _effect_axis(axes: Axes, endpoint: Survival | Label) -> None:
    timed = isinstance(endpoint, Survival)
    axes.axvline(int(timed), color=GREY, linewidth=0.8)
    if timed:
        axes.set_xscale("log")
        low, high = axes.get_xlim()
        steps = (1, 1.5, 2, 3, 5, 7) if high < 10 * low else (1, 2, 5) if high < 300 * low else (1,)
        axes.xaxis.set(
            major_locator=LogLocator(subs=steps), minor_locator=NullLocator(), major_formatter=FormatStrFormatter("%g")
        )
    axes.set_xlabel(shorten(endpoint.effect_name[0].upper() + endpoint.effect_name[1:], 60, placeholder="…"))


@drawn(4.8, 3.6, (0.02, 0.02, 0.78, 0.96))
def heat_map(axes: Axes, picture: Array, extent: Sequence[float], boxes: Array, values: Array, unit: str) -> None:
    """The patches' values over a picture of their slide, which spans `extent`: left, right, bottom and top."""
    lefts, tops = np.unique(boxes[:, 0]), np.unique(boxes[:, 1])
    xs, ys = np.unique([*lefts, *boxes[:, 2]]), np.unique([*tops, *boxes[:, 3]])
    grid = np.full((len(ys) - 1, len(xs) - 1), np.nan)
    grid[np.searchsorted(ys, boxes[:, 1]), np.searchsorted(xs, boxes[:, 0])] = values
    axes.imshow(picture.mean(axis=2), "gray", extent=tuple(extent), vmin=0, vmax=255)  # pyright: ignore
    mesh = axes.pcolormesh(xs, ys, grid, cmap="viridis", alpha=0.65, rasterized=True)
    axes.figure.colorbar(mesh, axes.figure.add_axes((0.82, 0.15, 0.03, 0.7)), label=unit)  # pyright: ignore
    axes.set_axis_off()

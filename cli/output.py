"""What the terminal shows: progress on standard error, results on standard output, and no library's noise."""

import logging
import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table

from ..study.progress import console
from ..study.terminal import printable

if TYPE_CHECKING:
    from ..agents.estimate import Line
    from ..study.records import Run
    from ..study.settings import Settings
    from ..tasks.results import Results

LISTED = 10
OUT = Console(highlight=False, markup=False, emoji=False, width=None if sys.stdout.isatty() else 140)

os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")


def show(*lines: str, flush: bool = False) -> None:
    print(*map(printable, lines), sep="\n", flush=flush)


def say(text: str) -> None:
    console.print(printable(text))


class _Progress(logging.Handler):
    """A warning is shown once, though both a command and its flow check the input."""

    warned: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (text := record.getMessage()) not in self.warned:
            say(text)
        if record.levelno >= logging.WARNING:
            self.warned.add(text)


logging.getLogger("cellwright").addHandler(_Progress())
logging.getLogger("cellwright").setLevel(logging.INFO)


def funnel(run: "Run") -> None:
    from ..report.funnel import funnel

    rows = [
        (s.name, s.left, f"{s.calls:,}", f"{s.prompt_tokens + s.reply_tokens:,}", f"{s.usd:.2f}", f"{s.seconds:.0f}")
        for s in funnel(run)
    ]
    table(console, ["Stage", "Left", "Calls", "Tokens", "US$", "Seconds"], rows)


def results(results: "Results") -> None:
    from ..report import wording

    run, analysis = results.run, results.analysis
    show(*wording.verdict(run, analysis, results.looks))
    if ranking := wording.ranking(run, analysis):
        table(OUT, ranking[0], ranking[1:])
    stated = [
        f"{cut.parameter} at or above {cut.cut:g}: hazard ratio {wording.effect(cut)}, p = {wording.number(cut.p)}"
        for cut in (analysis.cuts if analysis else ())
        if cut.chosen == "stated"
    ]
    show(*stated, f"Report: {results.report}")


def confirmation(results: "Results") -> None:
    from ..report import wording

    show(*wording.verdict(results.run, results.analysis, results.looks))
    for look in results.looks[-1:]:
        rows = [
            (
                t.title,
                *map(wording.effect, (t.explored, t.result)),
                wording.number(t.p_holm),
                "yes" if t.confirmed else "no",
            )
            for t in look.trials
        ]
        table(OUT, [f"Look {look.number}, {look.status}", "Explored", "Here (95% CI)", "Holm's p", "Held"], rows)
    show(f"Report: {results.report}")


def setbacks(results: "Results", *, of_ideas: bool = False) -> None:
    """What a person asked for and did not get, and whatever failed."""
    from ..wsi.specs import parse

    run = results.run
    own = {measure.name for measure in run.measures if measure.source == "person"} - set(run.failures)
    ideas = [
        idea
        for idea in run.ideas * of_ideas
        if idea.status == "failed" or (idea.source == "person" and idea.status != "coded")
    ]
    every = [
        *([f"{name}: {reason}"] for name, reason in run.failures.items()),
        *(
            [f'Idea {idea.idea_number}, "{idea.wording}", {idea.status}: {idea.reason}']
            + [f"  Closest {number}: {parse(spec).title}" for number, spec in enumerate(idea.closest, 1)]
            for idea in ideas
        ),
        *(
            [f"{each.parameter} excluded: {each.reason}"]
            for each in run.parameters
            if each.measure in own and each.reason
        ),
    ]
    for lines in every[:LISTED]:
        show(*lines)
    if len(every) > LISTED:
        show(f"The report lists {len(every) - LISTED} more.")
    if any(idea.closest for idea in ideas):
        show(
            f"To use one of the closest, set its `pick` in {results.report.parents[1] / 'choices.toml'} and run again."
        )


def estimate(lines: list["Line"], settings: "Settings") -> None:
    rows = [(each.stage, each.model, *(f"{n:,}" for n in each[2:5]), f"{each.usd:.2f}") for each in lines]
    totals = [sum(each[column] for each in lines) for column in range(2, 6)]  # pyright: ignore
    rows.append(("In all", "", *(f"{n:,}" for n in totals[:3]), f"{totals[3]:.2f}"))
    table(OUT, ["Stage", "Model", "Calls", "Tokens in", "Tokens out", "US$"], rows)
    print("This assumes that every idea passes at its first attempt. Repairs and a model's reasoning add to it.")
    if totals[3]:
        print(f"A run stops before it passes its budget of ${settings.limits.budget_usd:g}.")
    if totals[3] and any(None in (each.usd_per_million_in, each.usd_per_million_out) for each in settings.models):
        print("Prices are assumed. Set usd_per_million_in and usd_per_million_out to your model's.")


def verdicts(verdicts: dict[str, dict[str, Any]]) -> None:
    for name, verdict in verdicts.items():
        show(f"{name}: {'verified' if verdict['verified'] else 'NOT VERIFIED'}")
        for probe, finding in (verdict["probes"] or {"trial": verdict["reason"]}).items():
            show(f"  {probe:12} {finding}")


def table(to: Console, header: list[str], rows: Sequence[Sequence[str]]) -> None:
    drawn = Table(*map(printable, header), box=box.SIMPLE_HEAD)
    for row in rows:
        drawn.add_row(*map(printable, row))
    to.print(drawn, soft_wrap=False)

"""What the terminal shows: progress on standard error, results on standard output, and no library's noise."""

import logging
import os
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table

from ..study.progress import console

if TYPE_CHECKING:
    from ..tasks.results import Results

RANKED = 8
LISTED = 10

os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
os.environ.setdefault("PREFECT_SERVER_LOGGING_LEVEL", "CRITICAL")


def say(text: str) -> None:
    console.print(printable(text))


def printable(text: str) -> str:
    """Files' and models' text must not steer the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


class _Progress(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


logging.getLogger("cellwright").addHandler(_Progress())
logging.getLogger("cellwright").setLevel(logging.INFO)


def results(results: "Results") -> None:
    from ..report import wording

    out = Console(highlight=False, markup=False, emoji=False)
    out.width = out.width if out.is_terminal else 140
    run, analysis = results.run, results.analysis
    print(f"\n{printable(wording.headline(run, analysis))}")
    if analysis and analysis.associations:
        table = Table("Parameter", f"{printable(analysis.effect)} (95% CI)", "p", "q", "Direction", box=box.SIMPLE_HEAD)
        titles = {parameter.parameter: parameter.title for parameter in run.parameters}
        for row in analysis.associations[:RANKED]:
            entries = titles[row.parameter], wording.effect(row), wording.number(row.p), wording.number(row.q)
            table.add_row(*map(printable, (*entries, row.note or row.direction)), style="bold" if row.found else None)
        out.print(table)
    print(f"Report: {results.report}")

    own = {measure.name for measure in run.measures if measure.source == "person"}
    setbacks = [f"{name}: {reason}" for name, reason in run.failures.items()]
    setbacks += [
        f'Idea {idea.idea_number}, "{idea.wording}", {idea.status}: {idea.reason}'
        for idea in run.ideas
        if idea.status == "failed" or (idea.source == "person" and idea.status != "coded")
    ]
    setbacks += [
        f"{p.parameter} excluded: {p.reason}"
        for p in run.parameters
        if p.measure in own - set(run.failures) and p.reason
    ]
    for line in setbacks[:LISTED] + [f"The report lists {len(setbacks) - LISTED} more."] * (len(setbacks) > LISTED):
        print(printable(line))


def facts(facts: dict[str, Any]) -> None:
    for name, value in facts.items():
        if isinstance(value, dict):
            value = ", ".join(f"{key} {count:,}" for key, count in value.items())
        elif isinstance(value, list):
            value = ", ".join(map(str, value))
        elif isinstance(value, float):
            value = f"{value:.6g}"
        print(printable(f"{name:14} {'–' if value in (None, '') else value}"))

"""The sentences and numbers that the report, the terminal and Prefect share."""

import math
from typing import Protocol

from ..outcomes.analysis import Analysis
from ..outcomes.association import Association
from ..outcomes.confirmation import Look, trials_of
from ..outcomes.endpoints import LEVEL, Outcomes, Survival
from ..study.records import Run

RANKED = 8


class Estimate(Protocol):
    @property
    def effect(self) -> float: ...
    @property
    def ci_low(self) -> float: ...
    @property
    def ci_high(self) -> float: ...


def number(value: float) -> str:
    return "–" if math.isnan(value) else f"{value:.2g}" if abs(value) < 0.1 or abs(value) >= 1e4 else f"{value:.2f}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def effect(estimate: Estimate) -> str:
    low, high = estimate.ci_low, estimate.ci_high
    return number(estimate.effect) + ("" if math.isnan(low) else f" ({number(low)} to {number(high)})")


def reading(row: Association) -> str:
    """A direction that may well be chance is not put into words."""
    return row.note or (row.direction if row.p < LEVEL else "no clear association")


def verdict(run: Run, analysis: Analysis | None, looks: list[Look]) -> list[str]:
    """What was found and in how many patients, and then how sure it is."""
    if not analysis:
        return [
            f"{len(run.verified)} of {len(run.parameters)} parameters were verified. "
            "None has been tested against an outcome."
        ]
    if not analysis.tested:
        return ["No parameter could be tested."]
    return [
        " ".join(_found(analysis, outcomes) for outcomes in analysis.endpoints.values()),
        _sureness(run, analysis, looks),
    ]


def ranking(run: Run, analysis: Analysis | None) -> list[list[str]]:
    """The best few, under a header."""
    if not (analysis and analysis.associations):
        return []
    titles, several = {each.parameter: each.title for each in run.parameters}, len(analysis.endpoints) > 1
    rows = [
        [
            titles[row.parameter] + f" [{row.endpoint}]" * several,
            *(effect(row), number(row.p), number(row.q)),
            " ".join(filter(None, [reading(row), row.flags and f"({row.flags})"])),
        ]
        for row in analysis.associations[:RANKED]
    ]
    kinds = {outcomes.endpoint.effect_name for outcomes in analysis.endpoints.values()}
    return [["Parameter", f"{kinds.pop() if len(kinds) == 1 else 'effect'} (95% CI)", "p", "q", "Reading"], *rows]


def _found(analysis: Analysis, outcomes: Outcomes) -> str:
    endpoint = outcomes.endpoint
    rows = [row for row in analysis.associations if row.endpoint == endpoint.name and not math.isnan(row.p)]
    found, timed = sum(row.found for row in rows), isinstance(endpoint, Survival)
    outcome = "the time to the event" if timed and len(analysis.endpoints) == 1 else endpoint.name
    events = f" with {endpoint.events:,} events" * timed
    subject = f"{found or 'None'} of {len(rows):,} parameters {'are' if found > 1 else 'is'}"
    if len(rows) == 1:
        subject = f"The one parameter is{'' if found else ' not shown to be'}"
    whom = f"{len(outcomes):,} patients{events}"
    return f"{subject} associated with {outcome} (false discovery rate {LEVEL:.0%}), in {whom}."


def _sureness(run: Run, analysis: Analysis, looks: list[Look]) -> str:
    endpoint, sentences = analysis.outcomes.endpoint, []
    if analysis.adaptive:
        sentences.append(
            "The agents were told which ideas scored well, so these q-values and the cross-validation are not "
            "evidence. Only the confirmation counts."
        )
    for look in (look for look in looks if not look.exploratory or look is looks[-1]):
        held, patients = sum(trial.confirmed for trial in look.trials), max(trial.result.n for trial in look.trials)
        later = f"Look {look.number} is exploratory, since its patients had been seen"
        sentences.append(
            f"{later if look.exploratory else 'Confirmation'}: {held or 'none'} of {len(look.trials)} shortlisted "
            f"held in {look.cohort} (n = {patients}), under Holm's correction."
        )
        if untested := sum(math.isnan(trial.result.p) for trial in look.trials):
            sentences.append(f"{untested} could not be tested there.")
    first = [look for look in looks if not look.exploratory]
    if looks and (others := sum(not trials_of(row, run, analysis, first) for row in analysis.findings)):
        sentences.append(
            f"Exploratory, since no first look has tested them as they stand: {counted(others, 'finding')}."
        )
    if not looks and analysis.held_out:
        sentences.append(
            f"This is exploratory until confirmed: {len(analysis.held_out):,} patients are held out, "
            "unseen, for `cellwright confirm`."
        )
    elif not looks:
        sentences.append(
            "This is exploratory: nothing has been confirmed on other patients. The smallest "
            f"{endpoint.effect_name} that this cohort would detect four times in five is about "
            f"{number(endpoint.detectable(analysis.tested))}."
        )
    return " ".join(sentences)

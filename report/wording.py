"""The sentences and numbers that the report and the terminal share."""

import math

from ..outcomes.analysis import Analysis
from ..outcomes.association import FALSE_DISCOVERY_RATE, Association
from ..outcomes.clinical import Survival
from ..study.records import Run


def number(value: float) -> str:
    return "–" if math.isnan(value) else f"{value:.2g}" if abs(value) < 0.1 or abs(value) >= 1e4 else f"{value:.2f}"


def effect(association: Association) -> str:
    low, high = association.ci_low, association.ci_high
    return number(association.effect) + ("" if math.isnan(low) else f" ({number(low)} to {number(high)})")


def headline(run: Run, analysis: Analysis | None) -> str:
    if not analysis:
        verified = sum(parameter.verified for parameter in run.parameters)
        return f"{verified} of {len(run.parameters)} parameters were verified. None has been tested against an outcome."
    tested = sum(not math.isnan(association.p) for association in analysis.associations)
    if not tested:
        return "No parameter could be tested."
    endpoint, found = analysis.outcomes.endpoint, len(analysis.findings)
    outcome = "the time to the event" if isinstance(endpoint, Survival) else endpoint.name
    events = f" with {endpoint.event.sum()} events" if isinstance(endpoint, Survival) else ""
    return (
        f"{found or 'None'} of {tested} parameters {'are' if found > 1 else 'is'} associated with {outcome} "
        f"(false discovery rate {FALSE_DISCOVERY_RATE:.0%}), in {len(analysis.outcomes.patients)} patients{events}."
    )

"""The model-design track, from data and a question to an approved script."""

from functools import partial
from typing import Any

from prefect import pause_flow_run, suspend_flow_run
from prefect.input import RunInput

from ..agents.team import Team
from ..perturb.screen import Screen
from ..study import gates
from ..study.design import Design
from ..study.markdown import escaped
from ..study.plan import read_plan
from ..tasks import artifacts, gating
from ..tasks.debating import literature
from ..tasks.planning import Planning, show_gate
from ..tasks.scripting import write_script
from . import preflight_design
from .debate import debate
from .naming import flow_of

WEEK_SECONDS = 7 * 24 * 3600


class Verdict(RunInput):
    decision: gates.Decision
    comment: str = ""
    name: str = ""


@flow_of("design", "out")
def design(data: str, task: str, out: str, unattended: bool = False, wait: bool = False) -> list[str]:
    """Analyses the data, debates a plan and writes its script. A person approves each of the two.

    Args:
        data: An .h5ad file of perturbed cells.
        task: The question, in your own words.
        out: The folder in which the design is kept. It may hold a `design.toml`.
        unattended: Whether to approve the plan and the script unread. That is recorded.
        wait: Whether to wait at each gate for an answer in the Prefect UI. Otherwise the run ends there.
    """
    opened, screen = preflight_design.for_design(data, task, out)
    while (gate := advance(opened, screen)).decision is None and (unattended or wait):
        if unattended:
            with opened.writing():
                gates.answer(opened, gate, "approve", unattended=True)
        else:
            ask(opened, gate)
    artifacts.publish(f"status {opened.folder.name}", status := gating.status(opened))
    return status


def advance(design: Design, screen: Screen) -> gates.Gate:
    """Does whatever comes before the next gate."""
    team = Team(design)
    with design.writing():
        if (planning := Planning(design, screen, team)).due:
            design.begin_plan()
            with literature(design) as search:
                sources = planning.read_up(search)
            analysis = planning.analyse(sources)
            panel = planning.panel(analysis, sources)
            planning.write_plan(analysis, panel, debate(panel, planning.earlier_debate))
        design.keep_inputs()  # only now, so that they are always those of the plan
        if (gate := gates.gate(design, "plan")) and gate.decision == "approve":
            write_script(design, screen, read_plan(design), team, gating.comments(design, "script"))
        return show_gate(design)


def ask(design: Design, gate: gates.Gate) -> None:
    """A deployed run is suspended, which frees its worker. Resumed, it starts again, and soon gets here."""
    text = f"The {gate.name} in {design.folder} awaits your decision. It is among this run's artifacts."
    form = Verdict.with_initial_data(description=escaped(text))
    key = f"{gate.name}-{gate.hash[:16]}-{len(gates.answers(design))}"
    stop: Any = suspend_flow_run if artifacts.is_deployed() else partial(pause_flow_run, timeout=WEEK_SECONDS)
    verdict: Verdict = stop(form, key=key)
    with design.writing():
        if gates.current(design) == gate:  # or else it was edited, or answered from the shell, meanwhile
            gates.answer(design, gate, verdict.decision, verdict.comment, verdict.name or "someone in the Prefect UI")

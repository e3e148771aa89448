"""Review and refinement. Where a small model cannot do a role, rules do, and the record says so."""

import contextlib
from collections.abc import Sequence
from typing import Any, Literal

from pydantic import create_model

from ..study.attempts import Failure
from ..study.records import FILE, RULES, Idea
from ..wsi import specs
from ..wsi.spark.contract import cell_type_code
from ..wsi.specs import Spec
from ..wsi.vocabulary import Vocabulary
from ..wsi.wording import Reader
from .spec_replies import available_data, one_of
from .team import Reply, Step, Team

PERSON = "a person"
ASKS_FOR = {
    "density": "density",
    "fraction": "fraction",
    "ratio": "ratio",
    "nearest_distance": "distance",
    "share_with_neighbour": "fraction",
    "neighbour_count": "count",
    "mixing": "mixing score",
}


class Refinement(Reply):
    decision_refinement: Literal["feasible", "not feasible"]
    decision_refinement_clarification: str
    implementation_steps: list[str]


def review(team: Team, reader: Reader, picks: dict[str, Spec], idea: Idea, failures: Sequence[Failure]) -> Idea:
    """Rejects an idea that needs data which the cohort lacks, or that has not the required number of cell types."""
    wording, by, closest = idea.statement, RULES, []
    if spec := specs.parse(idea.spec) if idea.spec else picks.get(wording):
        reason, classes = None, spec.classes([*spec.cells, *getattr(spec, "other", ())])
    elif idea.rejection == "yes":
        reason, classes, by = idea.rejection_reason or "Its file marks it as rejected.", [], FILE
    elif team.capable("reviewer"):
        fields = {
            "rejection_reason": str,
            "rejection": Literal["yes", "no"],
            "classes": list[one_of(reader.vocabulary.classes)],
        }
        reply: Any = create_model("Review", __base__=Reply, **fields)
        verdict = team.ask(
            Step("reviewer", "review", reply, {"data": available_data(reader.vocabulary), "idea": idea}), failures
        )
        reason = (verdict.rejection_reason or "No reason was given.") if verdict.rejection == "yes" else None
        classes, by = verdict.classes, team.model("reviewer")
    else:
        reason, closest = reader.missing_data(wording), [each.model_dump() for each in reader.read(wording).closest]
        named = (name for tag in reader.tags(wording) if tag.kind == "NAME" for name in tag.classes)
        classes = [member for name in named for member in reader.vocabulary.groups.get(name, [name])]
    classes, required = sorted(set(classes)), team.study.settings.generation.cell_types
    if not reason and required and len(classes) != required:
        reason, closest = f"It is about {len(classes)} cell types, and generation.cell_types requires {required}.", []
    facts = {"classes": classes, "cell_type_code": cell_type_code(classes, reader.tagger) or idea.cell_type_code}
    if reason:
        return idea.stopped(
            "review", by, "rejected", reason, rejection="yes", rejection_reason=reason, closest=closest, **facts
        )
    return idea.after("review", by, rejection="no", **facts)


def refine(team: Team, reader: Reader, picks: dict[str, Spec], idea: Idea, failures: Sequence[Failure]) -> Idea:
    """Settles how an idea is to be computed, or declines it."""
    if idea.spec:
        return _as_spec(idea, specs.parse(idea.spec), RULES)
    if picked := picks.get(idea.statement):
        return _as_spec(idea, picked, PERSON, "Picked from the closest definitions.")
    if not (team.capable("refiner") and team.capable("coder")):
        return _read(team, reader, idea, failures)
    facts, by = {"data": available_data(reader.vocabulary), "idea": idea}, team.model("refiner")
    reply = team.ask(Step("refiner", "plan", Refinement, facts), failures)
    if reply.decision_refinement != "feasible":
        return _declined(idea, by, reply.decision_refinement_clarification or "No reason was given.", ())
    return idea.after(
        "refine", by, "", **reply.model_dump() | {"implementation_steps": _numbered(reply.implementation_steps)}
    )


def _read(team: Team, reader: Reader, idea: Idea, failures: Sequence[Failure]) -> Idea:
    """Rules read the wording as a spec. Where its names would fit another basic kind, the model may veto."""
    wording, by = idea.statement, team.model("refiner")
    spec, reason, closest = reader.read(wording)
    if not spec:
        return _declined(idea, RULES, reason, closest)
    if spec.kind not in ASKS_FOR or len(options := _could_ask_for(spec, reader.vocabulary)) == 1:
        return _as_spec(idea, spec, RULES)
    reply = create_model("Choice", __base__=Reply, asks_for=(one_of(options), ...))
    chosen = team.ask(Step("refiner", "classify", reply, {"idea": wording}), failures).model_dump()["asks_for"]
    if chosen != ASKS_FOR[spec.kind]:
        return _declined(
            idea, by, f'Rules read it as "{spec.title}", but the model thinks that it asks for a {chosen}.', closest
        )
    return _as_spec(idea, spec, RULES, f"{by} agreed on its kind.")


def _could_ask_for(spec: Spec, vocabulary: Vocabulary) -> list[str]:
    named = {name: value for name, value in spec.model_dump(exclude={"kind", "statistic"}).items() if value}
    possible = set()
    for name, asks_for in ASKS_FOR.items():
        with contextlib.suppress(ValueError):
            specs.KINDS[name].model_validate(named).resolve(vocabulary)
            possible.add(asks_for)
    return sorted(possible)


def _as_spec(idea: Idea, spec: Spec, by: str, note: str = "") -> Idea:
    steps = _numbered(spec.body())
    return idea.after(
        "refine", by, note, spec=spec.model_dump(), decision_refinement="feasible", implementation_steps=steps
    )


def _declined(idea: Idea, by: str, reason: str, closest: Sequence[Spec]) -> Idea:
    decision = {"decision_refinement": "not feasible", "decision_refinement_clarification": reason}
    return idea.stopped("refine", by, "declined", reason, closest=[each.model_dump() for each in closest], **decision)


def _numbered(steps: list[str]) -> dict[str, str]:
    return {f"implementation_step_{number}": step for number, step in enumerate(steps, 1)}

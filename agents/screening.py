"""Review, de-duplication and refinement. Where a small model cannot do a role, rules do, and the record says so."""

import contextlib
from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field, create_model

from ..study.attempts import Failure
from ..study.records import RULES, Idea
from ..wsi import specs
from ..wsi.specs import Spec
from ..wsi.vocabulary import Vocabulary
from .spec_replies import available_data, one_of
from .team import Reply, Step, Team
from .wording import Reader, Unreadable

MOST_SIMILARITY = 8
ASKS_FOR = {
    "density": "density",
    "fraction": "fraction",
    "ratio": "ratio",
    "nearest_distance": "distance",
    "share_with_neighbour": "fraction",
    "neighbour_count": "count",
    "mixing": "mixing score",
    "feature_summary": "cell feature",
}


class Review(Reply):
    rejection_reason: str
    rejection: Literal["yes", "no"]


class Likeness(Reply):
    most_similar_idea: int
    similarity_score: Annotated[int, Field(ge=1, le=10)]


class Refinement(Reply):
    decision_refinement: Literal["feasible", "not feasible"]
    decision_refinement_clarification: str
    implementation_steps: list[str]


def review(team: Team, reader: Reader, idea: Idea, failures: Sequence[Failure]) -> Idea:
    """Rejects an idea that needs data which the cohort lacks."""
    if idea.spec:
        return idea.after("review", RULES, "A spec can name only data that the cohort has.")
    if team.capable("reviewer"):
        facts = {"data": available_data(reader.vocabulary), "idea": idea}
        reply, by = team.ask(Step("reviewer", "review", Review, facts), failures), team.model("reviewer")
        reason = (reply.rejection_reason or "No reason was given.") if reply.rejection == "yes" else None
    else:
        reason, by = reader.missing_data(idea.analytical_methodological_implementation), RULES
    return idea.stopped("review", by, "rejected", reason) if reason else idea.after("review", by)


def without_repeats(ideas: list[Idea]) -> list[Idea]:
    """Marks each idea that has the same spec or the same words as an earlier one."""
    first: dict[str, Idea] = {}
    marked = []
    for idea in ideas:
        identity = (
            specs.parse(idea.spec).canonical if idea.spec else idea.analytical_methodological_implementation.casefold()
        )
        twin = first.setdefault(identity, idea) if idea.status == "open" else idea
        marked.append(idea if twin is idea else as_duplicate(idea, twin, RULES))
    return marked


def deduplicate(team: Team, idea: Idea, earlier: list[Idea], failures: Sequence[Failure]) -> Idea:
    """A person's idea is a duplicate only if it is the same: a model's sense of likeness does not overrule them."""
    if not earlier or idea.spec or idea.source == "person" or not team.capable("duplicate_judge"):
        return idea.after("de-duplicate", RULES)
    by_number, by = {other.idea_number: other for other in earlier}, team.model("duplicate_judge")

    def check(reply: Likeness) -> None:
        if reply.most_similar_idea not in by_number:
            raise ValueError("most_similar_idea must be the number of an earlier idea in the list.")

    reply = team.ask(Step("duplicate_judge", "compare", Likeness, {"idea": idea, "earlier": earlier}, check), failures)
    if reply.similarity_score > MOST_SIMILARITY:
        return as_duplicate(idea, by_number[reply.most_similar_idea], by)
    return idea.after(
        "de-duplicate", by, f"Nearest is idea {reply.most_similar_idea}, at {reply.similarity_score} of 10."
    )


def as_duplicate(idea: Idea, twin: Idea, by: str) -> Idea:
    return idea.stopped("de-duplicate", by, "duplicate", f"The same as idea {twin.idea_number}.")


def refine(team: Team, reader: Reader, idea: Idea, failures: Sequence[Failure]) -> Idea:
    """Settles how an idea is to be computed, or declines it."""
    if idea.spec:
        return idea.after("refine", RULES, implementation_steps=_numbered(specs.parse(idea.spec).body()))
    if not (team.capable("refiner") and team.capable("coder")):
        return _read(team, reader, idea, failures)
    facts, by = {"data": available_data(reader.vocabulary), "idea": idea}, team.model("refiner")
    reply = team.ask(Step("refiner", "plan", Refinement, facts), failures)
    if reply.decision_refinement != "feasible":
        return idea.stopped("refine", by, "declined", reply.decision_refinement_clarification or "No reason was given.")
    steps = _numbered(reply.implementation_steps)
    return idea.after("refine", by, reply.decision_refinement_clarification, implementation_steps=steps)


def _read(team: Team, reader: Reader, idea: Idea, failures: Sequence[Failure]) -> Idea:
    """Rules read the wording as a spec, and the model, which may veto but not choose, must agree on its kind."""
    wording, by = idea.analytical_methodological_implementation, team.model("refiner")
    try:
        spec = reader.read(wording)
    except Unreadable as error:
        return idea.stopped("refine", RULES, "declined", str(error))
    accepted = {"spec": spec.model_dump(), "implementation_steps": _numbered(spec.body())}
    options = sorted({ASKS_FOR[kind] for kind in _possible_kinds(spec, reader.vocabulary)})
    if len(options) == 1:
        return idea.after("refine", RULES, "No other kind of measure uses what it names.", **accepted)
    reply = create_model("Choice", __base__=Reply, asks_for=(one_of(options), ...))
    chosen = team.ask(Step("refiner", "classify", reply, {"idea": wording}), failures).model_dump()["asks_for"]
    if chosen != ASKS_FOR[spec.kind]:
        reason = f'Rules read it as "{spec.title}", but the model thinks that it asks for a {chosen}. Reword it.'
        return idea.stopped("refine", by, "declined", reason)
    return idea.after("refine", f"{RULES} and {by}", **accepted)


def _possible_kinds(spec: Spec, vocabulary: Vocabulary) -> list[str]:
    """The kinds that could use everything that the spec names."""
    named = {name: value for name, value in spec.model_dump(exclude={"kind", "statistic"}).items() if value}
    possible = []
    for name in ASKS_FOR:
        with contextlib.suppress(ValueError):
            specs.KINDS[name].model_validate(named).resolve(vocabulary)
            possible.append(name)
    return possible


def _numbered(steps: list[str]) -> dict[str, str]:
    return {f"implementation_step_{number}": step for number, step in enumerate(steps, 1)}

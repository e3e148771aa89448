"""De-duplication: by canonical spec first, then the nearest few by embedding, judged in one call."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import Field

from ..retrieval.embedding import SMALLER_MODEL, embed
from ..study.attempts import Failure
from ..study.errors import CellwrightError
from ..study.records import RULES, Idea
from ..wsi import specs
from .team import Reply, Step, Team

MOST_DETAILED = 20
SAME_CLASSES = 0.2  # added to the cosine, which by itself finds like wording about other cells
STAGE = "de-duplicate"


class Likeness(Reply):
    similarity_scores: list[Annotated[int, Field(ge=1, le=10)]]


def without_repeats(ideas: list[Idea]) -> list[Idea]:
    """Marks each idea that has the same spec or the same words as an earlier one."""
    first: dict[str, Idea] = {}
    marked = []
    for idea in ideas:
        identity = specs.parse(idea.spec).canonical if idea.spec else idea.statement.casefold()
        twin = first.setdefault(identity, idea) if idea.status in ("open", "coded") else idea
        marked.append(as_duplicate(idea, twin) if twin is not idea and idea.awaits(STAGE) else idea)
    return marked


def as_duplicate(idea: Idea, twin: Idea, stage: str = STAGE) -> Idea:
    trace = {"compared_with": [twin.idea_number], "similarity_scores": [10], "most_similar_idea": twin.idea_number}
    return idea.stopped(stage, RULES, "duplicate", f"The same as idea {twin.idea_number}.", **trace)


def rivals(team: Team, ideas: list[Idea]) -> dict[int, list[Idea]]:
    """For each idea that a model is to judge, the earlier ones that it is judged against.

    A person's idea is a duplicate only if it is the same: a model's sense of likeness does not overrule them.
    """
    standing = [idea for idea in ideas if idea.status in ("open", "coded")]
    judged = [
        place for place, idea in enumerate(standing) if idea.awaits(STAGE) and not idea.spec and idea.source == "agent"
    ]
    most = team.study.settings.generation.compare_with
    if not judged or not team.capable("duplicate_judge"):
        return {}
    if most == "all" or judged[-1] <= most:
        return {standing[place].idea_number: standing[:place] for place in judged}
    vectors = _embedded([idea.statement for idea in standing])
    about = np.array([str(idea.classes) for idea in standing])
    likeness = {
        place: vectors[:place] @ vectors[place] + SAME_CLASSES * (about[:place] == about[place]) for place in judged
    }
    nearest = {place: sorted(np.argsort(-scores)[:most]) for place, scores in likeness.items()}
    return {standing[place].idea_number: [standing[i] for i in places] for place, places in nearest.items()}


def judge(team: Team, rivals: dict[int, list[Idea]], idea: Idea, failures: Sequence[Failure]) -> Idea:
    if not (earlier := rivals.get(idea.idea_number)):
        return idea.after(STAGE, RULES)

    def check(reply: Likeness) -> None:
        if len(reply.similarity_scores) != len(earlier):
            raise ValueError(f"Give exactly {len(earlier)} scores, one for each earlier idea.")

    facts, by = (
        {"idea": idea, "earlier": earlier, "detailed": len(earlier) <= MOST_DETAILED},
        team.model("duplicate_judge"),
    )
    scores = team.ask(Step("duplicate_judge", "compare", Likeness, facts, check), failures).similarity_scores
    twin = earlier[int(np.argmax(scores))].idea_number
    trace = {
        "compared_with": [each.idea_number for each in earlier],
        "similarity_scores": scores,
        "most_similar_idea": twin,
    }
    if max(scores) > team.study.settings.generation.duplicate_threshold:
        return idea.stopped(STAGE, by, "duplicate", f"Like idea {twin}, at {max(scores)} of 10.", **trace)
    return idea.after(STAGE, by, **trace)


def _embedded(texts: list[str]) -> np.ndarray:
    try:
        return embed(SMALLER_MODEL, texts, "document")
    except CellwrightError as error:
        raise CellwrightError(f'{error} To do without {SMALLER_MODEL}, set generation.compare_with = "all".') from None

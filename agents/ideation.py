"""The idea agent: which ideas a study still lacks, and a capable model's proposals in its own words."""

from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from ..study import debate
from ..study.attempts import Failure
from ..study.files import digest
from ..study.records import Idea
from ..study.settings import Creativity
from ..wsi.vocabulary import Vocabulary
from .spec_replies import available_data
from .team import Reply, Step, Team

REMEMBERED_TITLES = 1000

Text = Annotated[str, Field(min_length=1)]


class Proposal(Reply):
    idea_title: Text
    cancer_type: str
    biological_hypothesis: Text
    analytical_methodological_implementation: Text
    estimated_complexity: Annotated[int, Field(ge=1, le=5)]
    parameter_type: str
    analysis_principle: str


class Proposals(Reply):
    ideas: Annotated[list[Proposal], Field(min_length=1)]


class Batch(NamedTuple):
    """One cycle at one level of creativity, and how many ideas it still lacks."""

    key: str
    level: Creativity
    cycle: int
    wanted: int
    best: Sequence[Idea] = ()  # in a closed loop, the ideas to build on
    plan: Sequence[debate.Proposal] = ()  # after a debate, the chosen proposal and then the others

    def fields(self, earlier: list[Idea], place: int = 0) -> dict[str, Any]:
        number = max((idea.idea_number for idea in earlier), default=0) + 1 + place
        counter = len({idea.batch for idea in earlier} | {self.key})
        labels = {"idea_quality": self.level, "cycle": self.cycle, "global_cycle_counter": counter}
        return {
            "idea_number": number,
            "idea_uid": digest(self.key, number)[:12],
            "source": "agent",
            "batch": self.key,
            "informed": [idea.wording for idea in self.best],
            **labels,
        }


def batches(team: Team, stored: list[Idea], plan: Sequence[debate.Proposal] = ()) -> list[Batch]:
    """What the study asks for and its database lacks. So a command repeats itself, and more come only on request."""
    settings, generation = team.study.settings, team.study.settings.generation
    asked = (
        settings.question,
        team.model("ideator"),
        settings.seed,
        generation.cell_types,
        *(each.summary for each in plan),
    )
    keys: dict[str, tuple[Creativity, int]] = {
        digest(asked, cycle, level): (level, cycle)
        for cycle in range(1, generation.cycles + 1)
        for level in generation.creativity
    }
    lacking = {key: generation.ideas_per_cycle - sum(idea.batch == key for idea in stored) for key in keys}
    return [Batch(key, *keys[key], wanted, plan=plan) for key, wanted in lacking.items() if wanted > 0]


def propose(
    team: Team,
    vocabulary: Vocabulary,
    batch: Batch,
    earlier: list[Idea],
    titles: list[str],
    failures: Sequence[Failure],
) -> list[Idea]:
    """A capable model's ideas. It is told the titles of all that came before."""
    cell_types = team.study.settings.generation.cell_types
    facts = {
        "count": batch.wanted,
        "level": batch.level,
        "cell_types": cell_types,
        "best": [idea.statement for idea in batch.best],
        "plan": batch.plan,
        "earlier": titles[-REMEMBERED_TITLES:],
    }
    step = Step("ideator", "propose", Proposals, context(team, vocabulary) | facts, varied=True)
    return [
        Idea(**batch.fields(earlier, place), **proposal.model_dump()).after("generate", team.model("ideator"))
        for place, proposal in enumerate(team.ask(step, failures, salt=len(earlier)).ideas[: batch.wanted])
    ]


def context(team: Team, vocabulary: Vocabulary) -> dict[str, Any]:
    return {"question": team.study.settings.question, "data": available_data(vocabulary)}

"""A round of a debate: the proposals in one wave of calls, and the reviews in a second."""

import logging
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, TypeVar

from ..agents import debate
from ..agents.prose import SOURCES, labelled
from ..agents.team import Team
from ..retrieval import Search, open_search
from ..study.debate import CRITIC, Round, Source, coordination_scores
from ..study.errors import CellwrightError
from ..study.workspace import Workspace
from . import artifacts, stage
from .repair import GaveUp, Job, run_stage

T = TypeVar("T")

log = logging.getLogger("cellwright")


def every_reply(team: Team[Any], name: str, jobs: list[Job[T]], context: object) -> list[T]:
    """For a stage that is nothing without any one of its agents."""
    replies = list[T]()
    for job, result in zip(jobs, run_stage(team, name, jobs, context), strict=True):
        if isinstance(result, GaveUp):
            raise CellwrightError(f"The {job.label} gave no usable reply. {result} Check the model, or try another.")
        replies.append(result)
    return replies


def literature(workspace: Workspace) -> AbstractContextManager[Search]:
    trace = workspace.results / "provenance.jsonl"
    return open_search(workspace.settings.literature, workspace.folder, workspace.cache, trace)


def read_up(team: Team[Any], search: Search, queries: list[str]) -> list[Source]:
    capable = team.capable("expert")
    passages = stage.run("search literature", partial(search.explore, queries, SOURCES[capable][0]))
    if not passages:
        log.warning("No literature was found, so the plan is ungrounded. See `cellwright literature --help`.")
    return labelled(passages, capable=capable)


class Panel:
    __slots__ = (
        "comments",
        "subject",
        "team",
    )  # with no __dict__, Prefect records only its name among a flow's parameters

    def __init__(self, team: Team[Any], subject: debate.Subject, comments: Sequence[str] = ()) -> None:
        self.team, self.subject, self.comments = team, subject, comments

    def round(self, earlier: list[Round]) -> Round:
        team, subject, number = self.team, self.subject, len(earlier) + 1
        experts, context = (
            list(subject.experts)[: team.study.settings.debate.max_experts],
            [subject.brief, self.comments],
        )
        drafts = [
            Job(
                f"{expert}, round {number},",
                [expert, number],
                partial(debate.propose, team, subject, expert, earlier, self.comments),
            )
            for expert in experts
        ]
        proposals = every_reply(team, "propose", drafts, context)
        for proposal in proposals:
            proposal.evidence = stage.run(f"evidence, round {number}", partial(subject.evidence, proposal.choices))
        verdicts = [
            Job(
                f"{each}, round {number},",
                [each, number],
                partial(debate.review, team, subject, each, proposals, number, self.comments),
            )
            for each in (*(experts if len(experts) > 1 else ()), CRITIC)
        ]
        reviews = [review for given in every_reply(team, "peer review", verdicts, context) for review in given]
        held = Round(
            number=number,
            proposals=proposals,
            reviews=reviews,
            scores=coordination_scores(earlier[-1].scores if earlier else {}, reviews),
        )
        headline = f"Round {number}: scores of {', '.join(f'{score:.2f}' for score in held.scores.values())}"
        log.info("%s", headline)
        rows = [[each.expert, f"{held.scores[each.expert]:.2f}", each.summary, each.evidence] for each in proposals]
        artifacts.publish(
            f"debate {team.study.folder.name}", [headline], [["Expert", "Score", "Proposal", "Evidence"], *rows]
        )
        return held

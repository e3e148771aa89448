"""The experts and the critic: what each is asked in a round, whatever the subject."""

import re
from collections.abc import Sequence
from typing import Any, Literal, Protocol

from pydantic import create_model

from ..study.attempts import Failure
from ..study.debate import CRITIC, Proposal, Review, Round, Source
from .prose import cited_in, citing, prose
from .team import Reply, Step, Team

Rating = Literal[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10]


class Subject(Protocol):
    """What a track brings to the debate."""

    experts: dict[str, str]  # and what each cares about
    brief: str
    sources: list[Source]

    def choices(self, capable: bool) -> dict[str, Any]:
        """The typed fields of a proposal, as `create_model` takes them."""
        ...

    def summary(self, choices: dict[str, Any]) -> str: ...

    def evidence(self, choices: dict[str, Any]) -> str:
        """What deterministic code can say of a proposal, for its reviewers."""
        ...


def propose(
    team: Team[Any],
    subject: Subject,
    expert: str,
    earlier: Sequence[Round],
    comments: Sequence[str],
    failures: Sequence[Failure],
) -> Proposal:
    """Drafts a proposal or, with the last round's reviews, revises it."""
    capable, last = team.capable("expert"), earlier[-1] if earlier else None
    rationale_field: dict[str, Any] = {"rationale": (prose(capable, "It should work because"), ...)}
    fields = subject.choices(capable) | rationale_field | citing(subject.sources, capable)
    facts = _shared(subject, expert, comments) | {
        "previous": last.proposals if last else [],
        "reviews": last.reviews_of(expert) if last else [],
    }

    told = " ".join([subject.brief, *comments])

    def cited(reply: Reply) -> list[str]:
        given = reply.model_dump()
        return cited_in([given["rationale"], *given.get("novel_parts", ())], subject.sources, told)

    step = Step(
        "expert", "propose", create_model("Proposal", __base__=Reply, **fields), facts, cited, True, _tokens(team)
    )
    choices = (reply := team.ask(step, failures, salt=len(earlier))).model_dump()
    rationale, citations = choices.pop("rationale"), sorted({*choices.pop("citations", ()), *cited(reply)})
    return Proposal(
        expert=expert, choices=choices, summary=subject.summary(choices), rationale=rationale, citations=citations
    )


def review(
    team: Team[Any],
    subject: Subject,
    reviewer: str,
    proposals: Sequence[Proposal],
    number: int,
    comments: Sequence[str],
    failures: Sequence[Failure],
) -> list[Review]:
    """Rates every proposal but the reviewer's own, in one call."""
    role = "critic" if reviewer == CRITIC else "expert"
    verdict = create_model(
        "Verdict",
        __base__=Reply,
        comment=(prose(team.capable(role), "Its main (strength|weakness) is"), ...),
        rating=(Rating, ...),
    )
    authors = {re.sub(r"\W", "_", each.expert): each.expert for each in proposals if each.expert != reviewer}
    reply = create_model("Reviews", __base__=Reply, **dict.fromkeys(authors, (verdict, ...)))  # pyright: ignore

    def check(reply: Reply) -> None:
        cited_in(
            (each["comment"] for each in reply.model_dump().values()),
            subject.sources,
            " ".join([subject.brief, *comments]),
        )

    step = Step(
        role,
        "review",
        reply,
        _shared(subject, reviewer, comments) | {"proposals": proposals},
        check,
        False,
        _tokens(team),
    )
    return [
        Review(reviewer=reviewer, expert=authors[key], rating=each["rating"] / 10, comment=each["comment"])
        for key, each in team.ask(step, failures, salt=number).model_dump().items()
    ]


def _shared(subject: Subject, speaker: str, comments: Sequence[str]) -> dict[str, Any]:
    about = {"brief": subject.brief, "sources": subject.sources, "comments": comments}
    return about | {"speaker": speaker, "concern": subject.experts.get(speaker)}


def _tokens(team: Team[Any]) -> int | None:
    return team.study.settings.debate.max_tokens_per_call

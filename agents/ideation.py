"""Ideas: proposed by the idea agent, or taken from a person's list by the list-formatting agent."""

import itertools
import random
import re
from collections.abc import Sequence
from operator import itemgetter
from typing import Annotated, Any

from pydantic import Field, create_model

from ..study.attempts import Failure
from ..study.errors import InputError
from ..study.records import Idea
from ..wsi import specs
from ..wsi.features import DIRECTIONAL
from ..wsi.specs.base import cells_words
from ..wsi.vocabulary import Vocabulary
from .spec_replies import ANYWHERE, available_data, one_of, spec_fields, to_spec
from .team import Reply, Step, Team

MOST_IDEAS = 10_000
LONGEST_IDEA = 2000
BASIC_LAPS = 4
CLASSLESS = (specs.Diversity, specs.CompartmentShare)
NEED_THRESHOLDS = (specs.PositiveShare, specs.HScore)  # which a model that sees no value could only guess
RADII_UM = (20, 30, 50)
FEATURES_OFFERED = 3  # offered all, a small model always picks the same one

Text = Annotated[str, Field(min_length=1)]
Sentence = Annotated[str, Field(pattern=r'^[A-Z]([^."`\\\n]|\.[0-9]){10,}\.$')]
Title = Annotated[str, Field(min_length=1, max_length=200)]


class Proposal(Reply):
    idea_title: Text
    biological_hypothesis: Text
    analytical_methodological_implementation: Text
    parameter_type: Text


class Proposals(Reply):
    ideas: Annotated[list[Proposal], Field(min_length=1)]


class Formatted(Reply):
    idea_title: Title


def frames(vocabulary: Vocabulary, count: int) -> list[Idea]:
    """Ideas for a small model to complete. Left free it repeats itself, so each has its kind and first class already.

    The basic kinds come first, for the commonest classes. No pair of kind and class comes twice before all have come
    once, and asking for more keeps the first ones.
    """
    kinds = [kind for kind in specs.kinds_for(vocabulary).values() if kind not in NEED_THRESHOLDS]
    populations = [*vocabulary.groups, *vocabulary.classes]
    laps = [
        (lap >= BASIC_LAPS or kind not in specs.BASIC, kind, "" if kind in CLASSLESS else population)
        for lap in range(len(populations))
        for kind, population in zip(kinds, itertools.cycle(populations[lap:] + populations[:lap]))
        if not kind.apart or _apart(population, vocabulary)
    ]
    pairs = dict.fromkeys(
        (kind.model_fields["kind"].default, cells) for _, kind, cells in sorted(laps, key=itemgetter(0))
    )
    return [
        Idea(
            idea_number=number, idea_title=f"{kind} {cells}", parameter_type=kind, cell_type_code=cells, source="agent"
        )
        for number, (kind, cells) in zip(range(1, count + 1), itertools.cycle(pairs))
    ]


def propose_spec(team: Team, vocabulary: Vocabulary, frame: Idea, failures: Sequence[Failure]) -> Idea:
    """A small model completes a spec and says why it might matter. The idea is titled by what is computed."""
    kind, cells = specs.KINDS[frame.parameter_type], frame.cell_type_code
    features = [feature for feature in vocabulary.features if feature not in DIRECTIONAL] or [""]
    counts_cells = kind in (specs.Density, specs.Fraction, specs.Ratio, specs.Diversity)
    narrowed = {
        "cells": one_of([cells]) if cells else None,
        "other": one_of(_apart(cells, vocabulary) or [cells]) if cells and kind is not specs.Fraction else None,
        "compartment": one_of([ANYWHERE, *vocabulary.compartments])
        if counts_cells and vocabulary.compartments
        else None,
        "region": one_of(vocabulary.compartments or [""]),
        "feature": one_of(random.Random(frame.idea_number).sample(features, min(len(features), FEATURES_OFFERED))),
        "radius_um": one_of(RADII_UM),
        "size": one_of(RADII_UM),
    }
    reply = create_model("Idea", __base__=Reply, **spec_fields(kind, narrowed), hypothesis=(Sentence, ...))
    names = {"cells": cells_words([cells] if cells else []), "other": "another class", "radius_um": "a radius"}
    facts = _context(team, vocabulary) | {
        "measurement": re.sub(r"`(\w+)`", lambda field: names[field[1]], kind.summary)
    }
    fields = team.ask(
        Step("ideator", "complete", reply, facts, varied=True), failures, salt=frame.idea_number
    ).model_dump()
    hypothesis = fields.pop("hypothesis")
    spec = to_spec(fields, vocabulary)
    return frame.after(
        "generate",
        team.model("ideator"),
        "Rules set the kind and the first class.",
        idea_title=spec.title,
        biological_hypothesis=hypothesis,
        analytical_methodological_implementation=spec.definition,
        spec=spec.model_dump(),
    )


def propose(
    team: Team, vocabulary: Vocabulary, earlier: list[Idea], count: int, failures: Sequence[Failure]
) -> list[Idea]:
    """A capable model's next cycle of ideas, in its own words."""
    facts = _context(team, vocabulary) | {"count": count, "earlier": [idea.idea_title for idea in earlier]}
    proposals = team.ask(Step("ideator", "propose", Proposals, facts, varied=True), failures).ideas[:count]
    return [
        Idea(idea_number=number, source="agent", **proposal.model_dump()).after("generate", team.model("ideator"))
        for number, proposal in enumerate(proposals, len(earlier) + 1)
    ]


def split_list(text: str) -> list[str]:
    """A person's ideas, word for word: numbered, on one line or several; bulleted; or one to a line."""
    text = re.sub(r"(?m)^\s*#.*$", "", text)
    marks = re.finditer(r"(?m)(^[ \t]*|(?<=\s))\(?(\d+)[.)](?:\s+|(?=[^\W\d]))", text)
    starts: list[re.Match[str]] = []
    for mark in marks:  # within a line, only the next number starts an idea: "within 30. Then" does not
        if (
            mark.start() == 0
            or text[mark.start() - 1] == "\n"
            or int(mark[2]) == (int(starts[-1][2]) if starts else 0) + 1
        ):
            starts.append(mark)
    starts = starts or list(re.finditer(r"(?m)^[ \t]*[-*•–]\s+", text)) or list(re.finditer(r"(?m)^", text))
    opening = text[: starts[0].start()].strip()
    ends = [mark.start() for mark in starts[1:]] + [len(text)]
    items = [
        "" if opening.endswith(":") else opening,
        *(text[mark.end() : end] for mark, end in zip(starts, ends, strict=True)),
    ]
    ideas = [" ".join(item.split()) for item in items if item.strip()]
    if not 0 < len(ideas) <= MOST_IDEAS or max(map(len, ideas)) > LONGEST_IDEA:
        raise InputError(
            f"The list must have 1 to {MOST_IDEAS:,} ideas of at most {LONGEST_IDEA:,} characters each, and has "
            f'{len(ideas):,}. Write them as "1. Fraction of CD8 T cells. 2. …".'
        )
    return ideas


def as_written(number: int, wording: str) -> Idea:
    return Idea(
        idea_number=number, idea_title=wording, analytical_methodological_implementation=wording, source="person"
    )


def format_idea(team: Team, idea: Idea, failures: Sequence[Failure]) -> Idea:
    """The agent files the idea under a title. It cannot alter the person's wording, which is what is implemented."""
    reply = team.ask(Step("formatter", "title", Formatted, {"idea": idea.wording}), failures)
    return idea.after("format", team.model("formatter"), idea_title=reply.idea_title)


def _context(team: Team, vocabulary: Vocabulary) -> dict[str, Any]:
    return {"question": team.study.settings.question, "data": available_data(vocabulary)}


def _apart(population: str, vocabulary: Vocabulary) -> list[str]:
    """The populations that share no class with this one."""
    members = {name: set(vocabulary.groups.get(name, [name])) for name in vocabulary.populations}
    return [name for name in members if not members[name] & members[population]]

"""A person's ideas, from their notes or from one of SPARK's files. What is implemented is always their own wording."""

import contextlib
import json
import re
from collections.abc import Sequence
from typing import Annotated

from pydantic import Field, ValidationError

from ..study.attempts import Failure
from ..study.errors import InputError
from ..study.fences import unfenced
from ..study.files import digest
from ..study.records import FILE, Idea
from ..wsi import specs
from ..wsi.wording import Reader
from .team import Reply, Step, Team

MOST_IDEAS = 10_000
LONGEST_IDEA = 5000
BREAK = re.compile(r"(?<=[.?!;])\s+|,?\s+(?:and also|as well as|and then)\s+|,\s+and\s+")
# One that says nothing about the ideas under it.
HEADING = re.compile(
    r"(?i)(?:(?:here|these|are|is|my|our|the|a|some|few|new|more|candidate|of|to|for|please|i|we|i'd|would|like|want|try"
    r"|test|compute|check|this|study|following|(?:idea|list|measure|measurement|biomarker|note|question)s?)\b[ ,]*)+:"
)
OURS = {"source", "batch", "frame", "classes", "compared_with", "closest", "status", "reason", "measure", "decisions"}


class Formatted(Reply):
    idea_title: Annotated[str, Field(min_length=1, max_length=200)]


class Piece(Reply):
    text: str
    is_idea: bool


class Pieces(Reply):
    pieces: list[Piece]


def read_ideas(text: str) -> list[Idea]:
    ideas = (
        _from_records(text)
        if re.match(r"\[\s*[{\]]", unfenced(text))
        else [as_written(0, each) for each in split_list(text)]
    )
    if not 0 < len(ideas) <= MOST_IDEAS or max(len(idea.wording) for idea in ideas) > LONGEST_IDEA:
        raise InputError(
            f"The list must have 1 to {MOST_IDEAS:,} ideas of at most {LONGEST_IDEA:,} characters each, and has "
            f'{len(ideas):,}. Write them as "1. Fraction of CD8 T cells. 2. …".'
        )
    return numbered(ideas)


def split_list(text: str) -> list[str]:
    """Numbered, on one line or several; bulleted; in paragraphs; or one to a line."""
    text = re.sub(
        r"(?m)^[ \t]*#+[ \t]*(?=[A-Z])(?!.*\b(?:per|within)\b)(.*?):?[ \t]*$", r"\n\1:\n", text
    )  # but "# of TILs" and "# CD8 per mm²" are numbers
    text = re.sub(
        r"(?m)(?<=[^\s:])[ \t]*\n[ \t]*(?=(?:in|within|of|to|from|per|with|at|among|and|or|that) )", " ", text
    )
    text = "\n".join(line for line in text.split("\n") if not HEADING.fullmatch(line.strip()))
    starts: list[re.Match[str]] = []
    for mark in re.finditer(r"(?m)(^[ \t]*|(?<=\s))\(?(\d+)[.)](?:\s+|(?=[^\W\d]))", text):
        opens_line = mark.start() == 0 or text[mark.start() - 1] == "\n"
        if opens_line or int(mark[2]) == (int(starts[-1][2]) if starts else 0) + 1:  # "within 30. Then" is no mark
            starts.append(mark)
    starts = starts or list(re.finditer(r"(?m)^[ \t]*[-*•–]\s+", text))
    wrapped = re.search(r"[^\s.?!:;]\n[a-z]", text) and re.search(r"[.?!] +[A-Z]", text)
    starts = starts or list(re.finditer(r"\A|\n\s*\n" if wrapped else r"(?m)^", text))
    ends = [mark.start() for mark in starts[1:]] + [len(text)]
    items = [text[: starts[0].start()], *(text[mark.end() : end] for mark, end in zip(starts, ends, strict=True))]
    items = [" ".join(item.split()) for item in items if item.strip()]
    items = [item for item in items if not HEADING.fullmatch(item)]
    if qualifiers := [item for item in items[:-1] if item.endswith(":")]:
        raise InputError(f'"{qualifiers[0][:80]}" may qualify the ideas after it. Write that into each, or remove it.')
    return items


def as_written(number: int, wording: str) -> Idea:
    return Idea(
        idea_number=number,
        idea_uid=digest(wording)[:12],
        idea_title=wording,
        analytical_methodological_implementation=wording,
    )


def numbered(ideas: list[Idea]) -> list[Idea]:
    return [idea.model_copy(update={"idea_number": number}) for number, idea in enumerate(ideas, 1)]


def separate(team: Team, reader: Reader, idea: Idea, failures: Sequence[Failure]) -> list[Idea]:
    """Cuts loose text into its ideas.

    Rules cut only where every piece is a whole measure, since a loose sentence may qualify its neighbour.
    """
    pieces = [piece for piece in BREAK.split(idea.wording) if piece]
    if len(pieces) < 2 or idea.idea_title != idea.wording:
        return [idea]
    if all(reader.read(piece).spec for piece in pieces):
        return [as_written(0, piece) for piece in pieces]
    if not team.capable("formatter"):
        return [idea]

    def check(reply: Pieces) -> None:
        if _letters("".join(piece.text for piece in reply.pieces)) != _letters(idea.wording):
            raise ValueError("The pieces must be the whole of the notes, in order and word for word.")

    reply = team.ask(Step("formatter", "split", Pieces, {"notes": idea.wording}, check), failures)
    return [as_written(0, piece.text.strip()) for piece in reply.pieces if piece.is_idea and piece.text.strip()] or [
        idea
    ]


def format_idea(team: Team, idea: Idea, failures: Sequence[Failure]) -> Idea:
    """The agent files the idea under a title, unless it came with one."""
    if idea.idea_title != idea.wording:
        return idea.after("format", FILE)
    reply = team.ask(Step("formatter", "title", Formatted, {"idea": idea.wording}), failures)
    return idea.after("format", team.model("formatter"), idea_title=reply.idea_title)


def _from_records(text: str) -> list[Idea]:
    """SPARK's idea files, and ours. What became of an idea elsewhere is decided again here."""
    try:
        records = json.loads(unfenced(text))
        ideas = [
            Idea.model_validate(
                {key: value for key, value in record.items() if key not in OURS and value is not None}
                | {"idea_number": 0}
            )
            for record in records
        ]
    except (ValueError, AttributeError) as error:
        cause = (
            f"{error.errors()[0]['loc'][0]}: {error.errors()[0]['msg']}"
            if isinstance(error, ValidationError)
            else error
        )
        raise InputError(f"The ideas are not a JSON list of SPARK's records ({cause}). Correct the file.") from None
    for idea in ideas:
        idea.analytical_methodological_implementation = idea.wording or idea.idea_title
        if idea.idea_uid == digest(idea.wording)[:12]:  # a person's from another study, whose title is a model's
            idea.idea_title = idea.wording
        elif idea.wording != _definition(idea):  # the spec is for other words
            idea.spec = None
        idea.idea_uid = idea.idea_uid or digest([idea.idea_title, idea.wording])[:12]
    return ideas


def _definition(idea: Idea) -> str | None:
    with contextlib.suppress(ValueError, KeyError):
        return specs.parse(idea.spec).definition if idea.spec else None


def _letters(text: str) -> str:
    return re.sub(r"[\s.,;]", "", text)

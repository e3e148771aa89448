"""A study's idea database, `idea-database.json`: a list of records that SPARK can read too."""

from typing import Any

from .records import Idea
from .stored import read_record, write_record
from .workspace import Study

FILE = "idea-database.json"
TRACE = {"idea_number", "idea_uid", "idea_title", "compared_with", "similarity_scores", "most_similar_idea", "status"}


def stored_ideas(study: Study) -> list[Idea]:
    return read_record(study.folder / FILE, list[Idea], "Restore it, or remove it to start the ideas anew.") or []


def store_ideas(study: Study, ideas: list[Idea]) -> None:
    """Adds new ideas and updates known ones. None is ever removed, nor replaced by a repeat of itself."""
    given: dict[tuple[str, str], Idea] = {}
    for idea in ideas:
        given.setdefault((idea.source, idea.idea_uid), idea)
    every = {(idea.source, idea.idea_uid): idea for idea in stored_ideas(study)} | given
    write_record(study.folder / FILE, list[Idea], list(every.values()))


def write_trace(study: Study, ideas: list[Idea]) -> None:
    """Which ideas each was compared with, and their scores."""
    compared = [idea.model_dump(include=TRACE) for idea in ideas if idea.similarity_scores]
    write_record(study.results / "duplicates.json", list[dict[str, Any]], compared)

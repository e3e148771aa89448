"""A study's idea database, `idea-database.json`: a list of records that SPARK can read too."""

from pydantic import TypeAdapter, ValidationError

from .errors import InputError
from .files import read_text, write_text
from .records import Idea
from .workspace import Study

IDEAS = TypeAdapter(list[Idea])
TRACE = {"idea_number", "idea_uid", "idea_title", "compared_with", "similarity_scores", "most_similar_idea", "status"}


def stored_ideas(study: Study) -> list[Idea]:
    try:
        return IDEAS.validate_json(read_text(path)) if (path := study.folder / "idea-database.json").exists() else []
    except ValidationError:
        raise InputError("idea-database.json is damaged. Restore it, or remove it to start the ideas anew.") from None


def store_ideas(study: Study, ideas: list[Idea]) -> None:
    """Adds new ideas and updates known ones. None is ever removed, nor replaced by a repeat of itself."""
    every = {(idea.source, idea.idea_uid): idea for idea in (*stored_ideas(study), *ideas)}
    every |= {(idea.source, idea.idea_uid): idea for idea in reversed(ideas)}
    write_text(study.folder / "idea-database.json", IDEAS.dump_json(list(every.values()), indent=1).decode())


def write_trace(study: Study, ideas: list[Idea]) -> None:
    """Which ideas each was compared with, and their scores."""
    compared = [idea for idea in ideas if idea.similarity_scores]
    write_text(
        study.results / "duplicates.json", IDEAS.dump_json(compared, include={"__all__": TRACE}, indent=1).decode()
    )

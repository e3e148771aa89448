"""`choices.toml`: for each declined idea, the closest definitions, and which of them the person picks."""

import json
import tomllib
from pathlib import Path

from pydantic import BaseModel, ValidationError

from ...study.draft import toml
from ...study.errors import InputError
from ...study.files import read_text, write_text
from ...study.records import Idea
from ...study.terminal import printable
from .. import specs
from ..specs import Spec
from ..vocabulary import Vocabulary

FILE = "choices.toml"
HEADING = (
    "# These ideas were not implemented as written. To use a definition, set `pick` to its number and run again.\n"
)


class Choice(BaseModel):
    idea: str
    reason: str = ""
    pick: int = 0
    specs: list[str]  # as JSON, so that a pick means the same however the rules change

    @property
    def options(self) -> list[Spec]:
        return [specs.parse(json.loads(each)) for each in self.specs]


def read_choices(folder: Path) -> list[Choice]:
    if not (folder / FILE).exists():
        return []
    try:
        choices = [Choice.model_validate(each) for each in tomllib.loads(read_text(folder / FILE)).get("choice", [])]
        if wrong := [choice for choice in choices if not 0 <= choice.pick <= len(choice.options)]:
            raise ValueError(f'"{wrong[0].idea}" has no definition {wrong[0].pick}')
    except (ValueError, KeyError, TypeError) as error:
        cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
        raise InputError(f"{FILE}: {cause}. Change only `pick`, to a definition's number or 0.") from None
    return choices


def picked(folder: Path, vocabulary: Vocabulary) -> dict[str, Spec]:
    try:
        return {
            each.idea: each.options[each.pick - 1].resolve(vocabulary) for each in read_choices(folder) if each.pick
        }
    except ValueError as error:
        raise InputError(f"{FILE}: {error} Set that `pick` to 0.") from None


def offer(folder: Path, ideas: list[Idea]) -> None:
    """Adds the ideas that were declined. What has been picked stays as it is."""
    choices = {choice.idea: choice for choice in read_choices(folder)}
    for idea in (idea for idea in ideas if idea.source == "person"):
        if idea.wording not in choices or not choices[idea.wording].pick:
            choices.pop(idea.wording, None)
            if idea.closest:
                choices[idea.wording] = Choice(
                    idea=idea.wording, reason=idea.reason, specs=[*map(json.dumps, idea.closest)]
                )
    if choices or (folder / FILE).exists():
        write_choices(folder, list(choices.values()))


def write_choices(folder: Path, choices: list[Choice]) -> None:
    lines = [HEADING]
    for choice in choices:
        lines += ["[[choice]]", f"idea = {toml(choice.idea)}", f"reason = {toml(choice.reason)}"]
        lines += [f"# {number}. {printable(option.title)}" for number, option in enumerate(choice.options, 1)]
        lines += [f"pick = {choice.pick}", f"specs = {toml(choice.specs)}", ""]
    write_text(folder / FILE, "\n".join(lines))

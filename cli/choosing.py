"""Lets a person pick, at the prompt, among the closest definitions of their declined ideas."""

import typer

from ..study.records import Run
from ..study.terminal import printable
from ..study.workspace import Study
from ..wsi.wording.picks import read_choices, write_choices


def ask(study: Study, run: Run) -> bool:
    """Saves the picks in the study. Returns whether there was any."""
    declined, choices = {idea.wording for idea in run.ideas if idea.closest}, read_choices(study.folder)
    asked = [choice for choice in choices if choice.idea in declined and not choice.pick]
    for choice in asked:
        print(f'\n"{printable(choice.idea)}" was not implemented. {printable(choice.reason)}')
        for number, option in enumerate(choice.options, 1):
            print(f"  {number}. {printable(option.title)}")
        while not 0 <= (pick := typer.prompt("Which do you mean? 0 for none", 0, type=int)) <= len(choice.specs):
            print(f"Give a number from 0 to {len(choice.specs)}.")
        choice.pick = pick
    if picked := any(choice.pick for choice in asked):
        write_choices(study.folder, choices)
    return picked

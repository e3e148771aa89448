"""The `init` command."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from ..study.errors import InputError, listed
from .options import Scale


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder with a cohort's files, or a screen.")],
    um_per_px: Scale = None,
    question: Annotated[str | None, typer.Option(help="What the study asks.")] = None,
) -> None:
    """Look at a folder's files and write its study.toml, or a screen's design.toml, naming what they do not tell."""
    from .output import show

    if screen := _lone_screen(folder):
        if um_per_px or question:
            raise InputError(f"{screen.name} is a screen. Leave out --um-per-px and --question, which are for slides.")
        from ..perturb.survey import write_design

        name, draft = "design.toml", write_design(screen)
    else:
        from ..wsi.survey import write_study

        name, draft = "study.toml", write_study(folder, um_per_px, question)
    show(f"Wrote {folder / name}")
    for heading, lines in (("Found", draft.found), ("Could not tell; see the comments in the file", draft.doubts)):
        if lines:
            show("", f"{heading}:", *(f"  {line}" for line in lines))
    if screen:
        command = shlex.join(["cellwright", "design", str(screen), "--task", "task.txt", "--out", str(folder)])
        show("", f"Next, put your question in task.txt and run: {command}")


def _lone_screen(folder: Path) -> Path | None:
    """The folder's perturbation screen, unless it holds a cohort's cells."""
    if not (files := sorted(folder.glob("[!.]*.[hH]5[aA][dD]"))):
        return None
    from ..perturb.survey import is_screen
    from ..wsi.survey.inventory import take_inventory

    screens = list(filter(is_screen, files))
    if set(take_inventory(folder).files["cells"]) - set(screens):
        return None
    if len(screens) > 1:
        names = listed(screen.name for screen in screens)
        raise InputError(f"{folder} holds several screens: {names}. Give each a folder of its own.")
    return screens[0] if screens else None

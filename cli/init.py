"""The `init` command."""

import math
from pathlib import Path
from typing import Annotated

import typer

from ..study.errors import InputError


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder with a cohort's files.")],
    um_per_px: Annotated[float | None, typer.Option(help="The scale of slides whose files do not state it.")] = None,
    question: Annotated[str | None, typer.Option(help="What the study asks.")] = None,
) -> None:
    """Look at a folder's files and write its study.toml, naming what they do not tell."""
    if um_per_px is not None and not 0 < um_per_px < math.inf:
        raise InputError("--um-per-px must be a positive number.")
    from ..wsi.survey import write_study
    from .output import printable

    draft = write_study(folder, um_per_px, question)
    print(printable(f"Wrote {folder / 'study.toml'}"))
    for heading, lines in (("Found", draft.found), ("Could not tell; see the comments in the file", draft.doubts)):
        if lines:
            print(f"\n{heading}:", *(f"  {printable(line)}" for line in lines), sep="\n")

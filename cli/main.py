"""The `cellwright` command. Imports wait until a command needs them, so that help and mistakes answer at once."""

import atexit
import gc
import io
import sys
from pathlib import Path
from typing import Annotated

import typer

from ..study.errors import CellwrightError
from ..study.terminal import printable
from . import autorun, design, discover, evaluate, literature, serving
from .init import init
from .inspecting import inspect

app = typer.Typer(
    help="An agent laboratory for cell biology: agents propose, deterministic code checks.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(init)
app.command()(inspect)
for commands in (discover, design, autorun, evaluate, serving):
    app.add_typer(commands.app)
app.add_typer(literature.app, name="literature")


@app.command()
def doctor(
    study: Annotated[Path | None, typer.Argument(metavar="[DIR]")] = None,
    node: Annotated[bool, typer.Option("--node", help="Also try a Slurm node, with one small job.")] = False,
) -> None:
    """Check the set-up, and a study or a design if one is given."""
    from .doctor import examine

    raise typer.Exit(examine(study, node))


def main() -> None:
    gc.set_threshold(50_000)  # collecting while the libraries load, and again at exit, takes a fifth of a short command
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # not every locale has ρ or µ
    try:
        app()
    except CellwrightError as error:
        print(printable(f"Error: {error}", keep="\n"), file=sys.stderr)
        sys.exit(error.exit_status)
    except OSError as error:  # such as a full disk, or a folder that cannot be written
        print(f"Error: {error}. Finished work is kept: put that right and run again.", file=sys.stderr)
        sys.exit(1)

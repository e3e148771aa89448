"""The model-design track up to its gates, and the answers to them."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..deployments import server
from ..study.errors import InputError

if TYPE_CHECKING:
    from ..study.gates import Decision

app = typer.Typer()

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The folder that `design` wrote to.")]
Comment = Annotated[str, typer.Option(metavar="TEXT", help="It is kept with the answer.")]


@app.command()
def design(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the design is kept, with any design.toml.")],
    data: Annotated[Path | None, typer.Argument(metavar="[DATA]", help="An .h5ad of perturbed cells.")] = None,
    task: Annotated[Path | None, typer.Option(metavar="FILE", help="A text file with your question.")] = None,
    unattended: Annotated[
        bool, typer.Option("--unattended", help="Approve both gates unread, and record that.")
    ] = False,
) -> None:
    """Analyse, debate and code a model, up to the next gate. Run it again to go on: --out is then enough."""
    server.head_start()
    from ..flows import preflight_design
    from ..study.design import Design
    from ..study.files import read_text
    from .output import show

    data = data or Design.last_inputs(out).data
    opened, _ = preflight_design.for_design(data, read_text(task) if task else Design.last_inputs(out).task, out)
    server.ensure()
    from ..flows.design import design

    show(*design(str(opened.inputs.data), opened.inputs.task, str(opened.folder), unattended))


@app.command()
def approve(folder: Folder, comment: Comment = "") -> None:
    """Approve the waiting plan or script, as it stands."""
    _answer(folder, "approve", comment)


@app.command()
def reject(folder: Folder, comment: Comment = "") -> None:
    """Reject the waiting plan or script."""
    _answer(folder, "reject", comment)


@app.command()
def revise(
    folder: Folder,
    comment: Annotated[str, typer.Option(metavar="TEXT", help="What should change.")] = "",
    plan: Annotated[bool, typer.Option("--plan", help="Send back the plan, even if it was approved.")] = False,
    scores: Annotated[
        bool, typer.Option("--scores", help="Send the plan back with autorun's validation scores.")
    ] = False,
) -> None:
    """Send the waiting plan or script back with comments."""
    if not (comment.strip() or scores):
        raise InputError("Say what should change, with --comment.")
    _answer(folder, "revise", comment, plan=plan, scores=scores)


def _answer(folder: Path, decision: "Decision", comment: str, *, plan: bool = False, scores: bool = False) -> None:
    from ..study.design import Design
    from ..tasks import gating
    from .output import show

    opened = Design.open(folder)
    comment = f"{comment} {gating.validation_scores(opened)}".strip() if scores else comment
    gating.answer(opened, decision, comment, "plan" if plan or scores else None)
    show(*gating.status(opened))

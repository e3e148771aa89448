"""The commands that offer the flows to Prefect."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from ..deployments import server

app = typer.Typer()

Studies = Annotated[
    list[Path] | None, typer.Argument(metavar="[STUDY ...]", help="Studies to reprocess on their schedules.")
]


@app.command()
def serve(
    studies: Studies = None,
    port: Annotated[int, typer.Option(min=1, max=65_535, help="Of the server that is started, on loopback.")] = 4200,
    runs: Annotated[int, typer.Option(min=1, help="How many runs may go at once.")] = 2,
) -> None:
    """Serve the deployments, starting a Prefect server if none is set."""
    from ..study.workspace import Study
    from .output import show

    opened = [Study.open(folder) for folder in studies or ()]
    address = server.ensure(port, with_ui=True)
    from ..deployments import serving
    from ..deployments.catalogue import deployments

    offered = deployments(opened)
    parameter = shlex.quote(f"study={opened[0].folder if opened else '/path/to/study'}")
    lines = [
        f"Prefect's UI: {address.removesuffix('/api')}/deployments",
        f"Serving: {', '.join(each.full_name for each in offered)}",
        "From another shell:",
        f"  PREFECT_API_URL={address} prefect deployment run discover/cellwright -p {parameter} --watch",
        "Ctrl-C stops it.",
    ]
    serving.serve(offered, runs, lambda: show(*lines, flush=True))


@app.command()
def deploy(
    pool: Annotated[str, typer.Option(help="The work pool. It is made if there is none.")], studies: Studies = None
) -> None:
    """Register the deployments with a work pool, on the server in PREFECT_API_URL."""
    from ..deployments import serving
    from ..deployments.catalogue import deployments
    from ..study.workspace import Study
    from .output import show

    serving.register(offered := deployments([Study.open(folder) for folder in studies or ()]), pool)
    show(f"Registered: {', '.join(each.full_name for each in offered)}")
    show(f"Start a worker with: prefect worker start --pool {shlex.quote(pool)}")

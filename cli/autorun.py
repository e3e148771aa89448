"""`cellwright autorun` and `cellwright predict`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ..deployments import server

app = typer.Typer()

DesignFolder = Annotated[Path, typer.Argument(metavar="DIR", help="A design's folder.")]


@app.command()
def autorun(
    folder: DesignFolder,
    split_ood_ratio: Annotated[float | None, typer.Option(help="The share of perturbations to test on.")] = None,
    split_val_ratio: Annotated[float | None, typer.Option(help="The share to validate on.")] = None,
    split_seed: Annotated[int | None, typer.Option(help="The seed that draws them.")] = None,
    folds: Annotated[int | None, typer.Option(help="Test in this many folds.")] = None,
    seeds: Annotated[int | None, typer.Option(help="Train with this many seeds.")] = None,
    variant: Annotated[
        list[str] | None, typer.Option(help='Also train the plain "recipe", or a change such as "family=linear".')
    ] = None,
    refit: Annotated[bool | None, typer.Option(help="Save a model that is trained on all perturbations.")] = None,
    slurm: Annotated[
        bool | None, typer.Option("--slurm/--local", help="Where to train. Unset, Slurm if design.toml has [slurm].")
    ] = None,
) -> None:
    """Train the approved script, and score it on held-out perturbations. By default, on the plan's splits."""
    server.head_start()
    from ..flows import preflight_autorun
    from . import output

    executor = None if slurm is None else "slurm" if slurm else "local"
    options: list[Any] = [split_ood_ratio, split_val_ratio, split_seed, folds, seeds, variant, refit, executor]
    experiment, _ = preflight_autorun.for_autorun(folder, *options)
    server.ensure()
    from ..flows.autorun import autorun

    results = autorun(str(experiment.design.folder), *options)
    output.show(*results.lines, f"Report: {results.report}", f"Model: {results.model}")


@app.command()
def predict(
    folder: DesignFolder,
    perturbations: Annotated[Path, typer.Option(metavar="FILE", help="A list of perturbations, or a table.")],
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="In place of DIR/results/predictions.h5ad.")] = None,
) -> None:
    """Predict new perturbations with the trained model, into an .h5ad file."""
    server.head_start()
    from ..flows import preflight_autorun
    from . import output

    model, _, path = preflight_autorun.for_predicting(folder, perturbations, out)
    server.ensure()
    from ..flows.autorun import predict

    predicted = predict(str(model.design.folder), str(perturbations), str(path))
    output.show(*predicted.lines, f"Predictions: {predicted.path}")

"""The `evaluate` command."""

import json
from pathlib import Path
from typing import Annotated

import typer

from ..study.errors import InputError
from .options import AsJson

app = typer.Typer()


@app.command()
def evaluate(
    data: Annotated[Path, typer.Argument(metavar="DATA", help="An .h5ad file of perturbed and control cells.")],
    test: Annotated[
        str | None, typer.Option(metavar="A,B+C", help="The held-out perturbations; else those that are predicted.")
    ] = None,
    predictions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Predicted cells or means, as .h5ad or CSV.")
    ] = None,
    settings: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A design.toml, in place of any that lies beside DATA.")
    ] = None,
    report: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write an HTML report.")] = None,
    as_json: AsJson = False,
) -> None:
    """Score the baselines, and anyone's predictions, on held-out perturbations. No model is used."""
    for path in filter(None, [data, predictions, settings]):
        if not path.is_file():
            raise InputError(f"{path} is not a file. Check the path.")
    if report and report.suffix.lower() not in (".html", ".htm"):
        raise InputError("--report must name an .html file.")
    from ..perturb.scoring import evaluate
    from ..report import verdict
    from ..study.design import DesignSettings
    from . import output

    given = DesignSettings.load(settings or data.with_name("design.toml"))
    evaluations = evaluate(data, predictions, test, given.data, given.split)
    summary = verdict.summary(evaluations)
    if report:
        from ..report.scores import write_scores

        write_scores(report, f"{predictions.name if predictions else 'Baselines'} on {data.name}", evaluations)
        output.say(f"Report: {report}")
    if as_json:
        print(json.dumps(summary))
        return
    output.show(*verdict.sentences(evaluations), *summary["notes"])
    header, *rows = verdict.rows([each for run in evaluations for each in run.conditions])
    output.table(output.OUT, header, rows)

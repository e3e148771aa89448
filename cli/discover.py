"""The commands of the biomarker track."""

import json
import shlex
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from ..deployments import server
from ..study.errors import InputError
from .options import AsJson

app = typer.Typer()
StudyFolder = Annotated[Path, typer.Argument(metavar="STUDY", help="A folder with a study.toml.")]


@app.command()
def demo(folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path("cellwright-demo")) -> None:
    """Run the whole discovery job on a simulated cohort with a planted effect."""
    server.head_start()
    from ..wsi import demo
    from . import output

    if not demo.is_complete(folder):
        output.say(f"Simulating {demo.PATIENTS} patients in {folder}")
        demo.write_cohort(folder)
    discover(folder)
    print(f"The data are simulated. Planted, and hidden from the agents: {demo.PLANTED}.")


@app.command()
def discover(
    study: StudyFolder,
    ideas: Annotated[
        Path | None, typer.Option(help="A file of your own ideas, or of SPARK's, in place of the agents'.")
    ] = None,
    closed_loop: Annotated[
        bool, typer.Option("--closed-loop", help="Tell each cycle which ideas scored well.")
    ] = False,
    debate: Annotated[bool, typer.Option("--debate", help="Let experts argue towards a study plan first.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only estimate the calls, tokens and money.")] = False,
) -> None:
    """Turn ideas into biomarkers, test them against the outcome, and write the report."""
    server.head_start()
    from ..flows import preflight
    from ..study.files import read_text
    from . import choosing, output

    text = read_text(ideas) if ideas else None
    opened, _ = preflight.for_discovery(study, text, closed_loop, debate, models=not dry_run)
    server.ensure()
    from ..flows.discover import discover, estimate

    if dry_run:
        return output.estimate(estimate(str(opened.folder), text, closed_loop), opened.settings)
    results = discover(str(opened.folder), text, closed_loop, debate)
    if sys.stdin and sys.stdin.isatty() and sys.stdout.isatty() and choosing.ask(opened, results.run):
        results = discover(str(opened.folder), text, closed_loop, debate)
    output.funnel(results.run)
    output.results(results)
    return output.setbacks(results, of_ideas=True)


@app.command()
def check(file: Annotated[Path, typer.Argument(metavar="FILE")], as_json: AsJson = False) -> None:
    """Probe a function, ours or SPARK's, on simulated tissue."""
    from ..study.agency import Limits
    from ..study.sections import from_environment_alone
    from ..wsi.checking import check
    from . import output

    verdicts = check(file, from_environment_alone(Limits))
    if as_json:
        print(json.dumps({"parameters": verdicts}))
    else:
        output.verdicts(verdicts)


@app.command(context_settings={"allow_extra_args": True})
def measure(
    context: typer.Context,
    study: StudyFolder,
    panel: Annotated[bool, typer.Option("--panel", help="Measure the standard panel.")] = False,
    code: Annotated[list[Path] | None, typer.Option(metavar="FILE ...", help="Measure these functions.")] = None,
) -> None:
    """Measure the study's saved functions, the standard panel, or given files. No model is used."""
    server.head_start()
    from ..flows import preflight
    from . import output

    if context.args and not code:
        raise InputError(f'Unexpected "{context.args[0]}". Files of functions go after --code.')
    files = [str(Path(file).resolve()) for file in (*(code or ()), *context.args)]
    opened = preflight.for_measuring(study, panel, files)
    server.ensure()
    from ..flows.measure import measure

    output.results(results := measure(str(opened.folder), panel, files))
    output.setbacks(results)
    if opened.settings.outcome:
        output.show(f"Test them with: {shlex.join(['cellwright', 'associate', str(study)])}")


@app.command()
def associate(study: StudyFolder) -> None:
    """Test the measured parameters against the outcome, on the exploration patients."""
    server.head_start()
    from ..flows import preflight
    from . import output

    opened = preflight.for_association(study)
    server.ensure()
    from ..flows.associate import associate

    output.results(associate(str(opened.folder)))


@app.command()
def reprocess(study: StudyFolder) -> None:
    """Measure what is new or changed, and refresh the statistics and the report. No model is used."""
    server.head_start()
    from ..flows import preflight
    from . import output

    opened = preflight.with_slides(study)
    server.ensure()
    from ..flows.reprocess import reprocess

    output.results(results := reprocess(str(opened.folder)))
    output.setbacks(results)


@app.command()
def confirm(
    study: StudyFolder,
    parameter: Annotated[list[str] | None, typer.Option(metavar="NAME", help="In place of the best findings.")] = None,
) -> None:
    """Test a frozen shortlist on the held-out patients. Only the first look counts as evidence."""
    server.head_start()
    from ..flows import preflight
    from . import output

    opened = preflight.for_association(study)
    server.ensure()
    from ..flows.associate import confirm

    output.confirmation(confirm(str(opened.folder), parameter))


@app.command()
def export(study: StudyFolder, kind: Annotated[Literal["spark", "anndata", "qupath"], typer.Argument()]) -> None:
    """Write the patch-level results as SPARK's CSV files, as AnnData, or as heat maps for QuPath."""
    from ..study.workspace import Study
    from ..wsi.export import export

    opened = Study.open(study)
    with opened.writing():
        print(export(opened, kind))

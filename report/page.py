"""Writes `report.html`: one file that needs no network, in which users' and models' text stays text."""

from collections import Counter
from importlib.metadata import version
from pathlib import Path

import jinja2
from markupsafe import Markup

from ..outcomes.analysis import Analysis
from ..outcomes.clinical import Survival
from ..study.files import write_text
from ..study.records import Run
from ..study.results import Patients
from ..study.workspace import Study
from ..wsi.specs import parse
from . import wording
from .funnel import funnel

DETAILED = 6

PAGES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__ or "", "."),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
PAGES.filters |= {"number": wording.number, "effect": wording.effect, "count": "{:,}".format, "spec": parse}


def write_report(study: Study, run: Run, table: Patients, analysis: Analysis | None) -> Path:
    notes: Counter[str] = Counter()
    for slide in run.slides:
        notes.update(slide.notes)
    page = PAGES.get_template("report.html").render(
        settings=study.settings,
        run=run,
        analysis=analysis,
        survival=analysis and isinstance(analysis.outcomes.endpoint, Survival),
        headline=wording.headline(run, analysis),
        parameters={parameter.parameter: parameter for parameter in run.parameters},
        measures={measure.name: measure for measure in run.measures},
        figures=_figures(study, run, table, analysis) if analysis else {},
        patients=len(table.patients),
        notes=notes,
        funnel=funnel(run),
        models=sorted({decision.by for idea in run.ideas for decision in idea.decisions if "/" in decision.by}),
        version=version("cellwright"),
    )
    write_text(study.results / "report.html", page)
    return study.results / "report.html"


def _figures(study: Study, run: Run, table: Patients, analysis: Analysis) -> dict[str, Markup]:
    from .figures import against_outcome

    units = {parameter.parameter: parameter.unit for parameter in run.parameters}
    best = [association.parameter for association in analysis.associations[:DETAILED] if association.p <= 1]
    time_name = (study.settings.outcome and study.settings.outcome.time) or ""
    columns = table.select(analysis.outcomes.patients, best).T
    return {
        name: Markup(against_outcome(values, units[name], analysis.outcomes.endpoint, time_name))
        for name, values in zip(best, columns, strict=True)
    }

"""Writes a study's `report.html`: one file that needs no network, in which users' and models' text stays text."""

import math
import platform
import shutil
from collections import Counter
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from markupsafe import Markup

from ..outcomes.analysis import Analysis
from ..outcomes.association import Association
from ..outcomes.confirmation import Look, Trial, trials_of
from ..outcomes.cuts import Cut
from ..outcomes.endpoints import Survival
from ..study.records import Measure, Parameter, Run
from ..study.results import Patients
from ..study.workspace import Study
from ..wsi.specs import parse
from ..wsi.specs.base import slug
from . import wording
from .funnel import funnel
from .templates import saved, write_page

if TYPE_CHECKING:
    from .tissue import Tissue

FEWEST_CARDS, MOST_CARDS = 3, 25
IN_FOREST = 10
LIBRARIES = ["cellwright", "numpy", "scipy", "numba", "lightgbm"]


class Card(NamedTuple):
    """All that is shown of one finding."""

    anchor: str
    row: Association
    parameter: Parameter
    measure: Measure
    cut: Cut | None
    trials: list[tuple[Look, Trial]]
    figure: Markup
    tissue: "Tissue | None"
    heat_map: Markup | None


def write_report(study: Study, run: Run, table: Patients, analysis: Analysis | None, looks: list[Look]) -> Path:
    shutil.rmtree(study.results / "figures", ignore_errors=True)
    notes: Counter[str] = Counter()
    for slide in run.slides:
        notes.update(slide.notes)
    cards = _cards(study, run, table, analysis, looks) if analysis else []
    return write_page(
        study.results / "report.html",
        "report.html",
        settings=study.settings,
        run=run,
        analysis=analysis,
        looks=looks,
        timed=[name for name, each in analysis.endpoints.items() if isinstance(each.endpoint, Survival)]
        if analysis
        else [],
        verdict=wording.verdict(run, analysis, looks),
        parameters={parameter.parameter: parameter for parameter in run.parameters},
        measures={measure.name: measure for measure in run.measures},
        cards={(card.row.parameter, card.row.endpoint): card for card in cards},
        overviews=_overviews(study, run, analysis) if analysis else {},
        patients=len(table.patients),
        notes=notes,
        funnel=funnel(run),
        spec=parse,
        models=sorted({decision.by for idea in run.ideas for decision in idea.decisions if "/" in decision.by}),
        versions={name: version(name) for name in LIBRARIES} | {"Python": platform.python_version()},
    )


def _overviews(study: Study, run: Run, analysis: Analysis) -> dict[str, list[Markup]]:
    from . import figures

    titles, overviews = {parameter.parameter: parameter.title for parameter in run.parameters}, {}
    for name, outcomes in analysis.endpoints.items():
        if rows := [row for row in analysis.associations if row.endpoint == name and math.isfinite(row.effect)]:
            suffix = f"_{slug(name)}" * (len(analysis.endpoints) > 1)
            overviews[name] = [
                saved(study.results, f"volcano{suffix}", figures.volcano(rows, outcomes.endpoint)),
                saved(study.results, f"forest{suffix}", figures.forest(rows[:IN_FOREST], titles, outcomes.endpoint)),
            ]
    return overviews


def _cards(study: Study, run: Run, table: Patients, analysis: Analysis, looks: list[Look]) -> list[Card]:
    """The best findings, those with a stated cut, and the highest ranked even if they are no findings."""
    from . import figures
    from .tissue import Gallery

    tested = [row for row in analysis.associations if not math.isnan(row.p)]
    cuts = {(cut.parameter, cut.endpoint): cut for cut in analysis.cuts}
    chosen = {id(row) for row in (*analysis.findings[:MOST_CARDS], *tested[:FEWEST_CARDS])}
    parameters, measures = {each.parameter: each for each in run.parameters}, {each.name: each for each in run.measures}
    gallery, cards = Gallery(study, run, set(table.patients) - set(analysis.held_out)), []
    for row in (row for row in tested if id(row) in chosen or (row.parameter, row.endpoint) in cuts):
        parameter, outcomes = parameters[row.parameter], analysis.endpoints[row.endpoint]
        measure, cut = measures[parameter.measure], cuts.get((row.parameter, row.endpoint))
        values, anchor = (
            table.select(outcomes.patients, [row.parameter])[:, 0],
            f"{len(cards) + 1:02}_{slug(row.parameter)[:80]}",
        )
        if isinstance(outcomes.endpoint, Survival):
            figure = figures.survival_curves(
                values, outcomes.endpoint, cut.cut if cut and cut.chosen == "stated" else None
            )
        else:
            figure = figures.by_label(values, outcomes.endpoint, parameter.unit)
        spec = parse(measure.spec) if measure.spec else None
        classes = spec.classes([*spec.cells, *getattr(spec, "other", ())]) if spec else []
        tissue = gallery.of(row.parameter.rpartition("__")[0], parameter.unit, classes)
        trials = trials_of(row, run, analysis, looks)
        heat_map = saved(study.results, f"{anchor}_map", tissue.heat_map) if tissue and tissue.heat_map else None
        cards.append(
            Card(anchor, row, parameter, measure, cut, trials, saved(study.results, anchor, figure), tissue, heat_map)
        )
    return cards

"""The stages that turn measurements into results."""

import logging
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from ..outcomes.analysis import Analysis, analyse, with_predictions
from ..outcomes.clinical import Clinical
from ..outcomes.confirmation import Look, stored_looks
from ..outcomes.contrasts import front_against_core
from ..outcomes.ordering import order_of_events
from ..outcomes.split import split
from ..report import wording
from ..report.page import write_report
from ..study.errors import InputError, listed
from ..study.records import Run
from ..study.results import Patients, last_run, write_measurements
from ..study.workspace import Study
from ..wsi import parameters
from ..wsi.cohort import Cohort, vocabulary_of
from ..wsi.export import store_patches
from ..wsi.measuring import Bench
from ..wsi.panel import panel_measures
from ..wsi.sources import Sources
from ..wsi.zones import ZONES
from . import artifacts, slides, stage
from .workers import Workers

log = logging.getLogger("cellwright")


@dataclass(frozen=True)
class Results:
    """What a flow returns."""

    run: Run
    analysis: Analysis | None
    looks: list[Look]
    report: Path


def check_patients(study: Study, cohort: Cohort, *, closed_loop: bool) -> None:
    """Raises now, before any model is asked, if the outcomes to be explored make no sense. Nobody is explored yet."""
    outcome, patients = study.settings.outcome, sorted({slide.patient or "" for slide in cohort.slides})
    held_out = outcome and split(study, Clinical(study), patients, store=False).held_out
    if closed_loop and not (outcome and (held_out or isinstance(outcome.second_cohort, str))):
        raise InputError(
            "A closed loop tunes the ideas to the explored patients, so it needs others to confirm on, and nobody is "
            "held out. Set outcome.holdout before patients are explored, or name outcome.second_cohort."
        )


def verify(bench: Bench, cohort: Cohort, run: Run) -> tuple[Run, Patients]:
    """Judges the parameters of the run's measures, and writes the patient table. No outcome is read."""

    def work() -> tuple[Run, Patients]:
        patches = parameters.collect(bench, cohort.slides, run.measures)
        reasons = parameters.verify(patches)
        judged, table = parameters.by_patient(patches, reasons, bench.study.settings.cohort.aggregates)
        sound = [place for place, reason in enumerate(reasons) if not reason]
        names = [f"{patches.columns[place].name}__mean" for place in sound]
        zones = [parameters.aggregated(patches, zone)[:, sound] for zone in ZONES if patches.zones]
        facts = {
            "measuring_key": Sources(bench.study).measuring_key(cohort.slides),
            "slides": cohort.slides,
            "missing": cohort.missing,
            "outliers": cohort.outliers,
            "deselected": cohort.deselected,
            "failures": run.failures | patches.failures,
            "contrasts": front_against_core(names, *zones) if zones else [],
            "ordering": order_of_events(names, np.split(patches.values[:, sound], patches.edges[1:-1])),
        }
        complete = run.model_copy(update={"parameters": judged, **facts})
        _say_what_is_dropped(last_run(bench.study), complete)
        store_patches(bench.study, complete, patches)
        write_measurements(bench.study, complete, table)
        log.info("Parameters: %d of %d verified", len(complete.verified), len(judged))
        return complete, table

    return stage.run("verify parameters", work)


def _say_what_is_dropped(last: Run, run: Run) -> None:
    for kind, before, now in (("Slides", last.slides, run.slides), ("Functions", last.measures, run.measures)):
        names = {each.name for each in now}
        if gone := [each.name for each in before if each.name not in names]:
            log.info("%s of the last run that are no longer in the results: %s", kind, listed(gone, 3))


def associate(study: Study, run: Run, table: Patients) -> Analysis:
    return stage.run("associate", partial(analyse, study, run, table))


def predict(study: Study, analysis: Analysis, run: Run, table: Patients, workers: Workers) -> Analysis:
    """Risk scores and classifiers, beside the standard panel, which is measured for the purpose."""
    panel = None
    if analysis.predictable and any(measure.source != "panel" for measure in run.measures):
        if all((study.cache / "slides" / slide.key).exists() for slide in run.slides):
            cohort = Cohort(run.slides, {}, vocabulary_of(run.slides, study.settings), {}, {})
            log.info("Comparing with the standard panel")
            judged, values = slides.tabulate(
                Bench(study, cohort.vocabulary), cohort, panel_measures(cohort.vocabulary), workers
            )
            names = Run(parameters=judged).verified
            panel = Patients(values.patients, names, values.select(values.patients, names))
        else:
            log.warning("The standard panel is not compared, since the imported slides were deleted. Measure again.")
    return stage.run("predict", partial(with_predictions, study, analysis, run, table, panel))


def conclude(study: Study, run: Run, table: Patients, workers: Workers) -> Results:
    """The statistics, if the study has an outcome, and the report."""
    analysis = predict(study, associate(study, run, table), run, table, workers) if study.settings.outcome else None
    return report(study, run, table, analysis)


def report(study: Study, run: Run, table: Patients, analysis: Analysis | None) -> Results:
    def work() -> Results:
        looks = stored_looks(study)
        page = write_report(study, run, table, analysis, looks)
        lines = [*wording.verdict(run, analysis, looks), f"Report: {page}"]
        figures = sorted(study.results.glob("figures/volcano*.svg")) + sorted(study.results.glob("figures/forest*.svg"))
        artifacts.publish(f"findings {study.folder.name}", lines, wording.ranking(run, analysis), figures)
        return Results(run, analysis, looks, page)

    return stage.run("report", work)

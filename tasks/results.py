"""The stages that turn measurements into results."""

import logging
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..outcomes.analysis import Analysis, analyse
from ..outcomes.clinical import Clinical
from ..report.page import write_report
from ..study.records import Run
from ..study.results import Patients, write_measurements
from ..study.workspace import Study
from ..wsi import parameters
from ..wsi.cohort import Cohort
from ..wsi.export import store_patches
from ..wsi.measuring import Bench
from . import stage

log = logging.getLogger("cellwright")


@dataclass(frozen=True)
class Results:
    """What a flow returns."""

    run: Run
    analysis: Analysis | None
    report: Path


def check_patients(study: Study, cohort: Cohort) -> None:
    """Raises now, before any model is asked, if the slides' patients have no outcomes that can be understood."""
    if study.settings.outcome:
        Clinical(study).outcomes(sorted({slide.patient or "" for slide in cohort.slides}))


def verify(bench: Bench, cohort: Cohort, run: Run) -> tuple[Run, Patients]:
    """Judges the parameters of the run's measures, and writes the patient table."""

    def work() -> tuple[Run, Patients]:
        patches = parameters.collect(bench, cohort.slides, run.measures)
        aggregates = bench.study.settings.cohort.aggregates
        judged, table = parameters.by_patient(patches, parameters.verify(patches), aggregates)
        facts = {
            "slides": cohort.slides,
            "missing": cohort.missing,
            "outliers": cohort.outliers,
            "failures": run.failures | patches.failures,
        }
        complete = run.model_copy(update={"parameters": judged, **facts})
        store_patches(bench.study, patches)
        write_measurements(bench.study, complete, table)
        log.info("Parameters: %d of %d verified", sum(parameter.verified for parameter in judged), len(judged))
        return complete, table

    return stage.run("verify parameters", work)


def associate(study: Study, run: Run, table: Patients) -> Analysis:
    return stage.run("associate", partial(analyse, study, run, table))


def report(study: Study, run: Run, table: Patients, analysis: Analysis | None) -> Results:
    return Results(run, analysis, stage.run("report", partial(write_report, study, run, table, analysis)))

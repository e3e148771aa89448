"""The stage that looks at patients whom no analysis has seen."""

import logging
from functools import partial

from ..outcomes import confirmation
from ..outcomes.analysis import Analysis
from ..outcomes.clinical import Clinical, patient_key
from ..outcomes.confirmation import Unseen
from ..outcomes.split import EXPLORED, assign, store_sides, stored_sides
from ..study.errors import InputError
from ..study.records import Run
from ..study.results import Patients
from ..study.workspace import Study
from ..wsi.measuring import Bench
from ..wsi.trial import misfit
from . import slides, stage
from .workers import Workers

log = logging.getLogger("cellwright")


def confirm(study: Study, run: Run, table: Patients, analysis: Analysis, named: list[str], workers: Workers) -> None:
    clinical = Clinical(study)
    second = clinical.outcome.second_cohort
    if not (analysis.held_out or isinstance(second, str)):
        raise InputError(
            "Nobody is held out, so there is nobody to confirm on. Name outcome.second_cohort in study.toml, "
            "or set outcome.holdout and add patients who have not been explored."
        )
    if not (rows := confirmation.shortlist(analysis, table, named, clinical.outcome.shortlist)):
        log.warning("There is no finding to confirm, so no look was spent. --parameter names one regardless.")
        return
    look = partial(confirmation.confirm, study, run, table, analysis, rows)
    if isinstance(second, str):
        if (other := Study.open(study.folder / second)).folder == study.folder:
            raise InputError("outcome.second_cohort is this very study. Name another study's folder.")
        with other.writing():
            stage.run("confirm", partial(look, unseen := _second_cohort(study, other, clinical, run, workers)))
            spent = assign(stored_sides(other.folder), unseen.patients, 0, 0)  # for any other study too
            store_sides(other.folder, spent, unseen.patients)
    else:
        name = "the second cohort" if second else "the held-out patients"
        stage.run("confirm", partial(look, Unseen(clinical, table, analysis.held_out, name)))


def _second_cohort(study: Study, other: Study, clinical: Clinical, run: Run, workers: Workers) -> Unseen:
    """Another study's slides, measured with this one's functions and read with its [outcome]."""
    theirs, explored = Clinical(other, clinical.outcome), stored_sides(study.folder)
    cohort = slides.import_cohort(other, workers)
    used = {parameter.measure for parameter in run.parameters if parameter.verified}
    fitting = []
    for measure in run.measures:
        if not (reason := measure.spec and misfit(measure, cohort.vocabulary)):
            fitting.append(measure)
        elif measure.name in used:
            raise InputError(
                f"{measure.name} cannot be measured in {other.folder.name}: {reason} Rename under [classes] there."
            )
    _, table = slides.tabulate(
        Bench(other, cohort.vocabulary), cohort, fitting, workers, study.settings.cohort.aggregates
    )
    if absent := [name for name in run.verified if name not in table.parameters]:
        raise InputError(
            f"{absent[0]} gave no value in {other.folder.name}. Run `cellwright measure` there to see why."
        )
    ours = {slide.key for slide in run.slides}
    if twice := [
        s.patient for s in cohort.slides if s.key in ours or explored.get(patient_key(s.patient or "")) == EXPLORED
    ]:
        raise InputError(
            f'Patient "{twice[0]}" of {other.folder.name} has the name or a slide of a patient who was explored here. '
            "Leave shared patients out there with cohort.leave_out, or give different patients different names."
        )
    seen = EXPLORED in stored_sides(other.folder).values()
    return Unseen(theirs, table, table.patients, f"the cohort {other.folder.name}", seen)

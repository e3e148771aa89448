"""A study's statistics on its exploration patients, from the patient table to the files in `results/`."""

import logging
import math
from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

from ..study.database import stored_ideas
from ..study.errors import InputError, closest, listed
from ..study.files import digest
from ..study.kernel import Array
from ..study.records import Run
from ..study.results import Patients
from ..study.spreadsheets import write_csv, write_records
from ..study.workspace import Study
from . import nuisance, prediction
from .association import Association, associate, ranked, tests
from .clinical import Clinical
from .cuts import Cut, cut
from .endpoints import LEVEL, Outcomes, Survival
from .prediction import Performance, Prediction
from .split import split

MOST_CUTS = 25
DRIFTING = "Hazards are not proportional"

log = logging.getLogger("cellwright")


@dataclass(frozen=True)
class Analysis:
    associations: list[Association]  # of every endpoint, the best first
    endpoints: dict[str, Outcomes]
    held_out: list[str]
    without_slides: int  # patients of the clinical table
    cuts: list[Cut]
    adaptive: bool  # whether the agents were told how ideas scored, so that only a confirmation is evidence
    key: str  # of how the outcomes were read and adjusted
    predictions: dict[str, Prediction] = field(default_factory=dict)

    @property
    def outcomes(self) -> Outcomes:
        """Of the first endpoint."""
        return next(iter(self.endpoints.values()))

    @property
    def findings(self) -> list[Association]:
        return [association for association in self.associations if association.found]

    @property
    def tested(self) -> int:
        return sum(not math.isnan(association.p) for association in self.associations)

    @property
    def predictable(self) -> dict[str, Outcomes]:
        enough = (each for each in self.endpoints.items() if each[1].endpoint.events >= prediction.FEWEST_EVENTS)
        return dict(enough) if self.tested else {}

    def effect_name(self, association: Association) -> str:
        return self.endpoints[association.endpoint].endpoint.effect_name


def analyse(study: Study, run: Run, table: Patients) -> Analysis:
    """Tests the verified parameters on the exploration patients."""
    clinical, seed, names = Clinical(study), study.settings.seed, run.verified
    explored, hidden = split(study, clinical, table.patients)
    endpoints = {each.name: clinical.outcomes(explored, each) for each in clinical.outcome.all_endpoints}
    if sparse := list(dict.fromkeys(level for outcomes in endpoints.values() for level in outcomes.sparse)):
        log.warning("Sparse levels, which [levels] in study.toml can regroup: %s", listed(sparse))
    flags = dict(zip(names, _flags(clinical, run, table, clinical.eligible(explored)), strict=True))
    rows = ranked(
        [row for each in endpoints.values() for row in tests(names, table.select(each.patients, names), each, seed)]
    )
    rows = [replace(row, flags=" ".join(flags[row.parameter] + _drift(row))) for row in rows]
    for outcomes in endpoints.values():
        rows = _within_sites(rows, table, outcomes, clinical.sites(outcomes.patients), seed)
    cuts = _cuts(rows, table, endpoints, clinical.outcome.cuts, seed)
    chosen = clinical.outcome.model_dump(
        exclude={"holdout", "second_cohort", "shortlist", "cuts"}, exclude_defaults=True
    )
    key = digest(chosen, study.settings.levels)
    adaptive = any(idea.informed for idea in stored_ideas(study))

    write_records(study.results / "associations.csv", Association, rows)
    write_records(study.results / "cuts.csv", Cut, cuts)
    gone = (
        [p, name, why] for name, each in endpoints.items() for why, patients in each.left_out.items() for p in patients
    )
    write_csv(study.results / "left_out.csv", ["patient", "endpoint", "reason"], gone)
    return Analysis(rows, endpoints, hidden, clinical.without_slides(table.patients), cuts, adaptive, key)


def with_predictions(study: Study, analysis: Analysis, run: Run, table: Patients, panel: Patients | None) -> Analysis:
    predictions, scores = {}, []
    for name, outcomes in analysis.predictable.items():
        inputs = {prediction.OURS: table.select(outcomes.patients, run.verified)}
        inputs |= {prediction.PANEL: panel.select(outcomes.patients, panel.parameters)} if panel else {}
        predictions[name] = made = prediction.cross_validate(run.verified, inputs, outcomes, study.settings.seed)
        if made.scores is not None and made.scores.shape[1] == 1:
            scores += [[p, name, score] for p, score in zip(outcomes.patients, made.scores[:, 0].tolist(), strict=True)]
    write_records(
        study.results / "models.csv", Performance, [row for each in predictions.values() for row in each.performances]
    )
    shares = ([name, *share] for name, each in predictions.items() for share in each.attributions.items())
    write_csv(study.results / "attributions.csv", ["endpoint", "input", "mean_absolute_share"], shares)
    write_csv(study.results / "scores.csv", ["patient", "endpoint", "score"], scores)
    return replace(analysis, predictions=predictions)


def parameter_named(name: str, table: Patients, remedy: str) -> str:
    """The mean needs no suffix."""
    for option in (name, f"{name}__mean"):
        if option in table.parameters:
            return option
    raise InputError(f'No parameter is called "{name}". {closest(name, table.parameters)} {remedy}')


def _flags(clinical: Clinical, run: Run, table: Patients, patients: list[str]) -> list[list[str]]:
    areas, cells = Counter[str | None](), Counter[str | None]()
    for slide in run.slides:
        areas.update({slide.patient: slide.area_mm2})
        cells.update({slide.patient: slide.cells})
    amounts = {"tissue area": areas, "cell count": cells}
    columns: dict[str, Array] = {name: np.array([of[patient] for patient in patients]) for name, of in amounts.items()}
    return nuisance.flags(table.select(patients, run.verified), clinical.sites(patients), columns)


def _drift(row: Association) -> list[str]:
    return [f"{DRIFTING} (p = {row.p_proportional:.1g})."] * (row.p_proportional < LEVEL)


def _within_sites(
    rows: list[Association], table: Patients, outcomes: Outcomes, sites: list[str | None], seed: int
) -> list[Association]:
    """A parameter that differs by site is a finding only if it also holds among the patients of each site."""
    name = outcomes.endpoint.name
    suspects = [
        row.parameter for row in rows if row.found and row.endpoint == name and nuisance.TRACKS_SITE in row.flags
    ]
    if not suspects or (by_site := outcomes.within(sites)).strata.max() == outcomes.strata.max():
        return rows
    again = associate(suspects, table.select(outcomes.patients, suspects), by_site, seed)
    notes = {
        (row.parameter, name): "Site may explain it: it does not hold within sites."
        for row in again
        if not row.q < LEVEL
    }
    return [replace(row, note=notes.get((row.parameter, row.endpoint), row.note)) for row in rows]


def _cuts(
    rows: list[Association], table: Patients, endpoints: dict[str, Outcomes], stated: dict[str, float], seed: int
) -> list[Cut]:
    given = {parameter_named(name, table, "Correct [outcome.cuts] in study.toml."): at for name, at in stated.items()}
    timed = [name for name, outcomes in endpoints.items() if isinstance(outcomes.endpoint, Survival)]
    wanted: dict[tuple[str, str], float | None] = {
        (row.parameter, row.endpoint): None for row in [row for row in rows if row.found][:MOST_CUTS]
    }
    wanted |= {(parameter, name): at for parameter, at in given.items() for name in timed}
    made = (
        cut(parameter, table.select(endpoints[name].patients, [parameter])[:, 0], endpoints[name], seed, at)
        for (parameter, name), at in wanted.items()
    )
    return [each for each in made if each]

"""The look at the held-out patients. The shortlist is fixed before their outcomes are read, and every look is kept."""

from dataclasses import asdict, replace
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict

from ..study.errors import InputError
from ..study.files import digest
from ..study.records import Run
from ..study.results import Patients
from ..study.spreadsheets import write_csv
from ..study.stored import read_record, write_record
from ..study.workspace import FORMAT, Study
from .analysis import Analysis, parameter_named
from .association import Association, tests
from .clinical import Clinical, patient_key
from .cuts import Cut, cut
from .endpoints import LEVEL, Label, Outcomes
from .nuisance import TRACKS_SITE
from .prediction import Performance, try_once
from .significance import holm

COLUMNS = [
    "parameter",
    "endpoint",
    "n",
    "events",
    "effect",
    "ci_low",
    "ci_high",
    "p",
    "p_holm",
    "confirmed",
    "look",
    "status",
]


class Unseen(NamedTuple):
    """The patients to confirm on: a study's held-out ones, or a second cohort."""

    clinical: Clinical
    table: Patients
    patients: list[str]
    name: str
    seen_before: bool = False  # whether another study has explored some of them


class Record(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="strings")


class Trial(Record):
    title: str
    identity: str  # of the function and definition that were tested
    explored: Association
    result: Association
    p_holm: float
    confirmed: bool
    cut: Cut | None  # at the value that was chosen on the exploration patients


class Look(Record):
    format: int = FORMAT
    number: int
    date: str
    cohort: str
    patients: list[str]
    left_out: dict[str, list[str]]
    exploratory: bool
    trials: list[Trial]
    models: list[Performance]

    @property
    def status(self) -> str:
        return "exploratory" if self.exploratory else "confirmatory"


def stored_looks(study: Study) -> list[Look]:
    remedy = "Restore it: it is the record of every look."
    return read_record(study.folder / "confirmations.json", list[Look], remedy) or []


def identity(run: Run, analysis: Analysis, name: str) -> str:
    parameter = next(each for each in run.parameters if each.parameter == name)
    return digest(
        analysis.key, parameter.definition, [each.code for each in run.measures if each.name == parameter.measure]
    )


def trials_of(row: Association, run: Run, analysis: Analysis, looks: list[Look]) -> list[tuple[Look, Trial]]:
    """Those of this very function, under the present outcome settings."""
    tested = row.parameter, row.endpoint, identity(run, analysis, row.parameter) if looks else ""
    trials = ((look, trial) for look in looks for trial in look.trials)
    return [
        (look, each) for look, each in trials if (each.result.parameter, each.result.endpoint, each.identity) == tested
    ]


def shortlist(analysis: Analysis, table: Patients, named: list[str], most: int) -> list[Association]:
    """The best findings, or the parameters that a person names."""
    if not named:
        return analysis.findings[:most]
    names = {parameter_named(name, table, "Correct --parameter.") for name in named}
    rows = [row for row in analysis.associations if row.parameter in names and row.direction]
    if untested := sorted(names - {row.parameter for row in rows}):
        raise InputError(f'"{untested[0]}" has no effect to confirm: it was excluded or could not be estimated.')
    return rows


def confirm(
    study: Study, run: Run, table: Patients, analysis: Analysis, rows: list[Association], unseen: Unseen
) -> Look:
    seed, looks = study.settings.seed, stored_looks(study)
    wanted = [each for each in unseen.clinical.outcome.all_endpoints if each.name in {row.endpoint for row in rows}]
    endpoints = {each.name: unseen.clinical.outcomes(unseen.patients, each) for each in wanted}
    aligned = {name: _aligned(new, analysis.endpoints[name]) for name, new in endpoints.items()}
    cuts = {(each.parameter, each.endpoint): each.cut for each in analysis.cuts}

    results, frozen = [], []
    for row in rows:
        outcomes, at = aligned[row.endpoint] or endpoints[row.endpoint], cuts.get((row.parameter, row.endpoint))
        if TRACKS_SITE in row.flags:
            outcomes = outcomes.within(unseen.clinical.sites(outcomes.patients))
        values = unseen.table.select(outcomes.patients, [row.parameter])
        results += tests([row.parameter], values, outcomes, seed)
        frozen.append(None if at is None else cut(row.parameter, values[:, 0], outcomes, seed, at))
    titles, adjusted = (
        {each.parameter: each.title for each in run.parameters},
        holm(np.array([row.p for row in results])),
    )
    trials = [
        Trial(
            title=titles[row.parameter],
            identity=identity(run, analysis, row.parameter),
            explored=row,
            result=result,
            p_holm=p,
            confirmed=p < LEVEL and _same_way(row.direction, result.direction),
            cut=at_cut,
        )
        for row, result, p, at_cut in zip(rows, results, adjusted.tolist(), frozen, strict=True)
    ]
    models = [
        performance
        for name, taught in analysis.predictable.items()
        if (new := aligned.get(name))
        for performance in try_once(
            table.select(taught.patients, run.verified),
            taught,
            unseen.table.select(new.patients, run.verified),
            new,
            seed,
        )
    ]
    earlier = {patient_key(patient) for look in looks for patient in look.patients}
    look = Look(
        number=len(looks) + 1,
        date=datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
        cohort=unseen.name,
        patients=unseen.patients,
        left_out={
            f"{why} (for {name})": gone for name, each in endpoints.items() for why, gone in each.left_out.items()
        },
        exploratory=unseen.seen_before or any(patient_key(patient) in earlier for patient in unseen.patients),
        trials=trials,
        models=models,
    )
    write_record(study.folder / "confirmations.json", list[Look], [*looks, look])
    write_csv(
        study.results / "confirmation.csv",
        COLUMNS,
        (_row(each, trial) for each in (*looks, look) for trial in each.trials),
    )
    return look


def _row(look: Look, trial: Trial) -> list[object]:
    fields = asdict(trial.result) | dict(trial) | {"look": look.number, "status": look.status}
    return [fields[column] for column in COLUMNS]


def _same_way(explored: str, confirmed: str) -> bool:
    """For unordered levels, the one that was highest must still be above the one that was lowest."""
    before, after = explored.casefold().split(" > "), confirmed.casefold().split(" > ")
    return before == after or [level for level in after if level in (before[0], before[-1])] == [before[0], before[-1]]


def _aligned(new: Outcomes, taught: Outcomes) -> Outcomes | None:
    """With the levels numbered as the model knows them. None if there is a level that it never saw."""
    if not (isinstance(label := new.endpoint, Label) and isinstance(known := taught.endpoint, Label) and label.levels):
        return new
    if not known.levels:  # a number, of which these patients have only two values
        values = np.array([float(level.replace(",", ".")) for level in label.levels])[label.values.astype(int)]
        return replace(new, endpoint=replace(known, values=values))
    places = {level.casefold(): place for place, level in enumerate(known.levels)}
    if any(level.casefold() not in places for level in label.levels):
        return None
    values = np.array([places[level.casefold()] for level in label.levels], float)[label.values.astype(int)]
    return replace(new, endpoint=replace(known, values=values))

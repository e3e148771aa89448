"""Reads outcomes and covariates from a clinical table. Nothing missing is filled in, and nobody is dropped unsaid."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ..study.errors import InputError, listed
from ..study.kernel import Array
from ..study.settings import Outcome
from ..study.tables import Table, read_table
from ..study.workspace import Study

EVENT = {"1", "true", "yes", "y", "dead", "deceased", "died", "event"}
NO_EVENT = {"0", "false", "no", "n", "alive", "living", "censored"}
MOST_LEVELS = 30


@dataclass(frozen=True)
class Survival:
    time: Array
    event: Array


@dataclass(frozen=True)
class Label:
    """A number, or with `levels` each patient's place among them."""

    name: str
    values: Array
    levels: list[str]
    ordered: bool


@dataclass(frozen=True)
class Outcomes:
    patients: list[str]
    endpoint: Survival | Label
    covariates: Array  # a row for each patient; a category has a column for each level but its commonest
    left_out: dict[str, list[str]]  # by reason


class Clinical:
    """A study's clinical table. Opening it checks that it has the columns that the study names."""

    def __init__(self, study: Study) -> None:
        cohort, outcome = study.settings.cohort, study.settings.outcome
        if not (cohort.clinical and outcome):
            raise InputError("Statistics need cohort.clinical and an [outcome] table. Add them to study.toml.")
        self.outcome: Outcome = outcome
        self.table = read_table(study.file(cohort.clinical, "cohort.clinical"), [cohort.patient, *outcome.columns])
        self.identifiers = self.table.text(self.table.require(cohort.patient, "cohort.patient"))
        keys = {outcome.time: "time", outcome.event: "event", outcome.label: "label"}
        self.columns = {n: self.table.require(n, f"outcome.{keys.get(n, 'covariates')}") for n in outcome.columns}

    def rows_of(self, patients: list[str]) -> dict[str, list[int]]:
        """Letter case does not tell patients apart. Nor do the zeros that a spreadsheet drops, unless two differ so."""
        rows: dict[str, list[int]] = {}
        for row, identifier in enumerate(self.identifiers):
            if identifier:
                rows.setdefault(identifier.casefold(), []).append(row)
        loose_rows, loose_patients = Counter(map(patient_key, rows)), Counter(map(patient_key, patients))
        unique = {
            patient_key(key): rows[key]
            for key in rows
            if loose_rows[patient_key(key)] == loose_patients[patient_key(key)] == 1
        }
        found = {patient: rows.get(patient.casefold()) or unique.get(patient_key(patient)) for patient in patients}
        if not any(found.values()):
            raise InputError(
                f"No patient of the slides ({listed(patients, 3)}) is in {self.table.name} ({listed(rows, 3)}). "
                "Set cohort.patient, cohort.slides or cohort.patient_pattern in study.toml."
            )
        return {patient: rows for patient, rows in found.items() if rows}

    def outcomes(self, patients: list[str]) -> Outcomes:
        """The outcomes of these patients. No other row's values are interpreted."""
        rows = self.rows_of(patients)
        left_out = {f"not in {self.table.name}": [patient for patient in patients if patient not in rows]}
        chosen: dict[str, dict[str, int]] = {}
        for name, column in self.columns.items():
            texts = self.table.text(column)
            chosen[name] = {p: row for p in rows if (row := self._one_row(p, rows[p], column, texts)) is not None}
            left_out[f"no {column}"] = [patient for patient in rows if patient not in chosen[name]]
            rows = {patient: rows[patient] for patient in chosen[name]}
        if not rows:
            reasons = "; ".join(f"{len(names)} with {reason}" for reason, names in left_out.items() if names)
            raise InputError(f"No patient has every column that [outcome] names: {reasons}. Check {self.table.name}.")
        values = {name: self.table.take([chosen[name][patient] for patient in rows]) for name in self.columns}
        design = [_design(values[name], self.columns[name]) for name in self.outcome.covariates]
        covariates = np.hstack([np.empty((len(rows), 0)), *design])
        return Outcomes(list(rows), self._endpoint(values), covariates, {k: v for k, v in left_out.items() if v})

    def _one_row(self, patient: str, rows: list[int], column: str, texts: list[str | None]) -> int | None:
        stated = {text.casefold(): row for row in rows if (text := texts[row])}
        if len(stated) > 1:
            raise InputError(f'{self.table.name} gives patient {patient} {listed(stated)} for "{column}". Keep one.')
        return next(iter(stated.values()), None)

    def _endpoint(self, values: dict[str, Table]) -> Survival | Label:
        outcome = self.outcome
        if outcome.label:
            return _label(values[outcome.label], self.columns[outcome.label], outcome.order)
        assert outcome.time and outcome.event
        time = _finite(values[outcome.time], self.columns[outcome.time])
        if (time < 0).any():
            raise InputError(f'{self.table.name} has a negative time, {time.min():g}, in "{outcome.time}". Correct it.')
        return Survival(time, _events(values[outcome.event], self.columns[outcome.event], outcome))


def patient_key(identifier: str) -> str:
    """An identifier without what a spreadsheet may change about it."""
    return re.sub(r"^0*(\d+)(\.0)?$", r"\1", identifier.casefold())


def _finite(table: Table, column: str) -> Array:
    if not np.isfinite(numbers := table.numbers(column)).all():
        raise InputError(f'{table.name} has an infinite value in "{column}". Correct it, or leave it empty.')
    return numbers


def _canonical(text: object) -> str:
    """One spelling for a value: 2 and 2.0 are one, and so are accents however they are stored."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", unicodedata.normalize("NFKC", str(text)))


def _events(table: Table, column: str, outcome: Outcome) -> Array:
    texts = [_canonical(text).casefold() for text in table.text(column)]
    found = f'{table.name} has {listed(sorted(set(texts)))} in "{column}".'
    if outcome.event_value is None:
        codes = [text.partition(":")[0] for text in texts]  # cBioPortal writes 1:DECEASED
        if not set(codes) <= EVENT | NO_EVENT:
            raise InputError(f"{found} Which is the event? Set outcome.event_value in study.toml.")
        return np.array([code in EVENT for code in codes])
    event, *censored = (_canonical(value).casefold() for value in (outcome.event_value, *outcome.censored_values))
    if event not in texts:
        raise InputError(f'{found} None is "{outcome.event_value}". Correct outcome.event_value in study.toml.')
    if len(set(texts) - {event, *censored}) > (not censored):
        raise InputError(f"{found} List those that mean no event in outcome.censored_values, and blank any other.")
    return np.array([text == event for text in texts])


def _levels(table: Table, column: str, order: Iterable[str] = ()) -> tuple[list[str], Array]:
    texts = [_canonical(text) for text in table.text(column)]
    found = {text.casefold(): text for text in reversed(texts)}
    if len(found) > MOST_LEVELS:
        raise InputError(
            f'"{column}" in {table.name} has {len(found)} distinct texts, such as {listed(found.values(), 3)}. '
            f"Make them plain numbers, or at most {MOST_LEVELS} categories."
        )
    ranked = {_canonical(level).casefold(): level for level in order} or {
        key: found[key] for key in sorted(found, key=_rank)
    }
    if unranked := [found[key] for key in found if key not in ranked]:
        raise InputError(f'"{column}" also has {listed(unranked)}. Add it to outcome.order in study.toml.')
    return list(ranked.values()), np.array([list(ranked).index(text.casefold()) for text in texts])


def _rank(level: str) -> tuple[float, str]:
    """Numbers by size, and a yes after its no."""
    number = re.fullmatch(r"-?\d+([.,]\d+)?", level)
    return float(level.replace(",", ".")) if number else level in (*EVENT, "+", "high", "positive"), level


def _label(table: Table, column: str, order: list[str]) -> Label:
    if not order and table.is_numeric(column) and len(np.unique(numbers := _finite(table, column))) > 2:
        return Label(column, numbers, [], ordered=True)
    levels, codes = _levels(table, column, order)
    if len(set(codes)) < 2:
        raise InputError(f'Every patient has the same "{column}", so there is nothing to compare. Set outcome.label.')
    return Label(column, codes.astype(float), levels, ordered=bool(order) or len(levels) == 2)


def _design(table: Table, column: str) -> Array:
    if table.is_numeric(column):
        return _finite(table, column)[:, None]
    levels, codes = _levels(table, column)
    return np.delete(np.eye(len(levels))[codes], np.bincount(codes).argmax(), axis=1)

"""Reads outcomes and covariates from a clinical table. Nothing missing is filled in, and nobody is dropped unsaid."""

import re
from collections import Counter
from collections.abc import Iterable

import numpy as np

from ..study.errors import InputError, listed
from ..study.kernel import Array
from ..study.settings import SITE, Endpoint, Outcome, Selection
from ..study.table_files import read_table
from ..study.tables import Table
from ..study.workspace import Study
from . import barcodes, coding
from .endpoints import Label, Outcomes, Survival

# GDC and TCGA give the dead a time in one column, and the living in another.
DEATH_TIME = re.compile(r"days_to_death|death_days_to", re.IGNORECASE)
FOLLOW_UP = re.compile(r"days_to_last_follow_?up|last_contact_days_to", re.IGNORECASE)
BLANKED = "missing"
FEWEST_IN_LEVEL = 5


class Clinical:
    """A study's clinical table. Opening it checks that it has the columns that the study names."""

    def __init__(self, study: Study, outcome: Outcome | None = None) -> None:
        """`outcome` stands in for the study's own, where this is another study's second cohort."""
        self.cohort, outcome = study.settings.cohort, outcome or study.settings.outcome
        if not (self.cohort.clinical and outcome):
            raise InputError("Statistics need cohort.clinical and an [outcome] table. Add them to study.toml.")
        self.outcome: Outcome = outcome
        path = study.file(self.cohort.clinical, "cohort.clinical")
        self.table = read_table(path, [self.cohort.patient, *outcome.columns], sheet=self.cohort.sheet)
        self.identifiers = self.table.text(self.table.require(self.cohort.patient, "cohort.patient"))
        self.selected = self._matching(self.cohort.where, "cohort.where")
        for name, groups in study.settings.levels.items():
            self.table = _regrouped(self.table, self.table.require(name, "[levels]"), groups)
        self.site = self.table.require(self.cohort.site, "cohort.site") if self.cohort.site else self.table.find(SITE)
        self.columns = {name: self.table.require(name, f"outcome.{key}") for name, key in outcome.columns.items()}
        if self.site:
            self.columns[SITE] = self.site

    def rows_of(self, patients: list[str]) -> dict[str, list[int]]:
        """Letter case does not tell patients apart. Nor do the zeros that a spreadsheet drops, unless two differ so.

        A patient whom `cohort.where` does not select has no rows, and one who is not in the table has no entry.
        """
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
        return {patient: [row for row in rows if self.selected[row]] for patient, rows in found.items() if rows}

    def eligible(self, patients: list[str]) -> list[str]:
        return [patient for patient, rows in self.rows_of(patients).items() if rows]

    def without_slides(self, patients: list[str]) -> int:
        """How many selected patients of the table are not among these."""
        chosen = {
            name.casefold() for name, selected in zip(self.identifiers, self.selected, strict=True) if name and selected
        }
        return len(chosen) - len(self.eligible(patients))

    def among(self, patients: list[str], selection: Selection, key: str) -> list[str]:
        matching = self._matching(selection, key)
        return [patient for patient, rows in self.rows_of(patients).items() if matching[rows].any()]

    def sites(self, patients: list[str]) -> list[str | None]:
        """From the table's column, or else from TCGA barcodes."""
        if not self.site:
            return list(map(barcodes.site_of, patients))
        chosen, texts = self._chosen(self.rows_of(patients), self.site), self.table.text(self.site)
        return [coding.folded(texts[chosen[patient]]) if patient in chosen else None for patient in patients]

    def outcomes(self, patients: list[str], endpoint: Endpoint | None = None) -> Outcomes:
        """The outcomes of these patients, by default for the first endpoint. No other row's values are interpreted."""
        endpoint = endpoint or self.outcome.all_endpoints[0]
        covariates, known = self.outcome.covariates_of(endpoint), self.rows_of(patients)
        rows = {patient: rows for patient, rows in known.items() if rows}
        left_out = {
            f"not in {self.table.name}": [patient for patient in patients if patient not in known],
            "not selected by cohort.where": [patient for patient in known if patient not in rows],
        }
        chosen: dict[str, dict[str, int]] = {}
        times: dict[str, float] = {}
        for name in dict.fromkeys(
            filter(None, [endpoint.label, endpoint.event, endpoint.time, *covariates, *self.outcome.strata])
        ):
            if name == endpoint.time:
                have = times = self._times(endpoint, rows, chosen[endpoint.event or ""]) if rows else {}
            elif name == SITE and not self.site:
                have = set(filter(barcodes.site_of, rows))
            else:
                have = chosen[name] = self._chosen(rows, self.columns[name])
            left_out[f"no {self.columns.get(name, name)}"] = [patient for patient in rows if patient not in have]
            rows = {patient: rows[patient] for patient in rows if patient in have}
        left_out = {reason: names for reason, names in left_out.items() if names}
        if not rows:
            reasons = "; ".join(f"{len(names)} with {reason}" for reason, names in left_out.items())
            raise InputError(f"No patient has every column that [outcome] names: {reasons}. Check {self.table.name}.")
        values = {name: self.table.take([of[patient] for patient in rows]) for name, of in chosen.items()}
        if name := endpoint.label:
            result = coding.label(
                values[name], self.columns[name], endpoint.order, category=name in self.outcome.categories
            )
        else:
            event = coding.events(values[endpoint.event or ""], self.columns[endpoint.event or ""], endpoint)
            result = Survival(np.array([times[patient] for patient in rows]), event, endpoint.name)
        return self._adjusted(list(rows), result, covariates, values, left_out)

    def _adjusted(
        self,
        patients: list[str],
        endpoint: Survival | Label,
        covariates: list[str],
        values: dict[str, Table],
        left_out: dict[str, list[str]],
    ) -> Outcomes:
        columns: dict[str, Array] = {}
        levels: dict[str, Array] = {}
        for name in covariates:
            table, column = values[name], self.columns[name]
            if table.is_numeric(column) and name not in self.outcome.categories and column != self.site:
                columns[name] = coding.finite(table, column)
            else:
                names, codes = coding.levels(table, column)
                levels |= {f"{name} = {level}": codes == code for code, level in enumerate(names)}
        columns |= levels
        keys = [values[n].text(self.columns[n]) if n in values else self.sites(patients) for n in self.outcome.strata]
        names, strata = np.unique(
            [", ".join(coding.folded(key[i]) for key in keys) for i in range(len(patients))], return_inverse=True
        )
        levels |= {f"stratum {name}": strata == code for code, name in enumerate(names) if keys}
        design = np.array(list(columns.values()), float).reshape(len(columns), len(patients)).T
        return Outcomes(patients, endpoint, design, strata, list(columns), left_out, _sparse(levels, endpoint))

    def _matching(self, selection: Selection, key: str) -> Array:
        matching = np.ones(len(self.table), bool)
        for name, wanted in selection.items():
            texts = [text and coding.folded(text) for text in self.table.text(self.table.require(name, key))]
            if absent := [value for value in wanted if coding.folded(value) not in texts]:
                there = listed(sorted(set(filter(None, texts))))
                raise InputError(
                    f'No row of {self.table.name} has "{absent[0]}" in "{name}", only {there}. Correct {key}.'
                )
            matching &= np.isin(np.array(texts, object), list(map(coding.folded, wanted)))
        return matching

    def _chosen(self, rows: dict[str, list[int]], column: str) -> dict[str, int]:
        """For each patient who has a value, a row that states it."""
        chosen, texts = {}, self.table.text(column)
        for patient, own in rows.items():
            stated = {coding.folded(text): row for row in own if (text := texts[row])}
            if len(stated) > 1:
                raise InputError(
                    f'{self.table.name} gives patient {patient} {listed(stated)} for "{column}". '
                    "Keep one, or choose among the rows with cohort.where."
                )
            chosen |= dict.fromkeys([patient] * len(stated), next(iter(stated.values()), 0))
        return chosen

    def _times(self, endpoint: Endpoint, rows: dict[str, list[int]], event_rows: dict[str, int]) -> dict[str, float]:
        """With a column of follow-up, a patient without the event is censored at the latest one of all their rows."""
        assert endpoint.time and endpoint.event
        column, states = self.columns[endpoint.time], self.table.take([event_rows[patient] for patient in rows])
        happened = coding.events(states, self.columns[endpoint.event], endpoint)
        censored = {patient: rows[patient] for patient, event in zip(rows, happened, strict=True) if not event}
        usual = (name for name in self.table.columns if FOLLOW_UP.search(name) and DEATH_TIME.search(column))
        follow_up = self.columns[endpoint.follow_up] if endpoint.follow_up else next(usual, None)
        chosen = self._chosen({p: rows[p] for p in rows if not (follow_up and p in censored)}, column)
        times = dict(zip(chosen, self._durations(chosen.values(), column), strict=True))
        if follow_up:
            texts = self.table.text(follow_up)
            visits = {row: patient for patient, own in censored.items() for row in own if texts[row]}
            for patient, time in zip(visits.values(), self._durations(visits, follow_up), strict=True):
                times[patient] = max(time, times.get(patient, 0))
        if len(censored) > 1 and not censored.keys() & times:
            raise InputError(
                f'No patient without the event has a time in "{column}". '
                "Set outcome.follow_up in study.toml to the column that holds theirs."
            )
        return times

    def _durations(self, rows: Iterable[int], column: str) -> list[float]:
        if ((times := coding.finite(self.table.take(list(rows)), column)) < 0).any():
            raise InputError(f'{self.table.name} has a negative time, {times.min():g}, in "{column}". Correct it.')
        return times.tolist()


def patient_key(identifier: str) -> str:
    """An identifier without what a spreadsheet may change about it."""
    return re.sub(r"^0*(\d+)(\.0)?$", r"\1", identifier.casefold())


def _regrouped(table: Table, column: str, groups: dict[str, list[str]]) -> Table:
    texts = [text and coding.canonical(text) for text in table.text(column)]
    present = {text.casefold() for text in texts if text}
    for level, members in groups.items():
        if not present & set(map(coding.folded, members)):
            raise InputError(
                f'"{column}" has none of {listed(members)}, only {listed(sorted(present))}. '
                f'Correct "{level}" under [levels].'
            )
    new = {
        coding.folded(old): "" if level == BLANKED else level for level, members in groups.items() for old in members
    }
    return table.with_text(column, [new.get(text.casefold(), text) if text else "" for text in texts])


def _sparse(levels: dict[str, Array], endpoint: Survival | Label) -> list[str]:
    if isinstance(endpoint, Label):
        levels = levels | {f"{endpoint.name} = {name}": endpoint.values == i for i, name in enumerate(endpoint.levels)}
    eventless = {
        name for name, members in levels.items() if isinstance(endpoint, Survival) and not endpoint.event[members].any()
    }
    return [
        f"{name} (n = {members.sum()}{', no events' * (name in eventless)})"
        for name, members in levels.items()
        if members.sum() < FEWEST_IN_LEVEL or name in eventless
    ]

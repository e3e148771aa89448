"""Finds the clinical table among a folder's other tables, and its likely patient and outcome columns."""

import re
from itertools import product
from pathlib import Path
from typing import NamedTuple

from ...outcomes.coding import EVENT, MOST_LEVELS, NO_EVENT
from ...study.draft import Draft
from ...study.errors import InputError, listed
from ...study.table_files import read_table
from ...study.tables import Table
from ...study.workbooks import WORKBOOKS, sheets
from ..readers.columns import USUAL
from ..readers.names import stem

PATIENT = [*USUAL["patient"], "bcr_patient_barcode", "case_submitter_id", "cases.submitter_id", "case_id", "case"]
PATIENT += ["subject", "subject_id", "donor", "donor_id"]
TIME_WORDS = {"time", "days", "day", "weeks", "months", "month", "years", "futime"}
EVENT_WORDS = {"event", "status", "dead", "death", "died", "deceased", "fustat"}
OVERALL_WORDS = {"os", "overall", "survival", "surv", "vital", "follow", "up", "followup", "to", "in"}
COVARIATES = ["age", "sex", "gender", "stage", "grade"]
OFFERED = 6
PREFIXES = ["^([^_ ]+)", "^([^_ .-]+)", "^([^_ ]+[_ ][^_ ]+)", "^([^-]+-[^_ .-]+)"]  # of P-1_a, P1-a, P_1_a, P-1-a


class Candidate(NamedTuple):
    name: str
    table: Table
    patient: str | None
    matched: int  # of the cohort's patients or slides
    sheet: str | None
    pattern: str | None = None  # that finds these patients in the slides' names


def describe(draft: Draft, folder: Path, paths: list[Path], patients: set[str], slides: set[str]) -> bool:
    """Returns whether a table of slides gives their scales."""
    candidates = []
    for path in paths:
        try:
            parts = sheets(path) if path.suffix.lower() in WORKBOOKS else [None]
            candidates += [_candidate(folder, path, sheet, patients, slides) for sheet in parts]
        except InputError as fault:
            draft.doubt("cohort", f"Not used: {fault}")
    listings = [c for c in candidates if c.table.find(*USUAL["slide"]) and (c.patient or c.table.find("um_per_px"))]
    usable = [c for c in candidates if c.patient and _others(c)]
    chosen = max(usable, key=lambda c: (c.matched > 0, bool(_survivals(c)), "clinic" in c.name.lower()), default=None)
    listing = next((c for c in listings if c is not chosen), None)
    if listing:
        draft.set("cohort", "slides", listing.name, f"Slide table: {listing.name}")
    if chosen and chosen.patient:
        draft.set("cohort", "clinical", chosen.name, f'Clinical table: {chosen.name}, patients in "{chosen.patient}"')
        draft.set("cohort", "patient", chosen.patient)
        if chosen.sheet:
            draft.set("cohort", "sheet", chosen.sheet, f"Its sheet: {chosen.sheet}")
        if chosen.pattern and not listing:
            draft.set("cohort", "patient_pattern", chosen.pattern, "Slides' names start with their patient")
        elif not chosen.matched and not listing:
            draft.doubt(
                "cohort", f"No slide's name or patient, such as {listed(sorted(patients), 2)}, is in {chosen.name}."
            )
            draft.offer("cohort", "patient_pattern", PREFIXES[0], "finds the patient in a slide's name")
        _outcome(draft, chosen)
    else:
        draft.doubt("cohort", "No clinical table with a column of patients was found. Statistics need one.")
        draft.offer("cohort", "clinical", "clinical.csv")
        draft.offer("cohort", "patient", "patient")
        for key in ("time", "event"):
            draft.offer("outcome", key, key, "or its column's name")
    if unused := [c.name for c in candidates if c.name not in (chosen and chosen.name, listing and listing.name)]:
        draft.doubt("cohort", f"Tables not used: {listed(dict.fromkeys(unused), 4)}.")
    listing = listing or next(iter(listings), None)
    return bool(listing and listing.table.find("um_per_px"))


def _candidate(folder: Path, path: Path, sheet: str | None, patients: set[str], slides: set[str]) -> Candidate:
    """The patient's column is the one with most of the cohort's patients, or else one with a usual name."""
    table = read_table(path, [*PATIENT, *USUAL["slide"]], sheet=sheet)
    known, usual, slide = {name.casefold() for name in patients}, table.find(*PATIENT), table.find(*USUAL["slide"])
    levels = {c: _levels(table, c) for c in table.columns if c != slide and table.columns.count(c) == 1}
    matched = {column: len(known & names) for column, names in levels.items()}
    best = max(matched, key=lambda column: (matched[column], column == usual), default=None)
    patient = best if best and 2 * matched[best] > min(len(known), len(table)) else usual
    listed_slides = set(map(stem, _levels(table, slide))) & {stem(name).casefold() for name in slides} if slide else ()
    name, count = path.relative_to(folder).as_posix(), matched.get(patient or "", 0) + len(listed_slides)
    if not count and patients <= slides:  # the slides state no patients
        for pattern, column in product(PREFIXES, [usual] if usual and usual in levels else levels):
            if shared := _patients_by(pattern, slides, levels[column], len(table)):
                return Candidate(name, table, column, shared, sheet, pattern)
    return Candidate(name, table, patient, count, sheet)


def _patients_by(pattern: str, slides: set[str], names: set[str], rows: int) -> int:
    """Zero unless they are most of the table's rows and of what is found, since a name may start with its batch."""
    found = {match and match[1].casefold() for match in map(re.compile(pattern).search, slides)}
    shared = len(found & names)
    return shared if None not in found and 2 * shared > max(rows, len(found)) else 0


def _levels(table: Table, column: str) -> set[str]:
    return {text.casefold() for text in table.text(column) if text} if table.is_plain(column) else set()


def _others(candidate: Candidate) -> list[str]:
    table = candidate.table
    taken = candidate.patient, table.find(*USUAL["slide"]), table.find("um_per_px")
    return [column for column in table.columns if column not in taken and table.columns.count(column) == 1]


def _survivals(candidate: Candidate) -> list[tuple[str, str]]:
    """Pairs of a time and an event whose names otherwise agree, such as os_days and os_event."""
    table = candidate.table
    words = {column: set(re.findall(r"[^\W_]+", column.casefold())) for column in _others(candidate)}
    topic = {column: words[column] - TIME_WORDS - EVENT_WORDS - OVERALL_WORDS for column in words}
    times = [column for column in words if words[column] & TIME_WORDS and table.is_numeric(column)]
    events = [
        column
        for column in words
        if (words[column] & EVENT_WORDS or not topic[column]) and column not in times and _is_event(table, column)
    ]
    return [(time, event) for time in times for event in events if topic[time] == topic[event]]


def _is_event(table: Table, column: str) -> bool:
    codes = {text.partition(":")[0] for text in _levels(table, column)}
    return bool(codes & EVENT) and codes <= EVENT | NO_EVENT


def _outcome(draft: Draft, candidate: Candidate) -> None:
    table, others, survivals = candidate.table, _others(candidate), _survivals(candidate)
    labels = [column for column in others if 1 < len(_levels(table, column)) <= min(MOST_LEVELS, len(table) / 2)]
    if len(survivals) == 1:
        ((time, event),) = survivals
        draft.set("outcome", "time", time, f'Outcome: survival, from "{time}" and "{event}"')
        draft.set("outcome", "event", event)
    elif len(others) == len(labels) == 1:
        draft.set("outcome", "label", labels[0], f'Outcome: "{labels[0]}"')
        if len(levels := sorted({text for text in table.text(labels[0]) if text})) > 2:
            draft.offer("outcome", "order", levels, "if the levels have an order, lowest first")
    else:
        options = [f"{time} with {event}" for time, event in survivals] or labels or others
        draft.doubt(
            "outcome",
            f"Which is the outcome? {candidate.name} has {listed(options, OFFERED)}. "
            "Remove the # from [outcome], and from a time and its event or from a label.",
        )
        for time, event in survivals[:OFFERED]:
            draft.offer("outcome", "time", time)
            draft.offer("outcome", "event", event)
        for label in [label for label in labels if not any(label in pair for pair in survivals)][:OFFERED]:
            draft.offer("outcome", "label", label)
    if len(others) > 1 and (covariates := [column for column in others if column.casefold() in COVARIATES]):
        draft.offer("outcome", "covariates", covariates, "to adjust for")

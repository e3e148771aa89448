"""The files in a study's `results/`."""

import json
import shutil
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .errors import InputError
from .files import write_text
from .records import Contrast, Precedence, Run
from .spreadsheets import write_csv
from .stored import read_record
from .table_files import read_table
from .workspace import Study

PARAMETER_COLUMNS = ["parameter", "idea", "definition", "unit", "verified", "reason"]
STATISTICS = ["associations", "cuts", "left_out", "models", "attributions", "scores", "front_core", "event_order"]


class Patients(NamedTuple):
    """A row for each patient and a column for each parameter."""

    patients: list[str]
    parameters: list[str]
    values: NDArray[np.float64]

    def select(self, patients: Iterable[str], parameters: Iterable[str]) -> NDArray[np.float64]:
        row = {name: place for place, name in enumerate(self.patients)}
        column = {name: place for place, name in enumerate(self.parameters)}
        return self.values[[row[name] for name in patients]][:, [column[name] for name in parameters]]


def write_measurements(study: Study, run: Run, table: Patients) -> None:
    """Statistics of an earlier table go first, so that they can never be taken for this one's."""
    for stale in (*(f"{name}.csv" for name in STATISTICS), "report.html"):
        (study.results / stale).unlink(missing_ok=True)
    shutil.rmtree(study.results / "figures", ignore_errors=True)
    rows = ([patient, *row] for patient, row in zip(table.patients, table.values.tolist(), strict=True))
    write_csv(study.results / "patients.csv", ["patient", *table.parameters], rows)
    rows = ([getattr(parameter, column) for column in PARAMETER_COLUMNS] for parameter in run.parameters)
    write_csv(study.results / "parameters.csv", PARAMETER_COLUMNS, rows)
    if run.contrasts:
        write_csv(
            study.results / "front_core.csv", Contrast.model_fields, (dict(row).values() for row in run.contrasts)
        )
    if orders := run.ordering.pairs + run.ordering.chains:
        rows = ([" > ".join(v) if isinstance(v, list) else v for v in dict(order).values()] for order in orders)
        write_csv(study.results / "event_order.csv", Precedence.model_fields, rows)
    lists = {
        "verified": run.verified,
        "excluded": {each.parameter: each.reason for each in run.parameters if not each.verified} | run.failures,
    }
    write_text(study.results / "verification.json", json.dumps(lists, indent=1, ensure_ascii=False))
    write_text(study.results / "run.json", run.model_dump_json(indent=1))


def last_run(study: Study) -> Run:
    """An empty one if nothing has been measured."""
    return read_record(study.results / "run.json", Run, "Remove it, and measure again.") or Run()


def read_run(study: Study) -> Run:
    if not all((study.results / name).exists() for name in ("run.json", "patients.csv", "patches.parquet")):
        raise InputError(
            f"{study.folder} has no measurements yet. Run `cellwright discover` or `cellwright measure` first."
        )
    return last_run(study)


def read_measurements(study: Study) -> tuple[Run, Patients]:
    run = read_run(study)
    table = read_table(study.results / "patients.csv", ["patient"])
    names, columns = [parameter.parameter for parameter in run.parameters], set(table.columns)
    if absent := [name for name in names if name not in columns]:
        raise InputError(f'patients.csv lacks "{absent[0]}", which run.json lists. Run `cellwright measure` again.')
    values = np.array([table.numbers(name) for name in names]).reshape(len(names), len(table)).T
    return run, Patients(table.written("patient"), names, values)

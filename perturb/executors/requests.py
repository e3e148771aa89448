"""The conditions that a person wants predicted, from a list or a table."""

import csv
import logging
import re
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, Self

import pandas as pd
from pydantic import BaseModel

from ...study.errors import InputError, closest, listed
from ...study.files import read_text
from ...study.table_files import PARQUET, read_table
from ...study.tables import Table, plain
from ...study.workbooks import WORKBOOKS
from ..conditions import COVARIATES, usual_columns
from ..naming import CONTROL, Naming, parts
from ..screen import Screen

HEADERS = ["perturbation", "condition", "target", "target_gene", "gene", "drug", "compound", "treatment", "name"]
BULLET = re.compile(r"^([-*•]|\d+[.)])\s+")

log = logging.getLogger("cellwright")


class Vocabulary(BaseModel):
    """How a screen names its conditions, so that predicting does not need the screen."""

    naming: Naming
    columns: dict[str, str]
    targets: list[str]
    levels: dict[str, list[Any]]  # of each covariate that varies

    @classmethod
    def of(cls, screen: Screen) -> Self:
        profile, naming = screen.profile, screen.layout.naming
        levels = {"dose": profile.doses, "time": profile.times, "cell_type": profile.cell_types}
        return cls(
            naming=replace(naming, separators=tuple({"+", *naming.separators})),
            columns=profile.columns,
            targets=sorted({part for name in profile.perturbations for part in parts(name)}),
            levels={role: levels[role] for role in screen.covariates},
        )


def read_requests(path: Path, vocabulary: Vocabulary) -> pd.DataFrame:
    """A row for each distinct condition, in the file's order. A covariate that is not given takes all its levels."""
    given, targets = _read(path, vocabulary), _spellings(vocabulary.targets)
    rows = []
    for place, label in enumerate(given["perturbation"]):
        label = re.sub(r"\s*\+\s*", "+", label or "")
        name = label if label in targets else vocabulary.naming.canonical(label)
        if not name or not name.isprintable():
            raise InputError(f"Entry {place + 1} of {path.name}, {label!r}, is not a name. Correct or remove it.")
        name = "+".join(sorted({targets.get(part) or targets.get(part.casefold(), part) for part in parts(name)}))
        name = CONTROL if name.casefold() in ("", CONTROL) else name
        levels = [
            _levels(role, given[role][place] if role in given else None, name, known, path)
            for role, known in vocabulary.levels.items()
        ]
        rows += product([name], *levels)
    if not rows:
        raise InputError(f"{path.name} names no perturbation. Write one on each line, such as A or A+B.")
    return pd.DataFrame(list(dict.fromkeys(rows)), columns=["perturbation", *vocabulary.levels])


def _spellings(names: list[str]) -> dict[str, str]:
    return {name.casefold(): name for name in names} | {name: name for name in names}


def _levels(role: str, value: Any, name: str, known: list[Any], path: Path) -> list[Any]:
    if pd.isna(value):
        return [0.0] if (role, name) == ("dose", CONTROL) else known
    if role != "cell_type":
        if not 0 <= value < float("inf"):
            raise InputError(f"{path.name} has a {role} of {value:g}. Give a number from 0 up, in the data's unit.")
        return [value]
    if found := (spellings := _spellings(known)).get(value) or spellings.get(value.casefold()):
        return [found]
    raise InputError(f'{path.name} has the cell type "{value}", which the model has not seen. {closest(value, known)}')


def _read(path: Path, vocabulary: Vocabulary) -> dict[str, list[Any]]:
    own = vocabulary.columns["perturbation"]
    headers = [own, *HEADERS, *(f"{header}s" for header in HEADERS)]
    if path.suffix.lower() not in {*PARQUET, *WORKBOOKS}:
        lines = [line for each in read_text(path).splitlines() if (line := each.strip()) and line[0] != "#"]
        if not {plain(cell).rstrip(":") for line in lines[:10] for cell in _cells(line)} & set(map(plain, headers)):
            return {"perturbation": _list(lines, path, vocabulary)}
        if plain(lines[0].strip('":')) in map(plain, headers):
            return {"perturbation": _list(lines[1:], path, vocabulary)}
    table = read_table(path, [*headers, *COVARIATES])
    if not (column := table.find(*headers)):
        raise InputError(f'{path.name} has no column "perturbation", only {listed(table.columns)}. Add that header.')
    return {"perturbation": table.text(column)} | _covariates(table, vocabulary)


def _covariates(table: Table, vocabulary: Vocabulary) -> dict[str, list[Any]]:
    found = {}
    for role in COVARIATES:
        usual = usual_columns(table.columns, role) if role == "cell_type" else []  # the others' may name another unit
        if not (column := table.find(role, vocabulary.columns.get(role, role), *usual)):
            near = usual_columns(table.columns, role) + [name for name in table.columns if plain(role) in plain(name)]
            if near and role in vocabulary.levels:
                raise InputError(f'Is "{near[0]}" of {table.name} the {role}, in the data\'s unit? Call it "{role}".')
        elif role in vocabulary.levels:
            found[role] = table.text(column) if role == "cell_type" else table.numbers(column).tolist()
        else:
            log.warning(f'Column "{column}" is ignored, as it did not vary in the data.')
    return found


def _cells(line: str) -> list[str]:
    mark = next((mark for mark in "\t;" if mark in line), ",")
    return [text for cell in next(csv.reader([line], delimiter=mark, skipinitialspace=True)) if (text := cell.strip())]


def _words(label: str, vocabulary: Vocabulary) -> list[str]:
    """Spaces part names too, but only those of the screen's targets, since a drug's name may have several words."""
    words, known = re.sub(r"\s*\+\s*", "+", label).split(), set(map(str.casefold, vocabulary.targets))
    apart = label.casefold() not in known and all(known >= set(word.casefold().split("+")) for word in words)
    return words if words and apart else [label]


def _list(lines: list[str], path: Path, vocabulary: Vocabulary) -> list[str]:
    """One to a line, or all on one line."""
    lines = [BULLET.sub("", re.sub(r"\s+#.*", "", line)) for line in lines]
    joins = set(vocabulary.naming.separators) & set(",;")
    rows = [[line.strip('"')] if line in vocabulary.targets or joins & set(line) else _cells(line) for line in lines]
    rows = [[each for label in row for each in _words(label, vocabulary)] for row in rows]
    labels = [label for row in rows for label in row]
    amounts = [label for label in labels if re.fullmatch(r"[\d.]+", label) and label not in vocabulary.targets]
    if (len(rows) > 1 and max(map(len, rows)) > 1) or amounts:
        columns = ",".join(["perturbation", *vocabulary.levels])
        raise InputError(
            f'{path.name} has columns with no known header. Start it with "{columns}", or list one a line.'
        )
    return labels

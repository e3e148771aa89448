"""Finds the table in a file as people save it: its sheet, separator and header."""

import csv
import io
import re
import shutil
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute
import pyarrow.csv
import pyarrow.parquet

from .errors import InputError, closest, listed
from .files import reading
from .packed import PACKED, open_bytes
from .tables import EMPTY, Table, arrow_texts, pc, plain
from .workbooks import WORKBOOKS, sheets

SEPARATORS = ",\t;|"
PARQUET = {".parquet", ".pq", ".geoparquet"}
HEADER_WITHIN_LINES = 50


def read_table(path: Path, expected: Iterable[str], *, header_only: bool = False, sheet: str | None = None) -> Table:
    """Reads Parquet, a workbook or delimited text. The header is the line that names most of the `expected` columns."""
    with reading(path):
        if path.suffix.lower() in PARQUET:
            file = pyarrow.parquet.ParquetFile(path)
            return Table(path.name, file.schema_arrow.empty_table() if header_only else file.read())
        if path.suffix.lower() in WORKBOOKS:
            return _read_sheet(path, sheet, set(map(plain, expected)))
        lines = _first_lines(path)
        line, separator, names = _find_header(path, lines[:HEADER_WITHIN_LINES], {plain(name) for name in expected})
        rows = [row for row in lines[line + 1 :] if row.strip()]
        names = _parted(names, rows[0].count(separator) + 1) if rows else names
        data = pa.Table.from_arrays([arrow_texts([])] * len(names), names)
        if not header_only and (rows or len(lines) > HEADER_WITHIN_LINES):
            data = _read_rows(path, line + 1, separator, len(names)).rename_columns(names)
        return Table(path.name, data.select([i for i, name in enumerate(names) if name]), _usual_mark(separator))


def read_cells(path: Path) -> Table:
    """Delimited text of which no name is known, so a header stays a row. Titles are told by their few cells."""
    with reading(path):
        lines = _first_lines(path)
        parted = {
            mark: [[] if line.startswith("#") else next(csv.reader([line], delimiter=mark)) for line in lines]
            for mark in "\t;,"
            if max(len(cell) for line in ("", *lines) for cell in line.split(mark)) < csv.field_size_limit()
        }
        separator, rows = max(parted.items(), key=lambda option: _evenness(option[1]), default=(",", []))
        counts = [sum(bool(cell.strip()) for cell in row[1:]) for row in rows]  # a header's corner may be empty
        if not any(counts):
            raise InputError(f"{path.name} holds no table. Export it again, with commas between its columns.")
        first = next(number for number, count in enumerate(counts) if 2 * count > max(counts))
        return Table(path.name, _read_rows(path, first, separator, len(rows[first])), _usual_mark(separator))


def _evenness(rows: list[list[str]]) -> tuple[int, int]:
    """How many rows have the commonest width above one, and that width."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _first_lines(path: Path) -> list[str]:
    with open_bytes(path) as stream:
        return list(islice(io.TextIOWrapper(stream, encoding="utf-8-sig"), HEADER_WITHIN_LINES + 1))


def _usual_mark(separator: str) -> str:
    return "," if separator == ";" else "."


def _find_header(path: Path, lines: list[str], expected: set[str]) -> tuple[int, str, list[str]]:
    options = [
        (
            number,
            separator,
            [name.strip() for name in next(csv.reader([line], delimiter=separator, skipinitialspace=True))],
        )
        for number, line in enumerate(lines)
        for separator in SEPARATORS
        if line.strip() and not line.startswith("#") and max(map(len, line.split(separator))) < csv.field_size_limit()
    ]
    if not options:
        raise InputError(f"{path.name} is empty. Export it again.")
    return max(options, key=lambda option: _likeness(option[2], expected))


def _likeness(names: list[str], expected: set[str]) -> tuple[int, int]:
    """How much a row looks like the header."""
    return len(expected & set(map(plain, names))), len(set(names) - {""})


def _read_sheet(path: Path, name: str | None, expected: set[str]) -> Table:
    """Unless it is named, the one sheet that has most of the expected columns. An excerpt of it is no rival."""
    every = sheets(path)
    heads = {
        sheet: max(range(len(rows[:HEADER_WITHIN_LINES])), key=lambda line: _likeness(rows[line], expected))
        for sheet, rows in every.items()
        if not name or plain(sheet) == plain(name)
    }
    if not heads:
        raise InputError(
            f'{path.name} has no sheet "{name}". {closest(name, every)} Set cohort.sheet.'
            if name
            else f"{path.name} is empty. Export it again."
        )
    found = {sheet: _likeness(every[sheet][line], expected)[0] for sheet, line in heads.items()}
    best, *rivals = sorted((s for s in found if found[s] == max(found.values())), key=lambda s: -len(every[s]))
    if rivals := [sheet for sheet in rivals if not set(map(tuple, every[sheet])) <= set(map(tuple, every[best]))]:
        raise InputError(
            f"Which sheet of {path.name} is meant: {listed([best, *rivals])}? Set cohort.sheet in study.toml."
        )
    names, *rows = every[best][heads[best] :]
    named = [place for place, column in enumerate(names) if column]
    return Table(path.name, pa.table([arrow_texts([row[i] for row in rows]) for i in named], [names[i] for i in named]))


def _parted(names: list[str], width: int) -> list[str]:
    """Names that ran together, as in "Cell: MeanDAB: Cell: Max", if parting them gives the rows' width."""
    parted = [part for name in names for part in re.split(r"(?<=[a-z])(?=[A-Z]\w+: )", name)]
    return parted if len(parted) == width else names


def _read_rows(path: Path, skip: int, separator: str, width: int) -> pa.Table:
    ragged: list[str] = []

    def note_ragged(row: Any) -> str:
        if row.text.strip(f"{separator} ") and not row.text.startswith("#"):
            ragged.append(row.text)
        return "skip"

    names = [str(i) for i in range(width)]
    source = _unpacked(path) if path.suffix.lower() in PACKED else path

    def read(on_ragged: Callable[[Any], str] | None) -> pa.Table:
        """With a callback it uses no threads, since one that lets go of it as Python exits aborts the process."""
        return pyarrow.csv.read_csv(
            pa.input_stream(source, compression=None),
            pyarrow.csv.ReadOptions(skip_rows=skip, column_names=names, use_threads=not on_ragged),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True, invalid_row_handler=on_ragged),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )

    try:
        data = read(None)
    except pa.ArrowInvalid:
        data = read(note_ragged)
    if ragged:
        raise InputError(
            f"{path.name} has {width} columns, but {len(ragged)} of its rows do not, such as "
            f'"{ragged[0][:60]}". Complete or remove those rows, or export the file again if it was cut short.'
        )
    filled = pc.not_equal(pc.utf8_trim_whitespace(data[0]), EMPTY)
    if pc.all(filled).as_py():
        return data
    return data.filter(pc.not_equal(pc.utf8_trim_whitespace(pc.binary_join_element_wise(*data.columns, EMPTY)), EMPTY))


def _unpacked(path: Path) -> pa.Buffer:
    unpacked = pa.BufferOutputStream()
    with open_bytes(path) as stream:
        shutil.copyfileobj(stream, unpacked)
    return unpacked.getvalue()

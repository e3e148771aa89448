"""Tables as people save them."""

import csv
import io
import re
import shutil
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute
import pyarrow.csv
import pyarrow.parquet
from numpy.typing import NDArray

from .errors import InputError, closest, listed
from .files import reading
from .packed import PACKED, open_bytes
from .spreadsheets import FORMULA_STARTS
from .workbooks import WORKBOOKS, sheets

pc: Any = pyarrow.compute  # its functions are generated at import, so no type checker knows them

SEPARATORS = ",\t;|"
PARQUET = {".parquet", ".pq", ".geoparquet"}
HEADER_WITHIN_LINES = 50
EVIDENCE_ROWS = 1000
MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "--", "'--", "unknown", "not reported", "not available"]
MISSING += ["[not available]", "[unknown]", "[not applicable]", "[not evaluated]", "[discrepancy]"]
NUMBER = r"^[+-]?((\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?|(?i:inf|infinity))$"
GROUPED = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"


def _texts(texts: list[str]) -> pa.Array:
    """Arrow's own conversions from Python and to NumPy import pandas, which takes longer than reading most tables."""
    edges = np.cumsum([0, *(len(text.encode()) for text in texts)], dtype=np.int32)
    return pa.StringArray.from_buffers(len(texts), pa.py_buffer(edges), pa.py_buffer("".join(texts).encode()))


def _floats(values: pa.ChunkedArray) -> NDArray[np.float64]:
    filled = pc.coalesce(values.cast(pa.float64(), safe=False), _texts(["nan"]).cast(pa.float64())[0])
    return np.concatenate([np.empty(0), *map(np.from_dlpack, filled.chunks)], dtype=np.float64)


EMPTY, NULL = _texts([""])[0], pa.nulls(1, pa.string())[0]


def _within(column: str) -> str:
    return f' in column "{column}"' if column else ""


def plain(name: str) -> str:
    """A column's name without letter case, spacing or separators, which do not tell two columns apart."""
    return re.sub(r"[\s_.]+", "", normalize("NFKC", name).casefold().replace("μ", "u"))  # µ is now a Greek mu


@dataclass(frozen=True)
class Table:
    """Columns stay as the file spells them until they are asked for as text or as numbers."""

    name: str
    data: pa.Table
    usual_mark: str = "."  # for decimals, in this kind of file

    def __len__(self) -> int:
        return self.data.num_rows

    @property
    def columns(self) -> list[str]:
        return self.data.column_names

    @cached_property
    def decimal_mark(self) -> str:
        """The mark that the table's own numbers show, such as 0,25 or 31,4. With none or both, the usual one."""
        head, shown = Table(self.name, self.data.slice(0, EVIDENCE_ROWS)), set()
        for place, column in enumerate(self.columns):
            alone = Table(self.name, head.data.select([place]))  # two columns may share a name
            if pa.types.is_string(alone.data[0].type) and alone.is_numeric(column):
                values = alone._figures(column)
                clear = pc.and_not(pc.match_substring_regex(values, NUMBER), pc.match_substring_regex(values, GROUPED))
                shown |= {mark for mark in ".," if pc.any(pc.and_(clear, pc.match_substring(values, mark))).as_py()}
        return shown.pop() if len(shown) == 1 else self.usual_mark

    def find(self, *names: str) -> str | None:
        """The first of these columns that the table has, in the table's spelling."""
        for name in names:
            matches = [column for column in self.columns if column == name]
            matches = matches or [column for column in self.columns if plain(column) == plain(name)]
            if len(matches) > 1:
                raise InputError(f'{self.name} has {len(matches)} columns called "{name}". Rename all but one.')
            if matches:
                return matches[0]
        return None

    def require(self, name: str, key: str) -> str:
        if found := self.find(name):
            return found
        raise InputError(f'{self.name} has no column "{name}". {closest(name, self.columns)} Set {key} in study.toml.')

    def take(self, rows: list[int] | NDArray[np.int64]) -> "Table":
        return Table(self.name, self.data.take(pa.array(rows, pa.int64())), self.decimal_mark)

    def with_text(self, column: str, texts: list[str]) -> "Table":
        return Table(
            self.name, self.data.set_column(self.columns.index(column), column, _texts(texts)), self.decimal_mark
        )

    def categories(self, column: str) -> tuple[list[str], NDArray[np.int32]]:
        """The column's distinct texts, and each row's place among them. An empty entry is the empty text."""
        encoded = pc.dictionary_encode(pc.coalesce(self._strings(column), EMPTY).combine_chunks())
        return encoded.dictionary.to_pylist(), np.from_dlpack(encoded.indices).astype(np.int32)

    def text(self, column: str) -> list[str | None]:
        """The column as text, with None where a value is missing."""
        return self._present(column).to_pylist()

    def written(self, column: str) -> list[str]:
        """A column of text as it was given to `write_csv`."""
        if column not in self.columns:
            raise InputError(f'{self.name} has lost its column "{column}". Restore the file.')
        texts: list[str] = self._strings(column).to_pylist()
        return [text[1:] if text[:1] == "'" and text[1:].startswith(FORMULA_STARTS) else text for text in texts]

    def filled(self, column: str) -> NDArray[np.bool_]:
        return _floats(pc.utf8_length(self._strings(column))) > 0

    def is_plain(self, column: str) -> bool:
        """Whether the column can be had as text, which lists, records and bytes cannot."""
        kind = self.data[column].type
        return not (pa.types.is_nested(kind) or pa.types.is_binary(kind) or pa.types.is_large_binary(kind))

    def is_numeric(self, column: str) -> bool:
        """Whether there are values, and nearly all are numbers. `numbers` names the stray ones."""
        kind = self.data[column].type
        if pa.types.is_integer(kind) or pa.types.is_floating(kind):
            return True
        if not self.is_plain(column) or pa.types.is_dictionary(kind):  # numbered categories are not amounts
            return False
        return (pc.mean(pc.match_substring_regex(self._figures(column), NUMBER)).as_py() or 0) >= 0.8

    def numbers(self, column: str) -> NDArray[np.float64]:
        """The column as numbers, with NaN where a value is missing."""
        values = self.data[column]
        if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
            return _floats(values)
        values = self._figures(column)
        self._refuse_thousands(column, values)
        try:
            return _floats(pc.replace_substring(values, ",", "."))
        except pa.ArrowInvalid:
            row = pc.index(pc.match_substring_regex(values, NUMBER), False).as_py()
            raise InputError(
                f'{self.name}: "{values[row]}"{_within(column)} is not a plain number. '
                "Correct it, or leave it empty if it is missing."
            ) from None

    def _refuse_thousands(self, column: str, values: pa.ChunkedArray) -> None:
        """The mark that this file does not use for decimals may be grouping thousands."""
        mark = "," if self.decimal_mark == "." else "."
        marked = values.filter(pc.match_substring(values, mark))
        if pc.all(pc.match_substring_regex(marked, GROUPED)).as_py():
            raise InputError(
                f'{self.name}: "{marked[0]}"{_within(column)} could have decimals or thousands. '
                f'Save it with "{self.decimal_mark}" for decimals and no separator for thousands.'
            )

    def _figures(self, column: str) -> pa.ChunkedArray:
        """A column of percentages loses its signs. One with only some keeps them, and is refused."""
        values = self._present(column)
        return pc.utf8_rtrim(values, "% \xa0\u202f") if pc.all(pc.ends_with(values, "%")).as_py() else values

    def _strings(self, column: str) -> pa.ChunkedArray:
        if pa.types.is_nested(self.data[column].type):
            raise InputError(f'{self.name} has lists or records in column "{column}". Give each row one plain value.')
        return pc.utf8_trim_whitespace(self.data[column].cast(pa.string()))

    def _present(self, column: str) -> pa.ChunkedArray:
        strings = self._strings(column)
        signs = pc.any(pc.is_in(strings, _texts(["+", "++", "+++"]))).as_py()  # then a dash is a negative, and no gap
        return pc.if_else(
            pc.is_in(pc.utf8_lower(strings), _texts(MISSING if signs else [*MISSING, "-"])), NULL, strings
        )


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
        data = pa.Table.from_arrays([_texts([])] * len(names), names)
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
    return Table(path.name, pa.table([_texts([row[i] for row in rows]) for i in named], [names[i] for i in named]))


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
    data = pyarrow.csv.read_csv(
        pa.input_stream(_unpacked(path) if path.suffix.lower() in PACKED else path, compression=None),
        pyarrow.csv.ReadOptions(skip_rows=skip, column_names=names),
        pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True, invalid_row_handler=note_ragged),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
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

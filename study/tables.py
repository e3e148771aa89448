"""Tables as people save them, and tables that are safe to open in a spreadsheet."""

import csv
import gzip
import io
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute
import pyarrow.csv
import pyarrow.parquet
from numpy.typing import NDArray

from .errors import InputError, closest
from .files import reading, write_text

pc: Any = pyarrow.compute  # its functions are generated at import, so no type checker knows them

SEPARATORS = ",\t;|"
HEADER_WITHIN_LINES = 50
MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "--", "'--", "-", "[not available]", "[unknown]", "[not applicable]"]
NUMBER = r"^[+-]?((\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?|(?i:inf|infinity))$"
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def plain(name: str) -> str:
    """A column's name without letter case, spacing or separators, which do not tell two columns apart."""
    return re.sub(r"[\s_.]+", "", name.casefold().replace("μ", "u"))  # casefold makes µ a Greek mu


@dataclass(frozen=True)
class Table:
    """Columns stay as the file spells them until they are asked for as text or as numbers."""

    name: str
    data: pa.Table
    decimal_mark: str = "."

    def __len__(self) -> int:
        return self.data.num_rows

    @property
    def columns(self) -> list[str]:
        return self.data.column_names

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

    def take(self, rows: list[int]) -> "Table":
        return Table(self.name, self.data.take(pa.array(rows, pa.int64())), self.decimal_mark)

    def categories(self, column: str) -> tuple[list[str], NDArray[np.int32]]:
        """The column's distinct texts, and each row's place among them. An empty entry is the empty text."""
        encoded = pc.dictionary_encode(self._strings(column).fill_null("").combine_chunks())
        return encoded.dictionary.to_pylist(), np.asarray(encoded.indices, np.int32)

    def text(self, column: str) -> list[str | None]:
        """The column as text, with None where a value is missing."""
        return self._present(column).to_pylist()

    def written(self, column: str) -> list[str]:
        """A column of text as it was given to `write_csv`."""
        if column not in self.columns:
            raise InputError(f'{self.name} has lost its column "{column}". Restore the file.')
        texts: list[str] = self._strings(column).to_pylist()
        return [text[1:] if text[:1] == "'" and text[1:].startswith(FORMULA_STARTS) else text for text in texts]

    def is_numeric(self, column: str) -> bool:
        """Whether there are values, and nearly all are numbers. `numbers` names the stray ones."""
        kind = self.data[column].type
        if pa.types.is_integer(kind) or pa.types.is_floating(kind):
            return True
        if pa.types.is_nested(kind) or pa.types.is_binary(kind) or pa.types.is_large_binary(kind):
            return False
        return (pc.mean(pc.match_substring_regex(self._present(column), NUMBER)).as_py() or 0) >= 0.8

    def numbers(self, column: str) -> NDArray[np.float64]:
        """The column as numbers, with NaN where a value is missing."""
        values = self.data[column]
        if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
            return np.asarray(values.to_numpy(), np.float64)
        values = self._present(column)
        self._refuse_thousands(column, values)
        try:
            return np.asarray(pc.replace_substring(values, ",", ".").cast(pa.float64()).to_numpy(), np.float64)
        except pa.ArrowInvalid:
            row = pc.index(pc.match_substring_regex(values, NUMBER), False).as_py()
            raise InputError(
                f'{self.name}: "{values[row]}" in column "{column}" is not a plain number. '
                "Correct it, or leave it empty if it is missing."
            ) from None

    def _refuse_thousands(self, column: str, values: pa.ChunkedArray) -> None:
        """The mark that this kind of file does not normally use for decimals may be grouping thousands."""
        mark = "," if self.decimal_mark == "." else "."
        marked = values.filter(pc.match_substring(values, mark))
        if pc.all(pc.match_substring_regex(marked, rf"^[+-]?[1-9]\d{{0,2}}[{mark}]\d{{3}}$")).as_py():
            raise InputError(
                f'{self.name}: in column "{column}", "{marked[0]}" could have decimals or thousands. '
                f'Save it with "{self.decimal_mark}" for decimals and no separator for thousands.'
            )

    def _strings(self, column: str) -> pa.ChunkedArray:
        return pc.utf8_trim_whitespace(self.data[column].cast(pa.string()))

    def _present(self, column: str) -> pa.ChunkedArray:
        strings = self._strings(column)
        return pc.if_else(pc.is_in(pc.utf8_lower(strings), pa.array(MISSING)), None, strings)


def read_table(path: Path, expected: Iterable[str], *, header_only: bool = False) -> Table:
    """Reads Parquet or delimited text. The header is the line that names most of the `expected` columns."""
    with reading(path):
        if path.suffix.lower() in {".parquet", ".pq", ".geoparquet"}:
            file = pyarrow.parquet.ParquetFile(path)
            return Table(path.name, file.schema_arrow.empty_table() if header_only else file.read())
        if path.suffix.lower() in {".xlsx", ".xls"}:
            raise InputError(f"{path.name} is a workbook. Save the sheet as CSV.")
        line, separator, names = _find_header(path, {plain(name) for name in expected})
        data = pa.table([pa.array([], pa.string())] * len(names), names)
        if not header_only:
            data = _read_rows(path, line + 1, separator, len(names)).rename_columns(names)
        return Table(
            path.name, data.select([i for i, name in enumerate(names) if name]), "." if separator != ";" else ","
        )


def _find_header(path: Path, expected: set[str]) -> tuple[int, str, list[str]]:
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
        lines = list(islice(file, HEADER_WITHIN_LINES))
    options = [
        (
            number,
            separator,
            [name.strip() for name in next(csv.reader([line], delimiter=separator, skipinitialspace=True))],
        )
        for number, line in enumerate(lines)
        for separator in SEPARATORS
        if line.strip() and not line.startswith("#") and len(line) < csv.field_size_limit()
    ]
    if not options:
        raise InputError(f"{path.name} is empty. Export it again.")
    return max(options, key=lambda option: (len(expected & set(map(plain, option[2]))), len(set(option[2]) - {""})))


def _read_rows(path: Path, skip: int, separator: str, width: int) -> pa.Table:
    ragged: list[str] = []

    def note_ragged(row: Any) -> str:
        if row.text.strip(f"{separator} ") and not row.text.startswith("#"):
            ragged.append(row.text)
        return "skip"

    names = [str(i) for i in range(width)]
    data = pyarrow.csv.read_csv(
        pa.input_stream(path, compression="gzip" if path.suffix.lower() == ".gz" else None),
        pyarrow.csv.ReadOptions(skip_rows=skip, column_names=names),
        pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True, invalid_row_handler=note_ragged),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    if ragged:
        raise InputError(
            f"{path.name} has {width} columns, but {len(ragged)} of its rows do not, such as "
            f'"{ragged[0][:60]}". Complete or remove those rows, or export the file again if it was cut short.'
        )
    filled = pc.not_equal(pc.utf8_trim_whitespace(data[0]), "")
    if pc.all(filled).as_py():
        return data
    return data.filter(pc.not_equal(pc.utf8_trim_whitespace(pc.binary_join_element_wise(*data.columns, "")), ""))


def write_csv(path: Path, header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    """Writes a table whose text a spreadsheet will not run as a formula. NaN and None are left empty."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_entry, row) for row in (header, *rows))
    write_text(path, text.getvalue())


def _entry(value: object) -> object:
    if isinstance(value, str):
        return f"'{value}" if value.startswith(FORMULA_STARTS) else value
    return "" if value != value else value

"""A table's columns as names, texts and numbers, however people spell them."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute
import pyarrow.csv
import pyarrow.parquet
from numpy.typing import NDArray

from .errors import InputError, closest
from .spreadsheets import FORMULA_STARTS

pc: Any = pyarrow.compute  # its functions are generated at import, so no type checker knows them

EVIDENCE_ROWS = 1000
MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "--", "'--", "unknown", "not reported", "not available"]
MISSING += ["[not available]", "[unknown]", "[not applicable]", "[not evaluated]", "[discrepancy]"]
NUMBER = r"^[+-]?((\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?|(?i:inf|infinity))$"
GROUPED = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"


def arrow_texts(texts: list[str]) -> pa.Array:
    """Arrow's own conversions from Python and to NumPy import pandas, which takes longer than reading most tables."""
    edges = np.cumsum([0, *(len(text.encode()) for text in texts)], dtype=np.int32)
    return pa.StringArray.from_buffers(len(texts), pa.py_buffer(edges), pa.py_buffer("".join(texts).encode()))


def _floats(values: pa.ChunkedArray) -> NDArray[np.float64]:
    filled = pc.coalesce(values.cast(pa.float64(), safe=False), arrow_texts(["nan"]).cast(pa.float64())[0])
    return np.concatenate([np.empty(0), *map(np.from_dlpack, filled.chunks)], dtype=np.float64)


EMPTY, NULL = arrow_texts([""])[0], pa.nulls(1, pa.string())[0]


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
            self.name, self.data.set_column(self.columns.index(column), column, arrow_texts(texts)), self.decimal_mark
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
        signs = pc.any(
            pc.is_in(strings, arrow_texts(["+", "++", "+++"]))
        ).as_py()  # then a dash is a negative, and no gap
        return pc.if_else(
            pc.is_in(pc.utf8_lower(strings), arrow_texts(MISSING if signs else [*MISSING, "-"])), NULL, strings
        )

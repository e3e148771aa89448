"""Writes tables that are safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable
from dataclasses import fields
from pathlib import Path
from typing import Any

from .files import write_text

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_csv(path: Path, header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    write_text(path, csv_text(header, rows))


def csv_text(header: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    """A table whose text a spreadsheet will not run as a formula. NaN and None are left empty."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_entry, row) for row in (header, *rows))
    return text.getvalue()


def write_records(path: Path, kind: Any, records: Iterable[object]) -> None:
    """A column for each field of the dataclass `kind`."""
    names = [field.name for field in fields(kind)]
    write_csv(path, names, ([getattr(record, name) for name in names] for record in records))


def _entry(value: object) -> object:
    if isinstance(value, str):
        return f"'{value}" if value.startswith(FORMULA_STARTS) else value
    return "" if value != value else value

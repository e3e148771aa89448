"""An Excel workbook's sheets, as rows of text."""

import functools
from pathlib import Path

from .files import stamp
from .packed import decoding

WORKBOOKS = {".xlsx", ".xlsm", ".xls", ".ods"}

Rows = list[list[str]]


def sheets(path: Path) -> dict[str, Rows]:
    """Those that hold anything, without their empty rows."""
    with decoding(path):
        return _read(path, *stamp(path))


@functools.lru_cache(1)  # a run opens its clinical table several times
def _read(path: Path, _stamp: object) -> dict[str, Rows]:
    from python_calamine import CalamineError, CalamineWorkbook

    with decoding(path, CalamineError), CalamineWorkbook.from_path(path) as workbook:
        cells = {
            name: workbook.get_sheet_by_name(name, load_merged_cells=False).to_python() for name in workbook.sheet_names
        }
    texts = {name: [list(map(_text, row)) for row in rows] for name, rows in cells.items()}
    return {name: filled for name, rows in texts.items() if (filled := [row for row in rows if any(row)])}


def _text(cell: object) -> str:
    """A workbook stores every number as a float, identifiers included."""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip()

"""A table of numbers with names along its edges, before it is known which edge holds what."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa

from ..study.kernel import Array
from ..study.table_files import read_cells
from ..study.tables import Table


@dataclass(frozen=True)
class Grid:
    """Every cell is in one long column, since a file may have 20,000 of its own."""

    cells: Table
    places: Array  # of the file's rows by its columns, without the empty ones

    @classmethod
    def read(cls, path: Path) -> Self:
        table = read_cells(path)
        stacked = pa.chunked_array([chunk for column in table.data.columns for chunk in column.chunks])
        cells = Table(table.name, pa.table({"": stacked.combine_chunks()}), table.usual_mark)
        places = np.arange(len(cells)).reshape(-1, len(table))
        return cls(cells, places[cells.filled("").reshape(places.shape).any(axis=1)].T)

    def texts(self, places: Array) -> list[str]:
        return self.cells.take(places).written("")

    def numbers(self, places: Array) -> Array:
        return self.cells.take(places.ravel()).numbers("").reshape(places.shape)

    def is_numeric(self, places: Array) -> bool:
        return self.cells.take(places).is_numeric("")

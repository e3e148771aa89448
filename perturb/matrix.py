"""The matrix of an .h5ad file, read a tile at a time, whether it is dense, CSR or CSC."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, Self

import h5py
import numpy as np

from ..study.errors import InputError, closest
from ..study.files import stamp
from ..study.kernel import Array
from ..study.packed import decoding

TILE = 1 << 19  # entries
LARGEST_LOG = 30


class Tile(NamedTuple):
    """Entries that are not zero."""

    row: Array
    column: Array
    value: Array


class Survey(NamedTuple):
    totals: Array
    entries: int
    least: float
    most: float
    whole: bool

    @property
    def is_log(self) -> bool:
        return self.least < 0 or (not self.whole and self.most <= LARGEST_LOG)


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    with decoding(path, KeyError, TypeError), h5py.File(path) as file:
        yield file


def places(chosen: Array, among: int) -> Array:
    """For each of `among` things, its place in `chosen`, or -1."""
    place = np.full(among, -1, np.int32)
    place[chosen] = np.arange(len(chosen))
    return place


@dataclass(frozen=True)
class Matrix:
    path: Path
    key: str
    shape: tuple[int, int]
    way: int  # 1 if it is stored by rows, and -1 if by columns
    version: object

    @classmethod
    def open(cls, path: Path, layer: str | None = None) -> Self:
        """A layer is X, raw, or a key of `layers` or `obsm`."""
        with opened(path) as file:
            keys = {name: f"{group}/{name}" for group in ("obsm", "layers") for name in file.get(group, ())}
            keys |= {name: key for name, key in (("X", "X"), ("raw", "raw/X")) if key in file}
            keys = {name: key for name, key in keys.items() if file[key].attrs.get("encoding-type") != "null"}
            if (layer := layer or "X") not in keys:
                raise InputError(
                    f'{path.name} has no matrix "{layer}". {closest(layer, keys)} Set data.layer in design.toml.'
                )
            stored = file[keys[layer]]
            if "column-order" in stored.attrs:
                shape = len(stored[stored.attrs["_index"]]), len(stored.attrs["column-order"])
            else:
                shape = stored.shape if isinstance(stored, h5py.Dataset) else stored.attrs["shape"]
            rows, columns = map(int, shape)
            way = -1 if stored.attrs.get("encoding-type") == "csc_matrix" else 1
        return cls(path, keys[layer], (rows, columns), way, stamp(path))

    def tiles(self, rows: Array, columns: Array, scale: Array | None = None) -> Iterator[Tile]:
        """Rows and columns get the numbers that `rows` and `columns` give them, and -1 leaves one out.

        With a `scale` for each row, a value becomes log(1 + value × scale).
        """
        from .kernels import select

        numbers = rows.astype(np.int32), columns.astype(np.int32)
        factors = np.ones(len(rows)) if scale is None else scale, np.ones(len(columns))
        (outer, inner), (outer_factor, inner_factor) = numbers[:: self.way], factors[:: self.way]
        for lines, block in self._blocks(outer >= 0):
            line, across, value = select(*block, outer[lines], inner, outer_factor[lines], inner_factor)
            row, column = (line, across)[:: self.way]
            yield Tile(row, column, value if scale is None else np.log1p(value, out=value))

    def survey(self, columns: Array) -> Survey:
        totals, entries, least, most, whole = np.zeros(self.shape[0]), 0, 0.0, 0.0, True
        used, by_row = columns >= 0, self.way == 1
        for lines, (edges, indices, values) in self._blocks(np.ones(self.shape[0], bool) if by_row else used):
            lengths = np.diff(edges).view(np.int64)
            if not used.all():
                values = np.where(used[indices] if by_row else used[lines].repeat(lengths), values, 0)
            if by_row:
                starts = edges[:-1].view(np.int64)[lengths > 0]
                totals[lines][lengths > 0] = np.add.reduceat(values, starts, dtype=float)
            else:
                np.add.at(totals, indices, values.astype(float))
            entries, whole = entries + np.count_nonzero(values != 0), whole and (values == np.rint(values)).all()
            least, most = min(least, values.min(initial=0)), max(most, values.max(initial=0))
        if broken := int((~np.isfinite(totals)).sum()):
            raise InputError(
                f"{self.path.name} has missing or infinite values in {broken:,} rows. Remove or fill them."
            )
        return Survey(totals, int(entries), float(least), float(most), bool(whole))

    def sums(self, groups: Array, columns: Array, scale: Array | None) -> tuple[Array, Array]:
        """For each group of rows and each column, the sum of the values and the number that are not zero."""
        from .kernels import accumulate

        shape = (groups.max() + 1, columns.max() + 1)
        sums, entries = np.zeros(shape), np.zeros(shape, np.int32)
        for group, column, value in self.tiles(groups, columns, scale):
            accumulate(group, column, value, sums, entries)
        return sums, entries

    def _blocks(self, wanted: Array) -> Iterator[tuple[slice, tuple[Array, Array, Array]]]:
        """Runs of the lines that are stored together, in compressed form, but for runs with no wanted line."""
        if stamp(self.path) != self.version:
            raise InputError(f"{self.path.name} changed while it was in use. Run the command again.")
        width = self.shape[:: self.way][1]
        with opened(self.path) as file:
            edges, read = _reader(file[self.key], len(wanted), width)
            if len(edges) != len(wanted) + 1 or edges[0] or (np.diff(edges) < 0).any():
                raise ValueError("its sparse matrix is damaged")
            cuts = np.unique(np.append(np.searchsorted(edges, np.arange(0, edges[-1], TILE)), len(wanted)))
            for start, stop in pairwise(cuts):
                if wanted[start:stop].any():
                    indices, values = read(start, stop)
                    whole = len(indices) == len(values) == edges[stop] - edges[start]
                    if not whole or indices.min(initial=0) < 0 or indices.max(initial=0) >= width:
                        raise ValueError("its sparse matrix is damaged")
                    indices = indices.astype(np.int32, copy=False).view(np.uint32)
                    values = values if values.dtype == np.float32 else values.astype(np.float64, copy=False)
                    own_edges = (edges[start : stop + 1] - edges[start]).view(np.uint64)
                    yield slice(start, stop), (own_edges, indices, values)


def _reader(stored: Any, lines: int, width: int) -> tuple[Array, Callable[[int, int], tuple[Array, Array]]]:
    """Where each line's entries start, and a function that gives the indices and values of a run of lines."""
    if "column-order" in stored.attrs:
        stored = np.column_stack([stored[name][:] for name in stored.attrs["column-order"]])
    if isinstance(stored, h5py.Group):
        group: Any = stored
        edges, indices, values = group["indptr"][:].astype(np.int64), group["indices"], group["data"]
        return edges, lambda a, b: (indices[edges[a] : edges[b]], values[edges[a] : edges[b]])
    across = np.arange(width, dtype=np.int32)
    return np.arange(lines + 1) * width, lambda a, b: (np.tile(across, b - a), stored[a:b].ravel())

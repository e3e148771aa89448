"""The matrix of an .h5ad file, read a tile at a time, whether it is dense, CSR or CSC."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import h5py
import numpy as np

from ..study.errors import InputError, closest
from ..study.files import stamp
from ..study.kernel import Array, kernel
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
        return cls(path, keys[layer], (rows, columns), stamp(path))

    def tiles(self, rows: Array, columns: Array, scale: Array | None = None) -> Iterator[Tile]:
        """Rows and columns get the numbers that `rows` and `columns` give them, and -1 leaves one out.

        With a `scale` for each row, a value becomes log(1 + value × scale).
        """
        if stamp(self.path) != self.version:
            raise InputError(f"{self.path.name} changed while it was in use. Run the command again.")
        rows, columns = rows.astype(np.int32), columns.astype(np.int32)
        factors = (np.ones(len(rows)), np.ones(len(columns)))
        factors = factors if scale is None else (scale, factors[1])
        with opened(self.path) as file:
            stored = file[self.key]
            way = -1 if stored.attrs.get("encoding-type") == "csc_matrix" else 1
            (outer, inner), (outer_factor, inner_factor) = (rows, columns)[::way], factors[::way]
            for lines, edges, indices, values in _blocks(stored, outer >= 0, len(inner)):
                line, across, value = _select(
                    edges, indices, values.astype(np.float64), outer[lines], inner, outer_factor[lines], inner_factor
                )
                yield Tile(*(line, across)[::way], value if scale is None else np.log1p(value, out=value))

    def survey(self, columns: Array) -> Survey:
        totals, entries, least, most, whole = np.zeros(self.shape[0]), 0, 0.0, 0.0, True
        for row, _, value in self.tiles(np.arange(self.shape[0]), columns):
            _add_up(row, value, totals)
            entries += len(value)
            least, most = min(least, value.min(initial=0)), max(most, value.max(initial=0))
            whole = whole and bool((value == np.rint(value)).all())
        if broken := int((~np.isfinite(totals)).sum()):
            raise InputError(
                f"{self.path.name} has missing or infinite values in {broken:,} rows. Remove or fill them."
            )
        return Survey(totals, entries, float(least), float(most), whole)

    def sums(self, groups: Array, columns: Array, scale: Array | None) -> tuple[Array, Array]:
        """For each group of rows and each column, the sum of the values and the number that are not zero."""
        shape = (groups.max() + 1, columns.max() + 1)
        sums, entries = np.zeros(shape), np.zeros(shape, np.int32)
        for group, column, value in self.tiles(groups, columns, scale):
            _accumulate(group, column, value, sums, entries)
        return sums, entries


def _blocks(stored: Any, wanted: Array, width: int) -> Iterator[tuple[slice, Array, Array, Array]]:
    """Runs of whole lines in compressed form, but for runs with no wanted line."""
    if "column-order" in stored.attrs:
        stored = np.column_stack([stored[name][:] for name in stored.attrs["column-order"]])
    sparse = isinstance(stored, h5py.Group)
    edges = stored["indptr"][:].astype(np.int64) if sparse else np.arange(len(wanted) + 1) * width
    if len(edges) != len(wanted) + 1 or edges[0] or (np.diff(edges) < 0).any():
        raise ValueError("its sparse matrix is damaged")
    start = 0
    while start < len(wanted):
        stop = max(start + 1, int(np.searchsorted(edges, edges[start] + TILE, "right")) - 1)
        lines, entries = slice(start, stop), slice(edges[start], edges[stop])
        if wanted[lines].any() and edges[stop] > edges[start]:
            indices = stored["indices"][entries] if sparse else np.tile(np.arange(width, dtype=np.int32), stop - start)
            values = stored["data"][entries] if sparse else stored[lines].ravel()
            whole = len(indices) == len(values) == edges[stop] - edges[start]
            if not whole or indices.min() < 0 or indices.max() >= width:
                raise ValueError("its sparse matrix is damaged")
            yield lines, edges[start : stop + 1] - edges[start], indices.astype(np.int32, copy=False), values
        start = stop


@kernel
def _select(
    edges: Array, indices: Array, values: Array, outer: Array, inner: Array, outer_factor: Array, inner_factor: Array
) -> tuple[Array, Array, Array]:
    lines, across, kept = np.empty(len(values), np.int32), np.empty(len(values), np.int32), np.empty(len(values))
    last, count = np.full(len(inner), -1, np.int64), 0
    for line in range(len(outer)):
        if outer[line] < 0:
            continue
        first = count
        for entry in range(edges[line], edges[line + 1]):
            index = np.uint32(indices[entry])
            if inner[index] < 0 or values[entry] == 0:
                continue
            value = values[entry] * outer_factor[line] * inner_factor[index]
            if last[index] >= first:  # SciPy lets an entry be stored in several parts
                kept[last[index]] += value
            else:
                lines[count], across[count], kept[count], last[index] = outer[line], inner[index], value, count
                count += 1
    return lines[:count], across[:count], kept[:count]


@kernel
def _add_up(row: Array, value: Array, totals: Array) -> None:
    for entry in range(len(row)):
        totals[np.uint32(row[entry])] += value[entry]


@kernel
def _accumulate(group: Array, column: Array, value: Array, sums: Array, entries: Array) -> None:
    for entry in range(len(group)):
        place = np.uint32(group[entry]), np.uint32(column[entry])
        sums[place] += value[entry]
        entries[place] += 1

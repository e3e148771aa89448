"""The loops over a matrix's entries. They stand apart, so that a screen can be profiled without loading numba."""

import numpy as np

from ..study.kernel import Array, kernel


@kernel
def select(
    edges: Array, indices: Array, values: Array, outer: Array, inner: Array, outer_factor: Array, inner_factor: Array
) -> tuple[Array, Array, Array]:
    lines, across, kept = np.empty(len(values), np.int32), np.empty(len(values), np.int32), np.empty(len(values))
    last, count = np.full(len(inner), -1, np.int64), 0
    for line in range(len(outer)):
        if outer[line] < 0:
            continue
        first = count
        for entry in range(edges[line], edges[line + 1]):
            index = indices[entry]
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
def accumulate(group: Array, column: Array, value: Array, sums: Array, entries: Array) -> None:
    for entry in range(len(group)):
        place = np.uint32(group[entry]), np.uint32(column[entry])
        sums[place] += value[entry]
        entries[place] += 1

"""Graphs and clusters among the slide's cells of a selection's classes. They reach across patch borders."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import shapely

from ...study.files import digest
from ...study.kernel import Array, kernel
from ..grid import pairs_within
from ..patch import Cells
from ..slide import checked_radius

MOST_EDGES_PER_CELL = 500


class Graph(NamedTuple):
    """For each cell: its edges, their mean length, and the share of its neighbours' pairs that are joined."""

    degree: Array
    edge_length_um: Array
    clustering: Array


class Clusters(NamedTuple):
    """For each cell, its cluster's cells, convex hull and root-mean-square radius. Outside any: 0, NaN and NaN."""

    size: Array
    hull_area_um2: Array
    dispersion_um: Array


def radius_graph(cells: Cells, radius_um: float) -> Graph:
    """Joins cells at most `radius_um` apart."""
    return Graph(*_shared(cells, ["radius", radius_um], lambda xy: _describe(xy, _within(xy, radius_um))))


def knn_graph(cells: Cells, k: int) -> Graph:
    """Joins two cells if either is among the other's `k` nearest."""
    if not 0 < k <= MOST_EDGES_PER_CELL:
        raise ValueError(f"k must be from 1 to {MOST_EDGES_PER_CELL}, not {k}.")

    def edges(xy: Array) -> Array:
        from scipy.spatial import KDTree

        nearest = np.asarray(KDTree(xy).query(xy, range(1, min(k + 1, len(xy)) + 1))[1])  # pyright: ignore
        return np.stack([np.repeat(np.arange(len(xy)), nearest.shape[1]), nearest.ravel()])

    return Graph(*_shared(cells, ["knn", k], lambda xy: _describe(xy, edges(xy))))


def delaunay_graph(cells: Cells, longest_um: float) -> Graph:
    """The Delaunay triangulation, without edges longer than `longest_um`, which would cross glass."""

    def edges(xy: Array) -> Array:
        from scipy.spatial import Delaunay, QhullError

        try:
            start, other = Delaunay(xy - xy.mean(axis=0)).vertex_neighbor_vertices
            own = np.repeat(np.arange(len(xy)), np.diff(start))
        except QhullError:  # they lie on one line
            line = np.lexsort(xy.T)
            own, other = line[:-1], line[1:]
        return np.stack([own, other])[:, np.hypot(*(xy[own] - xy[other]).T) <= longest_um]

    return Graph(*_shared(cells, ["delaunay", longest_um], lambda xy: _describe(xy, edges(xy))))


def clusters(cells: Cells, radius_um: float, fewest: int = 5) -> Clusters:
    """DBSCAN: a cell with `fewest` within the radius, itself included, is a core. Others join their nearest core."""
    return Clusters(*_shared(cells, ["clusters", radius_um, fewest], lambda xy: _clusters(xy, radius_um, fewest)))


def _shared(cells: Cells, name: list[object], describe: Callable[[Array], list[Array]]) -> Array:
    slide = cells.slide

    def compute() -> Array:
        members, table = slide.members(cells.classes), np.full((3, len(slide)), np.nan)
        if members.any():
            table[:, members] = describe(np.column_stack([slide.cells.x[members], slide.cells.y[members]]))
        return table

    return slide.column(digest(name, slide.kinds(cells.classes)), compute)[:, cells.rows]


def _within(xy: Array, radius_um: float) -> Array:
    lots, most = [], MOST_EDGES_PER_CELL * len(xy)
    for pairs in pairs_within(xy[:, 0], xy[:, 1], checked_radius(radius_um)):
        lots.append(pairs.copy())
        if (most := most - pairs.shape[1]) < 0:
            raise ValueError(
                f"At {radius_um} µm, cells have over {MOST_EDGES_PER_CELL} edges each. Use a smaller radius."
            )
    return np.concatenate(lots, axis=1)


def _adjacency(count: int, edges: Array) -> Any:
    from scipy.sparse import csr_array

    own, other = edges[:, edges[0] != edges[1]]
    directed = csr_array((np.ones(len(own), bool), (own, other)), (count, count))
    return directed + directed.T


def _describe(xy: Array, edges: Array) -> list[Array]:
    graph = _adjacency(len(xy), edges)
    degree = np.diff(graph.indptr)
    lengths, closed = _walk(xy, graph.indptr.astype(np.int64), graph.indices.astype(np.int32))
    with np.errstate(invalid="ignore"):
        return [degree, lengths / degree, closed / (degree * (degree - 1))]


@kernel
def _walk(xy: Array, start: Array, neighbours: Array) -> tuple[Array, Array]:
    """For each cell, the length of its edges and the ordered pairs of its neighbours that are joined."""
    lengths, closed, marked_by = np.zeros(len(xy)), np.zeros(len(xy)), np.full(len(xy), -1)
    for cell in range(len(xy)):
        own = neighbours[start[cell] : start[cell + 1]]
        marked_by[own] = cell
        for other in own:
            lengths[cell] += np.hypot(xy[cell, 0] - xy[other, 0], xy[cell, 1] - xy[other, 1])
            for third in neighbours[start[other] : start[other + 1]]:
                closed[cell] += marked_by[third] == cell
    return lengths, closed


def _clusters(xy: Array, radius_um: float, fewest: int) -> list[Array]:
    from scipy.sparse.csgraph import connected_components

    own, other = edges = _within(xy, radius_um)
    core = np.bincount(own, minlength=len(xy)) + 1 >= fewest
    label = np.where(core, connected_components(_adjacency(len(xy), edges[:, core[own] & core[other]]))[1], -1)
    own, other = edges[:, ~core[own] & core[other]]
    nearest_first = np.argsort(np.hypot(*(xy[own] - xy[other]).T), kind="stable")
    joining, first = np.unique(own[nearest_first], return_index=True)
    label[joining] = label[other[nearest_first[first]]]

    table = np.array([np.zeros(len(xy)), *np.full((2, len(xy)), np.nan)])
    if len(members := np.argsort(label, kind="stable")[(label < 0).sum() :]):
        _, cluster, size = np.unique(label[members], return_inverse=True, return_counts=True)
        centres = np.column_stack([np.bincount(cluster, axis) / size for axis in xy[members].T])
        spread = np.bincount(cluster, ((xy[members] - centres[cluster]) ** 2).sum(axis=1)) / size
        twice = np.repeat(np.arange(len(members)), 2)  # a line needs two points, and costs far less than point objects
        hulls = shapely.convex_hull(shapely.linestrings(xy[members][twice], indices=cluster[twice]))
        table[:, members] = np.array([size, shapely.area(hulls), np.sqrt(spread)])[:, cluster]
    return list(table)

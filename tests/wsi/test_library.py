"""Each primitive against an independent answer, and every kind of spec against moving the tissue."""

import math
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
import shapely
from scipy import stats
from scipy.spatial import ConvexHull, cKDTree
from scipy.spatial.distance import cdist
from sklearn.cluster import DBSCAN
from sklearn.neighbors import kneighbors_graph
from support.build import slide_of
from support.specs import VOCABULARY, every_spec

from cellwright import wsi
from cellwright.wsi import Slide, simulate, store
from cellwright.wsi.execute import evaluate
from cellwright.wsi.outlines import Outlines
from cellwright.wsi.regions import Polygons, Raster
from cellwright.wsi.segmentation import Labels, Segmentation

SQUARE = shapely.box(0, 0, 400, 400)
NEST = shapely.Point(170, 210).buffer(110) - shapely.Point(170, 210).buffer(30)


class Tissue:
    """Random cells in a square, in the store's order, with what the oracles need."""

    def __init__(self, folder, patch_um):
        rng = np.random.default_rng(0)
        points = np.vstack([rng.uniform(0, 400, (700, 2)), rng.normal(300, 18, (100, 2))])
        marker = points[:, 0] / 100 + rng.normal(size=800) + 1000
        marker[::19] = np.nan
        classes = [*rng.choice(list("abc"), 700, p=[0.5, 0.3, 0.2]), *"b" * 100]
        regions = Polygons({"Nest": NEST, "Stroma": SQUARE - NEST})
        self.slide = slide_of(folder, points, classes, patch_um, regions, values={"m": marker})
        self.patch = self.slide.patches[-1]
        self.xy = np.column_stack([self.slide.cells.x, self.slide.cells.y])
        self.kind = np.array(self.slide.classes)[self.slide.column("kind")]
        self.marker = self.slide.feature("m")
        self.distance = cdist(self.xy, self.xy) + np.diag(np.full(800, np.inf))

    def rows(self, *classes):
        return np.arange(800)[self.patch.cells(*classes).rows]


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return Tissue(tmp_path_factory.mktemp("whole"), math.inf)


@pytest.fixture(scope="module", params=[math.inf, 200])
def tissue(request, tmp_path_factory):
    return Tissue(tmp_path_factory.mktemp("tissue"), request.param)


def test_borders_and_edges_equal_shapely_to_a_pixel(tissue):
    cells = tissue.patch.cells()
    points = shapely.points(cells.x, cells.y)
    signed = np.where(NEST.contains(points), -1, 1) * NEST.boundary.distance(points)
    np.testing.assert_allclose(cells.distance_to_border("Nest"), signed, atol=3)
    np.testing.assert_allclose(cells.distance_to_border("Stroma"), -signed, atol=3)  # the square's side is no border
    np.testing.assert_allclose(cells.distance_to_edge(), SQUARE.boundary.distance(points), atol=2)


def test_band_density(whole):
    band = (NEST.buffer(40) - NEST) & SQUARE
    expected = shapely.contains_xy(band, *whole.xy[whole.rows("a")].T).sum() / band.area * 1e6
    assert whole.patch.band_density("a", "Nest", 0, 40) == pytest.approx(expected, rel=0.06)


def test_ripley_functions(tissue):
    cells, density = tissue.patch.cells("a"), len(tissue.rows("b")) / tissue.patch.area_mm2() / 1e6
    to_b, edge = tissue.distance[tissue.rows("a")][:, tissue.kind == "b"], cells.distance_to_edge()
    k = (to_b[edge >= 25] <= 25).sum(axis=1).mean() / density
    ring = ((to_b > 20) & (to_b <= 30))[edge >= 30].sum(axis=1).mean() / density / (np.pi * 500)
    ours = [function(cells, "b", 25) for function in (wsi.ripley_k, wsi.ripley_l, wsi.ripley_g, wsi.pair_correlation)]
    assert ours == pytest.approx([k, (k / np.pi) ** 0.5 - 25, (to_b[edge >= 25].min(axis=1) <= 25).mean(), ring])


def test_random_cells_give_the_textbook_values(tmp_path):
    points, side = np.random.default_rng(1).uniform(0, 3000, (18_000, 2)), shapely.box(0, 0, 3000, 3000)
    patch = slide_of(tmp_path, points, "ab" * 9000, regions=Polygons({"T": side})).patches[0]
    cells, empty_space = patch.cells("a"), 1 - math.exp(-1e-3 * np.pi * 20**2)
    assert wsi.ripley_k(cells, "b", 200) == pytest.approx(np.pi * 200**2, rel=0.015)  # 0.94 of it with no correction
    assert [wsi.ripley_f(patch, "a", 20), wsi.ripley_g(cells, "a", 20)] == pytest.approx([empty_space] * 2, abs=0.015)
    assert [wsi.clark_evans(cells), wsi.pair_correlation(cells, "a", 50)] == pytest.approx([1, 1], abs=0.025)


def test_co_occurrence_niches_and_overlap(tissue):
    near, a, b = tissue.distance <= 30, tissue.rows("a"), tissue.kind == "b"
    expected = (near[a][:, b].sum() / near[a].sum()) / (near[tissue.rows()][:, b].sum() / near[tissue.rows()].sum())
    assert wsi.co_occurrence(tissue.patch, "a", "b", 30) == pytest.approx(expected)
    by_class = {name: near[a][:, tissue.kind == name].sum(axis=1) for name in "abc"}
    assert (
        tissue.patch.cells("a").in_niche("b", 30) == (by_class["b"] > np.maximum(by_class["a"], by_class["c"]))
    ).all()
    p, q = (
        np.histogram2d(*tissue.xy[tissue.rows(k)].T, 8, [[0, 400]] * 2)[0].ravel() / len(tissue.rows(k)) for k in "ab"
    )
    assert wsi.morisita_horn(tissue.patch.cells("a"), tissue.patch.cells("b"), 50) == pytest.approx(
        2 * p @ q / (p @ p + q @ q)
    )


@pytest.mark.parametrize("pair", ["aa", "ab", "ca", "cc"])
def test_enrichment_equals_trying_every_shuffle(tmp_path, pair):
    from itertools import permutations

    points, classes = np.random.default_rng(3).uniform(0, 60, (8, 2)), "aaaabbcc"
    near = (cdist(points, points) <= 30) & ~np.eye(8, dtype=bool)
    pairs = [
        (np.array(order) == pair[0]).astype(int) @ near @ (np.array(order) == pair[1])
        for order in [tuple(classes), *set(permutations(classes))]
    ]
    patch = slide_of(tmp_path, points, classes).patches[0]
    assert wsi.enrichment(patch, *pair, 30) == pytest.approx((pairs[0] - np.mean(pairs[1:])) / np.std(pairs[1:]))


def test_autocorrelation_equals_its_formulas(whole):
    rows = whole.rows("a")[np.isfinite(whole.marker[whole.rows("a")])]
    v, w, n = whole.marker[rows], (whole.distance[np.ix_(rows, rows)] <= 40).astype(float), len(rows)
    z, cells = v - v.mean(), whole.patch.cells("a")
    assert wsi.morans_i(cells, "m", 40) == pytest.approx(n / w.sum() * (z @ w @ z) / (z @ z))
    assert wsi.gearys_c(cells, "m", 40) == pytest.approx(
        (n - 1) * (w * (v[:, None] - v) ** 2).sum() / 2 / w.sum() / (z @ z)
    )
    cells, star = cells.where(np.isfinite(cells.feature("m"))), w + np.eye(n)
    np.testing.assert_allclose(wsi.spatial_lag(cells, "m", 40), w @ v / w.sum(axis=1))
    np.testing.assert_allclose(wsi.getis_ord(cells, "m", 40), gi_star(star, v), atol=1e-9)
    everyone = (whole.distance <= 40) + np.eye(800)
    np.testing.assert_allclose(wsi.hot_spots(whole.patch.cells(), "b", 40), gi_star(everyone, whole.kind == "b"))


def gi_star(w, v):
    n, total = len(v), w.sum(axis=1)
    return (w @ v - v.mean() * total) / (v.std() * np.sqrt((n * (w**2).sum(axis=1) - total**2) / (n - 1)))


def test_alignment(tmp_path):
    angles = [0, 0, 90, 30]
    shapes = [shapely.affinity.rotate(shapely.box(10 * i, 0, 10 * i + 6, 2), angle) for i, angle in enumerate(angles)]
    cells = Segmentation.from_outlines("s", Outlines.from_shapely(np.array(shapes)), Labels.of("aaaa"))
    patch = Slide(store.write(tmp_path, cells, 1, math.inf).folder).patches[0]
    np.testing.assert_allclose(wsi.alignment(patch.cells(), 11), [1, 0, -0.75, -0.5], atol=1e-6)


@pytest.mark.parametrize("kind", ["radius", "knn", "delaunay"])
def test_graphs_equal_networkx(tissue, kind):
    members = np.flatnonzero(tissue.kind == "b")
    xy, cells = tissue.xy[members], tissue.patch.cells("b")
    graph = nx.empty_graph(len(xy))
    if kind == "radius":
        ours, edges = wsi.radius_graph(cells, 25), cKDTree(xy).query_pairs(25)
    elif kind == "knn":
        ours, edges = wsi.knn_graph(cells, 4), zip(*kneighbors_graph(xy, 4).nonzero(), strict=True)
    else:
        lines = shapely.get_parts(shapely.delaunay_triangles(shapely.multipoints(xy), only_edges=True))
        ends = cKDTree(xy).query(shapely.get_coordinates(lines[shapely.length(lines) <= 30]))[1]
        ours, edges = wsi.delaunay_graph(cells, 30), ends.reshape(-1, 2)
    graph.add_edges_from((int(a), int(b)) for a, b in edges)
    nodes = np.searchsorted(members, tissue.rows("b")).tolist()
    assert ours.degree.tolist() == [graph.degree[node] for node in nodes]
    lengths = [np.mean(cdist(xy[[node]], xy[list(graph[node])])) if graph[node] else np.nan for node in nodes]
    np.testing.assert_allclose(ours.edge_length_um, lengths)
    np.testing.assert_allclose(
        ours.clustering, [nx.clustering(graph, n) if graph.degree[n] > 1 else np.nan for n in nodes]
    )


def test_clusters_equal_dbscan(whole):
    xy = whole.xy[whole.rows("b")]
    fit, found = DBSCAN(eps=24, min_samples=5).fit(xy), wsi.clusters(whole.patch.cells("b"), 24)
    assert ((found.size > 0) == (fit.labels_ >= 0)).all() and fit.labels_.max() > 1
    for label in range(fit.labels_.max() + 1):
        own = xy[fit.labels_ == label]
        expected = len(own), ConvexHull(own).volume, own.var(axis=0).sum() ** 0.5
        assert [column[np.argmax(fit.labels_ == label)] for column in found] == pytest.approx(expected)


def test_summaries():
    counts, x = np.array([5, 0, 3, 12]), np.array([1, 2, 4, np.nan, 8])
    assert wsi.shannon(counts) == pytest.approx(stats.entropy(counts))
    assert wsi.simpson(counts) == pytest.approx(1 - (25 + 9 + 144) / 400)
    assert wsi.gini(counts) == pytest.approx(np.abs(counts[:, None] - counts).mean() / 2 / counts.mean())
    assert wsi.slope(x, [3, 1, 4, 1, 5]) == pytest.approx(stats.linregress([1, 2, 4, 8], [3, 1, 4, 5]).slope)
    assert (wsi.share_above(x, 4), wsi.h_score(x, 2, 4, 8)) == (0.5, 25 + 2 * 25 + 3 * 25)
    assert np.isnan([wsi.shannon([0]), wsi.simpson([]), wsi.gini([0, 0]), wsi.slope([1, 1], [1, 2])]).all()


@pytest.fixture(scope="module")
def moved(tmp_path_factory):
    """One tissue as it is, shifted, turned by a right angle, and with its cells in another order."""
    cells, mask = simulate.like(VOCABULARY, 500)

    def slide(cells, move, mask):
        outlines = cells.outlines._replace(points=np.column_stack(move(*cells.outlines.points.T)))
        x, y = move(cells.x, cells.y)
        return Slide(
            store.write(
                tmp_path_factory.mktemp("s"), replace(cells, x=x, y=y, outlines=outlines), 1, math.inf, mask
            ).folder,
            VOCABULARY.model_copy(update={"classes": [*"abcz"]}),
        )

    turned = Raster(np.ascontiguousarray(np.rot90(mask.labels, -1)), 4, (0, 0), mask.legend)
    return [
        slide(cells, lambda x, y: (x, y), mask),
        slide(cells, lambda x, y: (x + 40_000, y - 7000), replace(mask, origin_um=(40_000, -7000))),
        slide(cells, lambda x, y: (500 - y, x), turned),
        slide(cells.take(np.random.default_rng(0).permutation(len(cells))), lambda x, y: (x, y), mask),
    ]


@pytest.mark.parametrize("spec", sorted(every_spec(), key=lambda spec: spec.name), ids=lambda spec: spec.name)
def test_a_spec_holds_under_shifts_turns_and_reordering(moved, spec):
    first, *others = (evaluate(spec.resolve(VOCABULARY).code(), slide)[spec.name][0] for slide in moved)
    shifted, turned, reordered = others
    assert math.isfinite(first) and [shifted, reordered] == pytest.approx([first] * 2, rel=1e-5)
    assert turned == pytest.approx(first, rel=0.1 if "lattice" in spec.detail else 1e-5)  # it samples other points
    assert "{" not in spec.definition + spec.unit


def test_an_absent_class_is_undefined_or_zero_and_never_an_error(moved):
    values = [evaluate(spec.code(), moved[0])[spec.name][0] for spec in every_spec("z") if spec.cells]
    assert len(values) > 40 and all(math.isnan(value) or value == 0 for value in values)

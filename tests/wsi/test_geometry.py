import math

import numpy as np
import pytest
import shapely
from scipy import ndimage
from scipy.spatial.distance import cdist, pdist
from support.build import slide_of

from cellwright.wsi import Slide, cv, grid, mean, median, quantile, ratio, sd, store, tissue
from cellwright.wsi.nearest import nearest_distances, query_grid
from cellwright.wsi.outlines import Outlines
from cellwright.wsi.segmentation import Labels, Segmentation


def scatter(seed):
    """Uniform, clustered, on a lattice where distances tie, along a line, or all in one place."""
    rng = np.random.default_rng(seed)
    count = int(rng.choice([1, 2, 3, 40, 600]))
    points = [
        rng.uniform(0, 300, (count, 2)),
        rng.uniform(0, 9000, (4, 2))[rng.integers(0, 4, count)] + rng.normal(0, 25, (count, 2)),
        rng.integers(0, 30, (count, 2)) * 6.0,
        rng.uniform(0, 900, (count, 2)) * [1, 0],
        np.zeros((count, 2)),
    ][seed % 5]
    return points + rng.integers(-10_000, 10_000, 2), rng.choice(3, count, p=[0.9, 0.09, 0.01])


@pytest.mark.parametrize("seed", range(40))
def test_counts_and_nearest_distances_equal_brute_force(seed):
    points, kind = scatter(seed)
    distances = cdist(points, points) + np.diag(np.full(len(points), np.inf))
    for radius in (6, 30, 400):
        expected = np.stack([(distances[:, kind == k] <= radius).sum(axis=1) for k in range(3)], axis=1)
        np.testing.assert_array_equal(grid.neighbour_counts(*points.T, kind, 3, radius), expected)
    cells = query_grid(*points.T)
    for k in range(3):
        nearest = distances[:, kind == k].min(axis=1, initial=np.inf)
        np.testing.assert_allclose(nearest_distances(cells, kind == k), np.where(nearest < np.inf, nearest, np.nan))


def test_neighbours_reach_across_patch_borders(tmp_path):
    left, right = slide_of(tmp_path, [(97, 50), (101, 53), (150, 50)], "abb", patch_um=100).patches
    assert left.cells("a").distance_to("b").tolist() == [5]
    assert left.cells("a").count_within(5, of="b").tolist() == [1]
    assert (len(left.cells("b")), len(right.cells("B"))) == (0, 2)
    with pytest.raises(ValueError, match='no class "c"'):
        left.cells("c")


def test_shapes_equal_shapely(tmp_path):
    rng = np.random.default_rng(0)
    shapes = [shapely.box(0, 0, 8, 2), shapely.box(0, 0, 9, 9) - shapely.box(1, 1, 3, 4)]
    shapes.append(shapely.box(0, 0, 2, 2) | shapely.box(5, 1, 6, 7))
    shapes.append(shapely.box(0, 0, 9, 9) - shapely.box(2, 2, 9, 7))
    shapes += [shapely.Point(0, 0).buffer(9, 40) - shapely.Point(5, 0).buffer(7), shapely.box(0, 0, 4, 4).segmentize(1)]
    for corners in rng.integers(3, 90, 60):
        turn = np.linspace(0, 2 * np.pi, corners, endpoint=False) * rng.choice([-1, 1])
        shapes.append(shapely.Polygon(np.column_stack([np.cos(turn), np.sin(turn)]) * rng.uniform(3, 6, (corners, 1))))
    shapes = np.array([shapely.affinity.translate(shape, 90_000 + 20 * i, 70_000) for i, shape in enumerate(shapes)])
    cells = Segmentation.from_outlines("s", Outlines.from_shapely(shapes), Labels.of("a" * len(shapes)))
    measured = Slide(store.write(tmp_path, cells, 0.5, math.inf).folder).patches[0].cells()
    area, length = shapely.area(shapes), shapely.length(shapes)
    expected = {
        "area_um2": area / 4,
        "perimeter_um": length / 2,
        "circularity": 4 * np.pi * area / length**2,
        "solidity": area / shapely.area(shapely.convex_hull(shapes)),
        "max_feret_um": [pdist(shapely.get_coordinates(shape)).max() / 2 for shape in shapes],
        "min_feret_um": [narrowest(shape) / 2 for shape in shapes],
    }
    for name, values in expected.items():
        np.testing.assert_allclose(measured.feature(name), values, rtol=1e-5, err_msg=name)
    np.testing.assert_allclose(measured.x, shapely.get_x(shapely.centroid(shapes)) / 2, rtol=1e-12)
    rectangle = [
        measured.feature(name)[0] for name in ("major_axis_um", "minor_axis_um", "eccentricity", "orientation_deg")
    ]
    np.testing.assert_allclose(rectangle, [16 / 12**0.5, 4 / 12**0.5, (15 / 16) ** 0.5, 0], atol=1e-6)


def narrowest(shape):
    hull = shapely.get_coordinates(shape.convex_hull)
    edges = np.diff(hull, axis=0)
    normals = edges[:, ::-1] * [1, -1] / np.hypot(*edges.T)[:, None]
    return np.ptp(hull @ normals.T, axis=0).min()


def test_estimated_tissue_is_a_closing_and_leaves_out_a_lumen():
    points = np.random.default_rng(0).uniform(0, 1000, (5000, 2))
    points = points[np.hypot(*(points - 500).T) > 200]
    raster = tissue.estimate(*points.T, math.inf)
    occupied = np.zeros((140, 140), bool)
    occupied[tuple((points // 10).astype(int).T + 20)] = True
    disc = np.hypot(*np.mgrid[-5:6, -5:6]) <= 5
    assert raster.labels.sum() == ndimage.binary_closing(occupied, disc).sum()
    assert raster.labels.sum() * 100 == pytest.approx(1e6 - np.pi * 200**2, rel=0.05)


def test_summaries_skip_missing_values_and_are_nan_where_undefined():
    values = [1, np.nan, 2, 7, 4]
    assert [mean(values), median(values), sd(values), quantile(values, 0.9)] == pytest.approx(
        [3.5, 3, np.nanstd(values, ddof=1), np.nanquantile(values, 0.9)]
    )
    assert np.isnan([mean([]), median([np.nan]), sd([1]), cv([-1, 1]), ratio(1, 0)]).all()

"""Each job, our way and a peer's. A function prepares, untimed, and returns the work to time."""

import math
import shutil
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tissue import CLASSES, MASK_UM, UM_PER_PX, Tissue

Work = Callable[[], Any]
RADII_UM = np.linspace(10, 100, 10)
PIXEL_SAMPLE = 5000  # the scikit-image loop does each nucleus alone, so its time for these is scaled to all
PICTURE_UM = 0.5


class Case(NamedTuple):
    folder: Path  # with slide.geojson, mask.png and tissue.npz

    @property
    def tissue(self) -> Tissue:
        stored = np.load(self.folder / "tissue.npz")
        return Tissue(stored["xy"], stored["kind"], 0)

    def slide(self, patch_um: float, *, outlined: bool = False) -> Callable[[], Any]:
        """Opens the stored slide afresh, with no geometry computed."""
        from cellwright.wsi import Slide, store
        from cellwright.wsi.regions import Raster
        from cellwright.wsi.segmentation import Labels, Segmentation

        tissue = self.tissue
        cells = Segmentation(
            "", *tissue.xy.T.copy(), Labels(CLASSES, tissue.kind), _outlines(tissue) if outlined else None
        )
        mask = Raster(tissue.mask(), MASK_UM, (0, 0), {1: "Tumor", 2: "Stroma"})
        return partial(Slide, store.write(self.folder / "slides", cells, 1, patch_um, mask).folder)

    def bench(self, *, masked: bool) -> Callable[[], Any]:
        """Imports the GeoJSON file as a study does."""
        from cellwright.study.workspace import Study
        from cellwright.wsi.cohort import gather, import_file
        from cellwright.wsi.sources import Sources

        mask = f'regions = "mask.png"\n[cohort.mask]\num_per_px = {MASK_UM}\nlabels = {{1 = "Tumor", 2 = "Stroma"}}'
        settings = f'question = "?"\n[cohort]\ncells = "slide.geojson"\num_per_px = {UM_PER_PX}\n{mask * masked}'
        (self.folder / "study.toml").write_text(settings)
        shutil.rmtree(self.folder / ".cellwright", ignore_errors=True)
        sources = Sources(Study.open(self.folder))
        return lambda: (sources.study, gather(sources, {path: import_file(sources, path) for path in sources.files}))

    def annotated(self) -> Any:
        import anndata
        import pandas as pd

        tissue = self.tissue
        obs = pd.DataFrame(
            {"class": pd.Categorical.from_codes(tissue.kind, CLASSES)}, np.arange(len(tissue.xy)).astype(str)
        )
        return anndata.AnnData(obs=obs, obsm={"spatial": tissue.xy})


def _outlines(tissue: Tissue, um_per_px: float = 1) -> Any:
    from cellwright.wsi.outlines import Outlines

    edges = np.arange(len(tissue.xy) + 1)
    spans = 17 * np.column_stack([edges[:-1], edges[1:]])
    return Outlines(tissue.rings().reshape(-1, 2) / um_per_px, spans, np.zeros(len(spans), bool), edges)


def import_geojson(case: Case) -> Work:
    run = case.bench(masked=False)
    return lambda: [(slide := run()[1].slides[0]).cells, slide.nucleus_um2]


def import_geopandas(case: Case) -> Work:
    import geopandas

    def work() -> Any:
        frame = geopandas.read_file(case.folder / "slide.geojson", engine="pyogrio", use_arrow=True)
        return lambda: [len(frame), np.median(frame.geometry.values.area) * UM_PER_PX**2]

    return work


def panel(case: Case) -> Work:
    from cellwright.wsi import catalogue
    from cellwright.wsi.measuring import Bench, open_sandbox
    from cellwright.wsi.panel import standard_panel

    run = case.bench(masked=True)

    def work() -> Any:
        study, cohort = run()
        bench, (slide,) = Bench(study, cohort.vocabulary), cohort.slides
        jobs = [bench.job(catalogue.from_spec(spec, source="panel")) for spec in standard_panel(cohort.vocabulary)]
        with open_sandbox() as box:
            bench.measure(slide, jobs, box)
        assert len(bench.stored(slide.key)) >= 300
        return [slide.cells, slide.nucleus_um2]

    return work


def counts(case: Case) -> Work:
    from cellwright.wsi.grid import neighbour_counts

    return partial(neighbour_counts, *case.tissue.xy.T.copy(), case.tissue.kind, 7, 30)


def counts_by_queries(case: Case) -> Work:
    from scipy.spatial import cKDTree

    xy, kind, _ = case.tissue

    def work() -> Any:
        each = [cKDTree(xy[kind == k]).query_ball_point(xy, 30, return_length=True) - (kind == k) for k in range(7)]
        return np.stack(each, axis=1)

    return work


def counts_by_pairs(case: Case) -> Work:
    from scipy.spatial import cKDTree

    xy, kind, _ = case.tissue

    def work() -> Any:
        a, b = cKDTree(xy).query_pairs(30, output_type="ndarray").T
        return np.bincount(np.concatenate([a * 7 + kind[b], b * 7 + kind[a]]), minlength=7 * len(xy)).reshape(-1, 7)

    return work


def counts_by_squidpy(case: Case) -> Work:
    import squidpy

    data, one_hot = case.annotated(), np.eye(7, dtype=np.float32)[case.tissue.kind]
    return lambda: squidpy.gr.spatial_neighbors(data, coord_type="generic", radius=30.0, copy=True)[0] @ one_hot


def co_occurrence(case: Case) -> Work:
    from cellwright import wsi

    slide = case.slide(math.inf)

    def work() -> Any:
        (patch,) = slide().patches
        return [[[wsi.co_occurrence(patch, a, b, r) for r in RADII_UM] for b in CLASSES] for a in CLASSES]

    return work


def co_occurrence_by_squidpy(case: Case) -> Work:
    import squidpy

    data = case.annotated()
    return lambda: squidpy.gr.co_occurrence(data, "class", interval=np.array([0, *RADII_UM]), copy=True)[0]


def enrichment(case: Case) -> Work:
    from cellwright import wsi

    slide = case.slide(math.inf)

    def work() -> Any:
        (patch,) = slide().patches
        return [wsi.enrichment(patch, a, b, 30) for a, b in product(CLASSES, repeat=2)]

    return work


def enrichment_by_squidpy(case: Case) -> Work:
    import squidpy

    data = case.annotated()

    def work() -> Any:
        squidpy.gr.spatial_neighbors(data, coord_type="generic", radius=30.0)
        return squidpy.gr.nhood_enrichment(data, "class", n_perms=100, seed=0, copy=True, show_progress_bar=False)[
            0
        ].ravel()

    return work


def nearest(case: Case) -> Work:
    from cellwright.wsi.nearest import nearest_distances, query_grid

    (x, y), kind = case.tissue.xy.T.copy(), case.tissue.kind

    def work() -> Any:
        cells = query_grid(x, y)
        distances = [nearest_distances(cells, kind == k) for k in range(7)]
        return lambda: [each[kind != k] for k, each in enumerate(distances)][-1]

    return work


def nearest_by_scipy(case: Case) -> Work:
    """It is spared the second query that a cell of the class itself would need."""
    from scipy.spatial import cKDTree

    xy, kind, _ = case.tissue
    return lambda: [cKDTree(xy[kind == k]).query(xy)[0] for k in range(7)][-1][kind != 6]


def shapes(case: Case) -> Work:
    """Area, perimeter, circularity and solidity. Axes, eccentricity and orientation come with them."""
    slide = case.slide(math.inf, outlined=True)

    def work() -> Any:
        opened = slide()
        found = [opened.feature(name) for name in ("area_um2", "perimeter_um", "circularity", "solidity")]
        return lambda: np.sort(found)

    return work


def shapes_by_shapely(case: Case) -> Work:
    import shapely

    polygons = shapely.polygons(case.tissue.rings())

    def work() -> Any:
        area, length = shapely.area(polygons), shapely.length(polygons)
        found = [area, length, 4 * np.pi * area / length**2, area / shapely.area(shapely.convex_hull(polygons))]
        return lambda: np.sort(found)

    return work


class Noise:
    """A picture of any size that needs no decoding, which would cost both sides the same."""

    width = height = 10**6
    channels: tuple[()] = ()
    block = np.tile(np.random.default_rng(0).integers(40, 250, (256, 256, 3), np.uint8), (6, 6, 1))

    def window(self, left: int, top: int, right: int, bottom: int) -> np.ndarray:
        return self.block[top % 256 :, left % 256 :][: bottom - top, : right - left]


def pixels(case: Case) -> Work:
    from cellwright.wsi.pixels import measure_pixels

    outlines, (x, y) = _outlines(case.tissue, PICTURE_UM), case.tissue.xy.T / PICTURE_UM
    return lambda: np.array([column[:PIXEL_SAMPLE] for column in measure_pixels(Noise(), outlines, x, y).values()]).T


def pixels_by_scikit_image(case: Case) -> Work:
    from skimage.color import rgb2hed
    from skimage.draw import polygon2mask
    from skimage.feature import graycomatrix, graycoprops

    rings = case.tissue.rings()[:PIXEL_SAMPLE] / PICTURE_UM

    def one(ring: np.ndarray) -> list[float]:
        corner = ring.min(axis=0).astype(int)
        crop = Noise().window(*corner, *np.ceil(ring.max(axis=0)).astype(int))
        inside = polygon2mask(crop.shape[:2], (ring - corner - 0.5)[:, ::-1])
        h, e, _ = rgb2hed(crop)[inside].T
        grey = np.where(inside, crop @ np.array([2125, 7154, 721]) // 160_000, 16).astype(np.uint8)
        together = graycomatrix(grey, [1], [0, np.pi / 2], 17, symmetric=True)[:16, :16].sum(3, keepdims=True)
        texture = [graycoprops(together, name)[0, 0] for name in ("contrast", "homogeneity", "energy", "correlation")]
        return [h.mean(), h.std(), e.mean(), (h > 1.2 * h.mean()).mean(), *texture]

    return lambda: [one(ring) for ring in rings]


def thirty(case: Case, *, geometry: bool = True) -> Work:
    import objects

    from cellwright.wsi.execute import evaluate

    slide, codes = case.slide(1000, outlined=True), [spec.code() for spec, _ in objects.measures()]

    def work(opened: Any) -> Any:
        values = [next(iter(evaluate(code, opened).values())) for code in codes]
        return lambda: np.array(values)[:, [len(patch.cells()) > 0 for patch in opened.patches]]

    if geometry:
        return lambda: work(slide())
    work(ready := slide())
    return partial(work, ready)


def thirty_over_objects(case: Case, *, geometry: bool = True) -> Work:
    import objects

    def work(built: Any) -> Any:
        cells, patches = built
        return [[loop(cells, ids) for ids in patches] for _, loop in objects.measures()]

    return (lambda: work(objects.build(case.tissue))) if geometry else partial(work, objects.build(case.tissue))

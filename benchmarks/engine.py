"""The slide engine beside its peers: CPU seconds on one thread and peak memory, with the answers compared.

Each side runs in a fresh process, after a run on a small slide that loads and compiles what it needs.
"""

import argparse
import logging
import multiprocessing
import os
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

os.environ.update(dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"], "1"))

import jobs
import numpy as np
from jobs import Case
from tissue import simulate

Side = Callable[[Case], jobs.Work]


class Comparison(NamedTuple):
    ours: Side
    peer: str
    theirs: Side
    tolerance: dict[str, float] = {"rtol": 1e-5, "atol": 1e-9}
    most_cells: float = np.inf  # past it, the peer is known to need more memory than the machine has


COMPARISONS = {
    "import": Comparison(jobs.import_geojson, "geopandas", jobs.import_geopandas),
    "panel": Comparison(jobs.panel, "geopandas, reading only", jobs.import_geopandas),
    "counts": Comparison(jobs.counts, "squidpy", jobs.counts_by_squidpy),
    "counts-queries": Comparison(jobs.counts, "cKDTree.query_ball_point", jobs.counts_by_queries),
    "counts-pairs": Comparison(jobs.counts, "cKDTree.query_pairs", jobs.counts_by_pairs),
    "co-occurrence": Comparison(jobs.co_occurrence, "squidpy", jobs.co_occurrence_by_squidpy, {"rtol": 2e-3}),
    # Ours is exact, and theirs estimates a mean and an SD from 100 shuffles.
    "enrichment": Comparison(jobs.enrichment, "squidpy", jobs.enrichment_by_squidpy, {"rtol": 0.3, "atol": 0.45}),
    "nearest": Comparison(jobs.nearest, "cKDTree", jobs.nearest_by_scipy),
    "shapes": Comparison(jobs.shapes, "shapely", jobs.shapes_by_shapely),
    "pixels": Comparison(jobs.pixels, "scikit-image", jobs.pixels_by_scikit_image),
    "thirty": Comparison(jobs.thirty, "cell objects", jobs.thirty_over_objects, most_cells=1e6),
    "thirty-ready": Comparison(
        partial(jobs.thirty, geometry=False),
        "cell objects",
        partial(jobs.thirty_over_objects, geometry=False),
        most_cells=1e6,
    ),
}


class Timed(NamedTuple):
    seconds: float
    peak_mb: float
    answer: Any


def timed(side: Side, small: Case, case: Case) -> Timed:
    """The best of the runs that fit in three seconds, up to five. Work may return a function that gives its answer."""
    warnings.simplefilter("ignore")
    logging.disable()
    side(small)()
    seconds, peak_mb, answer = [], 0.0, None
    while len(seconds) < 5 and sum(seconds) < 3:
        answer, work = None, side(case)
        start = time.process_time()
        answer = work()
        seconds.append(time.process_time() - start)
        peak_mb = peak_mb or int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024
    return Timed(min(seconds), peak_mb, np.asarray(answer() if callable(answer) else answer))


def apart(side: Side, small: Case, case: Case, limit: float | None) -> Timed | None:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        try:
            return pool.apply_async(timed, (side, small, case)).get(limit)
        except multiprocessing.TimeoutError:
            return None


def prepare(folder: Path, layout: str, cells: int, *, geojson: bool) -> Case:
    folder.mkdir()
    tissue = simulate(layout, cells)
    np.savez(folder / "tissue.npz", xy=tissue.xy, kind=tissue.kind)
    if geojson:
        tissue.write_geojson(folder / "slide.geojson")
        tissue.write_mask(folder / "mask.png")
    return Case(folder)


def compare(layout: str, cells: int, names: list[str], limit: float) -> None:
    with tempfile.TemporaryDirectory() as root:
        geojson = bool({"import", "panel"} & set(names))
        small = prepare(Path(root, "small"), layout, 1000, geojson=geojson)
        case, done = prepare(Path(root, "case"), layout, cells, geojson=geojson), dict[Side, Timed | None]()
        for name in names:
            job = COMPARISONS[name]
            for side, seconds in ((job.ours, None), (job.theirs, limit)):
                if side not in done and (side is job.ours or cells <= job.most_cells) and seconds != 0:
                    done[side] = apart(side, small, case, seconds)
            ours, theirs = done[job.ours], done.get(job.theirs)
            assert ours
            result = f"stopped after {limit:g} s" if job.theirs in done else "not run"
            if theirs:
                np.testing.assert_allclose(ours.answer, theirs.answer, **job.tolerance)
                seconds = theirs.seconds * (max(cells / jobs.PIXEL_SAMPLE, 1) if name == "pixels" else 1)
                result = f"{seconds:.3g} s, {theirs.peak_mb:,.0f} MB | {seconds / ours.seconds:.1f}×"
            own = f"{ours.seconds:.3g} s, {ours.peak_mb:,.0f} MB"
            print(f"| {name} | {layout} | {cells:,} | {own} | {job.peer} | {result} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, nargs="+", default=[5000, 500_000, 5_000_000])
    parser.add_argument("--layouts", nargs="+", default=["uniform", "clustered"])
    parser.add_argument("--jobs", nargs="+", choices=COMPARISONS, default=list(COMPARISONS))
    parser.add_argument(
        "--limit", type=float, default=240, help="seconds that a peer's process may take; 0 for no peers"
    )
    given = parser.parse_args()
    for cells in given.cells:
        for layout in given.layouts:
            compare(layout, cells, given.jobs, given.limit)

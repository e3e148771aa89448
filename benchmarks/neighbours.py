"""Neighbours of every class within 30 µm, for 500,000 cells, beside SciPy. Both use one thread."""

import time
from collections.abc import Callable

import numpy as np
from scipy.spatial import cKDTree

from cellwright.wsi.grid import neighbour_counts

CELLS, CLASSES, RADIUS_UM = 500_000, 7, 30


def best_of(runs: int, work: Callable[[], np.ndarray]) -> tuple[float, np.ndarray]:
    seconds = []
    for _ in range(runs):
        start = time.process_time()
        result = work()
        seconds.append(time.process_time() - start)
    return min(seconds), result


def compare(name: str, points: np.ndarray, kind: np.ndarray) -> None:
    def by_queries() -> np.ndarray:
        trees = [cKDTree(points[kind == k]) for k in range(CLASSES)]
        counts = [tree.query_ball_point(points, RADIUS_UM, return_length=True) for tree in trees]
        return np.stack(counts, axis=1) - np.eye(CLASSES, dtype=int)[kind]

    def by_pairs() -> np.ndarray:
        a, b = cKDTree(points).query_pairs(RADIUS_UM, output_type="ndarray").T
        places = np.concatenate([a * CLASSES + kind[b], b * CLASSES + kind[a]])
        return np.bincount(places, minlength=CELLS * CLASSES).reshape(CELLS, CLASSES)

    x, y = points.T.copy()
    ours, counts = best_of(5, lambda: neighbour_counts(x, y, kind, CLASSES, RADIUS_UM))
    for way, work in (("query_ball_point", by_queries), ("query_pairs", by_pairs)):
        theirs, expected = best_of(3, work)
        assert (counts == expected).all()
        print(f"{name}: Cellwright {ours:.3f} s, {way} {theirs:.2f} s, {theirs / ours:.0f} times as fast")


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    compare("uniform", rng.uniform(0, 10_000, (CELLS, 2)), rng.integers(0, CLASSES, CELLS))
    cluster = rng.integers(0, 300, CELLS)
    compare("clustered", rng.uniform(0, 12_000, (300, 2))[cluster] + rng.normal(0, 150, (CELLS, 2)), cluster % CLASSES)

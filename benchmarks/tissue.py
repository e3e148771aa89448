"""Simulated slides for the benchmarks: 7 classes at about 5,000 cells per mm², with 17-point outlines."""

from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from PIL import Image

CLASSES = ["Connective", "Eosinophil", "Lymphocyte", "Macrophage", "Neutrophil", "Plasma", "Tumor"]
UM_PER_PX = 0.25
MASK_UM = 4


class Tissue(NamedTuple):
    xy: np.ndarray  # µm
    kind: np.ndarray
    seed: int

    def rings(self, rows: slice = slice(None)) -> np.ndarray:
        """Closed, slightly irregular ellipses in µm."""
        xy, rng = self.xy[rows], np.random.default_rng([self.seed, rows.start or 0])
        turn, count = np.linspace(0, 2 * np.pi, 16, endpoint=False), len(xy)
        ring = (np.cos(turn) * rng.uniform(1, 1.6, (count, 1)) + 1j * np.sin(turn)) * rng.normal(1, 0.06, (count, 16))
        ring *= rng.uniform(2, 3.6, (count, 1)) * np.exp(1j * rng.uniform(0, np.pi, (count, 1)))
        ring = np.hstack([ring, ring[:, :1]])
        return np.stack([ring.real, ring.imag], axis=2) + xy[:, None]

    def write_geojson(self, path: Path) -> None:
        """As QuPath exports detections."""
        properties = [{"objectType": "detection", "classification": {"name": n, "color": [200, 0, 0]}} for n in CLASSES]
        with path.open("wb") as file:
            for first in range(0, len(self.xy), 50_000):
                rows = slice(first, first + 50_000)
                features = [
                    {
                        "type": "Feature",
                        "id": f"{first + i:08x}-0000-4000-8000-000000000000",
                        "geometry": {"type": "Polygon", "coordinates": [ring]},
                        "properties": properties[kind],
                    }
                    for i, (ring, kind) in enumerate(
                        zip((self.rings(rows) / UM_PER_PX).round(2).tolist(), self.kind[rows], strict=True)
                    )
                ]
                file.write(
                    (b"," if first else b'{"type":"FeatureCollection","features":[')
                    + msgspec.json.encode(features)[1:-1]
                )
            file.write(b"]}")

    def mask(self) -> np.ndarray:
        """Tumour (1) in rounded islands, and stroma (2)."""
        wave = np.sin(np.arange(int(self.xy.max() / MASK_UM) + 2, dtype=np.float32) * MASK_UM / 110)
        return (2 - (wave[:, None] + wave > 0.3)).astype(np.uint8)

    def write_mask(self, path: Path) -> None:
        Image.fromarray(self.mask()).save(path, compress_level=1)


def simulate(layout: str, cells: int, seed: int = 0) -> Tissue:
    """Clustered tissue has dense islands, mostly of one class each, with glass between. Cells come tile by tile."""
    rng, side, drawn = np.random.default_rng(seed), 1000 * (cells / 5000) ** 0.5, int(cells * 1.1)
    xy, kind = rng.uniform(0, side, (drawn, 2)), rng.integers(0, 7, drawn)
    if layout == "clustered":
        island = rng.integers(0, max(cells // 1500, 2), drawn)
        xy = rng.uniform(0, side, (island.max() + 1, 2))[island] + rng.normal(0, 130, (drawn, 2))
        kind = np.where(rng.random(drawn) < 0.7, island % 7, kind)
    kept = rng.permutation(np.unique((xy // 2) @ [1, 1e6], return_index=True)[1])[:cells]  # no two in one place
    xy, kind = xy[kept] - xy.min(axis=0) + 10, kind[kept]
    order = np.argsort((xy // 250) @ [1, 1e6], kind="stable")
    return Tissue(xy[order], kind[order].astype(np.uint8), seed)

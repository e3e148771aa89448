"""The closed loop beside the open one and the standard panel, on planted effects that the panel lacks.

All see one simulated cohort of 240 patients, of whom 30% are held out. Each effect is a hazard ratio of 2 per SD of
one spec. Both loops get 32 ideas from the configured model, and share the first 16. Usage: closed_loop.py FOLDER
"""

import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from cellwright.flows.associate import confirm
from cellwright.flows.discover import discover
from cellwright.flows.measure import measure
from cellwright.wsi import catalogue, specs

PATIENTS, SIDE_UM = 240, 600
CLASSES = {"Tumor": 700, "Fibroblast": 350, "Lymphocyte": 300, "Macrophage": 200, "Neutrophil": 120}
PLANTED = [
    specs.NeighbourCount(cells=("Macrophage",), other=("Lymphocyte",), radius_um=50),
    specs.NeighbourhoodShare(cells=("Neutrophil",), other=("Tumor",), radius_um=20),
    specs.Colocalisation(cells=("Fibroblast",), other=("Lymphocyte",), radius_um=50),
    specs.Coverage(cells=("Lymphocyte",), radius_um=30),
    specs.NicheShare(cells=("Tumor",), other=("Fibroblast",), radius_um=50),
    specs.Enrichment(cells=("Macrophage",), other=("Tumor",), radius_um=20),
]
STUDY = """question = "Which features of the tumour microenvironment predict survival?"
[cohort]
cells = "../cells.parquet"
um_per_px = 1
patch_um = "slide"
clinical = "../clinical.csv"
[outcome]
time = "time"
event = "event"
holdout = 0.3
[generation]
ideas_per_cycle = 4
cycles = {}
"""


def slide(patient: str, rng: np.random.Generator) -> pd.DataFrame:
    """Each class has its own abundance, its own liking for each of some shared foci, and its own tightness."""
    foci, parts = rng.uniform(0, SIDE_UM, (14, 2)), []
    for name, usual in CLASSES.items():
        count = int(usual * rng.lognormal(0, 0.25))
        near = foci[rng.choice(14, count, p=rng.dirichlet(np.full(14, 0.6)))] + rng.normal(
            0, rng.uniform(20, 60), (count, 2)
        )
        points = np.where(
            rng.random((count, 1)) < rng.uniform(0.2, 0.9), near % SIDE_UM, rng.uniform(0, SIDE_UM, (count, 2))
        )
        parts.append(
            pd.DataFrame({"slide": patient, "patient": patient, "x": points[:, 0], "y": points[:, 1], "class": name})
        )
    return pd.concat(parts)


def study(folder: Path, cycles: int, source: Path | None = None) -> str:
    shutil.copytree(source, folder, dirs_exist_ok=True) if source else folder.mkdir(parents=True, exist_ok=True)
    (folder / "study.toml").write_text(STUDY.format(cycles))
    return str(folder)


def judged(folder: str, truth: pd.Series) -> str:
    """Whether anything is confirmed, and how closely the top-ranked parameter follows the planted one."""
    (Path(folder) / "confirmations.json").unlink(missing_ok=True)  # each effect has outcomes of its own
    done = confirm(folder)
    assert done.analysis
    top = pd.read_csv(Path(folder) / "results" / "patients.csv", index_col=0)[done.analysis.associations[0].parameter]
    return (
        f"{'yes' if any(t.confirmed for look in done.looks for t in look.trials) else 'no'}, {abs(top.corr(truth)):.2f}"
    )


def main(root: Path) -> None:
    rng, names = np.random.default_rng(0), [f"P{i:03}" for i in range(PATIENTS)]
    planted, panel = study(root / "planted", 1), study(root / "panel", 1)
    pd.concat(slide(name, rng) for name in names).to_parquet(root / "cells.parquet")
    pd.DataFrame({"patient": names, "time": rng.random(PATIENTS), "event": 1}).to_csv(
        root / "clinical.csv", index=False
    )
    for spec in PLANTED:
        catalogue.save(Path(planted) / "measures", catalogue.from_spec(spec, source="person"))
    measure(planted)
    measure(panel, panel=True)
    discover(study(root / "first", 1))
    discover(unsteered := study(root / "open", 2, root / "first"))
    print("Planted | closed | open | panel")
    for spec in PLANTED:
        truth = pd.read_csv(Path(planted) / "results" / "patients.csv", index_col=0)[f"{spec.name}__mean"]
        death, follow_up = rng.exponential(2 ** -((truth - truth.mean()) / truth.std())), rng.exponential(2, PATIENTS)
        outcomes = {"patient": names, "time": np.minimum(death, follow_up), "event": death < follow_up}
        pd.DataFrame(outcomes).to_csv(root / "clinical.csv", index=False)
        discover(closed := study(root / spec.name, 2, root / "first"), closed_loop=True)
        print(spec.title, *(judged(folder, truth) for folder in (closed, unsteered, panel)), sep=" | ", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())

"""Small slides and studies for tests."""

import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from cellwright.study.workspace import Study
from cellwright.wsi import Slide, store
from cellwright.wsi.cohort import gather, import_file
from cellwright.wsi.segmentation import Labels, Segmentation
from cellwright.wsi.sources import Sources

COMMAND = str(Path(sys.executable).with_name("cellwright"))
SURVIVAL = """
question = "What predicts survival?"
{top}
[cohort]
cells = "cells.csv"
um_per_px = 0.5
clinical = "clinical.csv"
{cohort}
[outcome]
time = "os_days"
event = "os_event"
covariates = ["age"]
{rest}
"""


def slide_of(folder, points, classes, patch_um=math.inf, regions=None, **more):
    x, y = np.asarray(points, float).T
    cells = Segmentation("slide", x, y, Labels.of(classes), in_um=True, **more)
    return Slide(store.write(folder, cells, 1, patch_um, regions).folder)


def cell_table(patients=24, cells=150, seed=0):
    """Patients differ in their share of lymphocytes, which rises with their number."""
    rng = np.random.default_rng(seed)
    return pd.concat(
        pd.DataFrame(
            {
                "slide": f"SLIDE{i:03}",
                "patient": f"CASE{i:03}",
                "x": rng.uniform(0, 400, cells).round(2),
                "y": rng.uniform(0, 400, cells).round(2),
                "class": rng.choice(["Lymphocyte", "Tumor", "Macrophage"], cells, p=[share, 0.8 - share, 0.2]),
            }
        )
        for i, share in enumerate(np.linspace(0.1, 0.6, patients))
    )


def small_study(folder, top="", cohort="", rest="", patients=24):
    folder.mkdir(parents=True, exist_ok=True)
    cell_table(patients).to_csv(folder / "cells.csv", index=False)
    rng, number = np.random.default_rng(1), np.arange(patients)
    clinical = {
        "patient": [f"CASE{i:03}" for i in number],
        "os_days": (70_000 + 40 * number + rng.normal(0, 150, patients)).round(),
        "os_event": (number % 5 > 0).astype(int),
        "age": rng.integers(40, 80, patients),
    }
    pd.DataFrame(clinical).to_csv(folder / "clinical.csv", index=False)
    return write_study(folder, SURVIVAL.format(top=top, cohort=cohort, rest=rest))


def slide_files(study):
    (study / "slides").mkdir()
    for patient, cells in pd.read_csv(study / "cells.csv").groupby("patient"):
        cells.to_csv(study / "slides" / f"{patient}.csv", index=False)
    (study / "study.toml").write_text((study / "study.toml").read_text().replace("cells.csv", "slides/*.csv"))
    return study


def write_study(folder, text):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "study.toml").write_text(text, encoding="utf-8")
    return folder


def imported(folder):
    sources = Sources(Study.open(folder))
    sources.check()
    return gather(sources, {path: import_file(sources, path) for path in sources.files})


def stored(folder, record):
    return Slide(folder / ".cellwright" / "slides" / record.key)


def feature(geometry, name=None, role="detection", **more):
    properties = {"objectType": role} | ({"classification": {"name": name}} if name else {})
    geometry = geometry if isinstance(geometry, dict) else shapely.geometry.mapping(geometry)
    return {"type": "Feature", "geometry": geometry, "properties": properties, **more}


def cellwright(*arguments, **options):
    """Runs the installed command."""
    command = [COMMAND, *map(str, arguments)]
    return subprocess.run(
        command, text=True, timeout=900, **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    )


def results(folder, name):
    return pd.read_csv(folder / "results" / f"{name}.csv", index_col=0, converters={0: str})

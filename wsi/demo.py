"""The demonstration cohort: simulated tumours in which one spatial feature decides survival.

Each patient has a hidden infiltration score, which sets the share of lymphocytes that enter the tumour nests. Their
total number is drawn apart from it, so counting lymphocytes does not reveal it. Only this file knows that.
"""

import io
from pathlib import Path

import msgspec
import numpy as np
from PIL import Image

from ..study.errors import InputError
from ..study.files import replacing, write_text
from ..study.spreadsheets import write_csv
from .segmentation import Segmentation
from .simulate import CORNERS, NEST, PIXEL_UM, STROMA, Kind, nests, populate

PATIENTS = 80
SIZE_UM = 800
UM_PER_PX = 0.5
HAZARD_RATIO_PER_SD = 0.4

MARKER = "SIMULATED.txt"
PLANTED = "lymphocytes that enter the tumour nests lower the hazard; their total number does not"

STUDY = f"""question = "Which features of the tumour microenvironment predict survival?"

[cohort]
simulated = true
cells = "slides/*.geojson"
regions = "masks/*.png"
um_per_px = {UM_PER_PX}
patch_um = 400
clinical = "clinical.csv"
patient = "patient"

[cohort.mask]
um_per_px = {PIXEL_UM}
labels = {{ {NEST} = "Tumor", {STROMA} = "Stroma" }}

[outcome]
time = "os_days"
event = "os_event"
covariates = ["age"]
holdout = 0
"""


def is_complete(folder: Path) -> bool:
    """Raises if the folder holds anything else, which must be neither overwritten nor passed off as simulated."""
    if folder.exists() and not (folder / MARKER).exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} is in use. Give the demonstration a new or empty folder.")
    return (folder / "study.toml").exists()


def write_cohort(folder: Path, patients: int = PATIENTS, seed: int = 0) -> None:
    """Writes slides, masks and a clinical table as a lab would have them, and last the study file."""
    write_text(folder / MARKER, "Every slide and patient in this folder is simulated.\n")
    rows = []
    for number, rng in enumerate(np.random.default_rng(seed).spawn(patients), 1):
        patient, infiltration, age = f"P{number:03}", rng.normal(), round(rng.normal(64, 9))
        cells, mask = _tumour(infiltration, rng)
        picture = io.BytesIO()
        Image.fromarray(mask).save(picture, "PNG")
        for path, content in (
            (f"slides/{patient}.geojson", _geojson(cells)),
            (f"masks/{patient}.png", picture.getvalue()),
        ):
            with replacing(folder / path) as draft:
                draft.write_bytes(content)
        death = rng.exponential(1100 / (HAZARD_RATIO_PER_SD**infiltration * 1.02 ** (age - 64)))
        follow_up = rng.uniform(1200, 3000)
        rows.append([patient, int(np.ceil(min(death, follow_up))), int(death <= follow_up), age])
    write_csv(folder / "clinical.csv", ["patient", "os_days", "os_event", "age"], rows)
    write_text(folder / "study.toml", STUDY)


def _tumour(infiltration: float, rng: np.random.Generator) -> tuple[Segmentation, np.ndarray]:
    share = rng.uniform(0.35, 0.55)
    lymphocytes = 600 * rng.lognormal(0, 0.25)
    entering = 1 / (1 + np.exp(1.2 - 0.9 * infiltration))
    macrophages = 250 * rng.lognormal(0, 0.35)
    kinds = [
        Kind("Lymphocyte", lymphocytes * entering / share, lymphocytes * (1 - entering) / (1 - share), 2.6, 1.1, 0.7),
        Kind("Macrophage", macrophages * 0.6, macrophages * 1.3, 3.6, 1.4, 0.4),
        Kind("Fibroblast", 60, 1100 * rng.lognormal(0, 0.25), 3.0, 2.8, 0.3),
        Kind("Tumor", 6000 * rng.lognormal(0, 0.1), 25, 4.2 * rng.lognormal(0, 0.07), 1.3),
    ]
    mask = nests(SIZE_UM, share, rng)
    return populate(mask, kinds, rng), mask


def _geojson(cells: Segmentation) -> bytes:
    assert cells.outlines
    rings = (cells.outlines.points / UM_PER_PX).round(1).reshape(-1, 1, CORNERS + 1, 2).tolist()
    properties = [{"objectType": "detection", "classification": {"name": name}} for name in cells.classes.names]
    features = [
        {"type": "Feature", "geometry": {"type": "Polygon", "coordinates": ring}, "properties": properties[code]}
        for ring, code in zip(rings, cells.classes.codes, strict=True)
    ]
    return msgspec.json.encode({"type": "FeatureCollection", "features": features})

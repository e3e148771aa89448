import json
import shutil

import anndata
import numpy as np
import pandas as pd
import pytest
from support.build import cellwright, results

from cellwright.flows.measure import measure
from cellwright.wsi import demo
from cellwright.wsi.panel import standard_panel
from cellwright.wsi.readers import read_cells
from cellwright.wsi.vocabulary import Vocabulary


@pytest.fixture
def study(tmp_path, stack):
    """Six simulated slides with one scale wrong, and a seventh that was cut short."""
    demo.write_cohort(tmp_path, patients=7)
    (tmp_path / "slides/P007.geojson").write_bytes((tmp_path / "slides/P007.geojson").read_bytes()[:5000])
    (tmp_path / "scales.csv").write_text("slide,um_per_px\nP002,0.25\n")
    settings = (tmp_path / "study.toml").read_text()
    (tmp_path / "study.toml").write_text(settings.replace("[cohort]", '[cohort]\nslides = "scales.csv"'))
    measure(str(tmp_path), panel=True)
    return tmp_path


def test_quality_control_and_results_name_what_is_wrong(study):
    sheet, report = ((study / "results" / page).read_text() for page in ("quality.html", "report.html"))
    assert "1 of 6 slides stands out" in sheet and sheet.count("data:image/png") == 6
    assert sheet.index("P002") < sheet.index("P001")
    assert all("Is its scale right?" in page and "P007.geojson" in page for page in (sheet, report))
    assert len(results(study, "patients")) == 6


def test_patches_are_stored_and_exported(study):
    patches, name = pd.read_parquet(study / "results/patches.parquet"), "density_lymphocyte"
    means = (patches[name] * patches.area_mm2).groupby(patches.patient).sum() / patches.groupby(
        "patient"
    ).area_mm2.sum()
    np.testing.assert_allclose(means, results(study, "patients")[f"{name}__mean"])
    shutil.rmtree(study / ".cellwright")
    statuses = [cellwright("export", study, kind).returncode for kind in ("spark", "anndata", "qupath", "pdf")]
    assert statuses == [0, 0, 0, 2]

    own = patches[patches.slide == "P003"]
    table = pd.read_csv(study / f"results/spark/P003/{name}.csv", float_precision="round_trip")
    assert table.to_dict("list") == {"PATCH_ID": [0, 1, 2, 3], name: own[name].tolist()}
    data = anndata.read_h5ad(study / "results/anndata/patches.h5ad")
    assert data["P003:3", name].X.item() == own[name].iloc[3] and data["P003:3"].obsm["spatial"].tolist() == [
        [600, 600]
    ]
    assert data.var.unit[name] == "cells/mm²"
    tiles = json.loads((study / "results/qupath/P003.geojson").read_text())["features"]
    assert [tile["properties"]["measurements"][name] for tile in tiles] == own[name].tolist()
    assert read_cells(study / "results/qupath/P003.geojson")[0].x.tolist() == [400, 1200, 400, 1200]

    measure(str(study), panel=True)
    assert (study / "results/qupath/P003.geojson").exists()
    (study / "slides/P003.geojson").unlink()
    measure(str(study), panel=True)
    assert not (study / "results/qupath").exists()


def test_the_panel_for_seven_classes():
    from cellwright.wsi.features import SHAPES

    vocabulary = Vocabulary(classes=list("TLPMNEF"), compartments=["Tumor", "Stroma"], features=list(SHAPES))
    assert len(standard_panel(vocabulary)) >= 300

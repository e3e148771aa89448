import json
import re
import shutil
import tomllib

import anndata
import numpy as np
import pytest
import shapely
import tifffile
from support.build import cell_table, cellwright, feature

from cellwright.outcomes.clinical import Clinical
from cellwright.study.errors import InputError
from cellwright.study.workspace import Study
from cellwright.wsi import demo
from cellwright.wsi.sources import Sources
from cellwright.wsi.survey import write_study

CELLS = "x,y,class\n1,2,Tumor\n9000,4,Stroma\n"


def surveyed(folder, files=None, **options):
    for name, text in (files or {}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    doubts = " ".join(write_study(folder, **options).doubts)
    return Study.open(folder).settings, doubts, (folder / "study.toml").read_text(encoding="utf-8")


def test_the_simulated_cohort(tmp_path):
    demo.write_cohort(tmp_path, 6)
    (tmp_path / "study.toml").unlink()
    settings, doubts, text = surveyed(tmp_path)
    cohort = settings.cohort
    assert (cohort.cells, cohort.regions, cohort.clinical) == ("slides/*.geojson", "masks/*.png", "clinical.csv")
    assert (settings.outcome.time, settings.outcome.event, cohort.um_per_px) == ("os_days", "os_event", None)
    assert "scale is not stated" in doubts and "masks may have a scale of their own" in doubts
    taken = tomllib.loads(re.sub(r'(?m)^# (?=[\w"]+ = .)', "", text))
    assert taken["cohort"]["patch_um"] == "slide" and "is tumour?" not in doubts
    assert set(taken["cohort"]["mask"]["labels"]) == {"1", "2"} and taken["outcome"]["covariates"] == ["age"]
    assert set(taken["classes"]) == {"Tumor", "Lymphocyte", "Macrophage", "Fibroblast"}


@pytest.mark.parametrize(
    ("name", "outcome"), [("keren_tnbc", None), ("damond_t1d", ["stage"]), ("ki67_breast", ["pfs_time", "pfs_event"])]
)
def test_real_cohorts(tmp_path, data, name, outcome):
    for path in (data / "cohorts" / name).iterdir():
        shutil.copyfile(path, tmp_path / path.name)
    settings, doubts, _ = surveyed(tmp_path, um_per_px=0.390625, question="Why?")
    assert (settings.question, settings.cohort.cells, settings.cohort.patch_um) == ("Why?", "cells.parquet", "slide")
    assert (settings.outcome and list(settings.outcome.columns)) == outcome and "No slide's name" not in doubts
    if outcome:
        assert list(Clinical(Study.open(tmp_path)).columns)[: len(outcome)] == outcome
    else:
        assert '"os_days with os_event", "recurrence_days with recurrence_event"' in doubts


@pytest.mark.parametrize(
    ("sample", "names", "keys"),
    [
        ("puma", ["roi1_nuclei.json", "roi1_tissue.tif"], ["cells", "regions"]),
        ("he_cervix", ["cervix_biopsy_nuclei.parquet", "cervix_biopsy_tissue.parquet"], ["cells", "regions"]),
        (
            "he_hgsc",
            ["hgsc_nest_inst_mask.npz", "hgsc_nest_type_mask.npz", "hgsc_nest.jpg"],
            ["cells", "types", "images"],
        ),
        ("hovernet_mat", ["patch1.mat", "patch1.png"], ["cells", "images"]),
    ],
)
def test_real_files_are_told_apart(tmp_path, data, sample, names, keys):
    for name in names:
        shutil.copyfile(data / "formats" / sample / name, tmp_path / name)
    cohort = surveyed(tmp_path)[0].cohort
    assert [getattr(cohort, key) for key in keys] == names


@pytest.mark.parametrize(
    ("files", "pattern"),
    [
        (["P1.csv", "P2.csv"], "P*.csv"),
        (["anna.csv", "bert.csv"], "[ab]*.csv"),
        (["P1_cells.csv", "P2_cells.csv"], "*_cells.csv"),
        (["c/P1 block A.csv", "c/P2 block A.csv"], "c/*.csv"),
        (["cases/P1/cells.csv", "cases/P2/cells.csv"], "cases/*/cells.csv"),
        (["run [1]/a.csv", "run [1]/b.csv", "old/a.csv"], "run [[]1]/*.csv"),
        (["out/P1/pred_a.tsv", "out/P2/pred_a.tsv"], "out/*"),
    ],
)
def test_patterns(tmp_path, files, pattern):
    settings, *_ = surveyed(tmp_path, dict.fromkeys(files, CELLS) | {"clinical.csv": "patient,age\nP1,60\n"})
    assert settings.cohort.cells == pattern and len(Sources(Study.open(tmp_path)).files) == 2


def test_images_state_the_scale_and_a_stray_one_is_not_used(tmp_path):
    (tmp_path / "scans").mkdir()
    for name in ("P1", "P2"):
        pixels = np.random.default_rng(0).integers(0, 255, (16, 16, 3), np.uint8)
        tifffile.imwrite(tmp_path / f"scans/{name}.tif", pixels, resolution=(2e4, 2e4), resolutionunit="CENTIMETER")
    region = json.dumps([feature(shapely.box(0, 0, 9, 9), "Tumor", "annotation")])
    settings, doubts, _ = surveyed(tmp_path, {"cells/P1.csv": CELLS, "cells/P2.csv": CELLS, "sketch.geojson": region})
    assert (settings.cohort.images, settings.cohort.regions) == ("scans/*.tif", None)
    assert "scale" not in doubts and "Regions may be sketch.geojson, but none has the name" in doubts


@pytest.mark.parametrize(
    ("clinical", "patient", "outcome"),
    [
        ("#Patient\nPATIENT_ID,OS_STATUS,OS_MONTHS\nP1,1:DECEASED,3\n", "PATIENT_ID", ["OS_MONTHS", "OS_STATUS"]),
        ("Code;Time;Status\nP1;1,5;dead\nP2;2;alive\n", "Code", ["Time", "Status"]),
        ("patient,age_years,smoking_status\nP1,60,yes\nP2,50,no\n", "patient", None),
        ("patient,time,censored\nP1,60,1\nP2,50,0\n", "patient", None),
    ],
)
def test_an_outcome_is_set_only_if_it_is_plain(tmp_path, clinical, patient, outcome):
    settings, *_ = surveyed(tmp_path, {"c/P1.csv": CELLS, "c/P2.csv": CELLS, "table.csv": clinical})
    assert (settings.cohort.patient, settings.outcome and list(settings.outcome.columns)) == (patient, outcome)


@pytest.mark.parametrize("name", ["{} block A", "{}_2", "{}-HE"])
@pytest.mark.parametrize("patients", [["P1", "P2"], ["CRC-01", "CRC-02"]])
def test_a_patient_is_found_at_the_start_of_a_slides_name(tmp_path, name, patients):
    files = {f"c/{name.format(patient)}.csv": CELLS for patient in patients}
    surveyed(tmp_path, files | {"table.csv": "Code,time,status\n{},3,1\n{},4,0\n".format(*patients)})
    sources = Sources(Study.open(tmp_path))
    assert [sources.patient_of(slide, None, path) for path, slide in sources.files.items()] == patients


@pytest.mark.parametrize("header", ["patient", "Code"])
def test_a_batch_at_the_start_of_a_slides_name_is_no_patient(tmp_path, header):
    files = {f"c/{1 + n % 2}_{n}.csv": CELLS for n in range(1, 7)}
    table = "".join(f"{n},{1 + n % 2}\n" for n in range(1, 7))
    assert surveyed(tmp_path, files | {"table.csv": f"{header},batch\n{table}"})[0].cohort.patient_pattern is None


def test_names_stay_text(tmp_path):
    name, question = 'a"\\\n[limits]\x7f\x1bµ', 'Why "so"?\nseed = 1'
    cell_table(1).assign(**{"class": name}).to_csv(tmp_path / 'c"\n.csv', index=False)
    settings, _, text = surveyed(tmp_path, question=question)
    assert (settings.question, settings.cohort.cells, settings.seed) == (question, 'c"\n.csv', 0)
    assert tomllib.loads(text.splitlines()[-1].removeprefix("# ")) == {name: name}


def test_expression_data_is_no_cohort(tmp_path):
    anndata.AnnData(np.ones((2, 2))).write_h5ad(tmp_path / "screen.h5ad")
    with pytest.raises(InputError, match=r"screen\.h5ad has no spatial coordinates, so it is not a cohort"):
        write_study(tmp_path)
    assert not (tmp_path / "study.toml").exists()


def test_the_command_never_overwrites(tmp_path):
    (tmp_path / "cells.csv").write_text(CELLS)
    first = cellwright("init", tmp_path)
    text = (tmp_path / "study.toml").read_text()
    second = cellwright("init", tmp_path, "--um-per-px", 1)
    assert (first.returncode, second.returncode) == (0, 2) and (tmp_path / "study.toml").read_text() == text
    assert "The scale is not stated" in first.stdout and "never overwritten" in second.stderr

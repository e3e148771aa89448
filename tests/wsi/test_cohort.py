import json

import numpy as np
import pandas as pd
import pytest
import shapely
from PIL import Image
from support.build import cell_table, feature, imported, small_study, stored, write_study

from cellwright.study.errors import InputError
from cellwright.study.workspace import Study
from cellwright.wsi.cohort import earlier_import
from cellwright.wsi.sources import Sources

CELLS = pd.DataFrame({"x": [10, 30, 110, 150], "y": [10, 10, 50, 50], "class": ["T", "L", "L", "L"]})


def study(folder, cohort, **tables):
    for name, table in tables.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        table.to_csv(folder / f"{name}.csv", index=False)
    return write_study(folder, f'question = "?"\n[cohort]\n{cohort}')


def test_each_slide_has_its_own_scale(tmp_path):
    doubled = CELLS.assign(x=CELLS.x * 2, y=CELLS.y * 2)
    tables = {
        "s/default": CELLS,
        "s/listed": doubled,
        "s/stated": doubled.assign(um_per_px=0.5),
        "s/microns": CELLS.rename(columns={"x": "Centroid X µm", "y": "Centroid Y µm"}),
        "slides": pd.DataFrame({"slide": ["Listed.svs", "microns"], "patient": ["A", "A"], "um_per_px": [0.5, 9]}),
    }
    cohort = imported(study(tmp_path, 'cells = "s/*.csv"\num_per_px = 1\nslides = "slides.csv"', **tables))
    assert len({slide.key for slide in cohort.slides}) == 1
    assert [slide.patient for slide in cohort.slides] == ["A", "A", "default", "stated"]


def test_scales_that_disagree_or_are_unknown_stop_the_run(tmp_path):
    tables = {
        "a": CELLS.assign(um_per_px=0.25),
        "b": CELLS,
        "slides": pd.DataFrame({"slide": ["a"], "um_per_px": [0.5]}),
    }
    with pytest.raises(InputError, match=r"0\.25 µm per pixel in its file and 0\.5 in the slide table"):
        imported(study(tmp_path, 'cells = "a.csv"\nslides = "slides.csv"', **tables))
    with pytest.raises(InputError, match=r"scale of b\.csv is unknown"):
        Sources(Study.open(study(tmp_path, 'cells = "b.csv"'))).check()


@pytest.mark.parametrize(
    ("name", "cohort", "patient"),
    [
        ("s/TCGA-A1-0001-01Z-00-DX1.4F2A", 'cells = "s/*.csv"', "TCGA-A1-0001"),
        ("s/p7_core2", "cells = 's/*.csv'\npatient_pattern = '(p\\d+)_'", "p7"),
        ("s/C2", "cells = 's/*.csv'\npatient_pattern = '(p\\d+)|C\\d+'", "C2"),
        ("s/case3/cells", 'cells = "s/*/cells.csv"', "case3"),
    ],
)
def test_a_slide_finds_its_patient_by_its_name(tmp_path, name, cohort, patient):
    assert imported(study(tmp_path, f"{cohort}\num_per_px = 1", **{name: CELLS})).slides[0].patient == patient


def test_images_and_patients_of_one_table_are_never_neighbours(tmp_path):
    table = CELLS.assign(image=["roi1", "roi1", "roi1", "roi2"], patient=["1", "2", "2", "2"])
    cohort = imported(study(tmp_path, 'cells = "all.csv"\num_per_px = 1', all=table))
    assert [(slide.patient, slide.name, slide.cells) for slide in cohort.slides] == [
        ("1", "1/roi1", 1),
        ("2", "2/roi1", 2),
        ("2", "roi2", 1),
    ]


def test_a_mask_and_polygons_give_the_same_compartments(tmp_path):
    mask = np.full((25, 50), 2, np.uint8)
    mask[:, :15] = 1
    Image.fromarray(mask).save(tmp_path / "a_mask.png")
    regions = [
        feature(shapely.box(0, 0, 60, 100), "Nest", "annotation"),
        feature(shapely.box(60, 0, 200, 100), "Stroma", "annotation"),
    ]
    (tmp_path / "a.geojson").write_text(json.dumps(regions))
    by_mask = 'regions = "*_mask.png"\n[cohort.mask]\num_per_px = 4\nlabels = {1 = "Nest", 2 = "Stroma"}'
    for source in (by_mask, 'regions = "*.geojson"'):
        study(tmp_path, f'cells = "a.csv"\num_per_px = 1\npatch_um = 100\n{source}', a=CELLS)
        left, right = stored(tmp_path, imported(tmp_path).slides[0]).patches
        assert [left.area_mm2(), left.area_mm2("Nest"), right.area_mm2("Nest")] == pytest.approx([0.01, 0.006, 0])
        assert [left.density("L", inside="Nest"), right.density("L")] == pytest.approx([1 / 0.006, 200])
    with pytest.raises(InputError, match="3 of its 4 cells miss their mask"):
        imported(
            study(tmp_path, 'cells = "a.csv"\num_per_px = 1\nregions = "*_mask.png"\n[cohort.mask]\num_per_px = 0.5')
        )


def test_compartments_from_a_column_share_the_estimated_area(tmp_path):
    x, y = np.mgrid[5:200:10, 5:100:10].reshape(2, -1)
    table = pd.DataFrame({"x": x, "y": y, "compartment": np.where(x < 50, "Nest", "Stroma")})
    (patch,) = stored(tmp_path, imported(study(tmp_path, 'cells = "a.csv"\num_per_px = 1', a=table)).slides[0]).patches
    assert [patch.area_mm2("Nest"), patch.density(inside="Stroma")] == pytest.approx([0.005, 10_000])


def test_a_broken_file_costs_only_itself(tmp_path):
    study(tmp_path, 'cells = "s/*.csv"\num_per_px = 1', **{"s/good": CELLS, "s/headed": CELLS[:0]})
    (tmp_path / "s" / "empty.csv").touch()
    cohort = imported(tmp_path)
    assert [slide.name for slide in cohort.slides] == ["good"]
    assert "empty.csv is empty" in cohort.missing["empty"] and "headed.csv has no cells" in cohort.missing["headed"]


def test_outcomes_in_a_cell_table_are_not_stored_with_the_cells(tmp_path):
    table = cell_table()
    number = table.patient.str[-2:].astype(int)
    table = table.assign(ki67=table.x, AGE=number, months=number, cell_id=range(len(table)))
    table.to_csv(small_study(tmp_path) / "cells.csv", index=False)
    cohort = imported(tmp_path)
    assert cohort.vocabulary.features == ["ki67"]
    contents = b"".join(file.read_bytes() for file in stored(tmp_path, cohort.slides[0]).folder.iterdir())
    assert b"CASE" not in contents and b"SLIDE" not in contents


def test_a_file_is_imported_again_only_when_what_decides_it_changes(tmp_path):
    def current():
        sources = Sources(Study.open(tmp_path))
        return [path.stem for path in sources.files if earlier_import(sources, path)]

    imported(study(tmp_path, 'cells = "s/*.csv"\num_per_px = 1', **{"s/a": CELLS, "s/b": CELLS}))
    study(tmp_path, 'cells = "s/*.csv"\num_per_px = 1', **{"s/b": CELLS[:3], "s/c": CELLS})
    assert current() == ["a"]
    study(tmp_path, 'cells = "s/*.csv"\num_per_px = 2')
    assert current() == []


def test_files_of_one_name_in_several_folders(tmp_path):
    study(tmp_path, "cells = '*/*.csv'\num_per_px = 1\npatient_pattern = '(.*)/'", **{"p1/roi": CELLS, "p2/roi": CELLS})
    assert [(slide.patient, slide.name) for slide in imported(tmp_path).slides] == [("p1", "p1/roi"), ("p2", "p2/roi")]


def test_an_exclusion_of_no_slide_is_named(tmp_path):
    (tmp_path / "a_folds.geojson").write_text(json.dumps([feature(shapely.box(0, 0, 9, 9))]))
    cohort = imported(study(tmp_path, 'cells = "*.csv"\num_per_px = 1\nexclude = "*.geojson"', a=CELLS))
    assert "has the name of no slide" in cohort.missing["a_folds.geojson"]


def test_areas_from_a_column_do_not_depend_on_the_order_of_rows(tmp_path):
    x, y = np.random.default_rng(0).uniform(0, 300, (2, 2000))
    table = pd.DataFrame({"x": x, "y": y, "compartment": np.where(np.hypot(x - 150, y - 150) < 40, "Islet", "Rest")})
    orders = [table.sort_values("compartment", ascending=way) for way in (True, False)]
    slides = [
        stored(tmp_path, imported(study(tmp_path, 'cells = "a.csv"\num_per_px = 1', a=t)).slides[0]) for t in orders
    ]
    assert slides[0].patches[0].area_mm2("Islet") == slides[1].patches[0].area_mm2("Islet")

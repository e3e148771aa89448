import json

import numpy as np
import pandas as pd
import pytest
import shapely
from PIL import Image
from support.build import feature, imported, stored, write_study

from cellwright.study.errors import InputError

# A cell in the middle of each 10 µm square of 300 × 100 µm. The first 100 µm are tumour.
X, Y = np.mgrid[5:300:10, 5:100:10].reshape(2, -1)
CELLS = pd.DataFrame({"x": X, "y": Y, "class": np.where(X < 100, "neoplastic", np.where(Y < 50, "fibro", "muscle"))})
NEST, REST = shapely.box(0, 0, 100, 100), shapely.box(100, 0, 300, 100)


def prepared(folder, settings, cells=CELLS, **polygons):
    cells.to_csv(folder / "a.csv", index=False)
    for name, shapes in polygons.items():
        (folder / name).mkdir(exist_ok=True)
        features = [feature(shape, label, "annotation") for label, shape in shapes.items()]
        (folder / name / "a.geojson").write_text(json.dumps(features))
        settings = f'{name} = "{name}/*.geojson"\n{settings}'
    (record,) = imported(
        write_study(folder, f'question = "?"\n[cohort]\ncells = "a.csv"\num_per_px = 1\n{settings}')
    ).slides
    return record, stored(folder, record)


def test_classes_and_compartments_are_renamed_and_merged(tmp_path):
    names = (
        '[classes]\nNeoplastic = "Tumor"\nfibro = "Stromal"\nmuscle = "Stromal"\n[compartments]\nA = "All"\nB = "All"'
    )
    record, slide = prepared(tmp_path, names, regions={"A": NEST, "B": REST})
    assert record.classes == {"Stromal": 200, "Tumor": 100} and slide.patches[0].area_mm2("All") == pytest.approx(0.03)
    with pytest.raises(InputError, match=r'no name "neoplastik". Closest: "neoplastic". Correct \[classes\]'):
        prepared(tmp_path, '[classes]\nneoplastik = "Tumor"')


def test_names_are_renamed_as_they_are_shown(tmp_path):
    (tmp_path / "b.geojson").write_text(json.dumps([feature(shapely.box(0, 0, 6, 6), "ne\u0301crose")]))
    text = 'question = "?"\n[cohort]\ncells = "b.geojson"\num_per_px = 1\n[classes]\n"n\u00e9crose" = "Dead"'
    assert imported(write_study(tmp_path, text)).slides[0].classes == {"Dead": 1}
    cells = CELLS.assign(compartment=np.where(X < 100, "Nest", ""))
    _, slide = prepared(tmp_path, '[compartments]\nunclassified = "Stroma"', cells)
    assert len(slide.patches[0].cells(inside="Stroma")) == 200


def test_a_masks_origin_needs_the_slides_scale(tmp_path):
    CELLS.rename(columns={"x": "x_um", "y": "y_um"}).to_csv(tmp_path / "a.csv", index=False)
    Image.fromarray(np.ones((100, 300), np.uint8)).save(tmp_path / "a.png")
    text = 'question = "?"\n[cohort]\ncells = "a.csv"\nregions = "a.png"\n{}\n[cohort.mask]\num_per_px = 1\n{}'
    assert imported(write_study(tmp_path, text.format("", ""))).slides[0].notes == {}
    (record,) = imported(write_study(tmp_path, text.format("um_per_px = 0.25", "origin_px = [80, 0]"))).slides
    assert record.notes == {"cells outside the mask not measured": (X < 20).sum()}
    with pytest.raises(InputError, match="origin_px is in the slide's pixels"):
        imported(write_study(tmp_path, text.format("", "origin_px = [80, 0]")))


@pytest.mark.parametrize("ground", ["estimate", "polygons", "mask"])
def test_an_exclusion_takes_its_cells_and_its_area(tmp_path, ground):
    Image.fromarray(np.ones((100, 300), np.uint8)).save(tmp_path / "a.png")
    regions = {"regions": {"A": NEST | REST}} if ground == "polygons" else {}
    fold = {"Fold": shapely.box(20, 20, 80, 80) - shapely.box(40, 40, 60, 60)}
    record, slide = prepared(tmp_path, 'regions = "*.png"' * (ground == "mask"), exclude=fold, **regions)
    assert (record.cells, record.notes) == (300 - 32, {"excluded cells": 32})
    assert slide.patches[0].density() == pytest.approx(10_000)


def test_a_patch_needs_tissue_and_may_need_tumour(tmp_path):
    regions = {"Tumor": shapely.box(0, 0, 108, 100), "Stroma": shapely.box(108, 0, 300.5, 100)}
    assert prepared(tmp_path, "patch_um = 100\nmin_tissue = 0", regions=regions)[0].patches == 4
    assert prepared(tmp_path, "patch_um = 100", regions=regions)[0].patches == 3
    assert prepared(tmp_path, "patch_um = 100\nmin_tumour = 0.05", regions=regions)[0].patches == 2
    record, slide = prepared(tmp_path, "patch_um = 100\nmin_tumour = 0.1", regions=regions)
    assert record.notes == {"cells in left-out patches not measured": 200}
    assert slide.patches[0].cells().distance_to("fibro").min() == 10  # they are still neighbours


def test_regions_that_cover_part_of_the_tissue(tmp_path):
    with pytest.raises(InputError, match="or set outside"):
        prepared(tmp_path, "", regions={"Tumor": NEST})
    (patch,) = prepared(tmp_path, '[cohort.mask]\noutside = "Stroma"', regions={"Tumor": NEST})[1].patches
    assert [patch.area_mm2(), patch.density(inside="Stroma"), len(patch.cells(inside="Tumor"))] == pytest.approx(
        [0.03, 1e4, 100]
    )
    np.testing.assert_allclose(patch.cells().distance_to_border("Tumor"), patch.cells().x - 100, atol=3)


def test_a_mask_at_another_scale_and_origin_gives_the_same(tmp_path):
    values = []
    for pixel, left in ((1, 0), (5, -40)):
        mask = np.zeros((100 // pixel, (300 - left) // pixel), np.uint8)
        mask[:, -left // pixel :], mask[:, -200 // pixel :] = 1, 2
        Image.fromarray(mask).save(tmp_path / "a.png")
        (patch,) = prepared(
            tmp_path, f'regions = "*.png"\n[cohort.mask]\num_per_px = {pixel}\norigin_px = [{left}, 0]'
        )[1].patches
        values.append([patch.area_mm2("region 1"), patch.density("fibro", inside="region 2")])
    np.testing.assert_allclose(values, [[0.01, 5000]] * 2)


def test_sparks_cleaning(tmp_path):
    cells = CELLS.replace("fibro", "Connective").assign(area_um2=np.tile([14, 5, 3, 20, 20], 60))
    regions = {"Tumor": NEST, "Stroma": shapely.box(100, 0, 200, 100), "Necrosis": shapely.box(200, 0, 300, 100)}
    record, slide = prepared(tmp_path, "spark_cleaning = true", cells, regions=regions)
    assert record.classes == {"Connective": 30, "muscle": 40, "neoplastic": 40}
    assert slide.patches[0].area_mm2() == pytest.approx(0.02)
    assert (
        prepared(tmp_path, "spark_cleaning = true\ntumour_class = 'muscle'", cells, regions=regions)[0].classes[
            "muscle"
        ]
        == 20
    )


def test_a_point_twice_at_a_seam_is_counted_once(tmp_path):
    seam = CELLS[CELLS.x == 155]
    record, _ = prepared(tmp_path, "", pd.concat([CELLS, seam[:5], seam[5:].assign(x=155.4)]))
    assert (record.cells, record.notes) == (300, {"second copies of a cell left out": 10})


def test_cells_that_overlap_by_chance_are_not_copies(tmp_path):
    x, y = np.random.default_rng(0).uniform(0, 1000, (2, 8000))
    cells = pd.DataFrame({"x": x, "y": y})
    assert prepared(tmp_path, "", pd.concat([cells, cells[:3]]))[0].cells == 8000


def test_of_an_outline_and_its_clipped_copy_the_whole_one_stays(tmp_path):
    nuclei = shapely.buffer(shapely.points(X, Y), 4)
    clipped = shapely.intersection(nuclei[X == 155], shapely.box(0, 0, 155.5, 100))
    (tmp_path / "a.geojson").write_text(json.dumps([feature(shape) for shape in (*clipped, *nuclei)]))
    (record,) = imported(write_study(tmp_path, 'question = "?"\n[cohort]\ncells = "a.geojson"\num_per_px = 1')).slides
    np.testing.assert_allclose(stored(tmp_path, record).feature("area_um2"), shapely.area(nuclei), rtol=1e-6)

"""SPARK's contract. The functions are model-written, from its published description."""

import json
import math
import textwrap

import numpy as np
import pytest
import shapely
from PIL import Image
from support.build import cellwright, feature, imported, results, stored, write_study

from cellwright.wsi.readers.pictures import open_picture
from cellwright.wsi.spark.contract import present
from cellwright.wsi.spark.running import scanned
from cellwright.wsi.spark.view import View
from cellwright.wsi.vocabulary import Vocabulary

BODY = """
rows = []
for patch_id, ids, mask in zip(sign_indices, cell_ids_in_patches, patchwise_tissue_masks):
    cells = [Eval_Obj.single_cell_list[i] for i in ids]
    tumour = [cell for cell in cells if cell.cell_class == "Epithelial"]
    print(patch_id)
    rows.append({
        "PATCH_ID": patch_id,
        "mean_nuclear_area_um2": np.mean([cell.polygon.area for cell in tumour]) / 16 if tumour else np.nan,
        "packing_efficiency": 2 / np.sqrt(len(tumour)) if tumour else np.nan,
        "listed": len(cells),
        "grade": "high",
    })
pd.DataFrame(rows).to_csv(OUTPUT, index=False)
"""
IMPORTS = "import os\nimport numpy as np\nimport pandas as pd\n"
SIGNATURE = (
    "def calculate_features_fun(Eval_Obj, sign_indices, cell_ids_in_patches, patchwise_tissue_masks, output_file_NEW):"
)
FUNCTION = (
    f"{IMPORTS}{SIGNATURE}{textwrap.indent(BODY.replace('OUTPUT', 'output_file_NEW'), '    ')}'''Tumour nuclei.'''\n"
)
SCRIPT = (
    f"{IMPORTS}os.makedirs('/results/run')\npath = os.path.join('/results/run', "
    f"'x.csv'){BODY.replace('OUTPUT', 'path')}assert os.path.exists(path)"
)

# In µm: a tumour cell, and lymphocytes 10, 30 and 110 µm to its right. The tumour ends at x = 40 and the patch at 100.
NUCLEI = [
    (shapely.box(18, 18, 22, 24), "neoplastic"),
    *((shapely.box(x - 1, 20, x + 1, 22), "lymphocytes") for x in (30, 50, 130)),
]


def write(folder, scales):
    for name, scale in scales.items():
        cells = [feature(shapely.transform(shape, lambda xy, scale=scale: xy / scale), kind) for shape, kind in NUCLEI]
        (folder / f"{name}.geojson").write_text(json.dumps(cells))
        mask = np.full((25, 50), 2, np.uint8)
        mask[:, :10] = 1
        Image.fromarray(mask).save(folder / f"{name}_mask.tif")
        picture = np.full((int(100 / scale), int(200 / scale), 3), 250, np.uint8)
        picture[int(18 / scale) : int(24 / scale), int(18 / scale) : int(22 / scale)] = (90, 30, 150)
        Image.fromarray(picture).save(folder / f"{name}.png")
    (folder / "slides.csv").write_text(
        "slide,um_per_px\n" + "".join(f"{name},{scale}\n" for name, scale in scales.items())
    )
    cohort = 'cells = "*.geojson"\nregions = "*_mask.tif"\nimages = "*.png"\nslides = "slides.csv"\npatch_um = 100'
    return write_study(
        folder,
        f'question = "?"\n[cohort]\n{cohort}\n[cohort.mask]\num_per_px = 4\nlabels = {{1 = "tumour", 2 = "stroma"}}',
    )


@pytest.mark.parametrize("scale", [0.25, 0.5])
def test_every_member_at_either_resolution(tmp_path, scale):
    cohort = imported(write(tmp_path, {"a": scale}))
    slide, shown = stored(tmp_path, cohort.slides[0]), present("", "T", cohort.vocabulary)
    with open_picture(tmp_path / "a.png") as picture:
        view, patches, ids, masks = View(slide, shown, "", scanned(picture, scale)).arguments()
        (cell,) = (view.single_cell_list[i] for i in ids[0])
        colour, grey, inside = np.asarray(cell.ImageColor), cell.ImageGrey, cell.ImageMask
    assert (patches, ids[1], len(view.single_cell_list)) == ([0, 1], [], 4)
    assert (cell.cell_class, cell.CentroidPix, cell.in_mask_set) == ("Epithelial", (80, 84), {"Tumor"})
    assert cell.polygon.equals(shapely.box(72, 72, 88, 96)) and view.single_cell_list[cell.index] is cell
    near, nearest = (
        [view.single_cell_list[i].CentroidPix[0] for i in each]
        for each in (cell.Neighborhood_50ym, cell.nearest_of_other_type["Lymphocyte"])
    )
    assert sorted(near) == nearest == [120, 200] and list(cell.nearest_of_other_type) == ["Lymphocyte"]
    assert colour.shape == (28, 20, 3) and inside.sum() == 16 * 24 and grey.shape == inside.shape
    assert np.median(colour[inside], axis=0).tolist() == [90, 30, 150] and colour[0, 0].tolist() == [250] * 3
    assert masks[0].shape == (25, 50) and np.bincount(masks[0].ravel()).tolist() == [625, 250, 375]

    cropping = View(slide, shown, "downscale_point_into_local_area", None)
    assert cropping.arguments()[3][1].shape == (25, 25) and cropping.downscale_point_into_local_area((520, 84), 1) == (
        7,
        5,
    )


def test_a_function_that_needs_what_the_cohort_lacks_is_refused():
    vocabulary = Vocabulary(classes=["neoplastic", "Epithelial"])
    assert present(FUNCTION, "", vocabulary).classes == {"neoplastic": "Epithelial", "Epithelial": "Epithelial (other)"}
    with pytest.raises(ValueError, match="needs Plasma, Stroma"):
        present("'Stroma'", "TP", vocabulary)


def test_functions_and_script_records_run_unchanged_in_a_study(tmp_path, stack, box):
    (tmp_path / "study").mkdir()
    study = write(tmp_path / "study", {"a": 0.25, "b": 0.5})
    (tmp_path / "function.py").write_text(FUNCTION)
    record = {"idea_uid": "x", "cell_type_code": "T", "python_code": SCRIPT.replace("\n", "\\n")}
    (tmp_path / "script.json").write_text(f"```json\n{json.dumps(record)}```")
    (tmp_path / "pixels.py").write_text(
        FUNCTION.replace("cell.polygon.area", "16 * np.median(np.array(cell.ImageColor)[cell.ImageMask][:, 0])")
    )
    done = cellwright("measure", study, "--code", "function.py", "script.json", "pixels.py", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    table = results(study, "patients").rename(columns=lambda name: name.removesuffix("__mean"))
    assert (
        table[[f"{name}.mean_nuclear_area_um2" for name in ("function", "script", "pixels")]].to_numpy().tolist()
        == [[24, 24, 90]] * 2
    )
    assert (table["function.listed"].a, table["script.listed"].a) == (2, 0.5) and math.isnan(table["script.grade"].a)


def test_check_exposes_a_hidden_count(tmp_path, box):
    (tmp_path / "f.py").write_text(FUNCTION)
    found = json.loads(cellwright("check", tmp_path / "f.py", "--json").stdout)["parameters"]
    assert [name for name, each in found.items() if each["verified"]] == ["mean_nuclear_area_um2"]
    assert all(words in found["packing_efficiency"]["reason"] for words in ("four times the area", "arrangement"))
    assert found["grade"]["reason"] == "It is not a number."

import gzip
import io
import json
import zipfile

import numpy as np
import pytest
import shapely
from support.build import feature

from cellwright.study.errors import InputError
from cellwright.study.settings import Columns
from cellwright.wsi.inspection import inspect
from cellwright.wsi.readers import may_state_scale, points_json, read_cells, records


def read(tmp_path, features):
    (tmp_path / "s.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    (cells,) = read_cells(tmp_path / "s.geojson")
    return cells


def polygon(*rings):
    return {"type": "Polygon", "coordinates": list(rings)}


@pytest.mark.parametrize("block", [1, 2, 3, 7, 64, 1 << 20])
def test_lists_of_points_are_lifted_wherever_a_block_ends(monkeypatch, block):
    monkeypatch.setattr(points_json, "BLOCK_BYTES", block)
    rng = np.random.default_rng(block)
    rings = [(rng.normal(size=(4, 2 + i % 2)) * 10.0 ** rng.integers(-9, 20)).tolist() for i in range(30)]
    other = {
        'a\\"[[1,2]] NaN': [1, -2],
        "b": [[], [1], [[3], [4]]],
        "c": [float("nan"), -float("inf")],
        "d": [["x", 1]],
    }
    lifted = points_json.lift(io.BytesIO(json.dumps({"rings": rings, **other}, indent=block % 2).encode()))
    assert json.loads(lifted.skeleton) == {"rings": list(range(30)), **other, "c": [None, None]}
    np.testing.assert_allclose(lifted.points, [point[:2] for ring in rings for point in ring], rtol=1e-15)
    assert lifted.rings.tolist() == [[4 * i, 4 * i + 4] for i in range(30)]


def test_awkward_outlines_stay_one_cell_with_the_right_area(tmp_path):
    cells = read(
        tmp_path,
        [
            feature(polygon([[0, 0], [4, 4], [4, 0], [0, 4], [0, 0]]), "crossed"),
            feature(polygon([[10, 0], [14, 0], [14, 2], [10, 2]]), "unclosed"),
            feature(shapely.box(20, 0, 22, 2) | shapely.box(26, 0, 28, 2), "parts"),
            feature(shapely.box(30, 0, 34, 4) - shapely.box(31, 1, 33, 3), "holed"),
            feature(shapely.box(40, 0, 50, 10), nucleusGeometry=polygon([[41, 1], [43, 1], [43, 3], [41, 3], [41, 1]])),
            feature(shapely.Point(60, 1), "point"),
            feature(polygon([[70, 0], [72, 0], [71, 0], [71, 0]]), "flat"),
            feature(shapely.box(0, 0, 99, 99), "Tumor", role="annotation"),
        ],
    )
    np.testing.assert_allclose(cells.area, [8, 8, 8, 12, 4, np.nan, np.nan])
    np.testing.assert_allclose(cells.x, [2, 12, 24, 32, 42, 60, 71])
    assert "Tumor" not in cells.classes.tidy("none").names and cells.classes.tidy("none").counts()["none"] == 1
    assert cells.notes["annotations left out"] == 1 and cells.notes["self-crossing outlines repaired"] == 2


@pytest.mark.parametrize("damage", [lambda text: text[: len(text) // 2], lambda text: "", lambda text: '{"a": 1}'])
def test_a_broken_file_is_named(tmp_path, damage):
    (tmp_path / "s.geojson").write_text(damage(json.dumps([feature(shapely.box(0, 0, 1, 1))] * 3)))
    with pytest.raises(InputError, match=r"s\.geojson is not whole GeoJSON"):
        read_cells(tmp_path / "s.geojson")


def test_gzip_and_a_byte_order_mark(tmp_path):
    text = "\ufeff" + json.dumps([feature(shapely.box(0, 0, 4, 2), "Tumor")])
    (tmp_path / "s.geojson.gz").write_bytes(gzip.compress(text.encode()))
    assert inspect(tmp_path / "s.geojson.gz", 0.5)["mean_area_um2"] == 2
    assert inspect(tmp_path / "s.geojson.gz")["mean_area_um2"] is None


def test_real_files(data):
    expected = json.loads((data / "formats" / "expected.json").read_text())
    facts = inspect(data / "formats" / (name := "qupath/Single_cells.geojson"), 1)
    assert facts["classes"] == {"single_cells_demo": expected[name]["object_types"]["cell"]}
    assert facts["mean_area_um2"] == pytest.approx(expected[name]["mean_area_px2_by_class"]["single_cells_demo"])
    facts = inspect(data / "formats" / (name := "qupath/luna_v02_cell.geojson"), 1)
    assert facts["mean_area_um2"] == pytest.approx(expected[name]["mean_nucleus_area_px2"])
    facts = inspect(data / "formats" / (name := "tiled_geojson/x-41000_y-87000_cells.json"), 1)
    assert facts["classes"] == expected[name]["class_counts"]
    assert facts["mean_area_um2"] == pytest.approx(expected[name]["mean_polygon_area_px2"])


def test_a_real_cell_has_its_measurements(data):
    (cells,) = read_cells(data / "formats/qupath/luna_v02_cell.geojson")
    assert cells.values["Nucleus: Area µm^2"] == pytest.approx([371.4884948730469])
    assert cells.values["nucleus_to_cell_ratio"] == pytest.approx([1479.4523 / 2434.4348])


def square(x, **properties):
    return feature(shapely.box(x, 0, x + 4, 2)) | {"properties": properties}


@pytest.mark.parametrize("chunk", [1, 2, 100])
def test_measurements_in_either_form_may_be_missing(tmp_path, monkeypatch, chunk):
    monkeypatch.setattr(records, "CHUNK", chunk)
    cells = read(
        tmp_path,
        [
            square(0, measurements=[]),
            square(10, measurements=[{"name": "CD8", "value": 1.5}, {"name": "Ki67", "value": float("nan")}]),
            square(20, objectType="annotation", measurements={"CD8": 9, "Num Detections": 4}),
            square(30, measurements={"Ki67": "2.5", "CD8": "NaN", "Cell ID": 7, "note": "folded"}),
            square(40, measurements={"Ki67": 3, "CD8": float("inf")}),
        ],
    )
    assert cells.x.tolist() == [2, 12, 32, 42] and set(cells.values) == {"CD8", "Ki67"}
    np.testing.assert_array_equal(cells.values["CD8"], [np.nan, 1.5, np.nan, np.nan])
    np.testing.assert_array_equal(cells.values["Ki67"], [np.nan, np.nan, 2.5, 3])


def test_the_ratio_is_missing_for_a_cell_with_one_outline(tmp_path):
    nucleus = shapely.geometry.mapping(shapely.box(11, 0, 12, 2))
    cells = read(tmp_path, [square(0), square(10) | {"nucleusGeometry": nucleus}])
    np.testing.assert_array_equal(cells.values["nucleus_to_cell_ratio"], [np.nan, 0.25])


def test_every_way_to_give_a_class(tmp_path):
    ways = [{"name": "Tumor", "color": [1, 2, 3]}, "Stroma", {"names": ["Tumor", "Positive"]}, ["CD3", "CD8"], 0, None]
    cells = read(tmp_path, [square(0, classification=way) for way in ways] + [square(0, class_name="Immune")])
    names = [cells.classes.names[code] for code in cells.classes.codes]
    assert names == ["Tumor", "Stroma", "Tumor: Positive", "CD3: CD8", "0", "", "Immune"]


def test_a_lone_feature_in_an_archive(tmp_path):
    with zipfile.ZipFile(tmp_path / "s.1.geojson.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("s.geojson", json.dumps(square(10)))
        archive.writestr("__MACOSX/._s.geojson", "")
    (cells,) = read_cells(tmp_path / "s.1.geojson.zip")
    assert (cells.name, cells.x.tolist(), cells.area.tolist()) == ("s.1", [12], [8])
    assert not may_state_scale(tmp_path / "s.1.geojson.zip", Columns())


def test_an_outline_with_a_missing_corner_is_counted_as_left_out(tmp_path):
    cells = read(tmp_path, [square(0), feature(polygon([[0, 0], [float("nan"), 1], [1, 1]]))])
    assert len(cells) == 1 and cells.notes["objects with no position left out"] == 1


def test_coordinates_as_text_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"No object in s\.geojson has a position"):
        read(tmp_path, [feature(polygon([["0", "0"], ["4", "0"], ["4", "2"]]))])


def test_an_accent_is_one_letter_however_it_is_stored(tmp_path):
    cells = read(tmp_path, [square(0, classification=name) for name in ("n\u00e9cros\u00e9", "ne\u0301crose\u0301")])
    assert cells.classes.tidy("").counts() == {"nécrosé": 2}

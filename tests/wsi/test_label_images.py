import json

import numpy as np
import pytest
import scipy.io
import shapely
import skimage
import tifffile
from PIL import Image

from cellwright.study.errors import InputError
from cellwright.study.settings import Columns, Mask
from cellwright.wsi.inspection import inspect
from cellwright.wsi.outlines import moments
from cellwright.wsi.readers import may_state_scale, pictures, read_cells
from cellwright.wsi.readers.regions import read_regions

TWO = np.zeros((6, 9), np.int32)
TWO[1:3, 5:9], TWO[4:, :1] = 700, 3
HALF_UM = {"resolution": (20_000, 20_000), "resolutionunit": "CENTIMETER"}


def read(tmp_path, image):
    np.save(tmp_path / "s.npy", image)
    return read_cells(tmp_path / "s.npy")[0]


@pytest.mark.parametrize(
    ("name", "types"),
    [
        ("he_hgsc/hgsc_nest_inst_mask.npz", "he_hgsc/hgsc_nest_type_mask.npz"),
        ("label_tiff/mask2d.tif", None),
        ("hovernet_mat/patch1.mat", None),
        ("nucls/test_1.npz", None),
    ],
)
def test_real_instances(data, name, types):
    right = json.loads((data / "formats/expected.json").read_text())[name]
    (cells,) = read_cells(data / "formats" / name, types=types and data / "formats" / types)
    assert cells.classes.tidy("").counts() == right.get("class_counts_majority", {"": right["n"]})
    assert moments(cells.outlines)[0].mean() == pytest.approx(right["mean_area_px"])
    assert shapely.is_valid(cells.outlines.to_shapely()).all()


def test_real_images_that_are_not_plain_instances(data):
    facts = inspect(data / "formats/inform/FIHC4__0929309_HP_IM3_2_binary_seg_maps.tif", 1)
    assert (facts["cells"], facts["mean_area_um2"]) == (270, pytest.approx(215.2962963))
    assert "does not number cells" in inspect(data / "formats/label_tiff/img2d.tif")["not_cells"]
    assert inspect(data / "formats/nucls/test_1.png")["width"] == 288
    mask = read_regions(data / "formats/puma/roi1_tissue.tif", Mask(), 0.23)
    assert {value: (mask.labels == value).sum() for value in mask.legend} == {1: 636152, 3: 290396, 4: 122028}
    assert mask.pixel_um == 0.23


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("s.png", lambda path: Image.fromarray(TWO.astype(np.uint16)).save(path)),
        ("s.tif", lambda path: tifffile.imwrite(path, TWO.astype(np.float32))),
        ("s.tif", lambda path: tifffile.imwrite(path, TWO, tile=(16, 16), byteorder=">")),
        ("s.npy", lambda path: np.save(path, np.asfortranarray(TWO[..., None], np.int64))),
        ("s.npz", lambda path: np.savez(path, TWO)),
        ("s.mat", lambda path: scipy.io.savemat(path, {"inst_map": TWO.astype(float)})),
    ],
)
def test_ids_with_gaps_in_an_image_that_is_not_square(tmp_path, name, write):
    write(tmp_path / name)
    (cells,) = read_cells(tmp_path / name)
    np.testing.assert_allclose([cells.x, cells.y, cells.area], [[0.5, 7], [5, 2], [2, 8]])
    assert not may_state_scale(tmp_path / name, Columns())


@pytest.mark.parametrize("seed", range(8))
def test_ragged_objects_keep_their_pixels(tmp_path, seed):
    rng = np.random.default_rng(seed)
    image = np.kron(rng.permutation(900)[:20].reshape(4, 5) + 1, np.ones((7, 7), int)) * (rng.random((28, 35)) < 0.72)
    cells, right = read(tmp_path, image), skimage.measure.regionprops(image)
    area, _, x, y = moments(cells.outlines)[:4]
    np.testing.assert_allclose(area, [region.area for region in right])
    np.testing.assert_allclose(np.column_stack([y, x]) - 0.5, [region.centroid for region in right])
    rows, columns = np.indices(image.shape) + 0.5
    for shape, region in zip(cells.outlines.to_shapely(), right, strict=True):
        np.testing.assert_array_equal(shapely.contains_xy(shape, columns, rows), image == region.label)
        assert len(shape.geoms) == skimage.measure.label(region.image, connectivity=1).max()


def test_an_island_in_a_hole_has_a_hole_of_its_own(tmp_path):
    ring = np.abs(np.indices((9, 9)) - 4).max(axis=0)
    (shape,) = read(tmp_path, np.isin(ring, [1, 3, 4])).outlines.to_shapely()
    assert [part.area for part in shape.geoms] == pytest.approx([56, 8]) and shape.is_valid


@pytest.mark.parametrize("radius", [4.2, 8, 15, 40])
def test_a_disc_is_round(tmp_path, radius):
    area, perimeter = moments(read(tmp_path, np.hypot(*np.indices((99, 99)) - 48.3) < radius).outlines)[:2, 0]
    assert 0.97 < 4 * np.pi * area / perimeter**2 <= 1


@pytest.mark.parametrize(
    ("more", "classes"),
    [
        ({"type_map": np.where(TWO == 700, [0, 0, 0, 0, 0, 0, 4, 2, 2], 0)}, ["", "2"]),
        ({"inst_type": [[1.0], [5.0]]}, ["1", "5"]),
        ({"inst_type": [[1], [5]], "inst_uid": [[700], [3]]}, ["5", "1"]),
        ({"inst_type": np.arange(1, 701) % 6}, ["3", "4"]),
    ],
)
def test_classes_in_the_same_file(tmp_path, more, classes):
    scipy.io.savemat(tmp_path / "s.mat", {"inst_map": TWO, **more})
    (cells,) = read_cells(tmp_path / "s.mat")
    assert [cells.classes.names[code] for code in cells.classes.codes] == classes


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"inst_map": TWO, "type_map": TWO.T > 0}, "types of shape"),
        ({"inst_map": TWO, "inst_type": [1, 2, 3]}, "3 types that do not match its 2 cells"),
        ({"a": TWO, "b": TWO}, 'Call the right one "inst_map"'),
        ({"a": TWO / 2}, "must be whole"),
        ({"a": -TWO}, "must be whole"),
        ({"a": np.stack([TWO, TWO])}, "is not a label image"),
        ({"a": np.tile(TWO > 0, (4, 4)) * 255}, "does not number cells"),
    ],
)
def test_what_is_not_an_image_of_cells(tmp_path, arrays, message):
    np.savez(tmp_path / "s.npz", **arrays)
    with pytest.raises(InputError, match=message):
        read_cells(tmp_path / "s.npz")


def test_an_image_with_no_object(tmp_path):
    assert len(read(tmp_path, TWO * 0)) == 0


def test_too_many_pixels(tmp_path, monkeypatch):
    monkeypatch.setattr(pictures, "MOST_WHOLE_PIXELS", 50)
    np.savez_compressed(tmp_path / "s.npz", TWO)
    with pytest.raises(InputError, match="over the limit of 50 pixels"):
        read_cells(tmp_path / "s.npz")


def test_a_tiff_of_cells_states_its_scale(tmp_path):
    tifffile.imwrite(tmp_path / "s.tif", TWO, **HALF_UM)
    assert inspect(tmp_path / "s.tif")["mean_area_um2"] == 1.25 and may_state_scale(tmp_path / "s.tif", Columns())


def test_a_mask_has_the_scale_that_it_states(tmp_path):
    tifffile.imwrite(path := tmp_path / "m.tif", (TWO % 7).astype(np.int16), tile=(16, 16), **HALF_UM)
    assert (
        read_regions(path, Mask(), 2).bounds == read_regions(path, Mask(um_per_px=0.5), None).bounds == (0, 0, 4.5, 3)
    )
    with pytest.raises(InputError, match=r"states 0\.5 µm per pixel, and cohort\.mask\.um_per_px is 4"):
        read_regions(path, Mask(um_per_px=4), 2)


def test_a_mask_as_an_array(tmp_path):
    np.savez(tmp_path / "m.npz", TWO % 7)
    mask = read_regions(tmp_path / "m.npz", Mask(origin_px=(10, 0)), 2)
    assert mask.names == ["region 3"] and mask.locate(np.array([21.0, 1]), np.array([9.0, 9])).tolist() == [1, 0]
    np.save(tmp_path / "m.npy", TWO)
    with pytest.raises(InputError, match="0 to 255"):
        read_regions(tmp_path / "m.npy", Mask(), 2)

import json

import numpy as np
import pytest
import shapely
import tifffile
from PIL import Image
from skimage.color import rgb2hed
from skimage.feature import graycomatrix, graycoprops
from support.build import feature, imported, stored, write_study

from cellwright.study.errors import InputError
from cellwright.wsi import pixels
from cellwright.wsi.outlines import Outlines
from cellwright.wsi.readers.pictures import open_picture

RGB = np.random.default_rng(0).integers(40, 250, (150, 210, 3), np.uint8)
NUCLEI = [shapely.Point(20.3 + 23 * i, 15.2 + 16 * i).buffer(9.1) for i in range(8)]
NUCLEI += [
    shapely.box(60.2, 100.1, 80.3, 120.4) - shapely.Point(70, 110).buffer(5.2),
    shapely.Point(207, 4).buffer(8.3),
]


def covered(shape, image):
    row, column = np.indices(image.shape[:2])
    return shapely.contains_xy(shape, column + 0.5, row + 0.5)


def expected(shape, image):
    inside = covered(shape, image)
    haematoxylin, eosin, _ = rgb2hed(image)[inside].T
    grey = (image.astype(int) @ [2125, 7154, 721] // 160_000).astype(np.uint8)
    together = graycomatrix(np.where(inside, grey, 16), [1], [0, np.pi / 2], 17, symmetric=True)[:16, :16].sum(
        3, keepdims=True
    )
    texture = [graycoprops(together, name)[0, 0] for name in ("contrast", "homogeneity", "energy", "correlation")]
    return [
        haematoxylin.mean(),
        haematoxylin.std(),
        eosin.mean(),
        (haematoxylin > 1.2 * haematoxylin.mean()).mean(),
        *texture,
    ]


def measured(path, shapes):
    with open_picture(path) as picture:
        centres = shapely.get_coordinates(shapely.centroid(shapes))
        return picture, pixels.measure_pixels(picture, Outlines.from_shapely(np.array(shapes)), *centres.T)


def pyramid(path):
    with tifffile.TiffWriter(path) as file:
        file.write(
            RGB, tile=(32, 48), subifds=1, compression="zlib", resolution=(20_000, 20_000), resolutionunit="CENTIMETER"
        )
        file.write(RGB[::2, ::2], tile=(32, 48), subfiletype=1)


@pytest.mark.parametrize(
    ("name", "write", "scale"),
    [
        ("a.png", lambda path: Image.fromarray(RGB).save(path), None),
        ("strips.tif", lambda path: tifffile.imwrite(path, RGB, rowsperstrip=16, resolution=(300, 300)), None),
        (
            "planes.tif",
            lambda path: tifffile.imwrite(
                path, RGB.transpose(2, 0, 1), photometric="rgb", planarconfig="separate", tile=(64, 64)
            ),
            None,
        ),
        ("pyramid.tif", pyramid, 0.5),
        (
            "a.ome.tif",
            lambda path: tifffile.imwrite(
                path, RGB, tile=(64, 64), metadata={"PhysicalSizeX": 250, "PhysicalSizeXUnit": "nm"}
            ),
            0.25,
        ),
    ],
)
def test_stains_and_texture_equal_scikit_image(tmp_path, monkeypatch, name, write, scale):
    monkeypatch.setattr(pixels, "BLOCK_PX", 64)
    write(tmp_path / name)
    picture, columns = measured(tmp_path / name, NUCLEI)
    np.testing.assert_allclose(
        np.array(list(columns.values())).T, [expected(shape, RGB) for shape in NUCLEI], atol=1e-10
    )
    assert picture.um_per_px == scale


def test_a_real_aperio_slide(data):
    path, shapes = data / "formats/wsi/CMU-1-Small-Region.svs", [shapely.Point(960.2, 1200.3).buffer(14)]
    picture, columns = measured(path, shapes)
    assert (picture.um_per_px, picture.height, picture.width) == (0.499, 2967, 2220)
    np.testing.assert_allclose(
        [value[0] for value in columns.values()], expected(shapes[0], tifffile.imread(path)[:1300, :1000])
    )


def test_channels_of_a_multiplex_image(tmp_path):
    planes = RGB.transpose(2, 0, 1)[:2].astype(np.uint16) * 200
    tifffile.imwrite(
        tmp_path / "m.ome.tif", planes, tile=(64, 64), metadata={"axes": "CYX", "Channel": {"Name": ["DAPI", "CD 8"]}}
    )
    _, columns = measured(tmp_path / "m.ome.tif", NUCLEI)
    np.testing.assert_allclose(columns["CD_8_mean"], [planes[1][covered(shape, RGB)].mean() for shape in NUCLEI])


def test_a_study_takes_its_scale_and_stains_from_its_images(tmp_path):
    write_study(tmp_path, 'question = "?"\n[cohort]\ncells = "*.geojson"\nimages = "*.tif"\num_per_px = 9')
    for name in ("whole", "cut"):
        (tmp_path / f"{name}.geojson").write_text(json.dumps([feature(shape) for shape in NUCLEI]))
        pyramid(tmp_path / f"{name}.tif")
    (tmp_path / "cut.tif").write_bytes((tmp_path / "cut.tif").read_bytes()[:20_000])
    cohort = imported(tmp_path)
    cells = stored(tmp_path, cohort.slides[0]).patches[0].cells()
    np.testing.assert_allclose(cells.feature("area_um2"), shapely.area(NUCLEI) / 4, rtol=1e-6)
    np.testing.assert_allclose(cells.feature("eosin_mean"), [expected(shape, RGB)[2] for shape in NUCLEI])
    assert "cut.tif cannot be read" in cohort.missing["cut"]


def test_cells_that_miss_their_image_are_an_error(tmp_path):
    Image.fromarray(RGB[:30, :30]).save(tmp_path / "small.png")
    with pytest.raises(InputError, match="outside its image"):
        measured(tmp_path / "small.png", NUCLEI)

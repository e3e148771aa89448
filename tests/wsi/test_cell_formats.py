"""Each format by value: real samples where there are some, and model-written ones after the tools' own writers."""

import gzip
import json
import subprocess
import sys
import zipfile

import anndata
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.io
import scipy.sparse
import shapely
import tifffile
from PIL import Image
from support.build import feature

from cellwright.study import packed
from cellwright.study.errors import InputError
from cellwright.study.settings import Columns, Mask
from cellwright.wsi.inspection import inspect
from cellwright.wsi.readers import h5ad, limits, may_state_scale, read_cells, stem
from cellwright.wsi.readers.regions import read_regions

BOX = [[10, 20], [14, 20], [14, 22], [10, 22]]


@pytest.fixture(scope="module")
def expected(data):
    return json.loads((data / "formats/expected.json").read_text())


def saved(path, content):
    path.parent.mkdir(exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    return path


def classes(cells):
    return [cells.classes.names[code] for code in cells.classes.codes]


def geoparquet(path, geometry, encoding="WKB", **columns):
    about = {"primary_column": "shape", "columns": {"shape": {"encoding": encoding}}}
    table = pa.table({"shape": shapely.to_wkb(geometry) if encoding == "WKB" else geometry, **columns})
    pq.write_table(table.replace_schema_metadata({"geo": json.dumps(about)}), path)
    return path


def annotated(path, matrix=None, spatial=True):
    obs = pd.DataFrame({"cell_type": ["T", None, "B"], "library_id": ["a", "b", "a"]}, index=["1", "2", "3"])
    obs = obs.assign(cluster=pd.Categorical(["0", "1", "0"]), depth=[0.5, 1.5, 2.5])
    cells = anndata.AnnData(matrix, obs, None if matrix is None else pd.DataFrame(index=["CD3", "x"]))
    if spatial:
        cells.obsm["spatial"] = np.array([[1, 2], [3, 4], [5, 6]])
    cells.write_h5ad(path)
    return path


@pytest.mark.parametrize(
    "name",
    [
        "he_cervix/cervix_biopsy_nuclei.parquet",
        "he_hgsc/cancer_nuclei.parquet",
        "he_hgsc/hgsc_nest.parquet",
        "he_hgsc/hgsc_stromal_cells.parquet",
        "puma/roi1_nuclei.json",
        "tiled_geojson/x-41000_y-88000_cells.json",
    ],
)
def test_real_outlines(data, expected, name):
    facts = inspect(data / "formats" / name, 0.5)
    assert facts["classes"] == expected[name]["class_counts"]
    assert facts["mean_area_um2"] == pytest.approx(expected[name]["mean_polygon_area_px2"] / 4)
    assert facts["notes"].get("self-crossing outlines repaired", 0) == expected[name]["invalid"]
    assert facts["notes"].get("unclosed outlines closed", 0) == expected[name].get("unclosed", 0)
    assert not may_state_scale(data / "formats" / name, Columns())


@pytest.mark.parametrize("name", ["he_cervix/cervix_biopsy", "he_hgsc/cancer"])
def test_real_regions_with_holes_and_overlaps(data, expected, name):
    (cells,) = read_cells(data / "formats" / f"{name}_nuclei.parquet")
    regions = read_regions(data / "formats" / f"{name}_tissue.parquet", Mask(), 0.5)
    inside = regions.locate(cells.x / 2, cells.y / 2)
    found = {n: cells.classes.take(inside >> i & 1 > 0).tidy("").counts() for i, n in enumerate(regions.names)}
    assert found == expected[f"{name}_nuclei.parquet"]["centroids_by_compartment"]


def test_real_annotations_are_regions_and_no_cells(data, expected):
    assert inspect(data / "formats/qupath/qupath05.geojson")["cells"] == 0
    regions = read_regions(data / "formats" / (name := "tiled_geojson/x-41000_y-83000_areas.json"), Mask(), 1)
    assert {name: shape.area for name, shape in regions.shapes.items()} == expected[name]["total_area_px2_by_class"]


@pytest.mark.parametrize("variant", ["", "comma_"])
def test_real_inform(data, expected, variant):
    right = expected[name := f"inform/FIHC4__0929309_HP_IM3_2_{variant}cell_seg_data.txt"]
    (cells,) = read_cells(data / "formats" / name)
    assert {cells.name: len(cells)} == right["images"] and cells.classes.counts() == right["class_counts"]
    assert cells.compartments.counts() == right["compartments"] and not (cells.in_um or cells.area_in_um2)
    columns = cells.values | {
        "Nucleus Area (pixels)": cells.area,
        "Cell X Position": cells.x,
        "Cell Y Position": cells.y,
    }
    assert {name: columns[name].mean() for name in right["means"]} == pytest.approx(right["means"])
    assert cells.values["Confidence"][0] == 97.57 and "Cell ID" not in cells.values and not +cells.notes


def test_real_halo(data, expected):
    right = expected[name := "halo/tiny_halo.csv.gz"]
    (cells,), means = read_cells(data / "formats" / name), right["means"]
    assert cells.x.mean() == pytest.approx((means["XMin"] + means["XMax"]) / 2)
    assert cells.y.mean() == pytest.approx((means["YMin"] + means["YMax"]) / 2)
    assert cells.area.mean() == pytest.approx(means["Nucleus Area"]) and cells.area_in_um2 and not cells.in_um
    assert {name: cells.values[name].sum() for name in right["positives"]} == right["positives"]
    assert cells.compartments.counts() == right["compartments"] and "XMin" not in cells.values


def test_real_qupath_tables(data, expected):
    means = expected[name := "qupath/luna_detections.tsv"]["means"]
    (cells,) = read_cells(data / "formats" / name)
    assert [cells.area.mean(), cells.x.mean(), cells.y.mean()] == pytest.approx(list(means.values()))
    assert cells.in_um and cells.area_in_um2 and may_state_scale(data / "formats" / name, Columns())
    assert cells.values["Eosin: Cell: Max"][0] == 0.022  # its header has lost two tabs before this column
    with pytest.raises(InputError, match=r"no_centroid\.tsv has no centroids"):
        inspect(data / "formats/qupath/mk_measurements_no_centroid.tsv")


def test_a_real_slide(data):
    facts = inspect(data / "formats/wsi/CMU-1-Small-Region.svs")
    assert facts == {"width": 2220, "height": 2967, "channels": ["red", "green", "blue"], "um_per_px": 0.499}


@pytest.mark.parametrize(
    ("column", "annotation", "cell"), [("Object type", "Annotation", "Cell"), ("Num Detections", 2, "")]
)
def test_qupath_annotations_are_no_cells_and_images_are_apart(tmp_path, column, annotation, cell):
    rows = [f"a.svs\t{annotation}\tTumor\t50\t50\t", f"a.svs\t{cell}\tTumor\t1\t2\t30", f"b.svs\t{cell}\t\t3\t4\t40"]
    header = f"Image\t{column}\tClassification\tCentroid X px\tCentroid Y px\tNucleus: Area"
    a, b = read_cells(saved(tmp_path / "t.tsv", "\n".join([header, *rows])))
    assert (a.name, a.x.tolist(), a.area.tolist(), a.area_in_um2) == ("a.svs", [1], [30], False)
    assert a.notes == {"annotations left out": 1} and (b.name, b.y.tolist(), classes(b)) == ("b.svs", [4], [""])


def test_inform_in_microns_with_two_fields_of_one_slide(tmp_path):
    header = "Sample Name\tSlide ID\tAnnotation ID\tPhenotype\tCell X Position\tCell Y Position"
    text = f"{header}\tNucleus Area (square microns)\nf1\ts\t\t#N/A\t1\t2\t30\nf2\ts\t\tB\t1\t2\t40\n"
    first, second = read_cells(path := saved(tmp_path / "t.txt", text))
    assert (first.name, second.name, classes(first), second.area.tolist()) == ("f1", "f2", [""], [40])
    assert first.in_um and first.area_in_um2 and may_state_scale(path, Columns())


@pytest.mark.parametrize(
    ("second", "names"), [(r"C:\b.svs", ["a.svs", "b.svs"]), (r"D:\a.svs", [r"C:\a.svs", r"D:\a.svs"])]
)
def test_halo_names_images_by_their_paths(tmp_path, second, names):
    text = f"Image Location,Object Id,XMin,XMax,YMin,YMax\nC:\\a.svs,1,0,4,10,12\n{second},1,0,4,10,12\n"
    slides = read_cells(saved(tmp_path / "t.csv", text))
    assert [(cells.name, *cells.x, *cells.y) for cells in slides] == [(name, 2, 11) for name in names]


def test_an_unclear_marker_is_left_out_and_named(tmp_path):
    (cells,) = read_cells(saved(tmp_path / "t.tsv", "x\ty\tCD8\tCD3\n1\t2\t1,234\t5\n"))
    (note,) = cells.notes
    assert list(cells.values) == ["CD3"] and all(part in note for part in ('"CD8"', '"1,234"', "decimals or thousands"))


@pytest.mark.parametrize("kind", ["Polygon", "LineString"])
def test_hover_next(tmp_path, kind):
    folder = tmp_path / "slide.1"
    saved(folder / "pred_neutrophil.tsv", "x\ty\tname\tcolor\n")
    saved(folder / "pred_plasma-cell.tsv", "x\ty\tname\tcolor\n12.5\t21\tplasma-cell\t-256\n")
    saved(folder / "class_inst.json", {"1": [4, [21, 12.5]]})
    for path in (folder, folder / "pred_plasma-cell.tsv"):
        (cells,) = read_cells(path, name="s")
        assert (*cells.x, *cells.y, *classes(cells), cells.values) == (12.5, 21, "plasma-cell", {})
    ring = [*BOX, BOX[0]]
    outline = feature({"type": kind, "coordinates": [ring] if kind == "Polygon" else ring}, "plasma-cell", "tile")
    saved(folder / "poly.geojson", {"features": [outline]})
    (cells,) = read_cells(folder)
    assert (cells.name, *cells.x, *cells.area) == ("slide.1", 12, 8) and not may_state_scale(folder, Columns())
    saved(folder / "poly.geojson", "")
    with pytest.raises(InputError, match=r"In slide\.1, poly\.geojson is not whole"):
        read_cells(folder)


def test_hover_net_has_a_magnification_and_no_scale(tmp_path):
    nucleus = {"bbox": [[20, 10], [22, 14]], "centroid": [12, 21], "contour": BOX, "type_prob": 0.9, "type": 2}
    path = saved(tmp_path / "s.json", {"mag": 40, "nuc": {"1": nucleus, "7": nucleus | {"type": None}}})
    (cells,) = read_cells(path)
    assert (*cells.x, *cells.y, *cells.area, *classes(cells)) == (12, 12, 21, 21, 8, 8, "2", "")
    assert cells.um_per_px is None and not may_state_scale(path, Columns())


@pytest.mark.parametrize(
    ("type_map", "scan", "scale"),
    [
        ({"Background": 0, "Neoplastic": 1}, {"magnification": 40, "downsampling": 1}, None),
        ({"1": "Neoplastic"}, {"base_mpp": 0.5, "target_patch_mpp": 0.25, "downsampling": 1}, 0.5),
        ({"1": "Neoplastic"}, {"base_mpp": 0.125, "downsampling": 2}, None),
    ],
)
@pytest.mark.parametrize("outline", [{"contour": BOX}, {}])
def test_cellvit(tmp_path, type_map, scan, scale, outline):
    cell = {"bbox": [[20, 10], [22, 14]], "centroid": [12, 21], "type": 1, "offset_global": [-32, -32], **outline}
    path = saved(tmp_path / "cells.json", {"wsi_metadata": scan, "type_map": type_map, "cells": [cell]})
    (cells,) = read_cells(path)
    assert (*cells.x, *cells.y, *classes(cells), cells.um_per_px) == (12, 21, "Neoplastic", scale)
    assert (cells.area is not None) == bool(outline) and may_state_scale(path, Columns()) == ("base_mpp" in scan)


def test_geoparquet_has_the_columns_of_a_table(tmp_path):
    shapes = [shapely.box(0, 0, 2, 2) | shapely.box(4, 0, 6, 2), shapely.Point(7, 8), None, shapely.box(0, 0, 9, 9)]
    columns = {"slide": list("abba"), "CD8": [1.0, 2, 3, 4], "objectType": ["cell"] * 3 + ["annotation"]}
    a, b = read_cells(geoparquet(tmp_path / "s.parquet", shapes, classification=[{"name": "T"}] * 4, **columns))
    assert (*a.x, *a.area, *a.values["CD8"], *classes(a)) == (3, 8, 1, "T")
    assert (*b.x, *b.y, b.area, b.notes["objects with no position left out"]) == (7, 8, None, 1)


def test_geoparquet_in_arrows_own_encoding(tmp_path):
    ring = [{"x": float(x), "y": float(y)} for x, y in [*BOX, BOX[0]]]
    for geometry, encoding, position in (([[ring]], "polygon", (12, 21)), (ring[:1], "point", (10, 20))):
        (cells,) = read_cells(geoparquet(tmp_path / "s.parquet", geometry, encoding))
        assert (*cells.x, *cells.y) == position


@pytest.mark.parametrize("kind", [np.array, scipy.sparse.csr_matrix])
def test_anndata(tmp_path, monkeypatch, kind):
    a, b = read_cells(path := annotated(tmp_path / "s.h5ad", kind(np.arange(6, dtype=np.float32).reshape(3, 2))))
    assert (a.name, *a.x, *a.y, *classes(a), *classes(b)) == ("a", 1, 5, 2, 6, "T", "B", "")
    assert {name: column.tolist() for name, column in a.values.items()} == {
        "depth": [0.5, 2.5],
        "CD3": [0, 4],
        "x": [1, 5],
    }
    assert not may_state_scale(path, Columns())
    assert classes(read_cells(path, Columns(cell_class="cluster"))[1]) == ["1"]
    monkeypatch.setattr(h5ad, "MOST_VARIABLES", 1)
    assert inspect(path)["columns"] == ["depth"] and "variables of X left out" in str(inspect(path)["notes"])


def test_anndata_needs_positions_and_no_matrix(tmp_path):
    assert inspect(annotated(tmp_path / "s.h5ad"))["cells"] == 3
    with pytest.raises(InputError, match=r"s\.h5ad has no spatial coordinates, so it is not a cohort"):
        read_cells(annotated(tmp_path / "s.h5ad", spatial=False))


IDS = np.kron(np.arange(400, dtype=np.uint16).reshape(20, 20), np.ones((3, 3), np.uint16))
TEXT = json.dumps([feature(shapely.box(i, 0, i + 1, 1)) for i in range(50)])


def zipped(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("s.geojson", TEXT)


WRITERS = {
    "geojson.gz": lambda path: path.write_bytes(gzip.compress(TEXT.encode())),
    "csv.gz": lambda path: path.write_bytes(gzip.compress(b"x,y\n" + b"".join(b"%d,1\n" % i for i in range(999)))),
    "zip": zipped,
    "json": lambda path: saved(path, {"polygons": [{"name": "a", "path_points": BOX}]}),
    "parquet": lambda path: geoparquet(path, [shapely.Polygon(BOX)]),
    "h5ad": annotated,
    "npy": lambda path: np.save(path, IDS),
    "npz": lambda path: np.savez_compressed(path, IDS),
    "mat": lambda path: scipy.io.savemat(path, {"inst_map": IDS}, do_compression=True),
    "png": lambda path: Image.fromarray(IDS).save(path),
    "tif": lambda path: tifffile.imwrite(path, IDS),
    "tiff": lambda path: tifffile.imwrite(path, IDS, tile=(16, 16), compression="zlib"),
}


@pytest.mark.parametrize("ending", WRITERS)
def test_a_cut_or_empty_file_is_named(tmp_path, ending):
    WRITERS[ending](path := tmp_path / f"slide.{ending}")
    whole = path.read_bytes()
    assert inspect(path)["cells"] > 0 and stem(path.name) == "slide"
    for kept in (0, 3, 9, 30, len(whole) // 4, len(whole) // 2, len(whole) * 4 // 5):
        path.write_bytes(whole[:kept])
        for read in (read_cells, inspect):
            with pytest.raises(InputError, match=path.name):
                read(path)


@pytest.mark.parametrize(
    ("ending", "what"),
    [("zip", what) for what in limits.MOST] + [("parquet", "vertices"), ("npy", "vertices"), ("csv.gz", "cells")],
)
def test_limits(tmp_path, monkeypatch, ending, what):
    WRITERS[ending](path := tmp_path / f"s.{ending}")
    monkeypatch.setitem(limits.MOST, what, 4)
    with pytest.raises(InputError, match=f"{path.name} has [0-9,]+ {what}, over the limit of 4"):
        read_cells(path)


@pytest.mark.parametrize("name", ["s.geojson.gz", "s.csv.gz"])
def test_a_file_that_unpacks_to_far_more_than_its_size(tmp_path, monkeypatch, name):
    monkeypatch.setattr(packed, "ANY_EXPANSION_BYTES", 1 << 20)
    (tmp_path / name).write_bytes(gzip.compress(b"x,y\n" + b"1,1\n" * (1 << 20)))
    with pytest.raises(InputError, match="unpacks to over the limit of 1 MB"):
        read_cells(tmp_path / name)


def test_small_files_load_no_heavy_library(tmp_path):
    paths = [str(saved(tmp_path / "s.csv", "x,y,class\n1,2,T\n")), str(saved(tmp_path / "s.geojson", TEXT))]
    code = "import sys, pathlib; from cellwright.wsi.inspection import inspect;"
    code += f"print([inspect(pathlib.Path(path))['cells'] for path in {paths}],"
    code += "{'anndata', 'h5py', 'skimage', 'scipy.io', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[1, 50] set()\n"

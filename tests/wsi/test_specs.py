import ast

import numpy as np
import pytest
import shapely
from support.build import slide_of

from cellwright.wsi import Slide, specs
from cellwright.wsi.execute import evaluate
from cellwright.wsi.panel import standard_panel
from cellwright.wsi.regions import Polygons
from cellwright.wsi.vocabulary import Vocabulary

# Tumour at x = 0, 10 and 60; lymphocytes at 14, 18 and 90; a macrophage at 63. The nest ends at 50.
POINTS = [(x, 5) for x in (0, 10, 60, 14, 18, 90, 63)]
CLASSES = ["T", "T", "T", "L", "L", "L", "M"]
REGIONS = Polygons({"Nest": shapely.box(-50, 0, 50, 100), "Stroma": shapely.box(50, 0, 250, 100)})
VOCABULARY = Vocabulary(
    classes=["T", "L", "M", "Absent"], groups={"Immune": ["L", "M"]}, compartments=["Nest", "Stroma"], features=["ki67"]
)


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        (specs.Density(cells=["L"]), 3 / 0.03),
        (specs.Density(cells=["Immune"], compartment="stroma"), 2 / 0.02),
        (specs.Density(), 7 / 0.03),
        (specs.Density(cells=["Absent"]), 0),
        (specs.Fraction(cells=["l"]), 3 / 7),
        (specs.Fraction(cells=["L"], other=["Immune"], compartment="Stroma"), 1 / 2),
        (specs.Ratio(cells=["Immune"], other=["T"]), 4 / 3),
        (specs.Ratio(cells=["T"], other=["Absent"]), np.nan),
        (specs.NearestDistance(cells=["T"], other=["L"]), (14 + 4 + 30) / 3),
        (specs.NearestDistance(cells=["T"], other=["Immune"], statistic="median"), 4),
        (specs.NearestDistance(cells=["T"], other=["T"], compartment="Stroma"), 50),
        (specs.NearestDistance(cells=["M"], other=["M"]), np.nan),
        (specs.ShareWithNeighbour(cells=["T"], other=["L"], radius_um=14), 2 / 3),
        (specs.ShareWithNeighbour(cells=["T"], other=["Absent"], radius_um=14), 0),
        (specs.ShareWithNeighbour(cells=["Absent"], other=["T"], radius_um=14), np.nan),
        (specs.NeighbourCount(cells=["T"], other=["Immune"], radius_um=8), (0 + 2 + 1) / 3),
        (specs.Mixing(cells=["T"], other=["Immune"], radius_um=8), 3 / 1),
        (specs.FeatureSummary(cells=["T"], feature="ki67"), 2),
        (specs.FeatureSummary(cells=["T"], feature="ki67", statistic="cv"), 2**0.5 / 2),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_values_worked_out_on_paper(tmp_path, spec, expected):
    ki67 = np.array([1, 3, np.nan, 0, 0, 0, 0])
    slide = Slide(slide_of(tmp_path, POINTS, CLASSES, regions=REGIONS, values={"ki67": ki67}).folder, VOCABULARY)
    spec = spec.resolve(VOCABULARY)
    np.testing.assert_allclose(evaluate(spec.code(), slide)[spec.name], [expected])


@pytest.mark.parametrize(
    "spec",
    [
        specs.Fraction(cells=["T"], other=["Immune"]),
        specs.Ratio(cells=["L"], other=["Immune"]),
        specs.Density(cells=["Plasma"]),
        specs.Density(cells=["T"], compartment="Vessel"),
    ],
)
def test_a_spec_that_makes_no_sense_here_is_refused(spec):
    with pytest.raises(ValueError):
        spec.resolve(VOCABULARY)


def test_a_group_and_its_members_are_one_measure():
    by_group, by_members = (specs.Density(cells=cells).resolve(VOCABULARY) for cells in (["Immune"], ["M", "L"]))
    assert by_group.canonical == by_members.canonical
    assert "Immune means L or M." in by_group.definition


@pytest.mark.parametrize("name", ['"""\nraise SystemExit\n"""', "a\\", "it's {x}", "β\u2028", "mean(", "\0"])
def test_names_from_files_stay_text(tmp_path, name):
    slide = slide_of(tmp_path, [(0, 0), (3, 4)], [name + ".", "b"])
    spec = specs.NearestDistance(cells=[name + "."], other=["b"]).resolve(slide.vocabulary)
    assert evaluate(spec.code(), slide) == {spec.name: [5]}
    assert len(ast.parse(spec.code()).body[1].body) == 3


def test_the_panel_has_distinct_names_even_for_classes_that_look_alike():
    panel = standard_panel(Vocabulary(classes=["CD8+", "CD8-", "CD8", "α", "β"], compartments=["Tumor"]))
    assert len({spec.name for spec in panel}) == len(panel) > 100

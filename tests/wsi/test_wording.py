"""The ideas here are model-written."""

import tomllib
from pathlib import Path

import pytest

from cellwright.wsi import specs
from cellwright.wsi.features import SHAPES
from cellwright.wsi.vocabulary import Vocabulary
from cellwright.wsi.wording import Reader

VOCABULARY = Vocabulary(
    classes=["Tumor", "Lymphocyte", "Macrophage", "Connective", "CD8T", "B", "Other", "PD1+", "PD1-"],
    groups={"Immune": ["Lymphocyte", "Macrophage"]},
    compartments=["Stroma", "Tumor"],
    features=[*SHAPES, "log_ki67"],
    synonyms={"killer cells": "CD8T"},
)
READER = Reader(VOCABULARY)


@pytest.mark.parametrize(
    ("idea", "name"),
    [
        ("Fraction of CD8 T cells.", "fraction_cd8t"),
        ("Share of tumour cells with a macrophage within 30 µm.", "share_tumor_near_macrophage_30um"),
        ("Density of macrophages in tumor stroma", "density_macrophage_in_stroma"),
        ("Intratumoral TIL density", "density_lymphocyte_in_tumor"),
        ("stromal cells per mm²", "density_connective"),
        ("percentage of cancer cells within 20um of a CD8+ T cell", "share_tumor_near_cd8t_20um"),
        ("B-cell fraction", "fraction_b"),
        ("Proportion of leukocytes that are macrophages", "fraction_macrophage_of_immune"),
        ("Fraction of PD1- cells", "fraction_pd1neg"),
        ("Fraction of Other cells", "fraction_other"),
        ("Killer cell / macrophage ratio in the stroma", "ratio_cd8t_to_macrophage_in_stroma"),
        ("Median distance from each B cell or CD8 T cell to the nearest tumor cell", "median_distance_b_cd8t_to_tumor"),
        ("Mean number of lymphocytes within 0.05 mm of each tumor cell", "count_lymphocyte_around_tumor_50um"),
        ("Tumor-immune mixing score at 9.765625 microns", "mixing_tumor_with_immune_9p765625um"),
        ("Variation in tumor cell nuclear size", "sd_area_um2_tumor"),
        ("Mean log_ki67 level", "mean_log_ki67"),
        ("Share of tumor cells with a macrophage within .05 mm", "share_tumor_near_macrophage_50um"),
        ("Density of B cells + macrophages", "density_b_macrophage"),
        ("Lymphocyte density within 50 µm inside the tumor border", "density_lymphocyte_inner_tumor_band_50um"),
    ],
)
def test_ideas_that_say_one_spec(idea, name):
    assert READER.read(idea).spec.name == name


@pytest.mark.parametrize(
    ("idea", "reason"),
    [
        ("Proportion of tumor cells without a lymphocyte within 30 µm", '"without"'),
        ("Fraction of exhausted CD8 T cells", '"exhausted"'),
        ("Fraction of CD8- T cells", "not accounted for"),
        ("Share of tumor cells with at least 3 lymphocytes within 30 µm", "exactly one measure"),
        ("Share of tumor cells with a lymphocyte within 30 px", '"px"'),
        ("Share of tumor cells with a lymphocyte within 5 mm", "exactly one measure"),
        ("Number of lymphocytes close to tumor cells", "no distance"),
        ("Number of lymphocytes", "raw number"),
        ("Tumor to stroma ratio", "exactly one measure"),
        ("Mean tumor area", "exactly one measure"),
        ("Distance from lymphocytes to the tumor", "exactly one measure"),
        ("Distance from tumor cells to other cells", "exactly one measure"),
        ("Density of lymphocytes and macrophages", "exactly one measure"),
        ("Ratio of lymphocytes in the tumor to lymphocytes in the stroma", "exactly one measure"),
        ("Share of tumor cells with a lymphocyte in the stroma within 30 µm", "exactly one measure"),
        ("Fraction of CD8– T cells", "not accounted for"),
        ("Density of CD8+ B cells", "exactly one measure"),
        ("Share of tumor cells with more than 1 lymphocyte within 30 µm", "exactly one measure"),
        ("Share of tumor cells with B cells and macrophages together within 30 µm", "exactly one measure"),
        ("Lymphocyte density beyond 50 µm from the tumor border", "exactly one measure"),
        ("Lymphocyte density in a 100 µm band spanning the tumor border", "exactly one measure"),
        ("Total nuclear area of tumor cells", "exactly one measure"),
        ("log_ki67 index of tumor cells", "exactly one measure"),
        ("Mean tumor circularity", "exactly one measure"),
        ("Mean distance between all tumor cells and all lymphocytes", "exactly one measure"),
        ("Fraction of lymphocytes that are dispersed at 30 µm", "exactly one measure"),
        ("Ratio of macrophages to stromal lymphocytes", "exactly one measure"),
        ("Median density of lymphocytes", "exactly one measure"),
        ("Ratio of lymphocytes to immune cells", "exactly one measure"),
    ],
)
def test_anything_else_is_declined_with_its_reason(idea, reason):
    reading = READER.read(idea)
    assert reading.spec is None and reason in reading.reason


def test_data_that_the_cohort_lacks_is_named():
    bare = Reader(Vocabulary(classes=["Tumor", "Lymphocyte"]))
    assert '"tumor"' in bare.missing_data("Density of lymphocytes in the tumor")
    assert '"nuclear area"' in bare.missing_data("Mean nuclear area of tumor cells")
    assert bare.missing_data("Density of tumor cells") is None


def test_a_declined_idea_comes_with_the_three_closest():
    closest = [spec.name for spec in READER.read("Number of lymphocytes close to tumor cells").closest]
    assert len(closest) == 3 and "count_lymphocyte_around_tumor_30um" in closest
    both = {spec.name for spec in READER.read("Fraction of lymphocytes in the stroma").closest[:2]}
    assert both == {"fraction_lymphocyte_in_stroma", "share_lymphocyte_inside_stroma"}


def test_a_negation_warns_of_the_closest():
    assert "the opposite" in READER.read("Share of tumor cells with no lymphocyte within 30 um").reason


def test_a_study_can_say_which_class_is_tumour():
    vocabulary = Vocabulary(classes=["Epithelial", "Lymphocyte"])
    assert not Reader(vocabulary).read("Density of cancer cells").spec
    named = vocabulary.model_copy(update={"tumour_class": "Epithelial"})
    assert Reader(named).read("Density of cancer cells").spec.cells == ("Epithelial",)


def test_no_idea_of_the_tuning_set_is_read_wrongly():
    cases = tomllib.loads((Path(__file__).parents[2] / "benchmarks/cases/ideas_tuning.toml").read_text("utf-8"))
    readers = {name: Reader(Vocabulary(**names)) for name, names in cases["vocabulary"].items()}
    read = [(case, spec) for case in cases["idea"] if (spec := readers[case["vocabulary"]].read(case["text"]).spec)]
    for case, spec in read:
        vocabulary = readers[case["vocabulary"]].vocabulary
        assert spec.canonical in {specs.parse(each).resolve(vocabulary).canonical for each in case["right"]}, case[
            "text"
        ]
    assert len(read) > 0.95 * sum(bool(case["right"]) for case in cases["idea"])

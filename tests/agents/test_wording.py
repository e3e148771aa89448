"""The ideas here are model-written."""

import pytest

from cellwright.agents import ideation
from cellwright.agents.wording import Reader, Unreadable
from cellwright.study.errors import InputError
from cellwright.wsi.features import SHAPES
from cellwright.wsi.vocabulary import Vocabulary

VOCABULARY = Vocabulary(
    classes=["Tumor", "Lymphocyte", "Macrophage", "Connective", "CD8T", "B", "Other", "PD1+", "PD1-"],
    groups={"Immune": ["Lymphocyte", "Macrophage"]},
    compartments=["Stroma", "Tumor"],
    features=[*SHAPES, "log_ki67"],
)
READER = Reader(VOCABULARY, {"killer cells": "CD8T"})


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
    ],
)
def test_ideas_that_say_one_spec(idea, name):
    assert READER.read(idea).name == name


@pytest.mark.parametrize(
    ("idea", "reason"),
    [
        ("Proportion of tumor cells without a lymphocyte within 30 µm", '"without"'),
        ("Fraction of exhausted CD8 T cells", '"exhausted"'),
        ("Fraction of CD8- T cells", "not accounted for"),
        ("Share of tumor cells with at least 3 lymphocytes within 30 µm", "not accounted for"),
        ("Share of tumor cells with a lymphocyte within 30 px", '"px"'),
        ("Share of tumor cells with a lymphocyte within 5 mm", "out of range"),
        ("Number of lymphocytes close to tumor cells", "no distance"),
        ("Number of lymphocytes", "raw number"),
        ("Tumor to stroma ratio", "exactly one measure"),
        ("Mean tumor area", "exactly one measure"),
        ("Distance from lymphocytes to the tumor", "exactly one measure"),
        ("Distance from tumor cells to other cells", "exactly one measure"),
        ("Density of lymphocytes and macrophages", "exactly one measure"),
        ("Ratio of lymphocytes in the tumor to lymphocytes in the stroma", "exactly one measure"),
        ("Share of tumor cells with a lymphocyte in the stroma within 30 µm", "exactly one measure"),
        ("Median density of lymphocytes", "exactly one measure"),
        ("Ratio of lymphocytes to immune cells", "in both"),
    ],
)
def test_anything_else_is_declined_with_its_reason(idea, reason):
    with pytest.raises(Unreadable, match=reason):
        READER.read(idea)


def test_data_that_the_cohort_lacks_is_named():
    bare = Reader(Vocabulary(classes=["Tumor", "Lymphocyte"]), {})
    assert '"tumor"' in bare.missing_data("Density of lymphocytes in the tumor")
    assert '"area"' in bare.missing_data("Mean nuclear area of tumor cells")
    assert bare.missing_data("Density of tumor cells") is None


@pytest.mark.parametrize(
    "text",
    [
        "1. Cells within 30. Or 2.5 µm. 2. CD8 share.",
        "My ideas:\n1) Cells within 30.\n   Or 2.5 µm.\n\n5) CD8 share.\n",
        "# Ideas\n- Cells within 30. Or 2.5 µm.\n- CD8 share.",
        "Cells within 30. Or 2.5 µm.\n\nCD8 share.\n",
    ],
)
def test_a_list_is_split_word_for_word(text):
    assert ideation.split_list(text) == ["Cells within 30. Or 2.5 µm.", "CD8 share."]


def test_an_empty_list_is_an_error():
    with pytest.raises(InputError, match="has 0"):
        ideation.split_list(" \n")


def test_frames_are_varied_and_more_keep_the_first():
    frames = [(idea.parameter_type, idea.cell_type_code) for idea in ideation.frames(VOCABULARY, 60)]
    assert len(set(frames)) == 60 and len({kind for kind, _ in frames[:8]}) == 8
    assert ideation.frames(VOCABULARY, 5) == ideation.frames(VOCABULARY, 60)[:5]

"""The functions here are model-written."""

import json
import textwrap

import pytest
from support.build import cellwright
from support.specs import VOCABULARY, every_spec

from cellwright.study.agency import Limits
from cellwright.study.records import Measure
from cellwright.wsi import catalogue, specs
from cellwright.wsi.features import SHAPES
from cellwright.wsi.trial import Trials
from cellwright.wsi.vocabulary import Vocabulary

NAMES = Vocabulary(
    classes=["Tumor", "Lymphocyte", "Macrophage"], compartments=["Tumor", "Stroma"], features=[*SHAPES, "ki67"]
)
TEMPLATE = '''import numpy as np
from scipy.spatial.distance import cdist
from cellwright.wsi import *
def measure(patch):
    """{}"""
    t, l, m = (patch.cells(name) for name in ("Tumor", "Lymphocyte", "Macrophage"))
    return {{"value": {}}}
'''


@pytest.fixture(scope="module")
def trials(box):
    return Trials(box, Limits())


def verdicts(trials, says, value):
    findings = trials.of(Measure(name="f", code=TEMPLATE.format(says, value), source="person"), NAMES)
    assert findings.error is None
    return findings.parameters["value"]


@pytest.mark.parametrize(
    ("probe", "says", "value"),
    [
        ("area", "Lymphocytes.", "len(l) or np.nan"),
        ("area", "Tumour cells with a lymphocyte within 200 µm.", "(t.count_within(200, 'Lymphocyte') > 0).sum()"),
        ("units", "Primary tumour cells' lymphocytes within 30 µm.", "mean(t.count_within(120, 'Lymphocyte'))"),
        ("area", "Evenness.", "ratio(2, len(t) ** 0.5)"),
        ("repeatable", "Noise.", "np.random.default_rng().random() + 0 * mean(t.x)"),
        ("position", "Centre.", "mean(l.x)"),
        ("rotation", "Orientation.", "mean(np.cos(np.radians(2 * t.feature('orientation_deg'))))"),
        ("order", "Size.", "mean(t.feature('area_um2')[:30])"),
        ("units", "Lymphocytes within 30 µm of each tumour cell.", "mean(t.count_within(120, 'Lymphocyte'))"),
        (
            "units",
            "Mean distance from tumour cells to a lymphocyte, in µm.",
            "mean(t.distance_to('Lymphocyte')) / 0.25",
        ),
        ("varies", "Share.", "ratio(len(t), len(t))"),
        ("classes", "Fraction of lymphocytes.", "ratio(len(m), len(patch.cells()))"),
        ("compartment", "Density of lymphocytes in the stromal compartment.", "patch.density('Lymphocyte')"),
        ("arrangement", "Clustering of tumour cells.", "ratio(len(t), len(patch.cells()))"),
        ("shape", "Nuclear pleomorphism of tumour cells.", "mean(t.feature('ki67'))"),
        ("empty", "Share.", "len(l) / len(t)"),
        ("empty", "Fraction of lymphocytes.", "len(l) / max(len(patch.cells()), 1)"),
        ("run time", "Gap.", "mean(cdist(np.c_[t.x, t.y], np.c_[l.x, l.y]).min(axis=1, initial=1e4))"),
    ],
)
def test_each_probe_finds_its_fault(trials, probe, says, value):
    assert verdicts(trials, says, value)[probe] not in ("passed", "not tested")


def test_a_probe_that_does_not_apply_says_so(trials):
    found = verdicts(
        trials, "Directional: how tumour nuclei lie.", "mean(np.cos(np.radians(2 * t.feature('orientation_deg'))))"
    )
    assert {probe for probe, verdict in found.items() if verdict != "passed"} == {
        "rotation",
        "units",
        "compartment",
        "arrangement",
        "shape",
    }
    assert set(found.values()) == {"passed", "not tested"}


@pytest.mark.parametrize(
    ("says", "value", "verdict"),
    [
        ("Lymphocytes in the stroma compartment.", "patch.density('Lymphocyte', inside='Stroma')", "passed"),
        ("Lymphocytes in the stroma compartment.", "mean(l.distance_to_border('Tumor') > 0)", "passed"),
        ("Top size in the tumour compartment.", "quantile(t.inside('Tumor').feature('area_um2'), 1)", "passed"),
        ("Lymphocytes in the tumour.", "patch.density('Lymphocyte')", "not tested"),
        ("Lymphocytes in the immune compartment.", "ratio(len(l), len(l) + len(m))", "not tested"),
        ("All lymphocytes, rather than those in the tumor compartment.", "patch.density('Lymphocyte')", "not tested"),
    ],
)
def test_a_compartment_is_probed_only_where_it_is_plainly_claimed(trials, says, value, verdict):
    assert verdicts(trials, says, value)["compartment"] == verdict


@pytest.mark.parametrize(("cells", "grows"), [("Tumor", True), ("Lymphocyte", False)])
def test_a_cluster_that_spans_the_tissue_measures_the_sample(trials, cells, grows):
    spec = specs.ClusterSummary(cells=[cells], radius_um=30, measure="hull_area")
    findings = trials.of(catalogue.from_spec(spec, source="person"), NAMES)
    assert (findings.parameters[spec.name]["area"] != "passed") == grows


def test_every_kind_of_spec_passes(trials):
    vocabulary = VOCABULARY.model_copy(update={"features": list(SHAPES)})
    kinds = {spec.kind: spec for spec in every_spec("c")}
    complaints = {
        kind: trials.of(catalogue.from_spec(spec, source="agent"), vocabulary).complaint for kind, spec in kinds.items()
    }
    assert len(complaints) == 30 and {kind: each for kind, each in complaints.items() if each} == {}


def test_check_needs_no_study(tmp_path, box):
    code = '''
        from cellwright.wsi import mean
        def measure(patch):
            """Beta cells in islets."""
            beta = patch.cells("beta", inside="islet")
            return {"insulin": mean(beta.feature("INS")), "n": len(beta), "alpha_cell_level": mean(beta.feature("GCG"))}
    '''
    (tmp_path / "f.py").write_text(textwrap.dedent(code))
    found = json.loads(cellwright("check", tmp_path / "f.py", "--json").stdout)["parameters"]
    assert {name: each["verified"] for name, each in found.items()} == {
        "insulin": True,
        "n": False,
        "alpha_cell_level": False,
    }
    assert "four times the area" in found["n"]["reason"] and found["insulin"]["reason"] == ""
    (tmp_path / "f.py").write_text("def measure(")
    assert "f: NOT VERIFIED\n  trial        SyntaxError" in cellwright("check", tmp_path / "f.py").stdout


def test_a_measure_of_a_thin_compartment_is_not_taken_to_be_directional(trials):
    names = Vocabulary(
        classes=["Tumor", "Fibroblast", "Lymphocyte", "Macrophage"], compartments=["Tumor", "Stroma"], masked=True
    )
    spec = specs.parse({"kind": "front_to_core", "cells": ["Fibroblast"], "region": "Stroma", "radius_um": 50})
    findings = trials.of(catalogue.from_spec(spec, source="person"), names)
    assert findings.parameters[spec.name]["rotation"] == "passed"

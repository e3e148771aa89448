import numpy as np
import pandas as pd
import pytest
from support.build import cell_table, imported, small_study, stored

from cellwright.study.agency import Limits
from cellwright.study.records import Measure
from cellwright.study.workspace import Study
from cellwright.wsi import catalogue, parameters, specs
from cellwright.wsi.measuring import Bench, is_unedited_spec
from cellwright.wsi.trial import Trials
from cellwright.wsi.vocabulary import Vocabulary

FRACTION = catalogue.from_spec(specs.Fraction(cells=["Lymphocyte"]), source="agent")


def free_form(value, name="f", source="agent"):
    code = f'def measure(patch):\n    """Cures cancer."""\n    return {{"{name}": {value}}}\n'
    return Measure(name=name, code=code, source=source)


def measured(folder, measures, box, aggregates=()):
    cohort = imported(folder)
    bench = Bench(Study.open(folder), cohort.vocabulary)
    for slide in cohort.slides:
        bench.measure(slide, [bench.job(measure) for measure in measures], box)
    patches = parameters.collect(bench, cohort.slides, measures)
    judged, table = parameters.by_patient(patches, parameters.verify(patches), aggregates)
    return {each.parameter: each for each in judged}, pd.DataFrame(table.values, table.patients, table.parameters)


def test_a_patient_is_all_patches_of_all_slides_weighted_by_area(tmp_path):
    cells = cell_table(patients=6).assign(patient=lambda table: np.where(table.slide < "SLIDE002", "a", "b"))
    cells.to_csv(small_study(tmp_path, cohort="patch_um = 150") / "cells.csv", index=False)
    _, table = measured(tmp_path, [FRACTION], None, ["sd", "min", "max", "q05", "q95"])
    patches = [patch for slide in imported(tmp_path).slides[2:] for patch in stored(tmp_path, slide).patches]
    own = cells[cells.patient == "b"].assign(row=lambda t: t.y // 300, column=lambda t: t.x // 300)
    shares = own.groupby(["slide", "row", "column"])["class"].agg(lambda names: (names == "Lymphocyte").mean())
    assert len(shares) == len(patches) == 16
    weighted = np.average(shares, weights=[patch.area_mm2() for patch in patches])
    expected = [weighted, shares.std(), shares.min(), shares.max(), shares.quantile(0.05), shares.quantile(0.95)]
    np.testing.assert_allclose(table.loc["b"], expected)


def test_verification(tmp_path, box):
    share = 'len(patch.cells("Lymphocyte")) / len(patch.cells())'
    measures = [
        FRACTION,
        free_form(f"-2 * {share}", "echo"),
        free_form(share, "asked", "person"),
        free_form(f"{share} > 0.55", "rare"),
        free_form("7", "constant"),
        free_form(f"1 / ({share} < 0.5)", "fragile"),
        catalogue.from_spec(specs.Density(cells=["Macrophage"]), source="agent"),
    ]
    judged, table = measured(small_study(tmp_path), measures, box)
    reasons = {name.removesuffix("__mean"): parameter.reason for name, parameter in judged.items()}
    assert reasons["fraction_lymphocyte"] == reasons["asked"] == reasons["density_macrophage"] == ""
    assert reasons["echo"] == "Redundant with fraction_lymphocyte (r = -1.00)."
    assert reasons["rare"].startswith("Zero or missing") and reasons["constant"] == "The same in every patch."
    assert "ZeroDivisionError" in reasons["fragile"] and table["fragile__mean"].notna().any()
    assert "estimated from the cells" in judged["density_macrophage__mean"].definition
    assert 'not checked: "Cures cancer."' in judged["echo__mean"].definition
    np.testing.assert_allclose(table["asked__mean"], table["fraction_lymphocyte__mean"])


@pytest.mark.parametrize(
    ("value", "fault"),
    [
        ('len(patch.cells("Tumour"))', 'no class "Tumour". Closest: "Tumor"'),
        ('"high"', "must be one number, not a str"),
        ("patch.cells().x", "must be one number, not a ndarray"),
        ("(", "SyntaxError"),
        ("(open('reply.json', 'w').write('{\"value\": {\"a\": [1]}}'), __import__('os')._exit(0))", "malformed"),
    ],
)
def test_the_trial_says_what_is_wrong(tmp_path, box, value, fault):
    trials = Trials(box, Limits())
    assert fault in trials.of(free_form(value), Vocabulary(classes=["Tumor"])).error


def test_without_confinement_specs_run_and_free_form_code_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("platform.machine", lambda: "s390x")
    trials, vocabulary = Trials(None, Limits()), imported(small_study(tmp_path)).vocabulary
    assert trials.of(FRACTION, vocabulary).complaint is None
    assert "Free-form code needs Linux" in trials.of(free_form("1"), vocabulary).error
    assert measured(tmp_path, [FRACTION], None)[1].notna().all(axis=None)


def test_an_edited_spec_keeps_its_edits_and_loses_its_trust(tmp_path):
    saved = catalogue.save(tmp_path, FRACTION)
    assert is_unedited_spec(saved)
    (tmp_path / f"{saved.name}.py").write_text(edited := saved.code.replace("len(among)", "1"))
    again = catalogue.save(tmp_path, FRACTION)
    assert (again.code, again.spec) == (edited, None)
    assert not is_unedited_spec(FRACTION.model_copy(update={"code": edited}))
    assert catalogue.save(tmp_path, free_form("1", saved.name)).name == f"{saved.name}_2"


def test_a_compartments_density_is_pooled_wherever_the_patches_fall(tmp_path):
    cells = cell_table(patients=1, cells=2000).assign(compartment=lambda table: np.where(table.x < 215, "Nest", "Rest"))
    density, values = catalogue.from_spec(specs.Density(cells=["Tumor"], compartment="Nest"), source="panel"), []
    for patch_um in ("100", '"slide"'):
        cells.to_csv(small_study(tmp_path, cohort=f"patch_um = {patch_um}") / "cells.csv", index=False)
        judged, table = measured(tmp_path, [density], None, ["sd"])
        values.append(table.iloc[0, 0])
    assert values[0] == pytest.approx(values[1]) and not judged[f"{density.name}__sd"].verified


def test_classes_that_are_spelt_alike_get_columns_of_their_own():
    measures = [
        catalogue.from_spec(specs.Density(cells=[name]), source="panel") for name in ("T cell", "T-cell", "T cell")
    ]
    assert [each.name for each in catalogue.named_apart(measures)] == ["density_t_cell", "density_t_cell_2"]


def test_another_cohorts_spelling_of_a_compartment_is_weighted_by_that_compartment(tmp_path):
    cells = cell_table(patients=1, cells=2000).assign(compartment=lambda table: np.where(table.x < 215, "Nest", "Rest"))
    cells.to_csv(small_study(tmp_path, cohort="patch_um = 100") / "cells.csv", index=False)
    density = catalogue.from_spec(specs.Density(cells=["Tumor"], compartment="NEST"), source="panel")
    area_mm2 = sum(patch.area_mm2("Nest") for patch in stored(tmp_path, imported(tmp_path).slides[0]).patches)
    count = ((cells["class"] == "Tumor") & (cells.compartment == "Nest")).sum()
    assert measured(tmp_path, [density], None)[1].iloc[0, 0] == pytest.approx(count / area_mm2)


@pytest.mark.parametrize("spelling", ["Immune", "immune"])
def test_another_cohorts_class_may_be_a_group_here_and_follows_its_members(tmp_path, spelling):
    fraction = catalogue.from_spec(specs.Fraction(cells=[spelling]), source="agent")
    for members in (["Lymphocyte"], ["Lymphocyte", "Macrophage"]):
        small_study(tmp_path, rest=f"[groups]\nImmune = {members}", patients=1)
        expected = cell_table(patients=1)["class"].isin(members).mean()
        assert measured(tmp_path, [fraction], None)[1].iloc[0, 0] == pytest.approx(expected)

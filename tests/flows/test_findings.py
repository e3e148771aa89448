"""From a measured cohort to findings, their confirmation, and the closed loop."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter
from prefect import get_client
from prefect.client.schemas.filters import ArtifactFilter
from support.build import cell_table, cellwright, imported, results, small_study, write_study
from support.provider import agreeable, proposals

from cellwright.agents import ideation
from cellwright.agents.frames import frames
from cellwright.flows.associate import associate, confirm
from cellwright.flows.discover import discover
from cellwright.flows.measure import measure
from cellwright.study.errors import InputError
from cellwright.study.records import Idea
from cellwright.wsi import catalogue, specs
from cellwright.wsi.vocabulary import Vocabulary

pytestmark = pytest.mark.usefixtures("stack")

SHARE = "fraction_lymphocyte__mean"


def measured(study, *wanted):
    for spec in wanted or [specs.Fraction(cells=(name,)) for name in ("Lymphocyte", "Macrophage")]:
        catalogue.save(study / "measures", catalogue.from_spec(spec, source="person"))
    measure(str(study))
    return study


def edit(study, change):
    change(pd.read_csv(study / "clinical.csv")).to_csv(study / "clinical.csv", index=False)


def published(tmp_path, folder, um_per_px, rest):
    files = f"cells = '{folder / 'cells.parquet'}'\nclinical = '{folder / 'clinical.csv'}'\npatch_um = 'slide'"
    return write_study(tmp_path, f'question = "?"\n[cohort]\n{files}\num_per_px = {um_per_px}\n{rest}')


def assert_equals_lifelines(study, clinical, formula, strata):
    for name, row in results(study, "associations").iterrows():
        table = clinical.assign(x=results(study, "patients")[name]).dropna()
        options = {"strata": strata, "formula": formula, "fit_options": {"precision": 1e-12, "r_precision": 1e-14}}
        fit = CoxPHFitter().fit(table.assign(x=table.x / table.x.std()), *clinical.columns[:2], **options)
        expected = fit.summary.loc["x", ["exp(coef)", "exp(coef) lower 95%", "exp(coef) upper 95%", "p"]]
        np.testing.assert_allclose(
            row[["effect", "ci_low", "ci_high", "p_wald"]].astype(float), expected.astype(float), rtol=1e-5
        )
        assert row.n == len(table)


def test_ki67_equals_lifelines_with_categories_strata_and_gaps(tmp_path, data):
    folder = data / "cohorts" / "ki67_breast"
    outcome = '[outcome]\ntime = "pfs_time"\nevent = "pfs_event"\ncovariates = ["age", "histology", "Her2"]\n'
    measure(str(published(tmp_path, folder, 1, outcome + 'categories = ["histology"]\nstrata = ["race"]')), panel=True)
    assert associate(str(tmp_path)).analysis.tested >= 3
    clinical = pd.read_csv(folder / "clinical.csv", index_col=0, na_values="Unknown")[
        ["pfs_time", "pfs_event", "age", "histology", "Her2", "race"]
    ]
    assert_equals_lifelines(tmp_path, clinical, "x + age + C(histology) + C(Her2)", "race")
    assert results(tmp_path, "left_out").reason.value_counts().sum() == clinical.isna().any(axis=1).sum() > 0


def test_kerens_mixing_score_and_its_hazard_ratio(tmp_path, data):
    folder = data / "cohorts" / "keren_tnbc"
    expected = json.loads((folder / "expected.json").read_text())
    immune = sorted(set(expected["class_counts"]) - {"Tumor", "Mesenchymal", "Endothelial", "Other"})
    mixing = specs.Mixing(cells=("Tumor",), other=("Immune",), radius_um=9.765625, groups={"Immune": immune})
    outcome = f'[groups]\nImmune = {immune}\n[outcome]\ntime = "os_days"\nevent = "os_event"\n'
    study = published(tmp_path, folder, 0.390625, f"{outcome}cuts = {{ {mixing.name} = 0.22 }}")
    gappy = specs.NearestDistance(cells=("Treg",), other=("Tumor",), statistic="median")
    associate(str(measured(study, mixing, gappy)))
    assert results(study, "patients")[f"{mixing.name}__mean"].to_dict() == pytest.approx(
        expected["per_patient_mixing_r25"]
    )
    cut, wanted = results(study, "cuts").iloc[0], expected["mixing_by_radius_px"]["25"]
    assert [cut.effect, cut.ci_low, cut.ci_high, cut.p_wald] == pytest.approx(
        [wanted["hr"], *wanted["ci"], wanted["wald_p"]], rel=1e-4
    )
    associate(
        str(published(tmp_path, folder, 0.390625, f'{outcome}covariates = ["age"]\nstrata = ["published_class"]'))
    )
    clinical = pd.read_csv(folder / "clinical.csv", index_col=0)[["os_days", "os_event", "age", "published_class"]]
    assert_equals_lifelines(study, clinical, "x + age", "published_class")


def test_only_confirm_reads_held_out_outcomes_and_only_its_first_look_counts(tmp_path):
    study = measured(small_study(tmp_path, rest="holdout = 0.4", patients=60))
    before, whole = associate(str(study)), (study / "clinical.csv").read_text()
    hidden = before.analysis.held_out
    assert len(hidden) == 24 and not any(f"SLIDE{name[4:]}" in before.report.read_text() for name in hidden)
    edit(study, lambda table: table.assign(os_event=table.os_event.astype(str).mask(table.patient.isin(hidden), "?")))
    assert associate(str(study)).analysis.findings == before.analysis.findings
    with pytest.raises(InputError, match="Which is the event"):
        confirm(str(study))
    (study / "clinical.csv").write_text(whole)

    done = cellwright("confirm", study)
    assert "Confirmation: 1 of 1 shortlisted held in the held-out patients (n = 24)" in done.stdout, done.stderr
    table = pd.read_csv(study / "clinical.csv", index_col=0).assign(x=results(study, "patients")[SHARE]).loc[hidden]
    fit = CoxPHFitter().fit(table.assign(x=table.x / table.x.std()), "os_days", "os_event")
    assert results(study, "confirmation").effect[SHARE] == pytest.approx(fit.hazard_ratios_["x"], rel=1e-3)

    first, second = confirm(str(study), ["fraction_lymphocyte", "fraction_macrophage"]).looks
    assert (first.status, second.status) == ("confirmatory", "exploratory") and first.models[1].gain_low > 0
    assert second.trials[0].p_holm == pytest.approx(2 * first.trials[0].p_holm)
    assert "Look 2 is exploratory" in associate(str(study)).report.read_text()


def test_edits_to_the_study_reach_the_saved_functions_and_no_stale_table_is_tested(tmp_path):
    study = small_study(tmp_path, top='groups = { Immune = ["Lymphocyte", "Macrophage"] }')
    measured(study, specs.Fraction(cells=("Immune",), groups={"Immune": ("Lymphocyte", "Macrophage")}))
    (study / "study.toml").write_text((study / "study.toml").read_text().replace(', "Macrophage"', ""))
    for flow in (associate, confirm):
        with pytest.raises(InputError, match="Run `cellwright reprocess"):
            flow(str(study))
    (parameter,) = measure(str(study)).run.parameters
    shares = cell_table().groupby("patient")["class"].agg(lambda names: (names == "Lymphocyte").mean())
    np.testing.assert_allclose(results(study, "patients")["fraction_immune__mean"], shares)
    assert "Immune means Lymphocyte." in parameter.definition and associate(str(study)).analysis.tested == 1


def test_no_table_is_tested_once_its_slides_are_of_other_patients(tmp_path):
    study = small_study(tmp_path)
    cell_table().drop(columns="patient").to_csv(study / "cells.csv", index=False)
    edit(study, lambda table: table.assign(slide=table.patient.str.replace("CASE", "SLIDE")))
    measured(study, specs.Fraction(cells=("Lymphocyte",)))
    edit(study, lambda table: table.assign(slide=table.slide[::-1].to_numpy()))
    with pytest.raises(InputError, match="Run `cellwright reprocess"):
        associate(str(study))


def test_an_effect_that_turns_round_is_not_confirmed(tmp_path):
    study = small_study(tmp_path, rest='second_cohort = { centre = "B" }', patients=40)
    edit(study, lambda t: t.assign(centre=list("AB") * 20, os_days=t.os_days.mask(t.index % 2 == 1, 2e5 - t.os_days)))
    (trial,) = confirm(str(measured(study))).looks[0].trials
    assert trial.result.n == 20 and trial.p_holm < 0.05 and not trial.confirmed


def test_a_second_study_confirms_with_the_same_functions(tmp_path):
    study, other = small_study(tmp_path / "a", rest='second_cohort = "../b"'), small_study(tmp_path / "b", patients=30)
    with pytest.raises(InputError, match="explored here"):
        confirm(str(measured(study)))
    cell_table(30, seed=9).replace("CASE", "OTHER", regex=True).to_csv(other / "cells.csv", index=False)
    edit(other, lambda table: table.replace("CASE", "OTHER", regex=True))
    (look,) = confirm(str(study)).looks
    assert look.status == "confirmatory" and [(trial.confirmed, trial.result.n) for trial in look.trials] == [
        (True, 30)
    ]
    rival = measured(small_study(tmp_path / "c", rest='second_cohort = "../b"'))
    assert confirm(str(rival)).looks[0].status == "exploratory"
    (study / "study.toml").write_text((study / "study.toml").read_text().replace('["age"]', "[]"))
    assert "no first look has tested them as they stand: 1 finding" in associate(str(study)).report.read_text()


def test_a_level_that_the_second_cohort_lacks_does_not_spoil_its_confirmation(tmp_path):
    study = small_study(tmp_path, patients=48)
    outcome = 'label = "kind"\nsecond_cohort = { centre = "B" }'
    (study / "study.toml").write_text((study / "study.toml").read_text().partition("time =")[0] + outcome)
    edit(
        study,
        lambda t: t.assign(
            centre=list("AB") * 24, kind=np.where(t.index < 24, "a", np.where(t.index.isin([24, 26]), "c", "b"))
        ),
    )
    assert confirm(str(measured(study))).looks[0].trials[0].confirmed


def test_a_label_that_does_not_vary_among_the_unseen_is_untested_there(tmp_path):
    study = small_study(tmp_path, patients=48)
    outcome = 'label = "kind"\nsecond_cohort = { centre = "B" }'
    (study / "study.toml").write_text((study / "study.toml").read_text().partition("time =")[0] + outcome)
    edit(study, lambda t: t.assign(centre=list("AB") * 24, kind=np.where((t.index < 24) | (t.index % 2), "a", "b")))
    ((trial,),) = (look.trials for look in confirm(str(measured(study))).looks)
    assert not trial.confirmed and "does not vary" in trial.result.note
    edit(study, lambda t: t.assign(kind="a"))
    with pytest.raises(InputError, match='Every patient has the same "kind"'):
        associate(str(study))


def test_a_small_cohort_is_labelled_exploratory_and_has_nobody_to_confirm_on(tmp_path):
    study = measured(small_study(tmp_path / "small one"))
    assert "would detect four times in five is about 2.03" in associate(str(study)).report.read_text()
    with get_client(sync_client=True) as client:
        text, volcano = (
            client.read_artifacts(artifact_filter=ArtifactFilter(key={"any_": [key]}))  # unfiltered, it stops at 200
            for key in ("findings-small-one", "findings-small-one-volcano")
        )
    assert "1 of 2 parameters" in max(text, key=lambda each: each.created).data and volcano
    with pytest.raises(InputError, match="Nobody is held out"):
        confirm(str(study))


def test_an_effect_of_site_alone_is_flagged_and_is_no_finding(tmp_path):
    study, rng = small_study(tmp_path, patients=60), np.random.default_rng(0)
    edit(study, lambda t: t.assign(site=t.index // 20, os_days=rng.exponential(8.0 ** (t.index // 20))))
    row = associate(str(measured(study))).analysis.associations[0]
    assert row.parameter == SHARE and row.q < 0.01 and "Differs by site" in row.flags and not row.found


def test_endpoints_share_one_hold_out_and_one_correction(tmp_path):
    study = small_study(tmp_path, rest='holdout = 0.25\n[[outcome.endpoints]]\nlabel = "msi"\ncovariates = []')
    edit(study, lambda table: table.assign(msi=np.where(table.index < 12, "no", "yes")))
    associate(str(measured(study)))
    rows = results(study, "associations")
    assert set(rows.endpoint) == {"os_days", "msi"} and set(rows.n) == {18} and len(rows) == 4
    assert rows.q.iloc[1] == pytest.approx(rows.p.iloc[1] * 4 / 2)


def test_slides_are_selected_and_normal_ones_left_out(tmp_path):
    study = small_study(tmp_path, cohort='leave_out = ["*-TS1"]', patients=4)
    names = ["TCGA-A6-0001-01Z-00-DX1", "TCGA-A6-0001-11A-01-BS1", "TCGA-A6-0002-01A-01-TS1", "TCGA-AA-0003-06Z-00-DX1"]
    cell_table(4).drop(columns="patient").replace({f"SLIDE{i:03}": name for i, name in enumerate(names)}).to_csv(
        study / "cells.csv"
    )
    cohort = imported(study)
    assert [slide.patient for slide in cohort.slides] == ["TCGA-A6-0001", "TCGA-AA-0003"]
    assert cohort.deselected == {names[1]: "normal tissue, by its barcode", names[2]: "named in cohort.leave_out"}
    with pytest.raises(InputError, match="names no slide or patient"):
        imported(small_study(tmp_path, cohort='only = ["CASE9"]', patients=4))


def test_the_front_is_compared_with_the_core(tmp_path):
    study = small_study(tmp_path, cohort='patch_um = 100\nfront_um = 100\naggregates = ["front", "core"]', patients=8)
    grid = pd.DataFrame([(x, y) for x in range(5, 800, 10) for y in range(5, 200, 10)], columns=["x", "y"])
    grid["compartment"] = np.where(grid.x < 200, "Benign", "Tumor")
    slides = [
        grid.assign(
            slide=f"CASE{i:03}", kind=np.where(grid.y < np.where(grid.x < 400, 100 + 10 * i, 40), "Lymphocyte", "Tumor")
        )
        for i in range(8)
    ]
    pd.concat(slides).rename(columns={"kind": "class"}).to_csv(study / "cells.csv", index=False)
    row = results(measured(study, specs.Fraction(cells=("Lymphocyte",))), "front_core").loc[SHARE]
    assert (row.higher_at_front, row.p) == (8, 2 / 2**8)
    np.testing.assert_allclose(
        results(study, "patients").fraction_lymphocyte__front, 0.5 + np.arange(8) / 20, atol=0.03
    )
    np.testing.assert_allclose(results(study, "patients").fraction_lymphocyte__core, 0.2, atol=0.03)


def test_the_closed_loop_tells_only_a_ranking_and_needs_a_hold_out(tmp_path, provider, monkeypatch):
    def script(seen):
        if seen.asks_for == "ideas":
            return proposals(["Tumor", "Tumor"] if "scored best" in seen.prompt else ["Macrophage", "Lymphocyte"])
        name = next((name for name in ("Macrophage", "Lymphocyte") if f"[{name}]" in seen.prompt), "Tumor")
        return agreeable(lambda _: {"spec": {"kind": "fraction", "cells": [name], "other": []}, "python_code": None})(
            seen
        )

    provider.script, top = script, f'model = "openai/m"\nbase_url = "{provider.url}"'
    monkeypatch.setenv("CELLWRIGHT_IDEAS_PER_CYCLE", "2")
    monkeypatch.setenv("CELLWRIGHT_CREATIVITY", "basic")
    with pytest.raises(InputError, match="nobody is held out"):
        discover(str(small_study(tmp_path, top)), closed_loop=True)
    assert provider.seen == []
    study = small_study(tmp_path, top, rest="holdout = 0.25")  # the refusal has explored nobody
    assert "Only the confirmation counts" in discover(str(study), closed_loop=True).report.read_text()
    first, second = (seen.prompt for seen in provider.seen if seen.asks_for == "ideas")
    told = second.partition("scored best")[2].partition("These have been")[0]
    assert "scored best" not in first and told.index("Lymphocyte") < told.index("Macrophage")
    assert not any(map(str.isdigit, told))
    asked = len(provider.seen)
    shutil.rmtree(study / "results")
    assert discover(str(study), closed_loop=True).analysis.adaptive and len(provider.seen) == asked


def test_a_small_model_is_set_to_vary_the_best_ideas():
    vocabulary = Vocabulary(classes=["Tumor", "Lymphocyte", "Macrophage", "Fibroblast"])
    best = Idea(idea_number=1, idea_title="x", source="agent", spec={"cells": ["Fibroblast"], "other": ["Macrophage"]})
    made = frames(vocabulary, [ideation.Batch("key", "advanced", 2, 6, [best])], [best], None)
    assert len({tuple(idea.frame) for idea in made}) == 6 and all(idea.informed == ["x"] for idea in made)
    assert {name for idea in made for name in idea.frame[1:]} == {"Fibroblast", "Macrophage"}

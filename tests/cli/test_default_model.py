"""The commands that a user types, on the real default model."""

import json

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter
from scipy.spatial import cKDTree
from support.build import cellwright, imported, results, stored, write_study

pytestmark = pytest.mark.real_model


def succeed(*arguments):
    done = cellwright(*arguments)
    assert done.returncode == 0, done.stderr
    return done


def cohort_study(tmp_path, folder, um_per_px, rest):
    files = f"cells = '{folder / 'cells.parquet'}'\nclinical = '{folder / 'clinical.csv'}'"
    return write_study(
        tmp_path, f'question = "What predicts the outcome?"\n[cohort]\n{files}\num_per_px = {um_per_px}\n{rest}'
    )


def lymphocytes(study):
    for record in imported(study).slides:
        yield [patch.cells("Lymphocyte") for patch in stored(study, record).patches]


def test_the_demo_finds_what_was_planted_with_nothing_set_up(tmp_path):
    done = succeed("demo", tmp_path)
    associations = results(tmp_path, "associations")
    best = associations.iloc[0]
    assert "lymphocyte" in best.name and best.q < 0.01
    infiltration = [
        np.mean([cells.inside("Tumor").x.size / len(cells) for cells in each]) for each in lymphocytes(tmp_path)
    ]
    r = np.corrcoef(results(tmp_path, "patients")[best.name], infiltration)[0, 1]
    assert abs(r) > 0.7 and (r > 0) == (best.effect < 1)
    assert str(tmp_path / "results" / "report.html") in done.stdout and "Traceback" not in done.stderr
    assert "These data are simulated" in (tmp_path / "results" / "report.html").read_text()
    prompts = [json.loads(path.read_text())["messages"] for path in tmp_path.glob(".cellwright/replies/*")]
    assert len(prompts) >= 30 and not any(word in str(prompts).lower() for word in ("infiltrat", "planted", "nests"))

    succeed("demo", tmp_path)
    assert json.loads((tmp_path / "results" / "run.json").read_text())["calls"] == []
    pd.testing.assert_frame_equal(results(tmp_path, "associations"), associations)


def test_keren_equals_scipy_and_lifelines(tmp_path, data, stack, monkeypatch):
    folder = data / "cohorts" / "keren_tnbc"
    cohort_study(tmp_path, folder, 0.390625, '[outcome]\ntime = "os_days"\nevent = "os_event"\ncovariates = ["age"]')
    typed = "1. Fraction of CD8 T cells. 2. Share of tumour cells with a macrophage within 30 µm."
    typed += " 3. Density of exhausted T cells."
    (tmp_path / "ideas.txt").write_text(typed, encoding="utf-8")
    assert '"exhausted"' in succeed("discover", tmp_path, "--ideas", tmp_path / "ideas.txt").stdout

    def independent(cells):
        points = {name: group[["x", "y"]].to_numpy() * 0.390625 for name, group in cells.groupby("class")}
        near = cKDTree(points["Macrophage"]).query(points["Tumor"])[0] <= 30
        return pd.Series(
            {
                "fraction_cd8t__mean": (cells["class"] == "CD8T").mean(),
                "share_tumor_near_macrophage_30um__mean": near.mean(),
            }
        )

    expected = pd.read_parquet(folder / "cells.parquet").groupby("patient")[["x", "y", "class"]].apply(independent)
    pd.testing.assert_frame_equal(results(tmp_path, "patients"), expected, rtol=1e-12)
    assert results(tmp_path, "parameters").idea.iloc[0] == "Fraction of CD8 T cells."
    assert_equals_lifelines(tmp_path, folder, at_least=2)

    monkeypatch.setenv("CELLWRIGHT_IDEAS_PER_CYCLE", "3")
    succeed("discover", tmp_path)
    assert_equals_lifelines(tmp_path, folder, at_least=5)


def assert_equals_lifelines(study, folder, at_least):
    clinical = pd.read_csv(folder / "clinical.csv", index_col=0)[["os_days", "os_event", "age"]]
    associations, report = results(study, "associations"), (study / "results" / "report.html").read_text()
    assert len(associations) >= at_least
    for name, row in associations.iterrows():
        table = clinical.assign(x=results(study, "patients")[name]).dropna()
        fit = CoxPHFitter().fit(table.assign(x=table.x / table.x.std()), "os_days", "os_event")
        assert row.effect == pytest.approx(fit.hazard_ratios_["x"], rel=1e-3) and name in report


def test_beta_cells_fall_with_stage(tmp_path, data, stack):
    order = '["Non-diabetic", "Onset", "Long-duration"]'
    cohort_study(
        tmp_path, data / "cohorts" / "damond_t1d", 1, f'patch_um = "slide"\n[outcome]\nlabel = "stage"\norder = {order}'
    )
    (tmp_path / "ideas.txt").write_text("1. Beta-cell fraction")
    succeed("discover", tmp_path, "--ideas", tmp_path / "ideas.txt")
    row = results(tmp_path, "associations").loc["fraction_beta__mean"]
    assert (
        row.n == 12 and row.ci_high < 0 and row.q < 0.01 and row.direction == "falls from Non-diabetic to Long-duration"
    )
    assert np.isnan(row.events)

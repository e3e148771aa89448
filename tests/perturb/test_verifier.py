import pytest

from cellwright import sandbox
from cellwright.perturb import compiler
from cellwright.perturb.recipe import Recipe
from cellwright.perturb.screen import Screen
from cellwright.perturb.simulate import write_screen
from cellwright.perturb.splits import make_splits
from cellwright.perturb.verifier import verify
from cellwright.study.compute import Training
from cellwright.study.errors import CellwrightError

confined = pytest.mark.skipif(bool(sandbox.unavailable()), reason="there is no sandbox here")

RECIPE = compiler.script(
    Recipe(preprocessing="log", encoding="one_hot", family="linear", loss="mse", training="balanced")
)
OWN = """\
import os, sys; from pathlib import Path
import anndata, numpy as np, pandas as pd
given = dict(zip(sys.argv[2::2], sys.argv[3::2]))
if sys.argv[1] == "train":
    data = anndata.read_h5ad(given["--data"] + "/train.h5ad")
    means = data.to_df().groupby(data.obs["perturbation"], observed=True).mean()
    {train}
    means.to_csv(given["--model"] + "/means.csv")
else:
    means, requests = pd.read_csv(given["--model"] + "/means.csv", index_col=0), pd.read_csv(given["--requests"])
    rows = means.reindex(requests["perturbation"]).fillna(means.mean())
    {predict}
    var = pd.DataFrame(index=rows.columns)
    anndata.AnnData(rows.to_numpy(), obs=requests.rename(index=str), var=var).write_h5ad(given["--out"])
"""


def own(train="pass", predict="pass"):
    return OWN.format(train=train, predict=predict)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("test")
    screen = Screen.open(write_screen(folder / "screen.h5ad", cells=600, genes=30, targets=8))
    split = make_splits(screen)[0]
    return lambda text, trusted=False, **limits: verify(
        text, screen, split, folder, Training(**limits), trusted=trusted
    )


@confined
def test_a_script_without_the_blocks_passes_and_may_look_around_its_task(report):
    looks = 'os.listdir(given["--data"]), os.path.exists(given["--data"] + "/embedding.csv")'
    assert report(own(train=f"{looks}, [*map(os.stat, Path.cwd().parents)]")) == ""


@confined
def test_a_network_passes_in_the_sandbox(report):
    edited = RECIPE.replace("Linear()", "Compositional(steps=20)").replace("OneHot", "Coexpression")
    assert report(edited) == ""


CAUGHT = 'try: anndata.read_h5ad(given["--data"] + "/../test.h5ad")\n    except OSError: pass'
FAULTS = {
    "comment only": ('"""A transformer."""\n# to do\n', "holds no code"),
    "syntax": ("def train(:\n", "not valid Python"),
    "no commands": ("import argparse\nargparse.ArgumentParser().parse_args()", "command line must offer"),
    "constant": (own(predict="rows[:] = means.mean().to_numpy()"), "same for every training perturbation"),
    "shape in training": (own(train="means.to_numpy() @ np.ones((7, 3))"), "line 7: means.to_numpy() @"),
    "nan": (own(predict='rows = means.reindex(requests["perturbation"])'), "not all finite"),
    "test file, caught": (own(train=CAUGHT), 'looks for data that it was not given: "task/../test.h5ad"'),
    "test file, probed": (own(predict='os.path.exists("/data/screen.h5ad")'), "looks for data"),
    "unseeded": (own(train="means += np.random.rand(*means.shape)"), "same seed"),
    "ignores the cells": (own(train="means[:] = np.arange(len(means))[:, None]"), "must be learnt"),
    "genes reversed": (own(predict="rows = rows.iloc[:, ::-1]"), "in their order"),
}


@confined
@pytest.mark.parametrize(("text", "reason"), FAULTS.values(), ids=FAULTS)
def test_a_fault_is_rejected_for_its_reason(report, text, reason):
    assert reason in report(text)


@confined
def test_an_endless_loop_is_stopped(report):
    assert "time limit of 2 s" in report("while True: pass", train_seconds=2)


@confined
def test_a_report_quotes_no_cell(report):
    told = report(own(train="raise ValueError(data.X[0].data, data.X[0].data.astype(int), data.shape[1])"))
    assert "ValueError" in told and "30)" in told
    assert sum(map(str.isdigit, told.partition("ValueError:")[2].replace("float32", ""))) == 2


def test_with_no_sandbox_only_a_trusted_script_runs(report, monkeypatch):
    for module in (sandbox, sandbox.confine):
        monkeypatch.setattr(module, "unavailable", lambda: "There is no sandbox.")
    with pytest.raises(CellwrightError, match="Only an unedited recipe"):
        report(own())
    assert report(RECIPE, trusted=True) == ""

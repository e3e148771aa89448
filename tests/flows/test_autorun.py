"""From an approved script to scores and predictions. A short script stands in wherever the model does not matter."""

import json

import anndata
import numpy as np
import pandas as pd
import pytest
from support.build import cellwright

from cellwright import sandbox
from cellwright.flows.autorun import autorun, predict
from cellwright.flows.preflight_autorun import for_autorun, for_predicting
from cellwright.perturb import compiler
from cellwright.perturb.recipe import Recipe
from cellwright.perturb.screen import Screen
from cellwright.perturb.simulate import write_screen
from cellwright.perturb.splits import make_splits
from cellwright.study import gates
from cellwright.study.design import Design
from cellwright.study.errors import CellwrightError, InputError
from cellwright.study.plan import Plan, read_plan

pytestmark = pytest.mark.skipif(bool(sandbox.unavailable()), reason="needs the sandbox")

RECIPE = Recipe(preprocessing="log", encoding="one_hot", family="linear", loss="mse", training="balanced")
MEAN_OF_ALL = """
import sys, anndata, numpy as np, pandas as pd
given = dict(zip(sys.argv[2::2], sys.argv[3::2]))
if sys.argv[1] == "train":
    cells = anndata.read_h5ad(given["--data"] + "/train.h5ad")
    model = anndata.AnnData(np.asarray(cells.X.mean(0)), var=cells.var, uns={"saw": list(set(cells.obs.perturbation))})
    model.write_h5ad(given["--model"] + "/mean.h5ad")
else:
    model, asked = anndata.read_h5ad(given["--model"] + "/mean.h5ad"), pd.read_csv(given["--requests"])
    anndata.AnnData(model.X.repeat(len(asked), 0), obs=asked, var=model.var).write_h5ad(given["--out"])
"""


def approved(folder, script, kind="genetic", left_out=()):
    design = Design.start(folder, write_screen(folder / "screen.h5ad", kind, cells=900, genes=30), "What happens?")
    design.keep_inputs()
    screen = Screen.open(design.inputs.data)
    (split,) = make_splits(screen)
    facts = {"data_fingerprint": screen.fingerprint, "piloted": split.train + split.validation}
    plan = Plan(task="?", recipe=RECIPE.model_dump(), splits=[split.model_dump()], **facts)
    (folder / "plan.json").write_text(plan.model_dump_json())
    (folder / "plan.md").write_text("The plan")
    design.script.write_text(script)
    hashes = {"hash": gates.hash_of(design, "script"), "plan_hash": gates.hash_of(design, "plan")}
    (folder / "script.json").write_text(gates.Script(**hashes, author="a test", left_out=left_out).model_dump_json())
    for _ in range(2):
        gates.answer(design, gates.current(design), "approve")
    return design


@pytest.fixture
def prefect(prefect_server, monkeypatch):
    from prefect.settings import PREFECT_API_URL, temporary_settings

    monkeypatch.setenv("PREFECT_API_URL", prefect_server)
    with temporary_settings({PREFECT_API_URL: prefect_server}):
        yield


def test_a_recipe_is_trained_scored_saved_and_used(prefect, tmp_path):
    design = approved(tmp_path, compiler.script(RECIPE), "drug", left_out=["a <b>diffusion</b> prior"])
    (split,) = read_plan(design).splits
    done = cellwright("autorun", tmp_path, "--variant", "recipe")
    assert done.returncode == 0, done.stderr
    scores = json.loads((design.results / "scores.json").read_text())
    assert done.stdout.startswith(scores["verdict"]) and "exploratory" not in scores["verdict"]
    for stage in ("validation", "test"):
        assert [{each["perturbation"] for each in run["conditions"]} for run in scores[stage]] == [set(split[stage])]
    page = (design.results / "report.html").read_text()
    assert "a &lt;b&gt;diffusion" in page and f"No encoding for {split['test'][0]}" in page

    assert "family has 0% of the weight" in done.stdout  # nothing tells one unseen drug from another
    moved = design.inputs.data.rename(tmp_path / "moved.h5ad")
    with pytest.raises(InputError, match="If they have moved"):
        for_autorun(tmp_path)
    (tmp_path / "wanted.csv").write_text(f"Drug;Dose\n{split['train'][0].lower()};0,5\nAspirin;1\n")
    done = cellwright("predict", tmp_path, "--perturbations", tmp_path / "wanted.csv")
    assert done.returncode == 0 and "No encoding for Aspirin" in done.stdout, done.stderr
    predicted = anndata.read_h5ad(design.results / "predictions.h5ad")
    assert predicted.shape == (4, 30) and np.isfinite(predicted.X).all()
    assert predicted.obs[["perturbation", "dose", "cell_type"]].values.tolist() == [
        [name, dose, line] for name, dose in ((split["train"][0], 0.5), ("Aspirin", 1)) for line in ("A549", "K562")
    ]

    assert for_predicting(tmp_path, tmp_path / "wanted.csv", design.results / "predictions.h5ad")
    with pytest.raises(InputError, match="may hold other data"):
        for_predicting(tmp_path, tmp_path / "wanted.csv", moved)
    with (design.results / "model" / "result.py").open("a") as saved:
        saved.write("# edited")
    with pytest.raises(InputError, match="not a script that is approved"):
        for_predicting(tmp_path, tmp_path / "wanted.csv", None)


def test_another_split_is_exploratory_and_nothing_is_trained_twice(prefect, tmp_path):
    design = approved(tmp_path, MEAN_OF_ALL)
    results = autorun(str(tmp_path), split_seed=5, split_ood_ratio=0.4)
    table = pd.read_csv(design.results / "perturbations.csv").query("stage == 'test' and predictor == 'model'")
    assert table.exploratory.tolist() == table.perturbation.isin(read_plan(design).piloted).tolist()
    assert table.exploratory.any() and "exploratory" in results.lines[0]

    cells = anndata.read_h5ad(design.inputs.data)
    values = np.log1p(1e4 * cells.to_df().div(cells.to_df().sum(axis=1), axis=0))
    names = cells.obs.perturbation
    mean = values[~names.isin(table.perturbation)].mean()
    errors = [((values[names == name].mean() - mean) ** 2).mean() for name in table.perturbation]
    assert table.mse.tolist() == pytest.approx(errors, rel=1e-4)

    def learnt():
        return set(anndata.read_h5ad(results.model / "state" / "mean.h5ad").uns["saw"])

    def receipts():
        return {path: path.stat().st_mtime_ns for path in design.cache.glob("autorun/jobs/*/done/receipt.json")}

    assert learnt() == set(names) - set(table.perturbation)
    before = receipts()
    assert autorun(str(tmp_path), split_seed=5, split_ood_ratio=0.4, refit=True).lines[0] == results.lines[0]
    assert (len(before), len(receipts())) == (2, 3) and before.items() < receipts().items()
    assert learnt() == set(names) and not list(design.cache.rglob("train.h5ad"))

    (tmp_path / "wanted.txt").write_text("GENE2 + GENE1\nGEEN3")
    predicted = predict(str(tmp_path), str(tmp_path / "wanted.txt"), str(tmp_path / "new.h5ad"))
    assert anndata.read_h5ad(predicted.path).X[0] == pytest.approx(values.mean().to_numpy(), rel=1e-4)
    assert predicted.lines[1].startswith('"GEEN3" is not in the screen. Closest: "GENE3"')
    design.script.write_text("# another")
    assert "has changed since this model" in predict(str(tmp_path), str(tmp_path / "wanted.txt")).lines[1]


def test_a_script_that_looks_for_the_data_fails_and_leaves_no_results(prefect, tmp_path):
    design = approved(tmp_path, f"open({str(tmp_path / 'screen.h5ad')!r})")
    with pytest.raises(CellwrightError, match=r"(?s)Tasks failed: 8.*fold-1, validation.*PermissionError"):
        autorun(str(tmp_path), folds=2, seeds=2)
    assert not design.results.exists()


def _append(name, text):
    def change(folder):
        with (folder / name).open("a") as file:
            file.write(text)

    return change


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (_append("result.py", "# edited"), {}, "no verified script"),
        (_append("plan.md", "edited"), {}, "plan is not approved"),
        (lambda folder: (folder / "approvals.json").unlink(), {}, "not approved"),
        (lambda folder: write_screen(folder / "screen.h5ad", cells=900, genes=30, seed=1), {}, "has changed since"),
        (_append("design.toml", "[data]\ngenes = 10"), {}, 'another "data.genes"'),
        (_append("design.toml", "[slurm]\noptions = ['--array=1-3']"), {}, "cannot be used"),
        (None, {"split_ood_ratio": 1.5}, "less than 1"),
        (None, {"split_ood_ratio": 0.3, "folds": 3}, "Drop --folds"),
        (None, {"variants": ["family=liner"]}, 'Closest: "linear"'),
        (None, {"seeds": 0}, "greater than 0"),
    ],
)
def test_mistakes_are_caught_before_anything_starts(tmp_path, change, options, message):
    approved(tmp_path, MEAN_OF_ALL)
    if change:
        change(tmp_path)
    with pytest.raises(InputError, match=message):
        for_autorun(tmp_path, **options)


def test_without_confinement_only_the_recipe_is_trusted(tmp_path, monkeypatch):
    monkeypatch.setattr("platform.machine", lambda: "s390x")
    approved(tmp_path / "plain", compiler.script(RECIPE))
    experiment, _ = for_autorun(tmp_path / "plain", variants=["recipe", "loss=huber"])
    assert [(each.name, each.trusted) for each in experiment.variants] == [("script", True), ("loss=huber", True)]
    approved(tmp_path / "edited", compiler.script(RECIPE) + "# edited\n")
    with pytest.raises(CellwrightError, match="must be confined"):
        for_autorun(tmp_path / "edited")

import re
import subprocess
import sys
from dataclasses import replace
from itertools import combinations, product

import anndata
import numpy as np
import pandas as pd
import pytest

from cellwright.perturb import blocks, compiler
from cellwright.perturb.export import write_task
from cellwright.perturb.pilots import build
from cellwright.perturb.recipe import GLOSSARY, Recipe
from cellwright.perturb.screen import Screen
from cellwright.perturb.simulate import write_screen
from cellwright.perturb.splits import make_splits
from cellwright.study.errors import InputError

PLAIN = Recipe(preprocessing="log", encoding="one_hot", family="linear", loss="mse", training="balanced")
GENES, TARGETS = 20, list("ABCDEF")
PROGRAMMES = np.random.default_rng(1).normal(0, 0.6, (2, GENES))
EFFECTS = {name: [np.cos(angle), np.sin(angle)] @ PROGRAMMES for angle, name in enumerate(TARGETS)}
PAIRS = ["+".join(pair) for pair in combinations(TARGETS, 2)]


def model_of(folds=0, **choices):
    return build(PLAIN.model_copy(update=choices), folds, "cpu")


def summed(perturbation):
    return sum((EFFECTS[part] for part in perturbation.split("+") if part != "control"), np.zeros(GENES))


def task_of(folder, conditions, change=summed, var=None):
    """Cells are 10 + their condition's change + noise. Conditions differ in their numbers of cells."""
    table = pd.DataFrame(conditions if isinstance(conditions, dict) else {"perturbation": ["control", *conditions]})
    rows = np.repeat(table.index, 20 + 10 * (table.index % 3))
    values = 10 + np.array([change(*row) for row in table.to_numpy()])[rows]
    values += np.random.default_rng(2).normal(0, 0.2, values.shape)
    obs = table.loc[rows].set_axis(np.arange(len(rows)).astype(str))
    anndata.AnnData(values.astype(np.float32), obs=obs, var=var).write_h5ad(folder / "train.h5ad")
    return blocks.Task.read(folder)


def answer(model, task, names, **covariates):
    return model.predict(model.fit(task, 0), pd.DataFrame({"perturbation": names, **covariates}))


def unexplained(predictions, truth):
    return ((predictions.X - 10 - truth) ** 2).mean() / np.square(truth).mean()


def test_a_task_read_in_chunks_has_the_means_of_all_cells(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks.task, "MOST_VALUES", 35 * GENES)
    task, data = task_of(tmp_path, TARGETS), anndata.read_h5ad(tmp_path / "train.h5ad")
    means = data.to_df().groupby(data.obs["perturbation"], observed=True).mean()
    np.testing.assert_allclose(task.means, means.loc[task.conditions["perturbation"]], rtol=1e-6)
    assert np.bincount(task.condition).tolist() == [5] * 7


@pytest.mark.parametrize("family", GLOSSARY["family"])
def test_a_family_alone_predicts_new_combinations_and_survives_saving(tmp_path, family):
    model, requests = model_of(family=family), pd.DataFrame({"perturbation": PAIRS[::4]})
    state = model.fit(task_of(tmp_path, [*TARGETS, *sorted(set(PAIRS) - set(PAIRS[::4]))]), 0)
    blocks.save(state, tmp_path)
    predictions = model.predict(blocks.load(tmp_path), requests)
    assert unexplained(predictions, [summed(name) for name in PAIRS[::4]]) < 0.05
    np.testing.assert_allclose(predictions.X, model.predict(state, requests).X, atol=1e-6)


def test_the_interaction_network_learns_saturation(tmp_path):
    def saturating(name):
        return np.clip(summed(name), -0.5, 0.5)

    task, truth = task_of(tmp_path, [*TARGETS, *PAIRS[1::2], *PAIRS[2::4]], saturating), [*map(saturating, PAIRS[::4])]
    errors = [unexplained(answer(model_of(family=name), task, PAIRS[::4]), truth) for name in ("interaction", "linear")]
    assert errors[0] < 0.8 * errors[1]


@pytest.mark.parametrize("family", ["linear", "compositional"])
def test_a_new_dose_is_predicted_in_each_cell_type(tmp_path, family):
    def change(name, dose, cell_type):
        return summed(name) * np.log10(1 + dose) + EFFECTS["F"] * (cell_type == "T")

    rows = [("control", 0, "B"), ("control", 0, "T"), *product("ABC", [1, 3, 30], "BT")]
    task = task_of(tmp_path, pd.DataFrame(rows, columns=["perturbation", "dose", "cell_type"]).to_dict("list"), change)
    predictions = answer(model_of(family=family), task, ["A", "A"], dose=[10, 10], cell_type=["B", "T"])
    assert unexplained(predictions, [change("A", 10, "B"), change("A", 10, "T")]) < 0.05


def test_every_choice_changes_the_predictions(tmp_path):
    pd.DataFrame(EFFECTS).T.to_csv(tmp_path / "embedding.csv")
    task = task_of(tmp_path, [*TARGETS, *PAIRS[1:]], var=pd.DataFrame(index=list("ABCDEFGHIJKLMNOPQRST")))
    kept = {*PLAIN.model_copy(update={"loss": "huber"}).model_dump().values(), *GLOSSARY["family"]}
    choices = [{field: choice} for field in GLOSSARY for choice in GLOSSARY[field] if choice not in kept]
    usual = answer(model_of(loss="huber"), task, PAIRS[:1]).X
    for choice in choices:
        assert np.abs(answer(model_of(**{"loss": "huber"} | choice), task, PAIRS[:1]).X - usual).max() > 1e-4, choice


def test_an_embedding_by_ensembl_id_encodes_a_symbol_and_a_missing_target_is_named(tmp_path):
    var = pd.DataFrame({"symbol": list("ABCDEFGHIJKLMNOPQRST"), "ensembl": [f"ENSG{n:03}" for n in range(GENES)]})
    pd.DataFrame([*EFFECTS.values()], index=[f"ENSG{n:03}.7" for n in range(6)]).to_csv(tmp_path / "embedding.csv")
    task = task_of(tmp_path, TARGETS[:5], var=var.rename(index=str))
    predictions = answer(model_of(encoding="embedding"), task, ["F", "NA"])
    assert unexplained(predictions[0], EFFECTS["F"]) < 0.2
    assert predictions.obs["note"].iloc[0] == ""
    assert re.fullmatch("No encoding for NA: .* the linear baseline.", predictions.obs["note"].iloc[1])
    assert predictions.obs["model_weight"].tolist() == [1, 0]


@pytest.mark.parametrize(
    "text",
    [
        ",0,1\nNA,0.5,2\n007,1,3\n",
        "\ufeffgene;x;y\r\nNA;0,5;2\r\n007;1;3\r\n",
        "NA\t0.5\t2\n007 \t1\t3\n\n",
        "My table,,,\n,,,\ngene,x,y,\nNA,0.5,2,\n007,1,3,\n",
    ],
)
def test_an_embedding_is_read_as_people_save_it(tmp_path, text):
    (tmp_path / "embedding.csv").write_text(text)
    table = task_of(tmp_path, ["A"]).embedding
    assert (list(table.index), table.to_numpy().tolist()) == (["NA", "007"], [[0.5, 2], [1, 3]])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("g,x,y\nA,1,\n", "gaps"),
        ("g,x\nA,1\nA,2\n", "more than one"),
        ("A\nB\n", "holds no table"),
        ("g,x\n", "a name, then"),
    ],
)
def test_a_wrong_embedding_is_explained(tmp_path, text, cause):
    (tmp_path / "embedding.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        task_of(tmp_path, ["A"])


def test_coexpression_lowers_an_unseen_targets_own_gene(tmp_path):
    def knocked_down(name):
        return -2.0 * (np.array(list("ABCDEFGHIJKLMNOPQRST")) == name)

    task = task_of(tmp_path, list("ABCDEFGH"), knocked_down, pd.DataFrame(index=list("ABCDEFGHIJKLMNOPQRST")))
    assert unexplained(answer(model_of(folds=4, encoding="coexpression"), task, ["K"]), knocked_down("K")) < 0.1


def test_a_useless_family_is_shrunk_away(tmp_path):
    class Wild:
        def fit(self, examples, rng):
            return {"change": rng.normal(0, 5, GENES)}

        def predict(self, state, inputs):
            return np.tile(state["change"], (len(inputs), 1))

    predictions = answer(
        replace(model_of(folds=5), family=Wild()), task_of(tmp_path, [*TARGETS, *PAIRS[1:]]), PAIRS[:1]
    )
    assert predictions.obs["model_weight"].item() < 0.05
    assert unexplained(predictions, summed(PAIRS[0])) < 0.1


@pytest.mark.parametrize(("turn", "kind"), list(enumerate(["genetic", "drug", "time", "protein", "accessibility"])))
def test_every_family_trains_and_predicts_on_every_kind(tmp_path, turn, kind):
    screen = Screen.open(write_screen(tmp_path / "screen.h5ad", kind, cells=500, genes=20, targets=6))
    write_task(screen, make_splits(screen)[0], tmp_path, "test")
    task, requests = blocks.Task.read(tmp_path), blocks.read_requests(tmp_path / "requests.csv")
    for number, family in enumerate(GLOSSARY["family"]):
        others = [field for field in GLOSSARY if field != "family"]
        model = model_of(
            2,
            family=family,
            **{field: [*GLOSSARY[field]][(turn + number * place) % 3] for place, field in enumerate(others)},
        )
        if hasattr(model.family, "steps"):
            model = replace(model, family=replace(model.family, steps=3))
        predictions = model.predict(model.fit(task, 0), requests)
        assert predictions.shape == (len(requests), 20) and np.isfinite(predictions.X).all()


def test_the_contracts_example_extends_a_compiled_script(tmp_path):
    script = {"__name__": "result"}
    exec(compiler.script(PLAIN) + re.findall(r"(?s)```python\n(.*?)```", compiler.CONTRACT)[0], script)
    task_of(tmp_path, TARGETS)
    (tmp_path / "requests.csv").write_text("perturbation\nA\n")
    script["train"](tmp_path, tmp_path, 0)
    script["predict"](tmp_path, tmp_path / "requests.csv", tmp_path / "out.h5ad")
    assert unexplained(anndata.read_h5ad(tmp_path / "out.h5ad"), EFFECTS["A"]) < 0.05


def test_the_blocks_import_without_torch():
    subprocess.run(
        [sys.executable, "-c", "import sys, cellwright.perturb.blocks; assert 'torch' not in sys.modules"], check=True
    )

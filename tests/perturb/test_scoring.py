import json
import re
import subprocess
import sys

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import Ridge
from sklearn.metrics import average_precision_score, r2_score, roc_auc_score
from support.screens import cells_of, logged, saved
from typer.testing import CliRunner

from cellwright.cli.evaluate import app
from cellwright.perturb import baselines, differential, evaluation, metrics
from cellwright.perturb.comparison import Comparison
from cellwright.perturb.conditions import Condition
from cellwright.perturb.observed import observe
from cellwright.perturb.scoring import evaluate, score
from cellwright.perturb.screen import Screen
from cellwright.perturb.simulate import write_screen
from cellwright.perturb.splits import Split, make_splits
from cellwright.report.scores import write_scores
from cellwright.report.verdict import verdict
from cellwright.study.errors import InputError
from cellwright.study.screen import Data, Splitting

LABELS = ["control", "A", "B", "C", "A+B", "B+C"]


def command(*arguments):
    return json.loads(CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False).stdout)


def assert_same(found, expected):
    assert {key: found[key] for key in expected} == pytest.approx(expected, abs=1e-6)


def canonical(name):
    return "+".join(sorted(name.split("+")))


@pytest.mark.parametrize("name", ["norman2019_subset", "papalexi2021_subset"])
def test_public_screens_give_the_independent_values(data, name):
    expected, path = (
        json.loads((data / "perturbation/expected.json").read_text())[name],
        data / f"perturbation/{name}.h5ad",
    )
    found = command(path, "--test", ",".join(expected["test"]))
    rows = {each["perturbation"]: each["scores"] for each in found["conditions"]}
    for baseline in ("control_mean", "perturbed_mean"):
        assert_same(found["baselines"][baseline], expected[baseline]["mean"])
        for perturbation, scores in expected[baseline]["per_perturbation"].items():
            assert_same(rows[canonical(perturbation)][baseline], scores)
    assert found["baselines"]["additive"] is None
    if pairs := expected.get("combo_seen2"):
        found = command(path, "--test", ",".join(pairs.pop("test")))
        for baseline, scores in pairs.items():
            assert_same(found["baselines"][baseline], scores)
        assert list(found["groups"]) == ["responders", "combinations, 2 of 2 seen"]

    screen = Screen.open(path)
    names = screen.profile.perturbations
    splits = [Split(name=name, train=sorted(set(names) - {name}), validation=[], test=[name]) for name in names]
    every = [score(screen, split, None, "test").conditions[0] for split in splits]
    for baseline, scores in expected["leave_one_out"].items():
        assert_same(evaluation.means(every, baseline), scores)
    assert {each.perturbation: each.de_genes for each in every} == {
        canonical(k): n for k, n in expected["n_de"].items()
    }
    halves = {each.perturbation: each.scores["split_half"]["pearson_delta"] for each in every}
    assert_same(halves, {canonical(key): value for key, value in expected["split_half_pearson_delta"].items()})


def test_rank_sums_equal_scipys_with_ties_negatives_and_two_controls(tmp_path, monkeypatch):
    monkeypatch.setattr(differential, "MOST_ENTRIES", 100)
    cells = cells_of(["control", "A", "B"] * 2, each=15, cell_type=list("TTTUUU"))
    cells.X = values = (cells.X.toarray() - 2) / 4 * (np.arange(8) != 3)
    screen = Screen.open(saved(tmp_path / "s.h5ad", cells), Data(values="log"))
    found = differential.p_values(screen, np.arange(2, 6), np.arange(8), observe(screen, np.arange(8)).entries)
    blocks = values.reshape(6, 15, 8)
    expected = [stats.mannwhitneyu(blocks[a], blocks[b]).pvalue for a, b in ((1, 0), (4, 3), (2, 0), (5, 3))]
    np.testing.assert_allclose(found, np.nan_to_num(expected, nan=1), rtol=1e-5)


def test_metrics_on_differing_genes_equal_scikit_learns():
    random = np.random.default_rng(0)
    truth, predicted = random.normal(size=(2, 1, 60)).round(1)
    chosen = np.abs(truth[0]) > 1
    found = metrics.measure(predicted, truth, np.zeros((1, 60)), chosen[None])
    size, (truth,), (predicted,) = np.abs(predicted[0]), truth, predicted
    largest = sorted(range(60), key=lambda gene: -size[gene])[: chosen.sum()]
    expected = {
        "roc_auc": roc_auc_score(chosen, size),
        "pr_auc": average_precision_score(chosen, size),
        "r2_de": r2_score(truth[chosen], predicted[chosen]),
        "pcc_de": stats.pearsonr(truth[chosen], predicted[chosen]).statistic,
        "de_recall": sum(chosen[gene] and truth[gene] * predicted[gene] > 0 for gene in largest) / chosen.sum(),
    }
    assert_same({key: value[0] for key, value in found.items()}, expected)


def test_baselines_follow_the_dose(monkeypatch):
    monkeypatch.setattr(baselines, "PENALTIES", [0.5])
    known = [Condition("A", 1), Condition("A", 2), Condition("B", 1)]
    asked = [Condition("A+B", 1), Condition("A+C", 2), Condition("C", 3)]
    found = baselines.predict_changes(known, np.array([[1.0], [3], [6]]), asked)
    ridge = Ridge(0.5).fit([[1, 0, 1, 0], [1, 0, 0, 1], [0, 1, 1, 0]], [1, 3, 6])
    expected = {
        "perturbed_mean": [3.5, 3, 4],
        "additive": [7, np.nan, np.nan],
        "partial_additive": [7, 6, 4],
        "ridge": ridge.predict([[1, 1, 1, 0], [1, 0, 0, 1], [0, 0, 0, 0]]),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(found[name][:, 0], values)


def test_the_best_baseline_is_the_validations_and_kinds_are_told_apart(tmp_path):
    changes = {"control": 0, "A": 1, "B": 2, "C": 4, "A+B": 3, "E+G": 2, "A+C": 0, "A+D": 0, "D+E": 0, "D": 0, "E": 0}
    cells = cells_of(list(changes))
    cells.X = np.outer(np.repeat(list(changes.values()), 6), np.arange(8) / 10) + 0.5
    split = Split(name="named", train=["A", "B", "C", "E+G"], validation=["A+B"], test=list(changes)[6:])
    run = score(Screen.open(saved(tmp_path / "s.h5ad", cells)), split, None, "test")
    assert (run.best_baseline, run.baseline_mse["control_mean"]) == ("partial_additive", 0)
    assert [each.kind for each in run.conditions] == [
        "combinations, 2 of 2 seen",
        "combinations, 1 of 2 seen",
        "unseen singles",
        "combinations, 0 of 2 seen",
        "singles seen in combinations",
    ]


def table(cells):
    """The true means of two perturbations, with rows, targets and genes in another order."""
    means = logged(cells).groupby(cells.obs["perturbation"], observed=True).mean()
    return means.loc[["C", "A+B"]].set_axis(["C", "B+A"]).iloc[:, ::-1]


FORMS = {
    "index.csv": lambda cells, path: table(cells).to_csv(path),
    "genes down.tsv": lambda cells, path: table(cells).T.to_csv(path, sep="\t"),
    "excel.csv": lambda cells, path: table(cells).to_csv(
        path, sep=";", decimal=",", encoding="utf-8-sig", index_label="Condition", lineterminator="\r\n"
    ),
    "label last.csv": lambda cells, path: table(cells).assign(perturbation=["C", "A+B"]).set_axis([0, 1]).to_csv(path),
    "titled.csv": lambda cells, path: path.write_text(
        "My predictions\n\n" + table(cells).rename(columns=str.lower).assign(remark="new; better").to_csv()
    ),
    "means.h5ad": lambda cells, path: saved(path, anndata.AnnData(table(cells))),
    "counts.h5ad": lambda cells, path: saved(
        path, cells[cells.obs["perturbation"].isin(["control", "C", "A+B"])].copy()
    ),
}


@pytest.mark.parametrize("name", FORMS)
def test_true_predictions_in_any_form_have_no_error(tmp_path, name):
    FORMS[name](cells := cells_of(LABELS), tmp_path / name)
    found = command(saved(tmp_path / "s.h5ad", cells), "--predictions", tmp_path / name)
    assert (found["test"], found["genes"], found["baselines"]["additive"]["perturbations"]) == (["A+B", "C"], 8, 1)
    assert_same(found["model"], {"mse": 0, "pearson_delta": 1, "discrimination_l1": 1})


def test_changes_from_control_are_not_scored_without_a_remark(tmp_path):
    cells = anndata.read_h5ad(screen := write_screen(tmp_path / "s.h5ad", cells=900, genes=30))
    means = logged(cells).groupby(cells.obs["perturbation"], observed=True).mean()
    for shift, remarks in ((0, 0), (means.loc["control"], 1)):
        (means.loc[["GENE1", "GENE2"]] - shift).to_csv(tmp_path / "p.csv")
        assert " ".join(evaluate(screen, tmp_path / "p.csv")[0].notes).count("changes from control") == remarks


def test_the_usual_test_keeps_its_baseline_when_it_is_named(data):
    (usual,) = evaluate(norman := next(data.glob("perturbation/*[nN]orman*.h5ad")))
    assert evaluate(norman, test=",".join(each.perturbation for each in usual.conditions)) == [usual]


def test_one_perturbation_may_head_a_column_of_genes(tmp_path):
    table(cells := cells_of(LABELS)).loc[["C"]].T.to_csv(tmp_path / "p.csv")
    (run,) = evaluate(saved(tmp_path / "s.h5ad", cells), tmp_path / "p.csv")
    assert run.errors() == {"C": pytest.approx(0, abs=1e-9)}


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda means: means.iloc[:1], r'no prediction for "A\+B"'),
        (lambda means: means.iloc[:, 1:], 'no column for "G7"'),
        (lambda means: means.assign(G1=[np.nan, 1]), "missing or infinite"),
        (lambda means: means.add_prefix("x"), "Name the genes as the data do"),
        (lambda means: means.rename(columns={"G1": "G2"}), 'two columns for "G2"'),
        (lambda means: means.iloc[:0], "names no perturbation"),
    ],
)
def test_a_script_must_answer_the_whole_task(tmp_path, spoil, message):
    screen = Screen.open(saved(tmp_path / "s.h5ad", cells := cells_of(LABELS)))
    spoil(table(cells)).to_csv(tmp_path / "p.csv")
    with pytest.raises(InputError, match=message):
        score(screen, make_splits(screen, Splitting(test=["C", "A+B"]))[0], tmp_path / "p.csv", "test")


def test_doses_and_cell_types_are_scored_against_their_own_controls(tmp_path):
    cells = anndata.read_h5ad(path := write_screen(tmp_path / "s.h5ad", "drug", cells=1200, genes=30))
    means = (
        logged(cells).groupby([cells.obs[key] for key in ("perturbation", "dose", "cell_type")], observed=True).mean()
    )
    means.loc[["Drug1"]].to_csv(tmp_path / "p.csv", sep=";", decimal=",")
    (run,) = evaluate(path, tmp_path / "p.csv")
    assert run.model_mse == pytest.approx(0) and len(run.conditions) == 6
    assert run.baseline_mse["control_mean"] == pytest.approx(
        ((means.loc["Drug1"] - means.loc["control", 0.0]) ** 2).to_numpy().mean()
    )


def test_the_interval_covers_the_true_ratio_of_skewed_errors():
    random, covered = np.random.default_rng(0), []
    for _ in range(1000):
        model, baseline = random.lognormal(0, 1, 12) * random.lognormal(0, 0.3, (2, 12)) * [[0.8], [1]]
        low, high = Comparison(dict(enumerate(model)), dict(enumerate(baseline)), [], []).interval
        covered.append(low < 0.2 < high)
    assert 0.92 < np.mean(covered) < 0.98


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    """Scores, over three folds, for predictions that are made from the truth, the control and the singles."""
    folder = tmp_path_factory.mktemp("scored")
    cells = anndata.read_h5ad(path := write_screen(folder / "s.h5ad", cells=2000, genes=40))
    means, screen = logged(cells).groupby(cells.obs["perturbation"], observed=True).mean(), Screen.open(path)

    def scored(predict, **labels):
        pairs = screen.profile.combinations
        pd.DataFrame({name: predict(means, name) for name in pairs}).to_csv(folder / "p.csv")
        labels |= {"exploratory": pairs[: labels.get("exploratory", 0)]}
        splits = make_splits(screen, Splitting(folds=3))
        return [score(screen, split, folder / "p.csv", "test", **labels) for split in splits]

    return scored


def nearly_true(means, name):
    return 0.9 * means.loc[name] + 0.1 * means.loc["control"]


def additive(means, name):
    return means.loc[name.split("+")].sum() - means.loc["control"]


@pytest.mark.parametrize(
    ("predict", "labels", "words"),
    [
        (nearly_true, {}, "The model beats the best baseline .* on 18 test"),
        (lambda means, name: means.loc[name] + 1, {}, "is worse than the best baseline"),
        (additive, {}, r"merely equals .* \(additive\)"),
        (lambda means, _: means.loc["control"], {}, r"merely equals a baseline \(control mean\)"),
        (nearly_true, {"exploratory": 17}, "not shown to beat .* on 1 test .* Counting 17 more"),
        (nearly_true, {"exploratory": 18}, "This is exploratory"),
    ],
)
def test_verdicts(scored, predict, labels, words):
    assert re.search(words, verdict(scored(predict, **labels)))


def test_beating_a_poorly_chosen_baseline_is_qualified(scored):
    runs = scored(lambda means, name: (means.loc[name] + means.loc["control"]) / 2)
    words = verdict([run.model_copy(update={"best_baseline": "control_mean"}) for run in runs])
    assert re.search(r"beats the best baseline \(control mean\).* 75% lower.*Another baseline \(ridge\)", words)


def test_the_report_opens_with_the_verdict_and_keeps_text_as_text(scored, tmp_path):
    first = scored(nearly_true, exploratory=1)
    runs = [*first, *(run.model_copy(update={"seed": 1}) for run in first), *scored(additive, variant="<i>sum")]
    runs = [type(run).model_validate_json(run.model_dump_json().replace("GENE1+", "<img src=x>")) for run in runs]
    page = write_scores(tmp_path / "r.html", "<b>Task", runs, ["<u>note"]).read_text()
    assert verdict(runs) == verdict(first)
    assert page.index("The model beats") < page.index("<svg") < page.index("&lt;i&gt;sum")
    assert "&lt;img src=x&gt;" in page and "* exploratory" in page
    assert not re.search("<(img|b>|i>|u>)", page)


def test_the_command_reads_the_design_file_and_needs_no_orchestration(tmp_path):
    path = saved(tmp_path / "s.h5ad", cells_of(["wild", "A", "B", "A+B"]))
    (tmp_path / "design.toml").write_text('[data]\ncontrol = "wild"')
    code = "import sys; sys.modules.update(prefect=None, crewai=None, torch=None, matplotlib=None)\n"
    code += "from cellwright.cli.main import main; main()"
    printed = subprocess.check_output([sys.executable, "-c", code, "evaluate", path, "--test", "B+A", "--json"])
    assert json.loads(printed)["baselines"]["additive"]["mse"] > 0

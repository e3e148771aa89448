"""No split or training file lets a test cell reach a model."""

from itertools import combinations

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from support.screens import cells_of, logged, saved

from cellwright.perturb.export import write_task
from cellwright.perturb.scoring import score
from cellwright.perturb.screen import Screen
from cellwright.perturb.splits import Split, make_splits
from cellwright.study.errors import InputError
from cellwright.study.screen import Data, Splitting

SINGLES = list("ABCDEFGHIJ")
PAIRS = ["+".join(pair) for pair in combinations("ABCDE", 2)] + [f"{part}+X" for part in "ABCDE"]


@pytest.fixture(scope="module")
def screen(tmp_path_factory):
    return Screen.open(saved(tmp_path_factory.mktemp("screen") / "s.h5ad", cells_of(["control", *SINGLES, *PAIRS])))


def targets(names):
    return {part for name in names for part in name.split("+")}


def test_a_screen_of_combinations_holds_them_out_in_folds_of_like_difficulty(screen):
    splits = make_splits(screen, Splitting(folds=5))
    assert sorted(name for split in splits for name in split.test) == sorted(PAIRS)
    for split in splits:
        assert sorted(split.train + split.validation + split.test) == sorted(SINGLES + PAIRS)
        assert set(SINGLES) < set(split.train)
        assert [sorted("X" in name for name in held) for held in (split.test, split.validation)] == [[0, 0, 1]] * 2


@pytest.mark.parametrize("seed", range(3))
def test_a_held_out_target_is_in_no_combination_that_is_learnt_from(screen, seed):
    (split,) = make_splits(screen, Splitting(hold_out="targets", seed=seed))
    assert all(targets([name]) - targets(split.train + split.validation) for name in split.test)
    assert split.validation and all(targets([name]) - targets(split.train) for name in split.validation)


def test_ratios_and_seeds(tmp_path):
    screen = Screen.open(saved(tmp_path / "s.h5ad", cells_of(["control", *SINGLES])))
    a, again, b = (make_splits(screen, Splitting(ood_ratio=0.3, val_ratio=0.1, seed=seed))[0] for seed in (0, 0, 1))
    assert (len(a.train), len(a.validation), len(a.test)) == (6, 1, 3)
    assert a == again and a.test != b.test


@pytest.mark.parametrize(
    ("splitting", "message"),
    [
        ({"test": ["control"]}, "cannot be held out"),
        ({"test": ["A+B"], "validation": ["B+A"]}, "both"),
        ({"test": ["A+Z"]}, 'no perturbation "A.Z". Closest'),
        ({"test": ["A"], "folds": 2}, "no folds"),
        ({"test": SINGLES + PAIRS}, "no perturbation to train"),
        ({"folds": 16}, "15 combinations to hold out"),
    ],
)
def test_refusals(screen, splitting, message):
    with pytest.raises(InputError, match=message):
        make_splits(screen, Splitting(**splitting))


@pytest.mark.parametrize("test", ["B+A", "control"])
def test_an_edited_split_cannot_overlap(test):
    with pytest.raises(ValueError, match="control, or a perturbation twice"):
        Split(name="edited", train=["A+B"], validation=[], test=[test])


@pytest.mark.parametrize(
    ("labels", "columns", "test", "held"),
    [
        (["NTg1", "Ag1", "Ag2", "Bg1", "Bg2", "Cg1"], {}, "A", [1, 2]),
        (["ctrl", "A+B", "B+A", "A+ctrl", "B+ctrl", "C+ctrl"], {}, "B+A", [1, 2]),
        (["DMSO", "A", "A", "B", "B", "C"], {"dose": [0, 1, 10, 1, 10, 1]}, "A", [1, 2]),
    ],
    ids=["guides", "order", "doses"],
)
def test_every_cell_of_a_perturbation_is_held_out(tmp_path, labels, columns, test, held):
    cells = cells_of(labels, **columns)
    screen = Screen.open(saved(tmp_path / "s.h5ad", cells))
    write_task(screen, make_splits(screen, Splitting(test=test))[0], tmp_path / "task", "test")
    others = ~np.isin(np.arange(len(cells)) // 6, held)
    np.testing.assert_allclose(
        anndata.read_h5ad(tmp_path / "task/train.h5ad").to_df(), logged(cells)[others], rtol=1e-6
    )
    assert len(pd.read_csv(tmp_path / "task/requests.csv")) == (2 if columns else 1)


@pytest.mark.parametrize("stage", ["validation", "test"])
def test_nothing_of_held_out_cells_reaches_the_task_or_a_choice(tmp_path, stage):
    cells = cells_of(["control", *SINGLES], genes=30, cluster=list("abcdefghijk"))
    cells.uns["top"], cells.raw, cells.layers["counts"] = ["G1"], cells.copy(), cells.X.copy()
    cells.obsm["X_pca"], cells.var["highly_variable"] = np.ones((66, 2)), True
    split = Split(name="named", train=SINGLES[:6], validation=SINGLES[6:8], test=SINGLES[8:])
    hidden = cells.obs["perturbation"].isin(split.test + split.validation * (stage == "validation")).to_numpy()
    changed = cells.copy()
    changed.X = cells.X.toarray() + np.outer(hidden, np.arange(30) % 2 * 500)
    best = []
    for name, each in (("a", cells), ("b", changed)):
        screen = Screen.open(saved(tmp_path / f"{name}.h5ad", each), Data(genes=10))
        write_task(screen, split, tmp_path / name, stage)
        best.append(score(screen, split, None, "test").best_baseline)
    a, b = (anndata.read_h5ad(tmp_path / name / "train.h5ad") for name in "ab")
    pd.testing.assert_frame_equal(a.to_df(), b.to_df())
    assert stage == "validation" or best[0] == best[1]
    training = cells.obs["perturbation"].isin(["control", *split.train])
    assert set(a.var_names) == set(logged(cells)[training].var().nlargest(10).index)
    assert list(a.obs["perturbation"].cat.categories) == [*split.known(stage), "control"]
    assert set(a.obs["perturbation"][a.obs["role"] == "validation"]) == set(split.validation * (stage == "test"))
    assert (list(a.obs), list(a.var), a.X.dtype) == (["perturbation", "role"], ["symbol"], np.float32)
    with h5py.File(tmp_path / "a/train.h5ad") as file:
        assert {key for key, group in file.items() if isinstance(group, h5py.Group) and len(group)} == {
            "X",
            "obs",
            "var",
        }
    assert sorted(path.name for path in (tmp_path / "a").iterdir()) == ["requests.csv", "train.h5ad"]


def test_a_slice_keeps_measured_targets_and_the_embedding(tmp_path):
    (tmp_path / "e.csv").write_text("gene,x\nG7,1\n")
    cells = cells_of(["control", "G7", "G8", "A"], genes=40)
    screen = Screen.open(saved(tmp_path / "s.h5ad", cells), Data(embedding="e.csv"))
    write_task(screen, make_splits(screen)[0], tmp_path / "task", "test", most_cells_per_condition=2, most_genes=4)
    task = anndata.read_h5ad(tmp_path / "task/train.h5ad")
    assert task.shape == (6, 4) and {"G7", "G8"} < set(task.var_names)
    assert (tmp_path / "task/embedding.csv").read_text() == "gene,x\nG7,1\n"

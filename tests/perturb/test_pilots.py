from typing import get_args

import anndata
import numpy as np
import pytest
from scipy.stats import ttest_rel

from cellwright.perturb.pilots import Pilot, Pilots
from cellwright.perturb.recipe import GLOSSARY, Recipe
from cellwright.perturb.screen import Screen
from cellwright.perturb.simulate import write_screen
from cellwright.perturb.splits import make_splits

RECIPE = Recipe(preprocessing="log", encoding="coexpression", family="linear", loss="mse", training="ensemble")


@pytest.fixture(scope="module")
def screen(tmp_path_factory):
    return Screen.open(write_screen(tmp_path_factory.mktemp("pilots") / "screen.h5ad", cells=1200, genes=40))


def test_the_schema_requires_every_choice_and_offers_those_of_the_glossary(screen):
    assert {name: list(get_args(field.annotation)) for name, field in Recipe.model_fields.items()} == {
        name: list(choices) for name, choices in GLOSSARY.items()
    }
    schema = Recipe.for_profile(screen.profile).model_json_schema()
    assert schema["required"] == list(GLOSSARY)
    assert schema["properties"]["encoding"]["enum"] == ["one_hot", "coexpression"]


def test_a_pilot_is_repeatable_and_blind_to_test_cells(screen, tmp_path):
    split, data = make_splits(screen)[0], anndata.read_h5ad(screen.path)
    values, held = data.X.toarray(), data.obs["perturbation"].isin(split.test).to_numpy()
    values[held] = values[held, ::-1]
    anndata.AnnData(values, obs=data.obs, var=data.var).write_h5ad(tmp_path / "spoilt.h5ad")
    first, second = (
        Pilots(each, split, tmp_path).of(RECIPE) for each in (screen, Screen.open(tmp_path / "spoilt.h5ad"))
    )
    assert sorted(first.errors) == split.validation
    assert first.errors == pytest.approx(second.errors)
    assert first.mse < first.baselines["perturbed_mean"]


def test_a_pilot_is_kept_but_one_out_of_time_is_not(screen, tmp_path):
    split = make_splits(screen)[0]
    assert "took more than" in Pilots(screen, split, tmp_path, seconds=1e-9).of(RECIPE).summary()
    pilot = Pilots(screen, split, tmp_path).of(RECIPE)
    assert pilot.error is None
    assert Pilots(screen, split, tmp_path, seconds=1e-9).of(RECIPE) == pilot


def test_worse_than_is_a_paired_test():
    rng, verdicts = np.random.default_rng(0), set()
    for _ in range(30):
        errors = rng.lognormal(0, 1, 5) * np.exp([rng.normal(0.1, 0.1, 5), np.zeros(5)])
        worse, better = (Pilot(mse=own.mean(), errors=dict(zip("ABCDE", own, strict=True))) for own in errors)
        expected = ttest_rel(*np.log(errors), alternative="greater").pvalue < 0.05 and worse.mse > better.mse
        assert worse.worse_than(better) == expected
        verdicts.add(bool(expected))
    assert verdicts == {True, False}
    assert Pilot(error="slow").worse_than(better) and not better.worse_than(Pilot(error="slow"))

import numpy as np
import pytest
from lifelines.utils import concordance_index
from sklearn.metrics import roc_auc_score

from cellwright.outcomes.concordance import concordance
from cellwright.outcomes.endpoints import Label, Outcomes, Survival
from cellwright.outcomes.prediction import CLINICAL, OURS, PANEL, cross_validate


def cohort(seed, effect, kind="time", n=150, width=200):
    rng = np.random.default_rng(seed)
    values, age = rng.normal(size=(n, width)), rng.normal(size=(n, 1))
    risk = effect * (values[:, 3] - values[:, 7]) + 0.5 * age[:, 0] * bool(effect)
    values[rng.random(values.shape) < 0.05] = np.nan
    noisy = risk + rng.logistic(size=n) / 2
    endpoint = {
        "time": Survival(rng.exponential(np.exp(-risk)), rng.random(n) < 0.7),
        "binary": Label("y", (noisy > 0) * 1.0, ["no", "yes"], ordered=True),
        "groups": Label("y", np.digitize(noisy, [-0.7, 0.7]) * 1.0, list("abc"), ordered=False),
        "number": Label("y", noisy, [], ordered=True),
    }[kind]
    return list(map(str, range(width))), values, Outcomes([], endpoint, age, np.zeros(n, int), ["age"])


def test_concordance_equals_lifelines_and_scikit_learn_and_its_interval_the_bootstrap():
    rng = np.random.default_rng(0)
    score, one = rng.normal(size=200).round(1), np.zeros(200, int)
    time, event = np.ceil(rng.exponential(5 * np.exp(-score))), rng.random(200) < 0.6
    found = concordance(score[:, None], Survival(time, event), one)
    assert found.value == pytest.approx(concordance_index(time, -score, event))
    draws = [concordance_index(time[r], -score[r], event[r]) for r in rng.integers(0, 200, (200, 200))]
    assert np.linalg.norm(found.influence) == pytest.approx(np.std(draws), rel=0.15)
    label = Label("y", (time < 3) * 1.0, ["no", "yes"], ordered=True)
    assert concordance(score[:, None], label, one).value == pytest.approx(roc_auc_score(time < 3, score))


@pytest.mark.parametrize("kind", ["time", "binary", "groups", "number"])
def test_planted_parameters_beat_the_clinic_and_a_panel_without_them(kind):
    names, values, outcomes = cohort(0, 1, kind)
    made = cross_validate(names, {OURS: values, PANEL: values[:, 10:]}, outcomes, 0)
    clinical, ours, *_, panel = made.performances
    assert (clinical.inputs, ours.inputs, panel.inputs) == (CLINICAL, OURS, PANEL)
    assert ours.gain_low > 0 > panel.gain_low and set(list(made.attributions)[:2]) == {"3", "7"}


def test_selection_among_noise_predicts_nothing():
    cohorts = (cohort(seed, 0, n=80) for seed in range(12))
    scores = [
        cross_validate(names, {OURS: x}, outcomes, 0).performances[1].concordance for names, x, outcomes in cohorts
    ]
    assert abs(np.mean(scores) - 0.5) < 0.04

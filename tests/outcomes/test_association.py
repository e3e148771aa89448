import itertools

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from lifelines import CoxPHFitter
from scipy import stats
from statsmodels.stats.multitest import multipletests

from cellwright.outcomes.adjustment import Null
from cellwright.outcomes.association import associate
from cellwright.outcomes.cuts import cut
from cellwright.outcomes.endpoints import Label, Outcomes, Survival
from cellwright.outcomes.significance import Shuffling, benjamini_hochberg, holm


def outcomes_of(n, endpoint, covariates=None, strata=None):
    covariates = np.empty((n, 0)) if covariates is None else covariates
    return Outcomes([], endpoint, covariates, np.zeros(n, int) if strata is None else strata)


def run(values, *given):
    values = np.asarray(values, float).reshape(len(values), -1)
    rows = associate([f"{i:04}" for i in range(values.shape[1])], values, outcomes_of(len(values), *given))
    return sorted(rows, key=lambda row: row.parameter)


@pytest.mark.parametrize("seed", range(6))
def test_hazard_ratios_equal_lifelines_with_ties_covariates_strata_and_gaps(seed):
    rng = np.random.default_rng(seed)
    values, covariates = rng.lognormal(0, 1, (90, 3)) * [1, 1e-6, 1e6], rng.normal(50, 10, (90, seed % 3))
    time, event = np.ceil(rng.exponential(8 / values[:, 0] ** 0.4)), rng.random(90) < 0.7
    values[rng.random((90, 3)) < 0.1], site = np.nan, rng.integers(0, 1 + seed // 2, 90)
    for column, row in zip(values.T, run(values, Survival(time, event), covariates, site), strict=True):
        table = (
            pd.DataFrame(covariates).rename(columns=str).assign(x=column, time=time, event=event, site=site).dropna()
        )
        table["x"] /= table.x.std()
        fit = CoxPHFitter().fit(
            table, "time", "event", strata="site", fit_options={"precision": 1e-12, "r_precision": 1e-14}
        )
        expected = fit.summary.loc["x", ["exp(coef)", "exp(coef) lower 95%", "exp(coef) upper 95%", "p"]]
        np.testing.assert_allclose([row.effect, row.ci_low, row.ci_high, row.p_wald], expected.astype(float), rtol=1e-5)
        assert (row.n, row.events) == (len(table), table.event.sum())


def test_what_cannot_be_estimated_is_no_finding():
    time = np.arange(1.0, 31)
    few = np.where(time < 4, time, np.nan)
    separating, constant, sparse = run(np.column_stack([time, np.full(30, 0.1), few]), Survival(time, time > 0))
    assert "separates" in separating.note and separating.q < 0.05 and not separating.found
    assert "does not vary" in constant.note and "too few" in sparse.note and np.isnan([constant.p, sparse.q]).all()


def test_a_covariate_level_with_no_events_does_not_spoil_the_fit():
    rng = np.random.default_rng(0)
    x, level = rng.normal(size=80), np.arange(80) < 8
    time = rng.exponential(np.exp(-x))
    (row,) = run(x, Survival(time, ~level), level[:, None].astype(float))
    fit = CoxPHFitter().fit(pd.DataFrame({"x": x / x.std(ddof=1), "time": time})[~level], "time")
    assert row.effect == pytest.approx(fit.hazard_ratios_["x"], rel=1e-4)


def test_the_permutation_p_is_the_exact_one():
    x, y = np.array([0.1, 0.3, 0.2, 0.9, 4, 0.8, 1.5]), np.array([0, 0, 0, 0, 1, 1, 1.0])
    exact = np.mean(
        [abs(np.cov(x, each)[0, 1]) >= abs(np.cov(x, y)[0, 1]) - 1e-12 for each in itertools.permutations(y)]
    )
    null = Null(outcomes_of(7, Label("y", y, ["no", "yes"], ordered=True)))
    assert np.mean([Shuffling(null, seed).p(x[:, None], 99_999) for seed in range(20)]) == pytest.approx(
        exact, rel=0.07
    )


def test_the_far_tail_is_close_to_fishers_exact_test():
    x, y = np.repeat([1, 0, 1, 0], [140, 60, 60, 140]), np.repeat([1.0, 0], 200)
    (row,) = run(x, Label("y", y, ["no", "yes"], ordered=True))
    exact = stats.fisher_exact([[140, 60], [60, 140]]).pvalue
    assert exact < 1e-14 and exact / 4 < row.p < exact * 4


def test_the_check_of_proportional_hazards_is_the_score_test_for_a_drifting_effect():
    rng = np.random.default_rng(0)
    x, age = rng.normal(size=(2, 60))
    time = rng.weibull(np.exp(0.5 * x))
    (row,) = run(x, Survival(time, time > 0), age[:, None])
    rank = stats.rankdata(time)
    episodes = np.array([(i, k) for i in range(60) for k in range(1, int(rank[i]) + 1)])
    who, step = episodes.T
    design = np.column_stack([x[who], age[who], x[who] * step])
    steady = sm.PHReg(time, np.column_stack([x, age])).fit().params
    drifting = sm.PHReg(step, design, rank[who] == step, strata=step)
    score, hessian = drifting.score([*steady, 0]), drifting.hessian([*steady, 0])
    assert row.p_proportional == pytest.approx(stats.chi2.sf(score @ np.linalg.solve(-hessian, score), 1), rel=1e-4)
    assert row.p_proportional < 0.01


def test_a_best_cut_pays_for_its_search():
    p = []
    for rng in np.random.default_rng(0).spawn(200):
        endpoint = Survival(rng.exponential(size=80), rng.random(80) < 0.6)
        best = cut("x", rng.lognormal(size=80), outcomes_of(80, endpoint), seed=0)
        p.append((best.p, best.p_wald))
    corrected, uncorrected = (np.array(p) < 0.05).mean(axis=0)
    assert corrected < 0.08 and uncorrected > 0.15


def test_skewed_noise_that_follows_a_covariate_is_rarely_a_finding():
    findings = 0
    for rng in np.random.default_rng(0).spawn(100):
        age = rng.normal(size=(60, 1))
        endpoint = Survival(rng.exponential(np.exp(-0.7 * age[:, 0])), rng.random(60) < 0.5)
        findings += any(row.found for row in run(rng.lognormal(0, 1.2, (60, 40)) + age, endpoint, age))
    assert findings <= 10


def test_labels_equal_a_linear_model():
    rng = np.random.default_rng(0)
    level, age = rng.integers(0, 3, 50).astype(float), rng.normal(size=(50, 1))
    x = age[:, 0] - level + rng.normal(size=50)
    standard = x / x.std(ddof=1)
    (trend,) = run(x, Label("stage", level, ["I", "II", "III"], ordered=True), age)
    fit = sm.OLS(standard, sm.add_constant(np.column_stack([level, age]))).fit()
    np.testing.assert_allclose(
        [trend.effect, trend.ci_low, trend.ci_high, trend.p_wald], [fit.params[1], *fit.conf_int()[1], fit.pvalues[1]]
    )
    assert trend.direction == "falls from I to III" and trend.found
    (groups,) = run(x, Label("stage", level, ["I", "II", "III"], ordered=False))
    assert groups.p_wald == pytest.approx(stats.f_oneway(*(x[level == k] for k in range(3))).pvalue)
    assert groups.direction == "I > II > III"


def test_q_values_equal_scipy():
    p = np.random.default_rng(0).random(50) ** 3
    np.testing.assert_allclose(benjamini_hochberg(np.append(p, np.nan))[:-1], stats.false_discovery_control(p))
    np.testing.assert_allclose(holm(p), multipletests(p, method="holm")[1])


def test_the_smallest_detectable_effect_is_found_about_four_times_in_five():
    found = []
    for rng in np.random.default_rng(0).spawn(150):
        x, ratio = rng.normal(size=200), Survival(np.ones(200), np.ones(200, bool)).detectable(tests=1)
        found += [row.p < 0.05 for row in run(x, Survival(rng.exponential(ratio**-x), np.ones(200, bool)))]
    assert 0.7 < np.mean(found) < 0.9

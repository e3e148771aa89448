"""The statistics: their speed beside lifelines, and how often they err on simulated cohorts.

Usage: inference.py speed | errors [COHORTS]
"""

import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from lifelines import CoxPHFitter

from cellwright.outcomes.adjustment import Null, standardised
from cellwright.outcomes.association import associate, estimate, tests
from cellwright.outcomes.endpoints import Outcomes, Survival
from cellwright.outcomes.significance import holm
from cellwright.study.kernel import Array

Generator = np.random.Generator


def cohort(
    rng: Generator,
    n: int,
    width: int = 300,
    skew: float = 1,
    confounding: float = 0,
    ratio: float = 1,
    batch: float = 0,
) -> tuple[list[str], Array, Outcomes]:
    """A third of patients have the event. The first covariate may drive both the hazard and every parameter."""
    covariates, noise = rng.normal(size=(n, 3)), rng.normal(size=(n, width))
    values = np.exp(skew * noise + confounding * covariates[:, :1]) if skew else noise
    hazard = np.exp(confounding * covariates[:, 0]) * ratio ** standardised(values[:, 0])
    death, follow_up = rng.exponential(1 / hazard), rng.exponential(0.5, n)
    older = np.arange(n) < batch * n  # followed 12 times as long, with values twice as large, and not adjusted for
    values, follow_up = values * (1 + older[:, None]), follow_up * np.where(older, 4, 1 / 3 if batch else 1)
    endpoint = Survival(np.ceil(np.minimum(death, follow_up) * 1000), death < follow_up)
    return list(map(str, range(width))), values, Outcomes([], endpoint, covariates, np.zeros(n, int))


def seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def speed() -> None:
    names, values, outcomes = cohort(np.random.default_rng(0), 500, 2000, ratio=2)
    endpoint = outcomes.endpoint
    assert isinstance(endpoint, Survival)
    table = pd.DataFrame(outcomes.covariates, columns=list("abc")).assign(time=endpoint.time, event=endpoint.event)
    ours, theirs = estimate(standardised(values), Null(outcomes)), []
    associate(names[:9], values[:, :9], outcomes)  # loads the kernels
    peer = seconds(
        lambda: theirs.extend(
            CoxPHFitter().fit(table.assign(x=x), "time", "event").hazard_ratios_["x"] for x in standardised(values).T
        )
    )
    assert ours and np.allclose(ours.rows[:, 0], theirs, rtol=2e-3)
    gappy = np.where(np.random.default_rng(1).random(values.shape) < 0.05, np.nan, values)
    print(f"lifelines: {peer:.1f} s")
    for name, work in {
        "fits, with the check of proportional hazards": lambda: estimate(standardised(values), Null(outcomes)),
        "with calibrated p-values": lambda: associate(names, values, outcomes),
        "the same, each parameter with gaps of its own": lambda: associate(names, gappy, outcomes),
    }.items():
        print(f"{name}: {(own := seconds(work)):.2f} s, {peer / own:.0f} times as fast")


def any_finding(rng: Generator, **shape: float) -> bool:
    return any(row.found for row in associate(*cohort(rng, **shape), int(rng.integers(1 << 30))))


def planted_found(rng: Generator, **shape: float) -> bool:
    return any(
        row.found and row.parameter == "0" for row in associate(*cohort(rng, **shape), int(rng.integers(1 << 30)))
    )


def adaptive_then_confirmed(rng: Generator) -> bool:
    """Three cycles in which new parameters are noisy blends of the best so far; then the best ten are confirmed."""
    _, values, outcomes = cohort(rng, 300, 100)
    explored = np.arange(300) < 210
    for _ in range(3):
        rows = associate(list(map(str, range(values.shape[1]))), values[explored], outcomes.take(explored))[:10]
        best = values[:, [int(row.parameter) for row in rows]] * np.sign([np.log(row.effect) for row in rows])
        values = np.hstack([values, best @ (rng.random((10, 50)) < 0.4) + rng.lognormal(size=(300, 50))])
    results = tests(
        [row.parameter for row in rows],
        values[~explored][:, [int(row.parameter) for row in rows]],
        outcomes.take(~explored),
        0,
    )
    held = holm(np.array([row.p for row in results])) < 0.05
    return any(p and result.direction == row.direction for p, result, row in zip(held, results, rows, strict=True))


def errors(count: int) -> None:
    scenarios = {
        "null, small: 33 patients": partial(any_finding, n=33),
        "null, skewed: 150 patients, log-SD 1.5": partial(any_finding, n=150, skew=1.5),
        "null, confounded: 150 patients": partial(any_finding, n=150, confounding=0.8),
        "null, with an older batch: 200 patients": partial(any_finding, n=200, batch=0.25),
        "null, selected adaptively and then confirmed": adaptive_then_confirmed,
        "ratio 1.6, 130 events, normal": partial(planted_found, n=385, skew=0, ratio=1.6),
        "ratio 1.6, 130 events, log-normal": partial(planted_found, n=385, ratio=1.6),
    }
    for number, (name, scenario) in enumerate(scenarios.items()):
        share = np.mean([scenario(rng) for rng in np.random.default_rng(2027 + number).spawn(count)])
        print(f"{name}: {share:.1%} of {count}", flush=True)


if __name__ == "__main__":
    speed() if sys.argv[1] == "speed" else errors(int(sys.argv[2]) if sys.argv[2:] else 1000)

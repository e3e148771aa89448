"""What is judged without outcomes: nuisance flags, the front against the core, and the order of events."""

import numpy as np
import pytest
from scipy import stats

from cellwright.outcomes.contrasts import front_against_core
from cellwright.outcomes.nuisance import flags
from cellwright.outcomes.ordering import order_of_events


def test_site_area_and_gaps_are_flagged_and_noise_is_not():
    rng = np.random.default_rng(0)
    site, area, noise = rng.integers(0, 3, 90), rng.lognormal(size=90), rng.normal(size=(90, 4))
    values = noise + np.column_stack([site, 2 * np.log(area), np.where(np.arange(90) < 60, np.nan, 0), 0 * area])
    p, r = stats.kruskal(*(values[site == k, 0] for k in range(3))).pvalue, stats.spearmanr(values[:, 1], area)[0]
    assert flags(values, list(map(str, site)), {"tissue area": area}) == [
        [f"Differs by site (p = {p:.1g})."],
        [f"Tracks tissue area (ρ = {r:.2f})."],
        ["Undefined for 67% of patients."],
        [],
    ]


def test_the_front_is_compared_within_patients():
    core = np.column_stack([np.arange(9.0) * 100] * 2)
    front = core + np.column_stack([np.arange(1, 10), [1, -2, 3, -4, 5, -6, 7, -8, np.nan]])
    higher, same = front_against_core(["higher", "same"], front, core)
    assert (higher.p, higher.higher_at_front, same.n) == (pytest.approx(2 / 2**9), 9, 8) and same.q > 0.5


def test_nested_areas_are_ordered_and_a_merely_common_one_is_not():
    tumours = []
    for number, rng in enumerate(np.random.default_rng(0).spawn(60)):
        place = np.roll(np.arange(200), rng.integers(200))
        nested = [place < size for size in (140, 90, 40)]
        common = rng.random(200) < 0.95  # in the tumours that have it, it covers everything by chance
        tumours.append(np.column_stack([*nested, common]) * float(number < 25))
    ordering = order_of_events(["a", "b", "c", "common"], tumours)
    assert sorted(pair.events for pair in ordering.pairs) == [["a", "b"], ["a", "c"], ["b", "c"]]
    assert ordering.by_rule > 3 and {pair.tumours for pair in ordering.pairs} == {25}
    assert [(each.events, each.timing) for each in ordering.chains] == [
        (list("abc"), ["early", "intermediate", "late"])
    ]

"""A parameter cut in two: at a value stated beforehand, or at the best one, with the search paid for."""

import math
from dataclasses import dataclass

import numpy as np

from ..study.kernel import Array
from .adjustment import Null
from .association import FEWEST_EVENTS, estimate
from .endpoints import Outcomes, Survival
from .significance import Shuffling

SEARCHED = np.linspace(0.2, 0.8, 13)
SHUFFLES = 19_999


@dataclass(frozen=True)
class Cut:
    """The effect is the hazard ratio of those at or above the cut, against the rest. At a best cut it is flattered."""

    parameter: str
    endpoint: str
    cut: float
    chosen: str
    n_low: int
    n_high: int
    effect: float = math.nan
    ci_low: float = math.nan
    ci_high: float = math.nan
    p: float = math.nan
    p_wald: float = math.nan  # not corrected for a search


def cut(name: str, values: Array, outcomes: Outcomes, seed: int, stated: float | None = None) -> Cut | None:
    """None unless the endpoint is a time, with some events on record."""
    have = np.isfinite(values)
    values, outcomes = values[have], outcomes.take(have)
    if not isinstance(outcomes.endpoint, Survival) or outcomes.endpoint.events < FEWEST_EVENTS:
        return None
    options = np.unique(np.quantile(values, SEARCHED, method="higher")) if stated is None else np.array([stated])
    high, null = (values[:, None] >= options).astype(float), Null(outcomes)
    best, p = Shuffling(null, seed).best(high, SHUFFLES)
    count, chosen = int(high[:, best].sum()), "best" if stated is None else "stated"
    about = name, outcomes.endpoint.name, float(options[best]), chosen, len(values) - count, count
    if not 0 < count < len(values) or not (estimates := estimate(high[:, [best]], null)):
        return Cut(*about)
    effect, low, top, wald, _ = estimates.rows[0].tolist()
    return Cut(*about, effect, low, top, p, wald)

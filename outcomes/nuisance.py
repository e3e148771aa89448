"""Flags the parameters that track how the tissue was gathered. Nothing here sees an outcome."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import special

from ..study.kernel import Array
from .adjustment import centred
from .endpoints import LEVEL
from .significance import benjamini_hochberg

TRACKS_SITE = "Differs by site"
LARGEST_GAP_MADS = 2
FEWEST_AT_SITE = 5
MOST_CORRELATION = 0.5
MOST_MISSING = 0.5


def flags(values: Array, sites: Sequence[str | None], amounts: Mapping[str, Array]) -> list[list[str]]:
    """For each column. `amounts` are such as each patient's tissue area and number of cells."""
    found: list[list[str]] = [[] for _ in values.T]
    if len(set(sites) - {None}) > 1:
        known = np.array([site is not None for site in sites])
        codes = np.unique([site for site in sites if site], return_inverse=True)[1]
        p, gaps = np.array([_by_site(column[known], codes) for column in values.T]).reshape(-1, 2).T
        for i in np.flatnonzero((benjamini_hochberg(p) < LEVEL) | ((gaps > LARGEST_GAP_MADS) & (p < LEVEL))):
            found[i].append(f"{TRACKS_SITE} (p = {p[i]:.1g}).")
    for name, amount in amounts.items():
        r, p = np.array([_spearman(column, amount) for column in values.T]).reshape(-1, 2).T
        for i in np.flatnonzero((np.abs(r) > MOST_CORRELATION) & (benjamini_hochberg(p) < LEVEL)):
            found[i].append(f"Tracks {name} (ρ = {r[i]:.2f}).")
    missing = np.isnan(values).mean(axis=0)
    for i in np.flatnonzero(missing > MOST_MISSING):
        found[i].append(f"Undefined for {missing[i]:.0%} of patients.")
    return found


def ranks(values: Array) -> Array:
    """From 1, with ties sharing their mean rank."""
    _, place, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - (counts - 1) / 2)[place]


def _by_site(values: Array, codes: Array) -> tuple[float, float]:
    """Kruskal and Wallis's p, and the gap between the sites' medians in median absolute deviations."""
    values, codes = values[~np.isnan(values)], codes[~np.isnan(values)]
    sizes = np.bincount(codes)
    if np.count_nonzero(sizes) < 2 or not np.ptp(values):
        return np.nan, np.nan
    ranked = ranks(values)[:, None]
    statistic = (len(values) - 1) * (1 - centred(ranked, codes).var() / ranked.var())
    medians = [np.median(values[codes == site]) for site in np.flatnonzero(sizes >= FEWEST_AT_SITE)]
    spread = np.median(np.abs(values - np.median(values)))
    gap = float(np.ptp(medians) / spread) if medians and spread else np.nan
    return float(special.chdtrc(np.count_nonzero(sizes) - 1, max(statistic, 0))), gap


def _spearman(values: Array, amount: Array) -> tuple[float, float]:
    values, amount = values[~np.isnan(values)], amount[~np.isnan(values)]
    if len(values) < FEWEST_AT_SITE or not np.ptp(values) or not np.ptp(amount):
        return np.nan, np.nan
    r = float(np.corrcoef(ranks(values), ranks(amount))[0, 1])
    return r, float(special.betainc(len(values) / 2 - 1, 0.5, max(1 - r * r, 0)))

"""How near predicted means are to the true ones. Arrays have a row a condition, and what is undefined is NaN."""

import numpy as np
from scipy.spatial.distance import cdist

from ..study.kernel import Array

TOP = 20
STILL = 1e-5  # a predicted change that is all below this is the rounding of single precision


def measure(predicted: Array, truth: Array, control: Array, differing: Array) -> dict[str, Array]:
    """A row of NaN in `predicted` is a condition that has no prediction."""
    error, change, true_change = predicted - truth, predicted - control, truth - control
    change[np.abs(change).max(axis=1) < STILL] = 0
    every, top = np.ones_like(differing), np.zeros_like(differing)
    np.put_along_axis(top, np.argsort(-np.abs(true_change), axis=1, kind="stable")[:, :TOP], True, axis=1)
    recall, roc_auc, pr_auc = np.array(list(map(_detection, change, true_change, differing))).T
    scores = {
        "mse": _mean(error**2, every),
        "mae": _mean(np.abs(error), every),
        "pcc": pearson(predicted, truth),
        "r2": _r2(error, truth, every),
        "pearson_delta": pearson(change, true_change),
        "mse_top20": _mean(error**2, top),
        "mse_de": _mean(error**2, differing),
        "pcc_de": np.where(differing.sum(axis=1) > 2, pearson(predicted, truth, differing), np.nan),  # two give ±1
        "r2_de": _r2(error, truth, differing),
        "de_recall": recall,
        "roc_auc": roc_auc,
        "pr_auc": pr_auc,
        "discrimination_l1": _discrimination(change, true_change),
    }
    return {name: np.where(np.isnan(scores["mse"]), np.nan, values) for name, values in scores.items()}


def ceiling(halves: Array, control_halves: Array) -> dict[str, Array]:
    """How well half of a condition's cells agree with the other half, each against its own half of the controls.

    The mean of all the cells has a quarter of the squared error between halves, which no model can be expected to beat.
    """
    changes = halves - control_halves
    return {
        "mse": ((halves[:, 0] - halves[:, 1]) ** 2).mean(axis=1) / 4,
        "pearson_delta": pearson(changes[:, 0], changes[:, 1]),
    }


def pearson(a: Array, b: Array, among: Array | None = None) -> Array:
    among = np.ones(a.shape, bool) if among is None else among
    a, b = (each - _mean(each, among)[:, None] for each in (a, b))
    spreads = np.sqrt([_mean(a * a, among), _mean(b * b, among)])
    return _mean(a * b, among) / np.where((spreads > 1e-12).all(axis=0), spreads.prod(axis=0), np.nan)


def _mean(values: Array, among: Array) -> Array:
    counts = among.sum(axis=1)
    return (values * among).sum(axis=1) / np.where(counts, counts, np.nan)


def _r2(error: Array, truth: Array, among: Array) -> Array:
    variance = _mean((truth - _mean(truth, among)[:, None]) ** 2, among)
    return 1 - _mean(error**2, among) / np.where(variance > 1e-24, variance, np.nan)


def _detection(change: Array, true_change: Array, differing: Array) -> tuple[float, float, float]:
    """How well the size of the predicted change finds the n differing genes.

    The share that are among its n largest with the right sign, the area under the ROC curve, and the average precision.
    """
    found, others = differing.sum(), (~differing).sum()
    if not found or np.isnan(change[0]):
        return np.nan, np.nan, np.nan
    order = np.argsort(-np.abs(change), kind="stable")
    recall = (differing & (change * true_change > 0))[order[:found]].mean()
    called = np.append(np.flatnonzero(np.diff(np.abs(change)[order])) + 1, len(order))  # ties are called together
    hits = np.cumsum(differing[order])[called - 1]
    gained, false = np.diff(hits, prepend=0), np.diff(called - hits, prepend=0)
    roc_auc = (false * (hits - gained / 2)).sum() / (found * others) if others else np.nan
    return recall, roc_auc, (gained * hits / called).sum() / found


def _discrimination(change: Array, true_change: Array) -> Array:
    """1 − rank/N, where the rank is the number of true changes that are nearer by L1 than the condition's own."""
    alike: dict[bytes, list[int]] = {}
    for number, row in enumerate(change):
        alike.setdefault(row.astype(np.float32).tobytes(), []).append(number)
    scores = np.empty(len(change))
    for rows in alike.values():
        distances = cdist(change[rows[:1]], true_change, "cityblock")[0]
        scores[rows] = 1 - np.searchsorted(np.sort(distances), distances[rows]) / len(change)
    return scores

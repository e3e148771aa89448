"""The five blocks of a recipe put together, and shrunk towards a baseline as far as cross-validation says."""

from collections.abc import Callable
from dataclasses import dataclass

import anndata
import numpy as np
import pandas as pd

from ..naming import CONTROL, parts
from .averages import added, average, closest
from .encodings import OneHot
from .examples import Examples, Family, Inputs
from .linear import Linear
from .objectives import Balanced, Mse
from .preprocessing import Log, variance
from .task import COLUMNS, State, Task, tidy

BASELINES = ["linear", "control_mean", "perturbed_mean", "additive"]  # the first stays unless another is clearly better
SEEN, DESCRIBED, UNKNOWN = KINDS = ["seen targets", "described targets", "unknown targets"]


@dataclass(frozen=True)
class Model:
    """Predicts `control + baseline + weight × (family − baseline)`.

    Whole perturbations of the training file are held out in turn, to choose the baseline and the weight for each kind
    of request: one with a target that training has seen, one with a target that the encoding describes, and one with
    neither, whose weight is 0. A perturbation that was itself trained on has a weight of 1.
    """

    preprocessing: Log
    encoding: OneHot
    family: Family
    loss: Mse
    training: Balanced
    folds: int = 5  # 0 for no shrinking
    device: str | None = None  # None for a GPU if torch sees one

    def fit(self, task: Task, seed: int, between_fits: Callable[[], None] = lambda: None) -> State:
        rng = np.random.default_rng(seed)
        names = rng.permutation(np.unique(task.conditions["perturbation"].to_numpy(str)[task.perturbed]))
        folds = min(self.folds, len(names)) if len(names) > 2 else 0
        trials = []
        for fold in range(folds):
            between_fits()
            trials.append(self._trial(task, names[fold::folds].tolist(), rng))
        between_fits()
        var = task.var.rename_axis("_index").reset_index().astype(object)
        return self._fit(task, rng) | {
            "shrinkage": {kind: _shrinkage(kind, [row for rows in trials for row in rows]) for kind in KINDS},
            "trained": np.sort(names),
            "var": {name: var[name].where(var[name].notna(), "").to_numpy(str) for name in var},
        }

    def predict(self, state: State, requests: pd.DataFrame) -> anndata.AnnData:
        """A row for each request. Its `obs` gains the `baseline`, the `model_weight` and a `note`."""
        conditions = tidy(requests)
        names = conditions["perturbation"]
        inputs = self.encoding.inputs(state["encoding"], conditions)
        chosen = [state["shrinkage"][kind] for kind in _kinds(inputs)]
        baseline = np.where(names == CONTROL, "control_mean", [str(choice["baseline"]) for choice in chosen])
        weight = np.where(names.isin(state["trained"]), 1, [float(choice["weight"]) for choice in chosen])

        family, baselines = self._changes(state, conditions)
        anchor = sum(changes * (baseline == name)[:, None] for name, changes in baselines.items())
        means = closest(state["control"], conditions) + anchor + weight[:, None] * (family - anchor)
        notes = [self._note(*row) for row in zip(names, _encoded(inputs), baseline, weight, strict=True)]
        obs = requests.assign(baseline=baseline, model_weight=weight, note=notes)
        var = pd.DataFrame(state["var"]).set_index("_index").rename_axis(None)
        means = np.maximum(means, state["floor"]).astype(np.float32)
        return anndata.AnnData(means, obs=obs.set_axis(np.arange(len(obs)).astype(str)), var=var)

    def _fit(self, task: Task, rng: np.random.Generator, most_members: int | None = None) -> State:
        conditions, perturbed, ones = task.conditions, task.perturbed, np.ones(task.perturbed.sum())
        control = average(conditions.iloc[~perturbed], task.means[~perturbed], task.counts[~perturbed], COLUMNS[1:3])
        levels = closest(control, conditions)
        changes = task.means - levels
        return {
            "control": control,
            "floor": 0.0 if task.means.min() >= 0 else -np.inf,
            "perturbed_mean": average(conditions.iloc[perturbed], changes[perturbed], ones, COLUMNS[1:]),
            "additive": average(conditions.iloc[perturbed], changes[perturbed], ones, COLUMNS),
            "linear": PLAIN._fit_family(task, levels, rng),
            **self._fit_family(task, levels, rng, most_members),
        }

    def _fit_family(self, task: Task, levels: np.ndarray, rng: np.random.Generator, most: int | None = None) -> State:
        space, encoding = self.preprocessing.fit(task), self.encoding.fit(task, task.means - levels)
        left = task.means - levels - self.encoding.direct(encoding, task.conditions)
        changes, levels, residuals = (
            self.preprocessing.apply(space, values) for values in (left, levels - levels.mean(0), task.residuals)
        )
        shared = {
            "inputs": self.encoding.inputs(encoding, task.conditions),
            "cells": float(np.median(task.counts)),
            "condition": task.condition,
            "noise": variance(residuals),
            "loss": self.loss,
            "device": self.device,
        }
        members = [
            self.family.fit(
                Examples(changes=changes, levels=levels, weights=weights, residuals=residuals, **shared), rng
            )
            for weights in self.training.members(task.counts, rng)[:most]
        ]
        return {
            "preprocessing": space,
            "encoding": encoding,
            "members": {str(number): member for number, member in enumerate(members)},
            "dropped": (left - self.preprocessing.restore(space, changes))[task.perturbed].mean(0),
        }

    def _family(self, state: State, conditions: pd.DataFrame) -> np.ndarray:
        inputs = self.encoding.inputs(state["encoding"], conditions)
        changes = np.mean([self.family.predict(member, inputs) for member in state["members"].values()], axis=0)
        restored = self.preprocessing.restore(state["preprocessing"], changes) + state["dropped"]
        return restored + self.encoding.direct(state["encoding"], conditions)

    def _changes(self, state: State, conditions: pd.DataFrame) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """From control, by the family and by each baseline."""
        family = self._family(state, conditions)
        return family, {
            "linear": PLAIN._family(state["linear"], conditions),
            "control_mean": np.zeros_like(family),
            "perturbed_mean": closest(state["perturbed_mean"], conditions),
            "additive": added(state["additive"], conditions),
        }

    def _trial(self, task: Task, held: list[str], rng: np.random.Generator) -> list[tuple[str, np.ndarray]]:
        """For each held-out perturbation, its kind and the mean products of the misses: the baselines', then ours."""
        state = self._fit(task.without(held), rng, most_members=1)
        out = task.conditions["perturbation"].isin(held).to_numpy()
        conditions = task.conditions.iloc[out]
        family, baselines = self._changes(state, conditions)
        truth = task.means[out] - closest(state["control"], conditions)
        misses = np.stack([*(baselines[name] - truth for name in BASELINES), family - truth], axis=1)
        products = misses @ misses.transpose(0, 2, 1) / truth.shape[1]
        kinds = _kinds(self.encoding.inputs(state["encoding"], conditions))
        groups = conditions.groupby("perturbation").indices.values()
        return [(kinds[rows[0]], products[rows].mean(0)) for rows in groups]

    def _note(self, name: str, encoded: np.ndarray, baseline: str, weight: float) -> str:
        if not (lost := [target for slot, target in enumerate(parts(name)) if not encoded[slot]]):
            return ""
        used = "Counted as an average target." if weight else f"Predicted by the {baseline} baseline."
        used += f" The {baseline} baseline has {1 - weight:.0%} of the weight." * bool(0 < weight < 0.995)
        return f"No encoding for {', '.join(lost)}: {self.encoding.lacking}. {used}"


PLAIN = Model(Log(), OneHot(), Linear(), Mse(), Balanced())


def _encoded(inputs: Inputs) -> np.ndarray:
    return (inputs.target >= 0) | inputs.described.any(2)


def _kinds(inputs: Inputs) -> list[str]:
    return np.select([(inputs.target >= 0).any(1), _encoded(inputs).any(1)], [SEEN, DESCRIBED], UNKNOWN).tolist()


def _shrinkage(kind: str, trials: list[tuple[str, np.ndarray]]) -> State:
    """The baseline and the family's weight for one kind of request, with the errors that they were chosen on."""
    products = np.array([products for found, products in trials if found == kind])
    if not len(products):
        weight = 0.0 if kind == UNKNOWN else 0.5 if trials else 1.0
        return {"baseline": BASELINES[0], "weight": weight, "held_out": 0}
    errors = products.diagonal(axis1=1, axis2=2)
    excess = errors[:, :-1] - errors[:, :1]
    best = int(np.argmin(excess.mean(0) + 2 * excess.std(0) / len(errors) ** 0.5)) if len(errors) > 2 else 0
    # The least-squares weight, with one more perturbation that votes for a half.
    gain = errors[:, best] - products[:, best, -1]
    distance = gain + errors[:, -1] - products[:, best, -1]
    alike = distance.sum() <= 1e-9 * errors[:, best].sum()
    weight = 1.0 if alike else (gain.sum() + distance.mean() / 2) / (distance.sum() + distance.mean())
    return {
        "baseline": BASELINES[best],
        "weight": 0.0 if kind == UNKNOWN else float(np.clip(weight, 0, 1)),
        "held_out": len(errors),
        "baseline_mse": float(errors[:, best].mean()),
        "family_mse": float(errors[:, -1].mean()),
    }

"""A network for the ways in which combinations depart from an additive base."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .examples import Examples, Inputs
from .linear import Linear
from .networks import layers, optimise, through
from .task import State

MOST_VALUES = 1_000_000  # pairs of a combination and a feature to learn from


@dataclass(frozen=True)
class Interaction:
    """One network, shared by all features, corrects the sum of a combination's parts from what each part does alone.

    It can learn saturation, synergy and dominance. It is trained on combinations that the base was fitted without,
    as new ones will be. With fewer than two combinations to learn from, the base is all there is.
    """

    hidden: int = 16
    batch: int = 1024
    steps: int = 200

    def fit(self, examples: Examples, rng: np.random.Generator) -> State:
        state: State = {"base": Linear().fit(examples, rng)}
        combinations = np.flatnonzero(examples.inputs.parts > 1)
        combinations = rng.permutation(combinations)[: max(MOST_VALUES // len(examples.noise), 2)]
        # All doses, times and cell types of a combination are left out together.
        group = np.unique(examples.inputs.target, axis=0, return_inverse=True)[1].ravel()
        if len(groups := np.unique(group[combinations])) < 2:
            return state
        rows, sums, clues = [], [], []
        for fold in np.array_split(rng.permutation(groups), min(5, len(groups))):
            out = np.isin(group, fold)
            rows.append(combinations[out[combinations]])
            total, clue = _clues(Linear().fit(examples.only(~out), rng), examples.inputs[rows[-1]])
            sums.append(total)
            clues.append(clue)
        rows, clues = np.concatenate(rows), np.concatenate(clues)
        misses = examples.changes[rows] - np.concatenate(sums)
        scale = (misses**2).mean() ** 0.5 + 1e-8
        data = {"clues": clues / scale, "misses": misses / scale, "changes": examples.changes[rows]}
        chances = examples.weights[rows] / examples.weights[rows].sum()

        def loss(weights: State, data: State) -> Any:
            drawn = rng.choice(len(rows), self.batch, p=chances), rng.integers(misses.shape[1], size=self.batch)
            errors = _correction(weights, data["clues"][drawn]) - data["misses"][drawn]
            return (examples.loss.weigh(errors.detach(), data["changes"][drawn]) * errors**2).mean()

        start = layers("network", [clues.shape[-1], self.hidden, 1], rng, last=0)
        return state | {"scale": scale} | optimise(start, data, loss, self.steps, examples.device)

    def predict(self, state: State, inputs: Inputs) -> np.ndarray:
        total, clues = _clues(state["base"], inputs)
        if "scale" in state:
            for row in np.flatnonzero(inputs.parts > 1):
                total[row] += _correction(state, clues[row] / state["scale"]) * state["scale"]
        return total


def _clues(base: State, inputs: Inputs) -> tuple[np.ndarray, np.ndarray]:
    """The base's prediction, and for each feature that beside the highest and the lowest of the parts alone."""
    total = Linear().predict(base, inputs)
    parts = np.stack([Linear().predict(base, inputs.alone(slot)) for slot in range(inputs.filled.shape[1])])
    parts = np.where(inputs.filled.T[..., None], parts, parts[0])
    return total, np.stack([total, parts.max(0), parts.min(0)], axis=-1, dtype=np.float32)


def _correction(weights: State, clues: Any) -> Any:
    return through(weights, "network", clues)[..., 0]

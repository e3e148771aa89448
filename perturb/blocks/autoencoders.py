"""Autoencoders of single cells. Both predict by moving cells in the latent space and averaging what is decoded."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .examples import Examples, Inputs
from .linear import Linear
from .networks import layers, optimise, through
from .preprocessing import variance
from .task import State

DECODED = 64  # cells whose decoded change is averaged


@dataclass(frozen=True)
class _Autoencoder:
    latent: int = 32
    hidden: int = 64
    batch: int = 128
    steps: int | None = None  # unset, from 200 to 2,000 by the number of conditions

    def _train(self, examples: Examples, rng: np.random.Generator, start: State, data: State) -> State:
        features, scale = len(examples.noise), examples.noise.mean() ** 0.5
        start = start | layers("encoder", [features, self.hidden, self.latent], rng)
        start |= layers("decoder", [self.latent, self.hidden, features], rng, last=0.1)
        data = data | {name: getattr(examples, name) / scale for name in ("changes", "levels", "residuals")}
        steps = self.steps or int(np.clip(4 * len(examples.changes), 200, 2000))
        chances = (examples.weights / np.bincount(examples.condition, minlength=len(examples.weights)).clip(min=1))[
            examples.condition
        ]
        batches = iter(rng.choice(len(chances), (steps, self.batch), p=chances / chances.sum()))

        def loss(weights: State, data: State) -> Any:
            rows = examples.condition[drawn := next(batches)]
            residuals, changes = data["residuals"][drawn], data["changes"][rows]
            cells = data["levels"][rows] + changes + residuals
            errors = through(weights, "decoder", self._latent(weights, data, rows, cells, residuals)) - cells
            return (examples.loss.weigh(errors.detach(), changes) * errors**2).mean()

        return optimise(start, data, loss, steps, examples.device) | {"scale": scale}

    def _latent(self, weights: State, data: State, rows: np.ndarray, cells: Any, residuals: Any) -> Any:
        return through(weights, "encoder", cells)

    def _decode(self, state: State, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """The mean change when the stored cells are moved from one latent offset to another, a row each."""
        moved = sum(
            through(state, "decoder", cell + after) - through(state, "decoder", cell + before)
            for cell in state["cells"]
        )
        return moved * state["scale"] / len(state["cells"])


class LatentShift(_Autoencoder):
    """After scGen (Lotfollahi et al. 2019). The shift of each condition's cells from control is regressed on its
    inputs by `Linear`, so that new combinations and described targets have a shift too."""

    def fit(self, examples: Examples, rng: np.random.Generator) -> State:
        state = self._train(examples, rng, {}, {})
        sample = examples.residuals[rng.integers(len(examples.residuals), size=DECODED)]

        def encode(values: np.ndarray) -> np.ndarray:
            return through(state, "encoder", values / state["scale"])

        # The same residuals go with every mean, so that a shift is a change of condition and not of sample.
        before, after = (
            np.mean([encode(means + residual) for residual in sample[:16]], axis=0)
            for means in (examples.levels, examples.levels + examples.changes)
        )
        cells, types = encode(sample), examples.inputs.cell_type
        shifts = replace(examples, changes=after - before, noise=variance(cells))
        offsets = types.T @ (before - cells[:16].mean(0)) / types.sum(0)[:, None]
        return state | {"cells": cells, "cell_types": offsets, "shifts": Linear().fit(shifts, rng)}

    def predict(self, state: State, inputs: Inputs) -> np.ndarray:
        before = inputs.cell_type @ state["cell_types"]
        return self._decode(state, before, before + Linear().predict(state["shifts"], inputs))


class Compositional(_Autoencoder):
    """After CPA (Lotfollahi et al. 2023). A cell is its basal state + its cell type and time + its targets, which a
    learnt curve scales by dose and time. The encoder sees a cell less its condition's mean, and so needs no adversary
    to keep the condition out of the basal state."""

    def fit(self, examples: Examples, rng: np.random.Generator) -> State:
        data = _design(examples.inputs)
        start = {f"{name}_vectors": np.zeros((data[name].shape[1], self.latent)) for name in ("targets", "context")}
        state = self._train(examples, rng, start | layers("response", [2, 16, self.latent], rng, last=0), data)
        sample = examples.residuals[rng.integers(len(examples.residuals), size=DECODED)]
        return state | {"cells": through(state, "encoder", sample / state["scale"])}

    def predict(self, state: State, inputs: Inputs) -> np.ndarray:
        context, shift = _offsets(state, _design(inputs), slice(None))
        return self._decode(state, context, context + shift)

    def _latent(self, weights: State, data: State, rows: np.ndarray, cells: Any, residuals: Any) -> Any:
        return through(weights, "encoder", residuals) + sum(_offsets(weights, data, rows))


def _design(inputs: Inputs) -> State:
    return {
        "targets": np.column_stack([inputs.multi_hot(), inputs.described.sum(1), inputs.parts]),
        "context": np.column_stack([inputs.cell_type, inputs.time - 1]),
        "exposure": np.column_stack([inputs.dose - 1, inputs.time - 1]),
    }


def _offsets(weights: State, data: State, rows: Any) -> tuple[Any, Any]:
    """In the latent space: where a condition's control lies, and how far its targets move it."""
    response = 1 + through(weights, "response", data["exposure"][rows])
    shift = data["targets"][rows] @ weights["targets_vectors"]
    return data["context"][rows] @ weights["context_vectors"], shift * response

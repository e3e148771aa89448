"""Ridge regression in its dual form, with a penalty for each feature that is learnt from the data."""

from dataclasses import replace

import numpy as np

from .examples import Examples, Inputs
from .objectives import Mse
from .task import State

SIGNALS = np.geomspace(0.01, 1e4, 19)  # a target's variance, in units of the sampling variance of a condition's mean
MISFITS = np.geomspace(1, 1e3, 13)  # the variance that is left over, in the same units


class Linear:
    """The change is linear in the targets, their vectors, and the products of both with dose, time and cell type.

    A feature's penalty is averaged over a grid by its marginal likelihood, under a prior that all features share. So
    features that respond to nothing are flattened, and those that respond strongly are hardly shrunk.
    """

    def fit(self, examples: Examples, rng: np.random.Generator) -> State:
        inputs, changes, weights = examples.inputs, examples.changes, examples.weights / examples.weights.sum()
        root = np.sqrt(examples.weights)[:, None]
        kernel = _kernel(inputs, inputs)
        average = weights @ kernel
        centred = kernel - average - average[:, None] + average @ weights  # which leaves the intercept unpenalised
        sizes, axes = np.linalg.eigh(root * centred * root.T)
        sizes, axes = sizes.clip(min=0)[:, None], (root * axes).astype(np.float32)
        scores = axes.T @ (changes - weights @ changes)
        gains = _gains(sizes, scores**2 * examples.cells / examples.noise)

        wanted, dual = changes, axes @ (gains * scores)
        for _ in range(0 if type(examples.loss) is Mse else 10):  # other losses, by majorisation
            fitted = weights @ wanted + centred @ dual
            wanted = fitted + examples.loss.weigh(changes - fitted, changes) * (changes - fitted)
            dual = axes @ (gains * (axes.T @ (wanted - weights @ wanted)))
        dual = dual - np.outer(weights, dual.sum(0))
        return vars(inputs) | {"dual": dual.astype(np.float32), "intercept": weights @ wanted - average @ dual}

    def predict(self, state: State, inputs: Inputs) -> np.ndarray:
        trained = Inputs(**{name: state[name] for name in vars(inputs)})
        return state["intercept"] + _kernel(inputs, trained) @ state["dual"]


class LowRank:
    """`Linear` on a few programmes: the singular vectors of the changes that stand above sampling noise."""

    def __init__(self, most: int = 20) -> None:
        self.most = most

    def fit(self, examples: Examples, rng: np.random.Generator) -> State:
        changes = examples.changes
        mean = changes.mean(0)
        _, sizes, axes = np.linalg.svd((changes - mean) * np.sqrt(examples.weights)[:, None], full_matrices=False)
        noise = axes**2 @ examples.noise
        edge = (examples.noise.sum() ** 0.5 + (len(changes) * examples.noise.mean()) ** 0.5) / examples.cells**0.5
        rank = int(np.clip((sizes > edge).sum(), 1, self.most))
        scores = replace(examples, changes=(changes - mean) @ axes[:rank].T, noise=noise[:rank])
        return {"mean": mean, "programmes": axes[:rank], "linear": Linear().fit(scores, rng)}

    def predict(self, state: State, inputs: Inputs) -> np.ndarray:
        return state["mean"] + Linear().predict(state["linear"], inputs) @ state["programmes"]


def _kernel(these: Inputs, those: Inputs) -> np.ndarray:
    own = these.multi_hot() @ those.multi_hot().T + these.described.sum(1) @ those.described.sum(1).T
    shared = np.outer(these.parts > 0, those.parts > 0) + 0.03 * np.outer(these.parts, those.parts)
    dose, time = 1 + np.outer(these.dose - 1, those.dose - 1), 1 + np.outer(these.time - 1, those.time - 1)
    cell_type = 0.75 + 0.25 * these.cell_type @ those.cell_type.T
    return (own + shared) * dose * time * cell_type


def _gains(sizes: np.ndarray, power: np.ndarray) -> np.ndarray:
    """The posterior mean of 1 / (size + penalty), for each of the kernel's axes and each feature."""
    signal, misfit = (grid.ravel() for grid in np.meshgrid(SIGNALS, MISFITS))
    variances = sizes * signal + misfit
    evidence = -0.5 * (power.T @ (1 / variances) + np.log(variances).sum(0))
    likelihood = np.exp(evidence - evidence.max(1, keepdims=True))
    posterior = likelihood / likelihood.sum(1, keepdims=True)
    for _ in range(20):  # expectation-maximisation of the shared prior
        posterior = likelihood * (posterior.sum(0) + 1 / len(signal))
        posterior /= posterior.sum(1, keepdims=True)
    return (signal / variances) @ posterior.T

"""What a fit minimises: the loss on each value, and the weight of each condition."""

from typing import Any

import numpy as np

TINY = 1e-12


class Mse:
    """Squared error. Other losses are weights on it, between 0 and 2, which are held fixed within a step."""

    def weigh(self, errors: Any, changes: Any) -> Any:
        """Takes NumPy arrays or torch tensors: the misses, and the true changes of their conditions."""
        return 1.0


class Huber(Mse):
    """Squared error up to twice the root mean square miss, and linear beyond."""

    def weigh(self, errors: Any, changes: Any) -> Any:
        return (2 * (errors**2).mean() ** 0.5 / (abs(errors) + TINY)).clip(max=1)


class DeWeighted(Mse):
    """Squared error that counts up to three times as much where the change from control is large."""

    def weigh(self, errors: Any, changes: Any) -> Any:
        return 0.5 + changes**2 / (changes**2 + (changes**2).mean() + TINY)


class Balanced:
    def members(self, counts: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
        """For each fit that is to be averaged, the weights of the conditions."""
        return [np.ones(len(counts))]


class CellWeighted(Balanced):
    def members(self, counts: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
        return [counts / np.median(counts)]


class Ensemble(Balanced):
    """A Bayesian bootstrap, tempered so that no condition is all but dropped."""

    def __init__(self, size: int = 3) -> None:
        self.size = size

    def members(self, counts: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
        return list(rng.gamma(8, 1 / 8, (self.size, len(counts))))

"""Linear maps of the features into the space in which a family is fitted, and back."""

import numpy as np

from .task import State, Task


class Log:
    """The log-normalised values as they are."""

    def fit(self, task: Task) -> State:
        return {}

    def apply(self, state: State, values: np.ndarray) -> np.ndarray:
        return values

    def restore(self, state: State, values: np.ndarray) -> np.ndarray:
        return values


class Standardised(Log):
    """Each feature in standard deviations of the training cells."""

    def fit(self, task: Task) -> State:
        return {"spread": np.sqrt(variance(task.residuals + task.means[task.condition]))}

    def apply(self, state: State, values: np.ndarray) -> np.ndarray:
        return values / state["spread"]

    def restore(self, state: State, values: np.ndarray) -> np.ndarray:
        return values * state["spread"]


class Pca(Log):
    """Scores on the leading principal components of the training cells."""

    def __init__(self, components: int = 50) -> None:
        self.components = components

    def fit(self, task: Task) -> State:
        return {"axes": principal(task.residuals + task.means[task.condition], self.components)[1]}

    def apply(self, state: State, values: np.ndarray) -> np.ndarray:
        return values @ state["axes"].T

    def restore(self, state: State, values: np.ndarray) -> np.ndarray:
        return values @ state["axes"]


def variance(values: np.ndarray) -> np.ndarray:
    """Of each column, kept away from zero so that it can be divided by."""
    variances = values.var(0)
    return np.maximum(variances, 0.01 * variances.mean() + 1e-8)


def principal(values: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """The standard deviations along the leading principal axes, and the axes as rows."""
    from sklearn.utils.extmath import randomized_svd

    _, sizes, axes = randomized_svd(values - values.mean(0), min(most, *values.shape), random_state=0)
    return sizes / len(values) ** 0.5, axes

"""Conditions as numbers. Every encoding knows the training targets by name; two also describe targets not seen."""

import re

import numpy as np
import pandas as pd

from ..naming import parts
from .examples import Inputs
from .preprocessing import principal, variance
from .task import State, Task


class OneHot:
    """Each target is a category of its own."""

    lacking = "not in the training data"  # why a target may have no encoding

    def describe(self, task: Task) -> State:
        """`vectors`, and for each of the `names` that has one, its `rows` there."""
        return _table({}, np.zeros((0, 0)))

    def fit(self, task: Task, changes: np.ndarray) -> State:
        conditions = task.conditions
        positive = {name: conditions[name].to_numpy()[conditions[name] > 0] for name in ("dose", "time")}
        return self.describe(task) | {
            "targets": np.array(sorted({t for name in conditions["perturbation"] for t in parts(name)}), str),
            "cell_types": np.unique(conditions["cell_type"].to_numpy(str)),
            **{name: np.median(values) if len(values) else np.nan for name, values in positive.items()},
        }

    def inputs(self, state: State, conditions: pd.DataFrame) -> Inputs:
        filled, target, rows = _slots(state, conditions)
        vectors = np.vstack([state["vectors"], np.zeros((1, state["vectors"].shape[1]))], dtype=np.float32)
        dose, time = (
            np.nan_to_num(np.log2(1 + conditions[name].to_numpy().clip(min=0) / state[name]), nan=1)
            for name in ("dose", "time")
        )
        cell_type = conditions["cell_type"].to_numpy(str)[:, None] == state["cell_types"]
        return Inputs(filled, target, vectors[rows], dose, time, cell_type.astype(np.float32), len(state["targets"]))

    def direct(self, state: State, conditions: pd.DataFrame) -> np.ndarray | float:
        """The part of the change that follows from the encoding itself. The family is fitted to the rest."""
        return 0.0


class Coexpression(OneHot):
    """A measured target is described by its gene's correlations with all genes, between cells of one condition.

    Two slopes, shared by all targets, also move the target's own gene and the genes that vary with it.
    """

    lacking = "neither in the training data nor a measured feature"

    def __init__(self, dimensions: int = 16) -> None:
        self.dimensions = dimensions

    def describe(self, task: Task) -> State:
        spread = np.sqrt(variance(task.residuals))
        sizes, axes = principal(task.residuals / spread, self.dimensions)
        loadings = axes.T * sizes  # their inner products approximate the correlations
        rows = {name: row for row, names in enumerate(_synonyms(task.var)) for name in names}
        return _table(rows, loadings) | {"loadings": loadings, "spread": spread}

    def fit(self, task: Task, changes: np.ndarray) -> State:
        state = super().fit(task, changes)
        own = changes[task.perturbed] - changes[task.perturbed].mean(0)
        patterns = self._patterns(state, task.conditions.iloc[task.perturbed])
        slopes = [(pattern * own).sum() / max((pattern**2).sum(), 1e-12) for pattern in patterns]
        return state | {"slopes": np.array(slopes)}

    def direct(self, state: State, conditions: pd.DataFrame) -> np.ndarray:
        itself, others = self._patterns(state, conditions)
        return state["slopes"][0] * itself + state["slopes"][1] * others

    def _patterns(self, state: State, conditions: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        loadings, spread = state["loadings"], state["spread"]
        marks = np.zeros((len(conditions), len(spread) + 1), np.float32)
        np.put_along_axis(marks, _slots(state, conditions)[2], 1, axis=1)
        marks = marks[:, :-1]
        return marks * spread, (1 - marks) * (marks @ loadings @ loadings.T) * spread


class Embedding(OneHot):
    """A target is described by its row in the user's table, under any name that `var` has for its gene."""

    lacking = "neither in the training data nor in an embedding table"

    def __init__(self, dimensions: int = 64) -> None:
        self.dimensions = dimensions

    def describe(self, task: Task) -> State:
        if task.embedding is None:
            return super().describe(task)
        rows = {_key(name): row for row, name in enumerate(task.embedding.index)}
        for names in _synonyms(task.var):
            if found := [rows[name] for name in names if name in rows]:
                rows.update({name: found[0] for name in names if name not in rows})
        vectors = task.embedding.to_numpy(np.float32)
        vectors = vectors - vectors.mean(0)
        if vectors.shape[1] > self.dimensions:
            vectors = vectors @ principal(vectors, self.dimensions)[1].T
        return _table(rows, vectors)


def _key(name: str) -> str:
    """Case and the version of an Ensembl id make no difference."""
    return re.sub(r"^(ens[a-z]*\d+)\.\d+$", r"\1", str(name).strip().casefold())


def _synonyms(var: pd.DataFrame) -> list[list[str]]:
    columns = [var.index, *(var[name] for name in ("symbol", "ensembl") if name in var)]
    return [[_key(name) for name in names if isinstance(name, str) and name] for names in zip(*columns, strict=True)]


def _table(rows: dict[str, int], vectors: np.ndarray) -> State:
    """Vectors are scaled to a mean square length of 1, which is that of a one-hot target."""
    length = ((vectors**2).sum() / max(len(vectors), 1)) ** 0.5
    return {
        "names": np.array([*rows], str),
        "rows": np.array([*rows.values()], int),
        "vectors": vectors / (length or 1),
    }


def _slots(state: State, conditions: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Conditions × slots: whether there is a target, its number among the training targets, and its vector's row."""
    rows = dict(zip(state["names"].tolist(), state["rows"].tolist(), strict=True))
    numbers = {name: number for number, name in enumerate(state["targets"].tolist())}
    targets = [parts(name) for name in conditions["perturbation"]]
    slots = np.full((len(targets), max([1, *map(len, targets)]), 3), [0, -1, -1])
    for condition, names in zip(slots, targets, strict=True):
        for slot, name in enumerate(names):
            condition[slot] = 1, numbers.get(name, -1), rows.get(_key(name), -1)
    return slots[..., 0] > 0, slots[..., 1], slots[..., 2]

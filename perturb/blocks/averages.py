"""Means of the training conditions that are most like a request: its control, and the baselines that need no fit."""

import numpy as np
import pandas as pd

from ..naming import parts
from .task import COLUMNS, State


def average(conditions: pd.DataFrame, values: np.ndarray, weights: np.ndarray, columns: list[str]) -> State:
    """Means overall, by the first column, by the first two and so on. A column that never varies is passed over."""
    columns = [name for name in columns if name == "perturbation" or conditions[name].nunique(dropna=False) > 1]
    rows: dict[str, list[int]] = {}
    for row, keys in enumerate(_keys(conditions, columns)):
        for key in keys:
            rows.setdefault(key, []).append(row)
    means = [weights[members] @ values[members] / weights[members].sum() for members in rows.values()]
    return {"columns": np.array(columns, str), "keys": np.array([*rows], str), "means": np.array(means, np.float32)}


def closest(state: State, conditions: pd.DataFrame) -> np.ndarray:
    """For each condition, the mean that agrees with it in the most leading columns."""
    rows = {key: row for row, key in enumerate(state["keys"].tolist())}
    keys = _keys(conditions, state["columns"].tolist())
    return state["means"][[next(rows[key] for key in options if key in rows) for options in keys]]


def added(state: State, conditions: pd.DataFrame) -> np.ndarray:
    """The sum of the targets' own changes, with the overall mean for a target that was never tried alone."""
    alone = conditions[COLUMNS].assign(perturbation=conditions["perturbation"].map(parts))
    alone = alone.reset_index(drop=True).explode("perturbation").dropna(subset="perturbation")
    total = np.zeros((len(conditions), state["means"].shape[1]))
    np.add.at(total, alone.index.to_numpy(), closest(state, alone))
    return total


def _keys(conditions: pd.DataFrame, columns: list[str]) -> list[list[str]]:
    rows = conditions[columns].to_numpy(object).tolist()
    return [[repr(row[:length]) for length in range(len(columns), -1, -1)] for row in rows]

"""What a model family is given, and what it must offer."""

from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np

from .objectives import Mse
from .task import State


@dataclass(frozen=True)
class Inputs:
    """Conditions as numbers. A condition has a slot for each of its targets, and the control has none filled."""

    filled: np.ndarray  # conditions × slots
    target: np.ndarray  # conditions × slots: the target's number among the training targets, else -1
    described: np.ndarray  # conditions × slots × dimensions: the encoding's vector, else zeros
    dose: np.ndarray  # on a log scale on which none is 0 and the training median is 1; 1 if not given
    time: np.ndarray  # likewise
    cell_type: np.ndarray  # conditions × the training cell types, one-hot
    known: int  # how many training targets there are

    def __len__(self) -> int:
        return len(self.filled)

    def __getitem__(self, rows: np.ndarray) -> Self:
        return replace(self, **{name: value[rows] for name, value in vars(self).items() if name != "known"})

    @property
    def parts(self) -> np.ndarray:
        return self.filled.sum(1)

    def multi_hot(self) -> np.ndarray:
        """Conditions × training targets."""
        marks = np.zeros((len(self), self.known + 1), np.float32)
        np.put_along_axis(marks, self.target, 1, axis=1)
        return marks[:, :-1]

    def alone(self, slot: int) -> Self:
        """The same conditions with only the target in one slot."""
        slots = {name: getattr(self, name)[:, [slot]] for name in ("filled", "target", "described")}
        return replace(self, **slots)


@dataclass(frozen=True)
class Examples:
    """The training conditions, controls included, after preprocessing. A cell is `level + change + residual`."""

    inputs: Inputs
    changes: np.ndarray  # conditions × features: the mean, less that of the matching control. This is to be predicted
    levels: np.ndarray  # conditions × features: the matching control's mean, centred
    weights: np.ndarray  # of the conditions, around 1
    cells: float  # in a condition of weight 1
    residuals: np.ndarray  # sampled cells × features
    condition: np.ndarray  # the row of each sampled cell
    noise: np.ndarray  # each feature's variance between the cells of a condition; positive
    loss: Mse
    device: str | None  # None for a GPU if torch sees one

    def only(self, rows: np.ndarray) -> Self:
        """The marked conditions, without their cells."""
        kept = {name: getattr(self, name)[rows] for name in ("inputs", "changes", "levels", "weights")}
        return replace(self, **kept, residuals=self.residuals[:0], condition=self.condition[:0])


class Family(Protocol):
    def fit(self, examples: Examples, rng: np.random.Generator) -> State: ...

    def predict(self, state: State, inputs: Inputs) -> np.ndarray:
        """The change from control: conditions × features."""
        ...

"""The parts that recipes, and scripts that extend them, are built from. Torch is imported only to train a network.

A block holds settings and nothing else. Its `fit` returns a `State`, which its other methods are given back, so a
model is saved as plain arrays.
"""

from .autoencoders import Compositional, LatentShift
from .command import load, main, save
from .encodings import Coexpression, Embedding, OneHot
from .examples import Examples, Family, Inputs
from .interaction import Interaction
from .linear import Linear, LowRank
from .model import Model
from .networks import layers, optimise, through
from .objectives import Balanced, CellWeighted, DeWeighted, Ensemble, Huber, Mse
from .preprocessing import Log, Pca, Standardised
from .task import State, Task, read_requests

__all__ = [
    "Balanced",
    "CellWeighted",
    "Coexpression",
    "Compositional",
    "DeWeighted",
    "Embedding",
    "Ensemble",
    "Examples",
    "Family",
    "Huber",
    "Inputs",
    "Interaction",
    "LatentShift",
    "Linear",
    "Log",
    "LowRank",
    "Model",
    "Mse",
    "OneHot",
    "Pca",
    "Standardised",
    "State",
    "Task",
    "layers",
    "load",
    "main",
    "optimise",
    "read_requests",
    "save",
    "through",
]

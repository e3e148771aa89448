"""Small networks as dictionaries of arrays. Torch trains them, and NumPy alone runs them."""

import os
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from .task import State


def layers(name: str, widths: list[int], rng: np.random.Generator, last: float = 1.0) -> State:
    """Starting weights for `through`. `last` scales those of the output layer."""
    weights: State = {}
    for depth, (rows, columns) in enumerate(pairwise(widths)):
        scale = (last if depth == len(widths) - 2 else 1) / rows**0.5
        weights |= {f"{name}{depth}": rng.normal(0, scale, (rows, columns)), f"{name}{depth}_bias": np.zeros(columns)}
    return weights


def through(weights: State, name: str, values: Any) -> Any:
    """Linear layers with a leaky rectifier between them, on arrays or tensors."""
    depth = 0
    while f"{name}{depth}" in weights:
        values = 0.2 * values + 0.8 * values.clip(min=0) if depth else values
        values = values @ weights[f"{name}{depth}"] + weights[f"{name}{depth}_bias"]
        depth += 1
    return values


def optimise(
    start: State,
    data: State,
    loss: Callable[[State, State], Any],
    steps: int,
    device: str | None = None,
    rate: float = 0.01,
    decay: float = 0.1,
) -> State:
    """Minimises `loss(weights, data)` by AdamW, at a rate that falls to zero. Both arrive there as tensors."""
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # which makes products on a GPU repeatable
    import torch
    from torch.optim.adamw import adamw  # the class of that name would import the compiler, which takes seconds

    device = device or ("cuda" if torch.cuda.is_available() else "cpu")
    tensors = {name: torch.as_tensor(values, dtype=torch.float32, device=device) for name, values in data.items()}
    weights = {
        name: torch.tensor(values, dtype=torch.float32, device=device, requires_grad=True)
        for name, values in start.items()
    }
    learnt = list(weights.values())
    first, second = ([torch.zeros_like(values) for values in learnt] for _ in range(2))
    taken = [torch.zeros((), device=device) for _ in learnt]
    settings = {"amsgrad": False, "beta1": 0.9, "beta2": 0.99, "weight_decay": decay, "eps": 1e-8, "maximize": False}
    for step in range(steps):
        with torch.enable_grad():
            slopes = torch.autograd.grad(loss(weights, tensors), learnt, materialize_grads=True)
        with torch.no_grad():
            slopes = [slope.contiguous() for slope in slopes]
            adamw(learnt, slopes, first, second, [], taken, fused=True, lr=rate * (1 - step / steps), **settings)
    return {name: values.detach().cpu().numpy() for name, values in weights.items()}

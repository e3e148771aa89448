"""A script's command line, and its model on disk."""

import argparse
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ...study.errors import InputError
from ...study.files import replacing, write_text
from .task import State

FORMAT = 1


def main(train: Callable[[Path, Path, int], None], predict: Callable[[Path, Path, Path], None]) -> None:
    """Calls `train(data, model, seed)` or `predict(model, requests, out)`, as the command line says."""
    parser = argparse.ArgumentParser()
    commands = parser.add_subparsers(dest="command", required=True)
    for name, options in {"train": ["data", "model", "seed"], "predict": ["model", "requests", "out"]}.items():
        command = commands.add_parser(name)
        for option in options:
            command.add_argument(f"--{option}", type=int if option == "seed" else Path, required=True)
    given = parser.parse_args()
    if given.command == "train":
        given.model.mkdir(parents=True, exist_ok=True)
        train(given.data, given.model, given.seed)
    else:
        predict(given.model, given.requests, given.out)


def save(state: State, folder: Path) -> None:
    """Writes `model.npz`, which holds no pickle, and `model.json`, which tells a reader how far it was shrunk."""
    with replacing(folder / "model.npz") as draft, draft.open("wb") as file:
        np.savez(file, allow_pickle=False, **dict(_flat(state)))
    write_text(folder / "model.json", json.dumps({"format": FORMAT, "shrinkage": state.get("shrinkage")}, indent=2))


def load(folder: Path) -> State:
    if json.loads((folder / "model.json").read_bytes())["format"] != FORMAT:
        raise InputError(f"The model in {folder} was saved by another version of Cellwright. Train it again.")
    state: State = {}
    with np.load(folder / "model.npz") as arrays:
        for path, values in arrays.items():
            *parents, name = path.split("/")
            within = state
            for parent in parents:
                within = within.setdefault(parent, {})
            if name:
                within[name] = values[()]
    return state


def _flat(state: State, prefix: str = "") -> Iterator[tuple[str, Any]]:
    if prefix and not state:
        yield prefix, 0
    for name, value in state.items():
        yield from _flat(value, f"{prefix}{name}/") if isinstance(value, dict) else [(prefix + name, value)]

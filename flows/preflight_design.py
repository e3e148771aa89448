"""Checks of a design that take a moment and come before any long work, Prefect's start included."""

import logging
from pathlib import Path

from ..agents.models import open_model
from ..perturb.blocks.task import read_embedding
from ..perturb.screen import Screen
from ..perturb.splits import make_splits
from ..study.design import Design
from ..study.errors import InputError

LONGEST_TASK = 20_000

log = logging.getLogger("cellwright")


def for_design(data: str | Path, task: str, folder: str | Path) -> tuple[Design, Screen]:
    if not 0 < len(task.strip()) <= LONGEST_TASK:
        raise InputError(f"The task must be a question of 1 to {LONGEST_TASK:,} characters.")
    design = Design.start(folder, data, task)
    if design.folder.is_file() or (design.folder / "study.toml").exists():
        raise InputError(f"{design.folder} is in use. Give the design a folder of its own.")
    beside, own = design.inputs.data.with_name("design.toml"), design.folder / "design.toml"
    if beside.exists() and not own.exists():
        log.warning("%s is not read. To use it, copy it to %s", beside, own)
    screen = Screen.open(design.inputs.data, design.settings.data)
    make_splits(screen, design.settings.split)
    if screen.embedding:
        read_embedding(screen.embedding)
    for choice in design.settings.models:
        open_model(choice, design.settings.limits.call_seconds).check()
    design.folder.mkdir(parents=True, exist_ok=True)
    return design, screen

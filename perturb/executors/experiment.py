"""What an autorun trains: a job for each variant, seed, split and stage, named by all that decides its result."""

import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from ...study.design import Design
from ...study.files import building, digest, sweep
from ...study.gates import Script
from ...study.plan import Plan
from ..export import write_task
from ..screen import Screen
from ..splits import Split, Stage
from .job import Job, Order, Terms

APPROVED = "script"
REFIT = "refit"
STAGES: tuple[Stage, ...] = ("validation", "test")


class Variant(NamedTuple):
    name: str
    script: str
    trusted: bool


@dataclass(frozen=True, eq=False)
class Task:
    variant: Variant
    seed: int
    split: Split
    stage: Stage
    data: Path
    job: Job


@dataclass(frozen=True)
class Experiment:
    """The first variant is the approved script. The verdict is on it, over all its seeds and splits."""

    design: Design
    plan: Plan
    record: Script
    screen: Screen
    splits: list[Split]
    wanted: list[Variant]
    seeds: list[int]
    refit: bool
    unattended: bool  # whether either gate was passed unread

    @property
    def folder(self) -> Path:
        return self.design.training

    @cached_property
    def variants(self) -> list[Variant]:
        """The first of the wanted ones with each script."""
        scripts = [each.script for each in self.wanted]
        return [self.wanted[scripts.index(script)] for script in dict.fromkeys(scripts)]

    @property
    def repeats(self) -> list[str]:
        return [each.name for each in self.wanted if each not in self.variants]

    @property
    def on_planned_splits(self) -> bool:
        return [split.model_dump() for split in self.splits] == self.plan.splits

    @cached_property
    def scored(self) -> list[Task]:
        return [
            self._task(variant, seed, split, stage)
            for variant in self.variants
            for seed in self.seeds
            for split in self.splits
            for stage in STAGES
            if stage == "test" or split.validation
        ]

    @cached_property
    def delivered(self) -> Task:
        """Whose model is saved: the one tested on the first split, or else one that has learnt from its test too."""
        split = self.splits[0]
        if self.refit:  # the one split that overlaps, and it is never scored
            split = split.model_copy(update={"name": REFIT, "train": sorted(split.train + split.test)})
        return self._task(self.variants[0], self.seeds[0], split, "test")

    @property
    def tasks(self) -> list[Task]:
        return self.scored + [self.delivered] * self.refit

    @property
    def due(self) -> list[Task]:
        return [task for task in self.tasks if not task.job.done.exists()]

    def orders(self, tasks: Iterable[Task], terms: Terms) -> dict[Job, Order]:
        """Writes the cells that these tasks may see."""
        sweep(self.folder / "cells", deep=False)
        orders = {}
        for task in tasks:
            if not task.data.exists():
                with building(task.data) as draft:
                    write_task(self.screen, task.split, draft, task.stage)
            _, script, trusted = task.variant
            orders[task.job] = Order(script=script, trusted=trusted, data=task.data, seed=task.seed, terms=terms)
        return orders

    def drop_cells(self) -> None:
        """The copies of the training cells are large, and quick to write again."""
        for data in {task.data for task in self.tasks} - {task.data for task in self.due}:
            shutil.rmtree(data, ignore_errors=True)

    def _task(self, variant: Variant, seed: int, split: Split, stage: Stage) -> Task:
        cells = digest(self.screen.fingerprint, split.model_dump(exclude={"name"}), stage, version("cellwright"))
        name = f"{variant.name}, seed {seed}, {split.name}" + f", {stage}" * (split.name != REFIT)
        job = Job(name, self.folder / "jobs" / digest(cells, variant.script, seed))
        return Task(variant, seed, split, stage, self.folder / "cells" / cells, job)

"""A design's folder: its settings, and the data and question that it was started with."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Self, get_args

from pydantic import BaseModel

from .agency import Agency, DebateRole, DesignRole
from .coding import Coding
from .compute import Slurm, Training
from .errors import InputError
from .screen import Data, Splitting
from .stored import read_record, write_record
from .workspace import FORMAT, Workspace

BEGUN = "next-inputs.json"


class DesignSettings(Agency):
    own_roles = (*get_args(DebateRole), *get_args(DesignRole))
    overridable = (*Agency.overridable, "coding", "training")

    data: Data = Data()
    split: Splitting = Splitting()
    coding: Coding = Coding()
    training: Training = Training()
    slurm: Slurm | None = None


class Inputs(BaseModel):
    format: int = FORMAT
    data: Path
    task: str


@dataclass(frozen=True)
class Design(Workspace):
    settings: DesignSettings
    inputs: Inputs

    @classmethod
    def start(cls, folder: Path | str, data: Path | str, task: str) -> Self:
        """Nothing is written until `keep_inputs`."""
        folder = Path(folder).expanduser().resolve()
        inputs = Inputs(data=Path(data).expanduser().resolve(), task=task.strip())
        settings = DesignSettings.load(folder / "design.toml")
        if embedding := settings.data.embedding:
            located = settings.data.model_copy(update={"embedding": folder / embedding.expanduser()})
            settings = settings.model_copy(update={"data": located})
        return cls(folder, settings, inputs)

    @classmethod
    def open(cls, folder: Path | str) -> Self:
        folder = Path(folder).expanduser().resolve()
        if not (
            inputs := read_record(folder / "inputs.json", Inputs, "Run `cellwright design` with its data and task.")
        ):
            raise InputError(f"{folder} holds no plan yet. `cellwright design DATA --task FILE --out DIR` makes one.")
        return cls.start(folder, folder / inputs.data, inputs.task)

    @classmethod
    def last_inputs(cls, folder: Path) -> Inputs:
        """Those of a plan that was begun and not finished, or else those of the plan."""
        return read_record(folder.expanduser() / BEGUN, Inputs, "Remove it.") or cls.open(folder).inputs

    def begin_plan(self) -> None:
        write_record(self.folder / BEGUN, Inputs, self.inputs)

    def keep_inputs(self) -> None:
        write_record(self.folder / "inputs.json", Inputs, self.inputs)
        (self.folder / BEGUN).unlink(missing_ok=True)

    def command(self, *words: str) -> str:
        """One to run on this folder, as a message quotes it."""
        return f"`{shlex.join(['cellwright', *words, str(self.folder)])}`"

    @property
    def go_on(self) -> str:
        return self.command("design", "--out")

    @property
    def script(self) -> Path:
        return self.folder / "result.py"

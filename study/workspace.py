"""A study's or a design's folder: where everything is kept, and the lock that gives it one writer at a time."""

import glob
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from .agency import Agency
from .errors import InputError
from .files import sweep, write_text
from .locks import locked
from .settings import Settings

FORMAT = 1


@dataclass(frozen=True)
class Workspace:
    folder: Path
    settings: Agency

    def __post_init__(self) -> None:
        if (marker := self.cache / "format").exists() and int(marker.read_text()) > FORMAT:
            raise InputError(f"{self.folder} was written by a newer Cellwright. Upgrade to open it.")

    @property
    def results(self) -> Path:
        return self.folder / "results"

    @property
    def cache(self) -> Path:
        return self.folder / ".cellwright"

    @property
    def training(self) -> Path:
        return self.cache / "autorun"

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Waits until no other run writes here, and keeps others waiting meanwhile."""
        self.cache.mkdir(exist_ok=True)
        with locked(self.cache / "lock", "Waiting for another run in this folder to finish"):
            if (unfinished := self.cache / "writing").exists():
                self._sweep()
            unfinished.touch()
            try:
                write_text(self.cache / "format", str(FORMAT))
                yield
            finally:
                unfinished.unlink(missing_ok=True)

    def _sweep(self) -> None:
        """Not among the user's own folders, nor among training jobs, which go on without this lock."""
        for folder in (self.folder, self.folder / "measures", self.cache):
            sweep(folder, deep=False)
        for folder in (self.results, *self.cache.glob("*/")):
            if folder != self.training:
                sweep(folder)


@dataclass(frozen=True)
class Study(Workspace):
    settings: Settings

    @classmethod
    def open(cls, folder: Path | str) -> Self:
        """Reads the study in a folder, given that folder or its `study.toml`."""
        folder = Path(folder).expanduser().resolve()
        if folder.name == "study.toml":
            folder = folder.parent
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder. Check the path.")
        if not (folder / "study.toml").is_file():
            raise InputError(f"{folder} has no study.toml. Run `cellwright init` on it to write one.")
        return cls(folder, Settings.load(folder / "study.toml"))

    @property
    def measures(self) -> Path:
        return self.folder / "measures"

    def files(self, pattern: str, key: str) -> list[Path]:
        """The files that a path or pattern of the study file names."""
        exact = self.folder / Path(pattern).expanduser()
        matches = glob.glob(str(Path(pattern).expanduser()), root_dir=self.folder, recursive=True)  # noqa: PTH207
        found = [exact] if exact.exists() else sorted(self.folder / match for match in matches)
        if not found:
            raise InputError(f'No file matches "{pattern}" in {self.folder}. Set {key} in study.toml.')
        return found

    def file(self, pattern: str, key: str) -> Path:
        first, *others = self.files(pattern, key)
        if others:
            raise InputError(f'"{pattern}" matches {len(others) + 1} files. Set {key} in study.toml to one.')
        return first

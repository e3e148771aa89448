"""The failed attempts of a stage, on disk, where its next attempt and the next run both find them."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from .stored import read_record, write_record


class Failure(BaseModel):
    reason: str
    code: str | None = None  # that failed; None if the reply itself was unusable


class Repairable(Exception):
    """An attempt failed in a way that its author can be told about, and may mend."""

    def __init__(self, reason: str, code: str | None = None) -> None:
        super().__init__(reason)
        self.failure = Failure(reason=reason, code=code)


@dataclass(frozen=True)
class Attempts:
    path: Path

    def failures(self) -> list[Failure]:
        return read_record(self.path, list[Failure], "Remove it.") or []

    def add(self, failure: Failure) -> None:
        write_record(self.path, list[Failure], [*self.failures(), failure])

    def forget(self) -> None:
        self.path.unlink(missing_ok=True)

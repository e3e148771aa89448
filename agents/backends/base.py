"""What every coding agent is given, and what it must do."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from ...study.attempts import Failure, Repairable
from ...study.files import write_text
from ..team import TEMPLATES, prompts
from .timeline import Timeline

SCRIPT, REPORT, LEFT_OUT = "result.py", "REPORT.md", "LEFT_OUT.txt"
LARGEST_FILE_BYTES = 1 << 20


@dataclass(frozen=True)
class Assignment:
    """One attempt, in a workspace that all the attempts share."""

    folder: Path
    files: dict[str, str]  # by name, as the attempt finds them
    wanted: list[str]  # beyond the recipe
    failures: Sequence[Failure]

    @property
    def text(self) -> str:
        template = TEMPLATES.from_string(prompts("script_writer")["tasks"]["assignment"])
        return template.render(wanted=self.wanted, failures=self.failures).strip()

    def lay_out(self) -> None:
        """Whatever an agent has done to these files, the next attempt finds them as they should be."""
        self.folder.mkdir(0o700, exist_ok=True)
        for name in (*self.files, REPORT):
            if (path := self.folder / name).is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            path.unlink(missing_ok=True)
        for name, text in self.files.items():
            write_text(self.folder / name, text)

    def read(self, name: str) -> str:
        """What the agent left in a file. A link is not followed, since it may lead where the agent cannot go."""
        if (path := self.folder / name).is_symlink() or not path.is_file():
            return ""
        if path.stat().st_size > LARGEST_FILE_BYTES:
            raise Repairable(f"{name} is larger than {LARGEST_FILE_BYTES >> 20} MB. Keep it short enough to read.")
        return path.read_text(encoding="utf-8-sig", errors="replace")


class Backend(Protocol):
    """It is made from the design's `Team`, and raises there, with the remedy, if it cannot work."""

    def edit(self, assignment: Assignment, timeline: Timeline) -> None:
        """Changes `SCRIPT` in the workspace, and lists in `LEFT_OUT` what it did not do.

        `Repairable` costs an attempt, `Unavailable` is waited out, and any other error ends the run.
        """
        ...

"""The caller's side: starts the helper, sends it jobs and reads what they leave."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from ..study.errors import CellwrightError
from . import confine
from .confine import CACHE_VARIABLES

ENVIRONMENT = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", "PYTHONHASHSEED": "0"}


@dataclass(frozen=True)
class Bounds:
    seconds: float = 60
    memory_mb: int = 4096
    output_mb: int = 64


@dataclass(frozen=True)
class Result:
    """What the entry point returned, or else why it did not. Both come from untrusted code."""

    value: Any = None
    error: str | None = None


class Sandbox:
    """Runs jobs one at a time, each in a fresh confined process.

    `prepare` names a function, as `module:name`, that loads libraries once, before any job and unconfined.
    """

    def __init__(self, prepare: str | None = None) -> None:
        self._command = [sys.executable, "-P", "-X", "utf8", "-m", f"{__package__}.helper", *filter(None, [prepare])]
        self._helper: subprocess.Popen[str] | None = None
        self._turn = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._helper:
            self._helper.communicate()
            self._helper = None

    def run(self, entry: str, arguments: dict[str, Any], readable: Iterable[Path], bounds: Bounds) -> Result:
        """Calls `entry`, a `module:name`, with JSON arguments."""
        if reason := confine.unavailable():
            raise CellwrightError(reason)
        with self._turn, tempfile.TemporaryDirectory(prefix="cellwright-") as scratch:
            paths = [str(path.resolve()) for path in readable]
            job = {"entry": entry, "arguments": arguments, "readable": paths, "scratch": scratch, **asdict(bounds)}
            return _result(self._send(job), Path(scratch), bounds)

    def _send(self, job: dict[str, Any]) -> dict[str, Any]:
        pipe, caches = subprocess.PIPE, {name: os.environ[name] for name in CACHE_VARIABLES if name in os.environ}
        self._helper = self._helper or subprocess.Popen(
            self._command, stdin=pipe, stdout=pipe, env=ENVIRONMENT | caches, cwd="/", text=True, start_new_session=True
        )
        assert self._helper.stdin and self._helper.stdout
        print(json.dumps(job), file=self._helper.stdin, flush=True)
        if not (answer := self._helper.stdout.readline()):
            raise CellwrightError("The sandbox stopped unexpectedly. Run `cellwright doctor`.")
        return json.loads(answer)


def _result(ending: dict[str, Any], scratch: Path, bounds: Bounds) -> Result:
    limits = {
        "time": f"Stopped at the time limit of {bounds.seconds:g} s. The code must be faster.",
        "memory": f"Stopped at the memory limit of {bounds.memory_mb} MB.",
        "output": f"Stopped at the output limit of {bounds.output_mb} MB or 1,000 files.",
        "threads": "Stopped at the limit of 256 threads.",
    }
    if ending["limit"]:
        return Result(error=limits[ending["limit"]])
    if (status := ending["status"]) < 0:
        return Result(error=f"The process crashed: {signal.strsignal(-status)}.")
    try:
        reply = json.loads((scratch / "reply.json").read_bytes())
        return (
            Result(error=str(reply["error"])[:2000].encode(errors="replace").decode())
            if "error" in reply
            else Result(reply["value"])
        )
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        return Result(error=f"The process ended with status {status} and no result.")

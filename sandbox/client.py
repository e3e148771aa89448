"""The caller's side: starts the helper, sends it jobs and reads what they leave."""

import errno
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

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
GPU_VARIABLES = ("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER")
ENVIRONMENT = dict.fromkeys(THREAD_VARIABLES, "1") | {"PYTHONHASHSEED": "0"}
# Libraries would otherwise take locks, start processes and look up the user, none of which is allowed.
FOR_TRAINING = {"HDF5_USE_FILE_LOCKING": "FALSE", "JOBLIB_MULTIPROCESSING": "0", "USER": "cellwright"}
LIMITS = {
    "time": "Stopped at the time limit of {seconds:g} s. The code must be faster.",
    "memory": "Stopped at the memory limit of {memory_mb} MB.",
    "output": "Stopped at the output limit of {output_mb} MB or 1,000 files.",
    "threads": "Stopped at the limit of {most_threads} threads.",
}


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
        self._arguments = ["-m", f"{__package__}.helper", *filter(None, [prepare])]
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
            job = _job(readable, [Path(scratch)], bounds) | {"entry": entry, "arguments": arguments}
            self._helper = self._helper or _start(self._arguments, ENVIRONMENT | _inherited(CACHE_VARIABLES))
            cause = _cause(ending := _ask(self._helper, job), job)
            return Result(error=cause) if cause else _reply(ending["status"], Path(scratch))


def run_script(
    script: Path,
    arguments: list[str],
    readable: list[Path],
    writable: Path,
    bounds: Bounds,
    *,
    threads: int = 1,
    gpu: bool = False,
    trusted: bool = False,
) -> Result:
    """Runs a Python file in a fresh interpreter, in the folder `writable`. The value is the end of what it printed.

    Where the system offers no confinement, only a `trusted` script runs, and then under the limits alone.
    """
    if not hasattr(os, "fork"):
        raise CellwrightError("Scripts cannot be run on Windows itself. Run Cellwright under WSL.")
    if (reason := confine.unavailable()) and not trusted:
        raise CellwrightError(reason)
    environment = ENVIRONMENT | FOR_TRAINING | dict.fromkeys(THREAD_VARIABLES, str(threads))
    environment |= _inherited(["LD_LIBRARY_PATH"])  # a cluster's Python may not start without it
    environment |= _inherited(GPU_VARIABLES) if gpu else {"CUDA_VISIBLE_DEVICES": ""}
    writable.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="cellwright-") as scratch:
        job = _job([script, *readable], [Path(scratch), writable], bounds, threads)
        job |= {"command": [str(script.resolve()), *arguments], "gpu": gpu, "confined": not reason}
        process = _start(["-u", "-B", "-m", f"{__package__}.script"], environment)
        try:
            cause = _cause(ending := _ask(process, job), job)
        finally:  # after Ctrl-C, a `with` would not wait, and the folders would go from under the script
            process.communicate()
        printed = _end_of(Path(scratch, "output"))
    if cause or ending["status"]:
        for code in (errno.ENOSPC, errno.EDQUOT):
            if os.strerror(code) in printed:  # that is no fault of the script's
                raise OSError(code, os.strerror(code), str(writable))
        cause = cause or f"The script ended with status {ending['status']}."
        return Result(printed, f"{cause}\n{printed}".strip())
    return Result(printed)


def _job(readable: Iterable[Path], writable: list[Path], bounds: Bounds, threads: int = 1) -> dict[str, Any]:
    """The first of `writable` is the scratch folder, and the last is the working one."""
    return asdict(bounds) | {
        "readable": [str(path.resolve()) for path in readable],
        "writable": [str(path.resolve()) for path in writable],
        "most_threads": max(256, 8 * threads),  # each library keeps a pool of its own
    }


def _inherited(names: Iterable[str]) -> dict[str, str]:
    return {name: os.environ[name] for name in names if name in os.environ}


def _start(arguments: list[str], environment: dict[str, str]) -> subprocess.Popen[str]:
    command, pipe = [sys.executable, "-P", "-X", "utf8", *arguments], subprocess.PIPE
    return subprocess.Popen(
        command, stdin=pipe, stdout=pipe, env=environment, cwd="/", text=True, start_new_session=True
    )


def _ask(helper: subprocess.Popen[str], job: dict[str, Any]) -> dict[str, Any]:
    assert helper.stdin and helper.stdout
    print(json.dumps(job), file=helper.stdin, flush=True)
    if not (answer := helper.stdout.readline()):
        raise CellwrightError("The sandbox stopped unexpectedly. Run `cellwright doctor`.")
    return json.loads(answer)


def _cause(ending: dict[str, Any], job: dict[str, Any]) -> str | None:
    """Why a job did not end by itself."""
    if ending["limit"]:
        return LIMITS[ending["limit"]].format(**job)
    return f"The process crashed: {signal.strsignal(-ending['status'])}." if ending["status"] < 0 else None


def _end_of(path: Path, most_bytes: int = 3000) -> str:
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - most_bytes))
        return file.read().decode(errors="replace").strip()


def _reply(status: int, scratch: Path) -> Result:
    try:
        reply = json.loads((scratch / "reply.json").read_bytes())
        return (
            Result(error=str(reply["error"])[:2000].encode(errors="replace").decode())
            if "error" in reply
            else Result(reply["value"])
        )
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        return Result(error=f"The process ended with status {status} and no result.")

"""The process that jobs are forked from, and that kills them at their limits.

It starts without the user's environment and loads only libraries, so a job inherits no key and no data. It reads one
job a line from standard input and answers with the limit that the job passed, or with how it ended.
"""

import contextlib
import json
import os
import pkgutil
import resource
import select
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path
from typing import Any, NoReturn

from .confine import CACHE_VARIABLES, confine, python_installation

POLL_SECONDS = 0.01
MOST_THREADS = 256
MOST_FILES = 1000


def serve(prepare: str | None) -> None:
    with contextlib.redirect_stdout(sys.stderr):
        python_installation()
        if prepare:
            pkgutil.resolve_name(prepare)()
    for name in CACHE_VARIABLES:
        os.environ.pop(name, None)
    for line in sys.stdin:
        job = json.loads(line)
        if (pid := os.fork()) == 0:
            _work(job)
        print(json.dumps(_watch(pid, job)), flush=True)


def _work(job: dict[str, Any]) -> NoReturn:
    try:
        scratch = Path(job["scratch"])
        entry = pkgutil.resolve_name(job["entry"])
        _detach(scratch, job["output_mb"] << 20)
        confine(map(Path, job["readable"]), scratch)
        try:
            reply = json.dumps({"value": entry(**job["arguments"])})
        except BaseException as error:
            reply = json.dumps({"error": _describe(error)})
        (scratch / "reply.json").write_text(reply)
        os._exit(0)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def _detach(scratch: Path, output_bytes: int) -> None:
    os.setsid()
    os.chdir(scratch)
    os.environ.update(HOME=str(scratch), TMPDIR=str(scratch))
    tempfile.tempdir = str(scratch)
    output = os.open("output", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    for source, target in ((os.open(os.devnull, os.O_RDONLY), 0), (output, 1), (output, 2)):
        os.dup2(source, target)
    os.closerange(3, resource.getrlimit(resource.RLIMIT_NOFILE)[0])
    resource.setrlimit(resource.RLIMIT_FSIZE, (output_bytes, output_bytes))
    resource.setrlimit(resource.RLIMIT_NOFILE, (MOST_FILES, MOST_FILES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)


def _describe(error: BaseException) -> str:
    """The error, and the lines it passed through in code that was given as text, which has a name in <>."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename.startswith("<")]
    places = [f"line {frame.lineno}, in {frame.name}" for frame in frames if "frozen" not in frame.filename][-3:]
    return f"{type(error).__name__}: {str(error)[:1000]}" + (f" ({'; '.join(places)})" if places else "")


def _watch(pid: int, job: dict[str, Any]) -> dict[str, Any]:
    deadline = time.monotonic() + job["seconds"]
    ended = os.pidfd_open(pid)
    limit = None
    while not limit and not select.select([ended, sys.stdin], [], [], POLL_SECONDS)[0]:
        limit = "time" if time.monotonic() > deadline else _over_memory(pid, job) or _over_output(job)
    os.kill(pid, signal.SIGKILL)  # also when standard input has closed: the caller is gone
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    os.close(ended)
    return {"limit": "output" if status == -signal.SIGXFSZ else limit or _over_output(job), "status": status}


def _over_memory(pid: int, job: dict[str, Any]) -> str | None:
    """Counts what is resident and the job's own. Mapped input files are not, so a large input costs nothing."""
    threads = list(Path(f"/proc/{pid}/task").iterdir())
    if len(threads) > MOST_THREADS:
        return "threads"
    for thread in threads:  # a thread that has ended, even the first, no longer tells
        with contextlib.suppress(OSError):
            lines = (thread / "status").read_text().splitlines()
            if used_kb := sum(int(line.split()[1]) for line in lines if line.startswith(("RssAnon", "VmSwap"))):
                return "memory" if used_kb > job["memory_mb"] << 10 else None
    return None


def _over_output(job: dict[str, Any]) -> str | None:
    total = 0
    for count, file in enumerate(os.scandir(job["scratch"])):
        with contextlib.suppress(FileNotFoundError):
            total += file.stat().st_size
        if count > MOST_FILES or total > job["output_mb"] << 20:
            return "output"
    return None


if __name__ == "__main__":
    serve(sys.argv[1] if len(sys.argv) > 1 else None)

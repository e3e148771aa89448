"""Both sides of a job's limits: what the job gives up as it starts, and the watch that its parent keeps."""

import contextlib
import json
import os
import resource
import select
import signal
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

MOST_FILES = 1000


def detach(job: dict[str, Any]) -> None:
    """Leaves the parent's session and streams behind. What the job prints goes to `output` in its scratch folder."""
    scratch, output_bytes = job["writable"][0], job["output_mb"] << 20
    os.setsid()
    os.chdir(job["writable"][-1])
    os.environ.update(HOME=scratch, TMPDIR=scratch)
    tempfile.tempdir = scratch
    output = os.open(Path(scratch, "output"), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    for source, target in ((os.open(os.devnull, os.O_RDONLY), 0), (output, 1), (output, 2)):
        os.dup2(source, target)
    os.closerange(3, resource.getrlimit(resource.RLIMIT_NOFILE)[0])
    resource.setrlimit(resource.RLIMIT_FSIZE, (output_bytes, output_bytes))
    resource.setrlimit(resource.RLIMIT_NOFILE, (MOST_FILES, MOST_FILES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)


def watch(pid: int, job: dict[str, Any], poll_seconds: float = 0.01) -> dict[str, Any]:
    """Waits for a child, and kills it at a limit or once standard input closes, which means that the caller is gone."""
    deadline, ended = time.monotonic() + job["seconds"], []
    with contextlib.suppress(AttributeError, OSError):  # without it, as before Linux 5.3, the end shows a poll later
        ended.append(os.pidfd_open(pid))
    limit, reaped = None, (0, 0)
    while not limit and not select.select([*ended, sys.stdin], [], [], poll_seconds)[0]:
        if (reaped := os.waitpid(pid, os.WNOHANG))[0]:
            break
        limit = "time" if time.monotonic() > deadline else _over_memory(pid, job) or _over_output(job)
    if not reaped[0]:
        os.kill(pid, signal.SIGKILL)
        reaped = os.waitpid(pid, 0)
    for descriptor in ended:
        os.close(descriptor)
    status = os.waitstatus_to_exitcode(reaped[1])
    return {"limit": "output" if status == -signal.SIGXFSZ else limit or _over_output(job), "status": status}


def answer(ending: dict[str, Any]) -> None:
    """Tells the caller, unless that has been killed."""
    with contextlib.suppress(BrokenPipeError):
        os.write(sys.stdout.fileno(), f"{json.dumps(ending)}\n".encode())


def _over_memory(pid: int, job: dict[str, Any]) -> str | None:
    """Counts what is resident and the job's own. Mapped input files are not, so a large input costs nothing."""
    threads = list(Path(f"/proc/{pid}/task").iterdir()) if sys.platform == "linux" else []
    if len(threads) > job["most_threads"]:
        return "threads"
    own = ("RssAnon", "VmSwap", "RssShmem") if job.get("gpu") else ("RssAnon", "VmSwap")
    for thread in threads:  # a thread that has ended, even the first, no longer tells
        with contextlib.suppress(OSError):
            lines = (thread / "status").read_text().splitlines()
            if used_kb := sum(int(line.split()[1]) for line in lines if line.startswith(own)):
                return "memory" if used_kb > job["memory_mb"] << 10 else None
    return None


def _over_output(job: dict[str, Any]) -> str | None:
    folders, count, total = list(job["writable"]), 0, 0
    while folders:
        try:
            with os.scandir(folders.pop()) as entries:
                for entry in entries:
                    with contextlib.suppress(FileNotFoundError):
                        count, total = count + 1, total + entry.stat(follow_symlinks=False).st_size
                    if count > MOST_FILES or total > job["output_mb"] << 20:
                        return "output"
                    folders += [entry.path] * entry.is_dir(follow_symlinks=False)
        except (FileNotFoundError, NotADirectoryError):  # removed meanwhile
            continue
        except OSError:  # a folder that cannot be looked into could hold anything
            return "output"
    return None

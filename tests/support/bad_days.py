"""Ways to spoil a command's run, and what must hold afterwards."""

import contextlib
import json
import os
import signal
import subprocess

import psutil
import pytest

from .build import COMMAND
from .processes import alive, until


def stopped(arguments, when, how=signal.SIGKILL):
    """Starts a command, signals it when the moment comes, and waits until nothing of it is left."""
    process = psutil.Popen([COMMAND, *arguments], stderr=subprocess.PIPE, text=True, start_new_session=True)
    until(lambda: when() or process.poll() is not None, pause=0.005)
    assert process.poll() is None, process.stderr.read()
    family = process.children(recursive=True)
    os.killpg(process.pid, how) if how == signal.SIGINT else process.send_signal(how)
    said = process.communicate(timeout=120)[1]
    until(lambda: not any(map(alive, family)), 60)
    assert process.returncode != 0 and "Traceback" not in said, said


def whole(folder):
    """Raises if any stored record is cut short."""
    lines = [line for path in folder.rglob("*.jsonl") for line in path.read_text().splitlines()]
    return [json.loads(text) for text in (*lines, *(path.read_text() for path in folder.rglob("*.json")))]


@contextlib.contextmanager
def small_disk(folder):
    """Yields a context in which the disk has only so many bytes left."""
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", folder], capture_output=True).returncode:
        pytest.skip("a small file system cannot be mounted")

    @contextlib.contextmanager
    def full(left=0):
        (folder / "filler").write_bytes(bytes(psutil.disk_usage(str(folder)).free - left))
        yield
        (folder / "filler").unlink()

    try:
        yield full
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def ran_out_of_space(done):
    return done.returncode == 1 and "No space left" in done.stderr and "Traceback" not in done.stderr

"""Real processes, for tests that start servers."""

import contextlib
import shutil
import socket
import sys
import time
from pathlib import Path

import httpx
import psutil


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def until(condition, seconds=300, pause=0.05):
    deadline = time.monotonic() + seconds
    while True:
        with contextlib.suppress(httpx.TransportError):
            if result := condition():
                return result
        assert time.monotonic() < deadline, "it never came to pass"
        time.sleep(pause)


@contextlib.contextmanager
def started(command, **options):
    """Ends the process and all that it has started."""
    program = shutil.which(command[0], path=Path(sys.executable).parent) or command[0]
    process = psutil.Popen([program, *map(str, command[1:])], **options)
    try:
        yield process
    finally:
        with contextlib.suppress(psutil.NoSuchProcess):
            for each in [process, *process.children(recursive=True)]:
                with contextlib.suppress(psutil.NoSuchProcess):
                    each.kill()
        process.wait()


def alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False

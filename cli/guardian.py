"""Ends the Prefect server that a command started, if the command is killed too abruptly to do so itself."""

import os
import select
import subprocess
import sys

SERVER_COMMANDS = ("prefect.server.api.server", "prefect --no-prompt server start")
POLL_SECONDS = 0.2


def start() -> None:
    """The guardian reads from a pipe that only this process holds open."""
    if os.name == "posix" and not os.environ.get("PREFECT_API_URL"):
        reading, _kept_open = os.pipe()
        command = [sys.executable, "-P", __file__, str(os.getpid())]
        subprocess.Popen(
            command, stdin=reading, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True
        )
        os.close(reading)


def watch(pid: int) -> None:
    import contextlib

    import psutil

    parent, servers = psutil.Process(pid), set[psutil.Process]()
    while not select.select([sys.stdin], [], [], None if servers else POLL_SECONDS)[0]:
        with contextlib.suppress(psutil.Error):
            servers = {
                child for child in parent.children() if any(c in " ".join(child.cmdline()) for c in SERVER_COMMANDS)
            }
    for server in servers:
        with contextlib.suppress(psutil.Error):
            server.terminate()


if __name__ == "__main__":
    watch(int(sys.argv[1]))

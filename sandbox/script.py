"""The interpreter that a script runs in. It forks before it has loaded any library, and the parent keeps watch."""

import json
import os
import runpy
import sys
import traceback
from pathlib import Path
from typing import Any

from .confine import confine_for_training
from .limits import answer, detach, watch


def _work(job: dict[str, Any]) -> None:
    detach(job)
    if job["confined"]:
        confine_for_training(map(Path, job["readable"]), map(Path, job["writable"]), gpu=job["gpu"])
    sys.argv = job["command"]
    try:
        runpy.run_path(sys.argv[0], run_name="__main__")
    except Exception as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename != sys.argv[0]:  # ours tell the author nothing
            frames = frames.tb_next
        traceback.print_exception(type(error), error, frames)
        sys.exit(1)


if __name__ == "__main__":
    request = json.loads(sys.stdin.readline() or sys.exit())  # the caller may have ended before it asked
    if pid := os.fork():
        answer(watch(pid, request, poll_seconds=0.05))
    else:
        _work(request)

"""The process that jobs are forked from, and that kills them at their limits.

It starts without the user's environment and loads only libraries, so a job inherits no key and no data. It reads one
job a line from standard input and answers with the limit that the job passed, or with how it ended.
"""

import contextlib
import json
import os
import pkgutil
import sys
import traceback
from pathlib import Path
from typing import Any, NoReturn

from .confine import CACHE_VARIABLES, confine, python_installation
from .limits import answer, detach, watch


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
        answer(watch(pid, job))


def _work(job: dict[str, Any]) -> NoReturn:
    try:
        scratch = Path(job["writable"][0])
        entry = pkgutil.resolve_name(job["entry"])
        detach(job)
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


def _describe(error: BaseException) -> str:
    """The error, and the lines it passed through in code that was given as text, which has a name in <>."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename.startswith("<")]
    places = [f"line {frame.lineno}, in {frame.name}" for frame in frames if "frozen" not in frame.filename][-3:]
    return f"{type(error).__name__}: {str(error)[:1000]}" + (f" ({'; '.join(places)})" if places else "")


if __name__ == "__main__":
    serve(sys.argv[1] if len(sys.argv) > 1 else None)

"""Which files are still being written."""

import contextlib
import time
from collections.abc import Iterable
from pathlib import Path

from .files import members, stamp

QUIET_SECONDS = 10


def unsettled(paths: Iterable[Path]) -> set[Path]:
    """Those that change before they have been still for ten seconds, or that a process here has open for writing."""
    if not (before := {path: _stamp(path) for path in paths}):
        return set()
    latest = max((changed for each in before.values() for *_, changed in each), default=0) / 1e9
    time.sleep(min(max(latest + QUIET_SECONDS - time.time(), 0), QUIET_SECONDS))
    written = _open_for_writing()
    return {
        path
        for path, then in before.items()
        if not then or _stamp(path) != then or written & {each.resolve() for each in members(path)}
    }


def _stamp(path: Path) -> list[tuple[str, int, int, int]]:
    """Empty for a file that has gone, as a download's does when it is renamed."""
    with contextlib.suppress(FileNotFoundError):
        return stamp(path)
    return []


def _open_for_writing() -> set[Path]:
    """Only Linux tells a file's mode."""
    import psutil

    files = (file for process in psutil.process_iter(["open_files"]) for file in process.info["open_files"] or ())
    return {Path(file.path) for file in files if getattr(file, "mode", "r") != "r"}

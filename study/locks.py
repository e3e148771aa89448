"""One writer at a time, among threads and processes."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

log = logging.getLogger("cellwright")


@contextmanager
def locked(path: Path, waiting: str) -> Iterator[None]:
    """Says `waiting` if another has the lock, and waits for it."""
    lock = FileLock(path)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        log.info(waiting)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()

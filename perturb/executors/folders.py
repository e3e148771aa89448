"""Folders that appear whole or not at all."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...study.files import draft_of


@contextmanager
def building(folder: Path) -> Iterator[Path]:
    """Yields a draft to fill. It takes the place of `folder` only if the block succeeds."""
    draft, old = draft_of(folder), draft_of(folder)
    draft.mkdir()
    try:
        yield draft
        if folder.exists():
            folder.rename(old)
        draft.rename(folder)
    finally:
        for leftover in (draft, old):
            shutil.rmtree(leftover, ignore_errors=True)

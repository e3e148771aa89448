"""Atomic writes, and the keys that name stored results by what made them."""

import hashlib
import io
import json
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from .errors import InputError

if TYPE_CHECKING:
    from anndata import AnnData

DRAFT = ".draft"


def digest(*parts: object) -> str:
    """A short key for any values that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:24]


def members(path: Path) -> list[Path]:
    """A file, or the files in a folder that stands for one."""
    return sorted(member for member in path.iterdir() if member.is_file()) if path.is_dir() else [path]


def stamp(path: Path) -> list[tuple[str, int, int, int]]:
    """Changes whenever the file or folder does, without reading it."""
    statuses = {member.name: member.stat() for member in members(path)}
    return [(name, status.st_size, status.st_mtime_ns, status.st_ctime_ns) for name, status in statuses.items()]


def size(path: Path) -> int:
    return sum(member.stat().st_size for member in members(path))


def draft_of(path: Path) -> Path:
    """An unused name beside `path`, to be renamed to it when whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{secrets.token_hex(6)}{DRAFT}")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a draft to write. It becomes `path` only if the block succeeds."""
    draft = draft_of(path)
    try:
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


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


def scratch(parent: Path) -> tempfile.TemporaryDirectory[str]:
    """A private folder that is removed after use, or else by `sweep`."""
    parent.mkdir(parents=True, exist_ok=True)
    return tempfile.TemporaryDirectory(prefix=".", suffix=DRAFT, dir=parent)


def sweep(folder: Path, *, deep: bool = True) -> None:
    """Removes the drafts that a killed run has left. No other run may be writing there."""
    for draft in list(folder.glob(f"{'**/' * deep}.*{DRAFT}")):
        if draft.is_dir():
            shutil.rmtree(draft, ignore_errors=True)
        else:
            draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


def write_h5ad(path: Path, data: "AnnData") -> None:
    """By way of memory, since HDF5 does not recover from a full disk."""
    import h5py
    from anndata.io import write_elem

    data.strings_to_categoricals()
    with h5py.File(content := io.BytesIO(), "w") as file:
        write_elem(file, "/", data)
    with replacing(path) as draft:
        draft.write_bytes(content.getbuffer())


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns a failure to read a user's file into a message that names it."""
    try:
        yield
    except UnicodeDecodeError:
        raise InputError(f"{path.name} is not UTF-8 text. Save it as UTF-8.") from None
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check the path.") from None
    except (OSError, EOFError, ValueError) as error:
        raise InputError(f"{path.name} cannot be read: {error}. Is it whole, and of the kind its name says?") from None


def read_text(path: Path) -> str:
    """The text of a user's file."""
    with reading(path):
        return path.read_text(encoding="utf-8-sig")

"""Atomic writes, and the keys that name stored results by what made them."""

import hashlib
import json
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import InputError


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
    return path.with_name(f".{secrets.token_hex(6)}.draft")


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


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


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


def unfenced(text: str) -> str:
    """JSON as models write it: perhaps after their thinking, and perhaps between Markdown fences."""
    text = re.sub(r"(?s)^\s*(<think>)?(?![\s{\[]).*?</think>|^\s*<think>.*?</think>", "", text, count=1).strip()
    return re.sub(r"(?s)^[^{\[]*```(?:json)?\s*(.*)```.*$", r"\1", text)

"""The records that are kept as JSON, where a person can read and so also damage them."""

from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from .errors import InputError
from .files import read_text, write_text

T = TypeVar("T")


def read_record(path: Path, kind: type[T], remedy: str) -> T | None:
    """None if there is no such file."""
    try:
        return TypeAdapter(kind).validate_json(read_text(path)) if path.exists() else None
    except ValidationError:
        raise InputError(f"{path} is damaged. {remedy}") from None


def write_record(path: Path, kind: type[T], record: T) -> None:
    write_text(path, TypeAdapter(kind).dump_json(record, indent=1).decode())

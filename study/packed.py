"""A file's bytes, whether it is plain, gzipped or the one file in a zip archive."""

import gzip
import io
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO

from .errors import InputError, listed
from .files import reading

PACKED = {".gz", ".zip"}
MOST_BYTES = 32 << 30
MOST_EXPANSION = 200  # indented GeoJSON, which packs best, shrinks about thirtyfold
ANY_EXPANSION_BYTES = 256 << 20


@contextmanager
def decoding(path: Path, *faults: type[Exception]) -> Iterator[None]:
    """As `reading`, for decoders with errors of their own. Image codecs and encrypted archives raise RuntimeError."""
    with reading(path):
        try:
            yield
        except (zlib.error, zipfile.BadZipFile, struct.error, RuntimeError, *faults) as fault:
            raise ValueError(fault) from None


@contextmanager
def open_bytes(path: Path) -> Iterator[BinaryIO]:
    with decoding(path), ExitStack() as stack:
        if path.suffix.lower() == ".gz":
            yield io.BufferedReader(_Limited(stack.enter_context(gzip.open(path)), path))
        elif path.suffix.lower() == ".zip":
            archive = stack.enter_context(zipfile.ZipFile(path))
            yield io.BufferedReader(_Limited(stack.enter_context(archive.open(_only_member(archive, path))), path))
        else:
            yield stack.enter_context(path.open("rb"))


def _only_member(archive: zipfile.ZipFile, path: Path) -> str:
    names = [name for name in archive.namelist() if not name.endswith("/")]
    names = [name for name in names if not PurePosixPath(name).name.startswith(".")]  # macOS adds such files
    if len(names) != 1:
        raise InputError(f"{path.name} should hold one file, and holds {listed(names, 3)}. Unpack it.")
    return names[0]


class _Limited(io.RawIOBase):
    """Counts what is unpacked, since gzip does not state sizes over 4 GB."""

    def __init__(self, file: Any, path: Path) -> None:
        self._file, self._path, self._unpacked = file, path, 0
        self._most = min(MOST_BYTES, max(ANY_EXPANSION_BYTES, MOST_EXPANSION * path.stat().st_size))

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._file.readinto(buffer)
        self._unpacked += count
        if self._unpacked > self._most:
            raise InputError(
                f"{self._path.name} unpacks to over the limit of {self._most >> 20:,} MB for a file of its size. "
                "If it is sound, unpack it."
            )
        return count

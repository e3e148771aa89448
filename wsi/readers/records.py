"""What the JSON formats share: typed records, decoded a few at a time, whose rings are numbers of lifted lists."""

from array import array
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np

from ..outlines import Outlines, offsets
from . import limits
from .points_json import Lifted

CHUNK = 2000

Record = TypeVar("Record")


def chunks(path: Path, raw: list[msgspec.Raw], kind: type[Record]) -> Iterator[list[Record]]:
    limits.check(path, "cells", len(raw))
    decoder = msgspec.json.Decoder(list[kind])  # pyright: ignore[reportInvalidTypeForm]
    for first in range(0, len(raw), CHUNK):
        yield decoder.decode(b"[" + b",".join(raw[first : first + CHUNK]) + b"]")


class Rings:
    """Gathers objects' outlines. A ring that is empty, or has a missing coordinate, was not lifted and is left out."""

    def __init__(self) -> None:
        self.numbers, self.sizes = array("q"), array("q")
        self.holes: list[int] = []

    def add_lone(self, rings: list[int]) -> None:
        """Objects of one ring each."""
        self.numbers.extend(rings)
        self.sizes += array("q", [1]) * len(rings)

    def add(self, parts: list[list[Any]]) -> None:
        """One object, of parts that are each a ring and its holes."""
        before = len(self.numbers)
        for part in parts:
            if part and type(part[0]) is int:
                rings = [ring for ring in part if type(ring) is int]
                self.holes += range(len(self.numbers) + 1, len(self.numbers) + len(rings))
                self.numbers.extend(rings)
        self.sizes.append(len(self.numbers) - before)

    def outlines(self, lifted: Lifted) -> Outlines:
        hole = np.zeros(len(self.numbers), bool)
        hole[self.holes] = True
        rings = lifted.rings[np.asarray(self.numbers)]
        return Outlines(lifted.points, rings, hole, offsets(np.asarray(self.sizes)))

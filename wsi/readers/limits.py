"""How much one file may hold. Each limit is far above a real slide."""

from pathlib import Path

import numpy as np

from ...study.errors import InputError
from ..outlines import Outlines

MOST = {
    "bytes": 32 << 30,
    "cells": 100_000_000,
    "vertices": 1_000_000_000,
    "vertices in one cell's outline": 1_000_000,  # repairing an outline takes more than linear time
}


def check(path: Path, what: str, count: int) -> None:
    if count > MOST[what]:
        raise InputError(f"{path.name} has {count:,} {what}, over the limit of {MOST[what]:,}. Split or simplify it.")


def check_outlines(path: Path, outlines: Outlines) -> None:
    check(path, "vertices in one cell's outline", int(np.diff(outlines.rings).max(initial=0)))

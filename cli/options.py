"""The options that several commands have."""

import math
from typing import Annotated

import typer

from ..study.errors import InputError


def _positive(scale: float | None) -> float | None:
    if scale is not None and not 0 < scale < math.inf:
        raise InputError("--um-per-px must be a positive number.")
    return scale


AsJson = Annotated[bool, typer.Option("--json", help="Print JSON alone.")]
Scale = Annotated[float | None, typer.Option(callback=_positive, help="The scale, where a file does not state it.")]

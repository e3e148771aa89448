"""Coding agents behind one interface, chosen here by `coding.backend`."""

from collections.abc import Callable

from ...study.design import Design
from ...study.errors import InputError, closest
from ..team import Team
from .base import LEFT_OUT, REPORT, SCRIPT, Assignment, Backend
from .builtin import Builtin
from .codex import Codex
from .openhands import OpenHands
from .timeline import Timeline

__all__ = ["BACKENDS", "LEFT_OUT", "REPORT", "SCRIPT", "Assignment", "Backend", "Timeline", "backend_named"]

BACKENDS: dict[str, Callable[[Team[Design]], Backend]] = {"builtin": Builtin, "codex": Codex, "openhands": OpenHands}


def backend_named(name: str) -> Callable[[Team[Design]], Backend]:
    if name not in BACKENDS:
        raise InputError(f'There is no back end "{name}". {closest(name, BACKENDS)} Set coding.backend in design.toml.')
    return BACKENDS[name]

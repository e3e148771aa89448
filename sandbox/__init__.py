"""Runs an entry point or a script on given paths, confined and under limits. It knows nothing of slides or cells."""

from .client import Bounds, Result, Sandbox, run_script
from .confine import unavailable

__all__ = ["Bounds", "Result", "Sandbox", "run_script", "unavailable"]

"""Runs a named entry point on given paths, confined and under limits. It knows nothing of slides or cells."""

from .client import Bounds, Result, Sandbox
from .confine import unavailable

__all__ = ["Bounds", "Result", "Sandbox", "unavailable"]

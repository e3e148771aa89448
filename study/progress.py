"""Progress bars, on standard error and only where that is a terminal."""

from collections.abc import Iterable
from typing import TypeVar

from rich.console import Console
from rich.progress import track

T = TypeVar("T")

console = Console(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True)


def tracked(items: Iterable[T], description: str, total: int) -> Iterable[T]:
    return track(items, description, total, console=console, transient=True) if console.is_terminal else items

"""The failures that reach a user as one short message."""

from collections.abc import Iterable
from difflib import get_close_matches


class CellwrightError(Exception):
    """The run cannot go on. The message gives the cause and the next step."""

    exit_status = 1


class InputError(CellwrightError):
    """A file, setting or argument of the user's is wrong."""

    exit_status = 2


def listed(names: Iterable[object], most: int = 8) -> str:
    """The first few names in quotes, and how many more there are."""
    names = list(names)
    shown = ", ".join(f'"{name}"' for name in names[:most]) or "none"
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"


def closest(name: str, known: Iterable[str]) -> str:
    """A sentence with the known names that resemble `name`, or else with those there are."""
    spellings = {option.casefold(): option for option in known}
    near = get_close_matches(name.casefold(), spellings, n=3, cutoff=0.6)
    if near:
        return f"Closest: {listed(spellings[match] for match in near)}."
    return f"Available: {listed(spellings.values())}."

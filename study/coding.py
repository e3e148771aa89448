"""The `[coding]` table of a design file."""

from .sections import Section


class Coding(Section):
    backend: str = "builtin"

"""The `[literature]` table of a study or design file."""

from .sections import Section


class Literature(Section):
    library: str | None = None
    online: bool = False

"""Users' and models' text as Markdown that shows it and does nothing else."""

import re
from collections.abc import Sequence


def escaped(text: object) -> str:
    """One line, with no markup, link or image."""
    line = re.sub(
        r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", r"\\\g<0>", " ".join(str(text).split())
    )
    return re.sub(r"^[#+=-]", r"\\\g<0>", line)


def table(rows: Sequence[Sequence[object]]) -> str:
    """The first row is the header."""
    lines = [f"| {' | '.join(map(escaped, row))} |" for row in rows]
    return "\n".join([lines[0], "|---" * len(rows[0]) + "|", *lines[1:]]) if len(rows) > 1 else ""

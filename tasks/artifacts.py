"""Shows a run's results in Prefect. Only cohort-level figures go there, and all text stays text."""

import base64
import re
from collections.abc import Sequence
from pathlib import Path

from prefect.artifacts import create_image_artifact, create_markdown_artifact

from ..study.markdown import escaped, table


def publish(name: str, lines: Sequence[str], rows: Sequence[Sequence[str]] = (), figures: Sequence[Path] = ()) -> None:
    """The first row is the header. Artifacts of one name are shown as versions of one."""
    create_markdown_artifact("\n\n".join([*map(escaped, lines), table(rows)]), _key(name), escaped(lines[0]))
    for path in figures:
        url = f"data:image/svg+xml;base64,{base64.b64encode(path.read_bytes()).decode()}"
        create_image_artifact(url, _key(f"{name} {path.stem}"))


def _key(name: str) -> str:
    return re.sub("[^a-z0-9]+", "-", name.lower()).strip("-")

"""Shows a run's results in Prefect. Only cohort-level figures go there, and all text stays text."""

import base64
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from prefect.artifacts import (
    create_image_artifact,
    create_markdown_artifact,
    create_progress_artifact,
    update_progress_artifact,
)
from prefect.context import FlowRunContext

from ..study import progress
from ..study.markdown import escaped, table

T = TypeVar("T")

PROGRESS_SECONDS = 2


def publish(name: str, lines: Sequence[str], rows: Sequence[Sequence[str]] = (), figures: Sequence[Path] = ()) -> None:
    """The first row is the header. Artifacts of one name are shown as versions of one."""
    create_markdown_artifact("\n\n".join([*map(escaped, lines), table(rows)]), _key(name), escaped(lines[0]))
    _figures(name, figures)


def document(name: str, markdown: str, folder: Path) -> None:
    """Our own Markdown. The figures that it has from `folder` become artifacts beside it."""
    figure = re.compile(r"(?m)^!\[.*\]\((\w+\.svg)\)$")
    create_markdown_artifact(figure.sub("", markdown), _key(name))
    _figures(name, [path for file in figure.findall(markdown) if (path := folder / file).exists()])


def _figures(name: str, paths: Sequence[Path]) -> None:
    for path in paths:
        url = f"data:image/svg+xml;base64,{base64.b64encode(path.read_bytes()).decode()}"
        create_image_artifact(url, _key(f"{name} {path.stem}"))


def is_deployed() -> bool:
    return bool((context := FlowRunContext.get()) and context.flow_run and context.flow_run.deployment_id)


def tracked(items: Iterable[T], description: str, total: int) -> Iterator[T]:
    """Shows progress in the terminal and, for a run that was started through Prefect, there too."""
    shown: Any = total > 1 and is_deployed() and create_progress_artifact(0, description=description)
    last = time.monotonic()
    for done, item in enumerate(progress.tracked(items, description, total), 1):
        yield item
        if shown and (done == total or time.monotonic() > last + PROGRESS_SECONDS):
            update_progress_artifact(shown, 100 * done / total)
            last = time.monotonic()


def _key(name: str) -> str:
    return re.sub("[^a-z0-9]+", "-", name.lower()).strip("-")

"""The `inspect` command."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from ..study.errors import listed
from ..study.terminal import printable
from .options import AsJson, Scale


def inspect(
    file: Annotated[Path, typer.Argument(metavar="FILE")], um_per_px: Scale = None, as_json: AsJson = False
) -> None:
    """Say what is in a file of cells, a perturbation screen or an image."""
    facts, lines = _screen(file) or _slide(file, um_per_px)
    print(json.dumps(facts) if as_json else "\n".join(map(printable, lines)))


def _screen(file: Path) -> tuple[dict[str, Any], list[str]] | None:
    if file.suffix.lower() != ".h5ad":
        return None
    sys.modules.setdefault("dask", None)  # pyright: ignore  # or anndata loads it, in a quarter of this command's time
    from ..perturb import survey

    if not survey.is_screen(file):
        return None
    profile = survey.profile_of(file)
    columns = [f"{role}: {name}" for role, name in profile.columns.items()]
    names = [f"Columns: {'; '.join(columns)}.", f"Perturbations: {listed(profile.perturbations, 40)}."]
    return profile.model_dump() | {"columns": columns}, [*profile.facts(), *names]


def _slide(file: Path, um_per_px: float | None) -> tuple[dict[str, Any], list[str]]:
    from ..wsi import inspection

    facts = inspection.inspect(file, um_per_px)
    return facts, [f"{name:14} {_shown(value) or '–'}" for name, value in facts.items()]


def _shown(value: object) -> str:
    match value:
        case dict():
            return ", ".join(f"{key} {count:,}" for key, count in value.items())
        case list():
            return ", ".join(map(str, value))
        case float():
            return f"{value:.6g}"
        case _:
            return "" if value is None else str(value)

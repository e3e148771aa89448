"""Fills the pages' templates. Whatever is not marked as markup is escaped."""

import base64
import hashlib
from pathlib import Path

import jinja2
from markupsafe import Markup

from ..study.files import write_text
from . import wording

SCRIPT = (Path(__file__).parent / "sort.js").read_text(encoding="utf-8")

PAGES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__ or "", "."),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
PAGES.filters |= {
    "number": wording.number,
    "effect": wording.effect,
    "reading": wording.reading,
    "count": "{:,}".format,
    "counted": wording.counted,
}
PAGES.filters["upper_first"] = lambda text: text[:1].upper() + text[1:]
# The page's policy lets this one script run, by its hash, and no other.
PAGES.globals |= {
    "script": Markup(SCRIPT),
    "script_hash": base64.b64encode(hashlib.sha256(SCRIPT.encode()).digest()).decode(),
}  # pyright: ignore


def write_page(path: Path, template: str, **facts: object) -> Path:
    write_text(path, PAGES.get_template(template).render(facts))
    return path


def saved(folder: Path, name: str, svg: str) -> Markup:
    """A figure for a page, also kept as a file."""
    write_text(folder / "figures" / f"{name}.svg", svg)
    return Markup(svg)

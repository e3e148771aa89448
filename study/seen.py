"""`seen.json`: which perturbations have had a part in a design's choices, so that their scores are labelled."""

from collections.abc import Iterable

from pydantic import BaseModel

from .design import Design
from .stored import read_record, write_record
from .workspace import FORMAT

PLANNING = "planning"


class Seen(BaseModel):
    format: int = FORMAT
    by: dict[str, list[str]] = {}  # PLANNING, or the hash of a script that was tested on them


def note_seen(design: Design, names: Iterable[str], by: str = PLANNING) -> None:
    seen = _stored(design)
    seen.by[by] = sorted({*names, *seen.by.get(by, ())})
    write_record(design.folder / "seen.json", Seen, seen)


def seen_before(design: Design, script_hash: str = "") -> list[str]:
    """Testing a script again tells nothing new, but any other may have been chosen for what its test showed."""
    return sorted({name for by, names in _stored(design).by.items() if by != script_hash for name in names})


def _stored(design: Design) -> Seen:
    return read_record(design.folder / "seen.json", Seen, "Restore it: it says which scores are exploratory.") or Seen()

"""Finds and reads the user's PDFs, and JSON Lines of `_id`, `title` and `text`."""

import gzip
import json
import zlib
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ..study.errors import InputError
from ..study.files import reading
from .pdf import read_pdf
from .records import IDENTIFIERS, Paper

KINDS = (".pdf", ".jsonl", ".jsonl.gz", ".ndjson", ".ndjson.gz")
TRACE = "provenance.jsonl"


def files_under(path: Path) -> dict[Path, str]:
    """The file itself, or what can be indexed at any depth of a folder, if not hidden, each with its name there."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    if not path.is_dir():
        return {path: path.name}
    found = (file for file in path.rglob("*") if file.name.lower().endswith(KINDS) and file.name != TRACE)
    names = {file: file.relative_to(path).as_posix() for file in sorted(found) if file.is_file()}
    return {file: name for file, name in names.items() if "/." not in f"/{name}"}


def read_papers(path: Path, name: str) -> list[Paper]:
    name = storable(name)
    if path.suffix.lower() == ".pdf":
        return [read_pdf(path, name)]
    return [_paper(name, number, row) for number, row in _rows(path)]


def read_queries(path: Path) -> list[tuple[str, str]]:
    """The id and the text of each."""
    return [(row["_id"], f"{row['title']} {row['text']}".strip()) for _, row in _rows(path)]


def as_line(paper: Paper) -> str:
    """What `read_papers` reads back."""
    details = paper.model_dump(exclude={"document", "pages", "source"}, exclude_defaults=True)
    return json.dumps({"_id": paper.document, **details, "text": " ".join(text for _, text in paper.pages)}) + "\n"


def _paper(name: str, number: int, row: dict[str, Any]) -> Paper:
    details = {key: row[key] for key in ("authors", "year", *IDENTIFIERS) if row.get(key)}
    if isinstance(details.get("authors"), str):
        details["authors"] = details["authors"].split(";")
    text = row["text"].strip() or row["title"]
    try:
        return Paper(document=row["_id"], title=row["title"], source=name, pages=[(None, text)], **details)
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f'{name}, line {number}, "{fault["loc"][0]}": {fault["msg"]}. Correct it.') from None


def _rows(path: Path) -> list[tuple[int, dict[str, Any]]]:
    """Each line's number and object, in which `_id`, `title` and `text` are texts."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with reading(path), opener(path, "rt", encoding="utf-8-sig") as lines:
        try:
            rows = [(n, _row(line, f"{path.name}, line {n},")) for n, line in enumerate(lines, 1) if line.strip()]
        except zlib.error as error:
            raise OSError(error) from None
    if not rows:
        raise InputError(f'{path.name} is empty. Give JSON Lines: a line of "_id" and "text" for each.')
    return rows


def _number(given: str) -> int | float:
    """A table with gaps in a column of whole numbers writes them as 12.0, and the gaps as NaN."""
    return int(number) if (number := float(given)).is_integer() else number


def _row(line: str, where: str) -> dict[str, Any]:
    try:
        row = json.loads(line.lstrip("\ufeff"), strict=False, parse_float=_number, parse_constant=lambda _: None)
    except ValueError:
        row = None
    if not isinstance(row, dict):
        raise InputError(f'{where} is not a JSON object. Give JSON Lines: a line of "_id" and "text" for each.')
    name = row.get("_id", row.get("id"))
    texts = {"title": row.get("title") or "", "text": row.get("text") or row.get("abstract") or ""}
    if not isinstance(name, str | int) or name == "":
        raise InputError(f'{where} has no "_id" that is a text or a whole number. Give each line one.')
    if not row.keys() & {"text", "abstract"} or not all(isinstance(text, str) for text in texts.values()):
        raise InputError(f'{where} needs a "text", and it and any "title" must be strings. Correct that line.')
    return row | {key: storable(text) for key, text in texts.items()} | {"_id": str(name)}


def storable(text: str) -> str:
    """Half an emoji, or a name or argument in an old encoding, is no UTF-8."""
    return text.encode(errors="replace").decode()

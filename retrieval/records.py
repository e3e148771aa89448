"""Papers and passages."""

import re
from typing import Annotated, Any
from urllib.parse import unquote

from pydantic import BaseModel, BeforeValidator, ConfigDict

from ..study.files import digest

DOI = re.compile(r"\b10\.\d{4,9}/\S*[^\s.,;]")
IDENTIFIERS = ("doi", "pmid", "s2")


def _doi(given: Any) -> str | None:
    """DOIs are written in either case, and as links."""
    found = DOI.search(unquote(str(given)))
    return found[0].lower() if found else None


def _pmid(given: Any) -> str | None:
    """A filler such as "n/a" would make one paper of all that have it."""
    found = re.search(r"[1-9]\d*", str(given))
    return found[0] if found else None


def _line(given: Any) -> Any:
    return " ".join(given.split()) if isinstance(given, str) else given


Line = Annotated[str, BeforeValidator(_line)]


class Work(BaseModel):
    """What a citation needs. `document` is the paper's id, and `source` the file or the services that gave it."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    document: Line = ""
    title: Line
    source: str
    authors: list[Line] = []
    year: int | None = None
    doi: Annotated[str | None, BeforeValidator(_doi)] = None
    pmid: Annotated[str | None, BeforeValidator(_pmid)] = None
    s2: str | None = None

    @property
    def identities(self) -> set[str]:
        """Two records that share any of these are of one paper."""
        known = {f"{kind}:{value}" for kind in IDENTIFIERS if (value := getattr(self, kind))}
        return known | {f"title:{self.document}:{self.title}", f"source:{self.document}:{self.source}"}

    def passage(self, text: str, page: int | None = None) -> "Passage":
        work = self.model_dump(include=set(Work.model_fields))
        return Passage(**work, id=f"{self.document}#{digest(text)[:6]}", text=text, page=page)


class Paper(Work):
    """An abstract is a single page with no number."""

    pages: list[tuple[int | None, str]] = []


class Passage(Work):
    id: str
    text: str
    page: int | None = None

    @property
    def reference(self) -> str:
        authors = "".join(self.authors[:1]) + " et al." * (len(self.authors) > 1)
        byline = f"{authors} ({self.year})".strip() if self.year else authors
        where = (self.doi and f"doi:{self.doi}") or (self.pmid and f"PMID {self.pmid}") or self.source
        parts = [byline, self.title.removesuffix(".") or self.document, where, self.page and f"p. {self.page}"]
        return ", ".join(part for part in parts if part)

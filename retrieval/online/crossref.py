"""Crossref's search of works."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx

from ...study.literature import Literature
from ..records import Paper
from .service import Service, plain

HEADING = re.compile(r"(?i)^\s*<(?:jats:)?title>\s*(abstract|summary)\s*</(?:jats:)?title>")


class Crossref(Service):
    name = "Crossref"
    page_size = 1_000
    reach = 10_000

    def __init__(self, settings: Literature, cache: Path) -> None:
        super().__init__(settings, cache, settings.crossref_url, 0.34 if settings.contact_email else 1, {})
        self._sender = {"mailto": settings.contact_email} if settings.contact_email else {}

    def send(self, url: str, question: dict[str, Any]) -> httpx.Response:
        """Each reply states the rate that is allowed."""
        response = super().send(url, question | self._sender)
        with suppress(KeyError, ValueError, ZeroDivisionError):
            seconds = float(response.headers["x-rate-limit-interval"].removesuffix("s"))
            self._interval = seconds / int(response.headers["x-rate-limit-limit"])
        return response

    def page(self, words: list[str], start: int, size: int) -> tuple[list[Paper], bool]:
        question = {"query": " ".join(words), "offset": start, "rows": size}
        question |= {"filter": "has-abstract:true", "select": "DOI,title,abstract,author,issued"}
        total, papers = self.ask("works", question, _works)
        return papers, bool(papers) and start + size < total


def _works(reply: bytes) -> tuple[int, list[Paper]]:
    message = json.loads(reply)["message"]
    return int(message["total-results"]), [_paper(work) for work in message["items"]]


def _paper(work: dict[str, Any]) -> Paper:
    abstract = plain(HEADING.sub("", work.get("abstract") or ""))
    return Paper(
        document=f"doi:{work['DOI'].lower()}",
        title=plain(" ".join(work.get("title") or [])),
        source=Crossref.name,
        authors=[name for each in work.get("author", []) if (name := each.get("family") or each.get("name"))],
        year=next((part for date in work.get("issued", {}).get("date-parts", []) for part in date), None),
        doi=work["DOI"],
        pages=[(None, abstract)] if abstract else [],
    )

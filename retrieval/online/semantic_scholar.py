"""Semantic Scholar's search of papers."""

import json
import os
from pathlib import Path
from typing import Any

from ...study.literature import Literature
from ..records import Paper
from .service import Service

FIELDS = "title,abstract,year,authors,externalIds"


class SemanticScholar(Service):
    name = "Semantic Scholar"
    page_size = 100
    reach = 999

    def __init__(self, settings: Literature, cache: Path) -> None:
        key = os.environ.get("SEMANTIC_SCHOLAR_API_KEY", "").strip()
        super().__init__(settings, cache, settings.semantic_scholar_url, 1, {"x-api-key": key} if key else {})

    def page(self, words: list[str], start: int, size: int) -> tuple[list[Paper], bool]:
        question = {"query": " ".join(words), "offset": start, "limit": size, "fields": FIELDS}
        return self.ask("paper/search", question, _results)


def _results(reply: bytes) -> tuple[list[Paper], bool]:
    results = json.loads(reply)
    return [_paper(each) for each in results.get("data", [])] if results["total"] else [], "next" in results


def _paper(record: dict[str, Any]) -> Paper:
    others = record.get("externalIds") or {}
    return Paper(
        document=f"s2:{record['paperId']}",
        title=record.get("title") or "",
        source=SemanticScholar.name,
        authors=[each["name"] for each in record.get("authors") or [] if each.get("name")],
        year=record.get("year"),
        doi=others.get("DOI"),
        pmid=others.get("PubMed"),
        s2=record["paperId"],
        pages=[(None, record["abstract"])] if record.get("abstract") else [],
    )

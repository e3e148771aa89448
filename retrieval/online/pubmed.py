"""PubMed's E-utilities, with replies read by Biopython.

The requests are our own, since Bio.Entrez's have a fixed address and no time limit, and ignore Retry-After.
"""

import io
import os
import re
from pathlib import Path
from typing import Any

import httpx

from ...study.literature import Literature
from ..records import Paper
from .service import Service, plain

DOCTYPE = re.compile(rb"<!DOCTYPE[^>]*>")


class PubMed(Service):
    name = "PubMed"
    page_size = 200
    reach = 9_999

    def __init__(self, settings: Literature, cache: Path) -> None:
        key = os.environ.get("NCBI_API_KEY")
        super().__init__(settings, cache, settings.pubmed_url, 0.11 if key else 0.34, {})
        sender = {"tool": "cellwright", "email": settings.contact_email, "api_key": key}
        self._sender = {name: value for name, value in sender.items() if value}

    def send(self, url: str, question: dict[str, Any]) -> httpx.Response:
        return self._client.post(url, data={"db": "pubmed", **question, **self._sender})  # so no URL holds the key

    def page(self, words: list[str], start: int, size: int) -> tuple[list[Paper], bool]:
        """Papers with all of the words or, if there are none, with any."""
        count, ids = 0, []
        for term in dict.fromkeys([" ".join(words), " OR ".join(words)]):
            question = {"term": term, "sort": "relevance", "retstart": start, "retmax": size}
            count, ids = self.ask("esearch.fcgi", question, _ids)
            if count:
                break
        papers = self.ask("efetch.fcgi", {"id": ",".join(ids), "retmode": "xml"}, _papers) if ids else []
        papers.sort(key=lambda paper: ids.index(paper.pmid) if paper.pmid in ids else len(ids))
        return papers, start + size < count


def _read(reply: bytes, root: str, dtd: str) -> Any:
    """By a DTD that Biopython ships, since it would download any other that the reply names."""
    from Bio import Entrez

    known = DOCTYPE.sub(f'<!DOCTYPE {root} SYSTEM "{dtd}">'.encode(), reply, count=1)
    if not DOCTYPE.search(reply) or b"<!ENTITY" in reply:
        raise ValueError
    return Entrez.read(io.BytesIO(known), validate=False, escape=True)


def _ids(reply: bytes) -> tuple[int, list[str]]:
    result = _read(reply, "eSearchResult", "esearch.dtd")
    return int(result["Count"]), [str(each) for each in result["IdList"]]


def _papers(reply: bytes) -> list[Paper]:
    records = _read(reply, "PubmedArticleSet", "pubmed_250101.dtd")
    return [*map(_article, records["PubmedArticle"]), *map(_book, records["PubmedBookArticle"])]


def _article(record: Any) -> Paper:
    citation = record["MedlineCitation"]
    article = citation["Article"]
    own_ids = [*record.get("PubmedData", {}).get("ArticleIdList", []), *article.get("ELocationID", [])]
    date = article["Journal"]["JournalIssue"]["PubDate"]
    return _paper(citation["PMID"], article["ArticleTitle"], article, article.get("AuthorList", []), date, own_ids)


def _book(record: Any) -> Paper:
    part = record["BookDocument"]
    title = part.get("ArticleTitle") or part["Book"]["BookTitle"]
    authors = [author for group in part.get("AuthorList", []) for author in group]
    date = part.get("ContributionDate") or part["Book"]["PubDate"]
    return _paper(part["PMID"], title, part, authors, date, part.get("ArticleIdList", []))


def _paper(pmid: str, title: str, body: Any, authors: list[Any], date: Any, ids: list[Any]) -> Paper:
    sections = body.get("Abstract", {}).get("AbstractText", [])
    year = re.search(r"\d{4}", date.get("Year") or date.get("MedlineDate", ""))
    return Paper(
        document=f"pmid:{pmid}",
        title=plain(title),
        source=PubMed.name,
        authors=[plain(author.get("LastName") or author.get("CollectiveName")) for author in authors],
        year=int(year[0]) if year else None,
        pmid=str(pmid),
        doi=next((plain(each) for each in ids if "doi" in each.attributes.values()), None),
        pages=[(None, plain(" ".join(sections)))] if sections else [],
    )

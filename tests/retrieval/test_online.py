import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import pairwise, permutations
from xml.etree import ElementTree

import pytest

from cellwright.retrieval import Paper, open_search
from cellwright.retrieval.merging import same_papers
from cellwright.retrieval.online import Online, ServiceError
from cellwright.study.literature import Literature


@pytest.fixture
def ask(web, tmp_path):
    def ask(service, query="single-cell screens", most=20, **settings):
        with closing(Online(Literature(online_services=service, **web.urls, **settings), tmp_path)) as online:
            (answer,) = online.search(query, most).values()
        return answer

    return ask


def gaps(web):
    return [round(later.at - earlier.at, 2) for earlier, later in pairwise(web.requests)]


@pytest.mark.parametrize("name", ["pubmed1", "pubmed2", "pubmed4", "pubmed5", "pubmed6", "pubmed7", "efetch_book"])
def test_pubmed_records(web, ask, recorded, name):
    reply = recorded(f"pubmed/{name}.xml")
    web.answer = lambda request: recorded("pubmed/esearch1.xml") if "esearch" in request.path else reply
    for paper, record in zip(ask("pubmed"), ElementTree.fromstring(reply), strict=True):
        abstract = " ".join("".join(part.itertext()) for part in record.findall(".//Abstract/AbstractText"))
        doi = record.findtext("PubmedData/ArticleIdList/ArticleId[@IdType='doi']")
        assert (paper.pmid, paper.doi) == (record.findtext(".//PMID"), doi and doi.lower())
        assert paper.title == "".join(record.find(".//ArticleTitle").itertext())
        assert "".join("".join(text for _, text in paper.pages).split()) == "".join(abstract.split())


def test_pubmed_pages_at_its_rate_and_says_who_asks(web, ask, recorded):
    web.answer = lambda request: recorded("pubmed/esearch2.xml" if "esearch" in request.path else "pubmed/pubmed1.xml")
    ask("pubmed", most=250, contact_email="a@example.org")
    pages = [(each.fields["retstart"], each.fields["retmax"]) for each in web.requests if "term" in each.fields]
    assert pages == [("0", "200"), ("200", "50")] and min(gaps(web)) >= 1 / 3
    assert {(each.fields["tool"], each.fields["email"]) for each in web.requests} == {("cellwright", "a@example.org")}


def test_semantic_scholar_pages_until_there_is_no_next(web, ask, recorded):
    pages = {"0": "search_page1", "100": "search_page2", "200": "search_last_page"}
    web.answer = lambda request: recorded(f"semanticscholar/{pages[request.fields['offset']]}.json")
    assert len(ask("semantic_scholar", most=500)) == 221
    assert gaps(web) == [1, 1] and web.requests[0].fields["query"] == "single cell screens"


def test_crossref_pages_at_the_rate_that_it_states(web, ask, recorded):
    reply = recorded("crossref/works_query_20.json")
    web.answer = lambda _: (200, reply, {"x-rate-limit-limit": "1", "x-rate-limit-interval": "5s"})
    papers, works = ask("crossref", most=1500), json.loads(reply)["message"]["items"]
    assert [(each.fields["offset"], each.fields["rows"]) for each in web.requests] == [("0", "1000"), ("1000", "500")]
    assert [(each.doi, bool(each.pages)) for each in papers] == [(w["DOI"].lower(), "abstract" in w) for w in works] * 2
    assert gaps(web) == [5] and "jats" not in str(papers)


@pytest.mark.parametrize(
    ("service", "reply"),
    [
        ("pubmed", "pubmed/esearch8.xml"),
        ("crossref", "crossref/works_empty.json"),
        ("semantic_scholar", "semanticscholar/search_empty.json"),
    ],
)
def test_nothing_found_is_no_error(web, ask, recorded, service, reply):
    web.answer = lambda _: recorded(reply)
    assert ask(service) == []
    if service == "pubmed":
        assert [each.fields["term"] for each in web.requests] == ["single cell screens", "single OR cell OR screens"]


def test_busy_replies_are_retried_and_only_the_good_one_is_cached(web, ask, recorded):
    good = recorded("semanticscholar/search_last_page.json")
    replies = iter([(429, b"", {"Retry-After": "7"}), (503, b"", {}), b"<html>", good, good])
    web.answer = lambda _: next(replies)
    assert len(ask("semantic_scholar")) == 20 and gaps(web) == [7, 4, 8]
    assert len(ask("semantic_scholar")) == 20 and len(web.requests) == 4
    assert len(ask("semantic_scholar", online_cache_days=0)) == 20 and len(web.requests) == 5


@pytest.mark.parametrize(
    ("service", "status", "reply", "headers", "requests"),
    [
        ("crossref", 400, "crossref/error_400.json", {}, 1),
        ("semantic_scholar", 404, "semanticscholar/error_404.json", {}, 1),
        ("semantic_scholar", 429, "semanticscholar/error_400.json", {"Retry-After": "3600"}, 1),
        ("semantic_scholar", 200, "semanticscholar/error_400.json", {}, 4),
        ("pubmed", 200, "pubmed/error_pubmed3.html", {}, 4),
    ],
)
def test_errors(web, ask, recorded, service, status, reply, headers, requests):
    web.answer = lambda _: (status, recorded(reply), headers)
    assert isinstance(ask(service), ServiceError) and len(web.requests) == requests


def test_threads_share_a_services_rate_and_cache(web, ask, recorded):
    web.answer = lambda _: recorded("crossref/works_empty.json")
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(lambda query: ask("crossref", query), ["x", "y", "z"] * 2)) == [[]] * 6
    assert gaps(web) == [1, 1]


def test_records_merge_through_one_that_has_both_identifiers():
    ids = [{"doi": "10.1000/A"}, {"pmid": 5}, {"s2": "f"}, {"doi": "doi:10.1000/a", "pmid": 5}, {"s2": "f", "pmid": 5}]
    papers = [Paper(document=n, title="", source="", **each) for n, each in enumerate([*ids, {"pmid": 6}])]
    for order in permutations(papers):
        assert sorted(map(len, same_papers(order))) == [1, 5]


def test_a_service_that_is_down_is_reported_and_the_others_merge(web, recorded, tmp_path, monkeypatch):
    monkeypatch.setenv("NCBI_API_KEY", "secret-one")
    monkeypatch.setenv("SEMANTIC_SCHOLAR_API_KEY", "secret-two")
    match = json.loads(recorded("semanticscholar/same_paper_chemcrow_match.json"))
    replies = {
        "/works": recorded("crossref/same_paper_chemcrow.json"),
        "/paper/search": json.dumps({"total": 1, **match}).encode(),
        "/esearch.fcgi": (500, b"secret-one", {}),
    }
    web.answer = lambda request: replies[request.path]
    trace = tmp_path / "trace.jsonl"
    with open_search(Literature(online=True, **web.urls), tmp_path, tmp_path, trace) as search:
        (passage,), _ = search.find("chemistry tools", 5), search.find("language models", 5)
        assert search.grounded
        assert search.problems == ["PubMed is unavailable (HTTP 500), so the search went on without it."]
    assert (passage.doi, passage.pmid) == ("10.1038/s42256-024-00832-8", "38799228")
    assert passage.source == "Crossref, Semantic Scholar" and passage.reference.startswith("M. Bran et al. (2024), Aug")
    assert [each.fields.get("api_key") for each in web.requests if "esearch" in each.path] == ["secret-one"] * 4
    assert {each.path for each in web.requests if "secret-two" in str(each)} == {"/paper/search"}
    first, _ = map(json.loads, trace.read_text().splitlines())
    assert first["hits"][0]["id"] == passage.id and first["sources"]["PubMed"] == {"error": search.problems[0]}
    assert [each for each in ("secret", "127.0.0.1", "://") if each in trace.read_text()] == []


def test_with_every_service_down_a_search_is_not_grounded(web, tmp_path):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        urls = dict.fromkeys(web.urls, f"http://127.0.0.1:{reserved.getsockname()[1]}")
        with open_search(Literature(online=True, **urls), tmp_path, tmp_path, tmp_path / "trace") as search:
            assert (search.explore(["cells"], 5), search.grounded, len(search.problems)) == ([], False, 3)

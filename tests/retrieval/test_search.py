import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from cellwright.cli.literature import app
from cellwright.retrieval import Paper, embedding, open_search, strategy
from cellwright.study.errors import CellwrightError, InputError
from cellwright.study.literature import Literature


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


@pytest.mark.parametrize(
    ("most_passes", "kinds", "documents", "exhausted"),
    [(9, "breadth depth breadth depth", "a b c", True), (2, "breadth depth", "a b", False)],
)
def test_passes_alternate_until_nothing_new_appears(most_passes, kinds, documents, exhausted):
    """Only a's title leads to b, and only the word that those two titles share leads to c."""
    a, b, c = (Paper(document=name, title=f"Latent {name}", source="").passage(name) for name in "abc")
    results, steps = {"start": [a], "start Latent a": [a, b], "start latent": [a, c]}, []

    def find(query, step):
        steps.append(step.kind)
        return results.get(query, [a])

    found, stopped = strategy.explore(["start"], find, most_passes)
    assert (steps, [each.document for each in found], stopped) == (kinds.split(), documents.split(), exhausted)


def test_exploring_serves_every_query_and_traces_every_passage(tmp_path, corpus, web):
    settings, trace = Literature(sources=[str(corpus())], **web.urls), tmp_path / "trace.jsonl"
    with open_search(settings, tmp_path, tmp_path / "cache", trace) as search:
        found = search.explore(["growing crops", "tumour immunity"], 2)
    *queries, last = lines(trace.read_text())
    assert [each.document for each in found] == ["soil", "immune"] and web.requests == []
    assert [each["pass"]["kind"] for each in queries] == ["breadth"] * 2 + ["depth"] * 2
    assert queries[2]["pass"]["follows"] == queries[0]["hits"][0]["id"] == found[0].id
    assert (last["stopped"], [hit["id"] for hit in last["hits"]]) == ("nothing new", [each.id for each in found])


@pytest.mark.parametrize(
    ("settings", "known", "off_topic", "warnings"),
    [({}, True, [], 0), ({"least_cosine": 0}, True, ["soil"], 0), ({}, False, ["soil"], 1)],
)
def test_an_off_topic_library_has_nothing_relevant(
    tmp_path, corpus, monkeypatch, caplog, settings, known, off_topic, warnings
):
    if not known:
        monkeypatch.setattr(embedding, "LEAST_COSINE", {})
    settings = Literature(sources=[str(corpus("soil"))], **settings)
    with open_search(settings, tmp_path, tmp_path / "cache", tmp_path / "trace") as search:
        assert [each.document for each in search.find("Lymphocytes near tumour", 1, relevant=True)] == off_topic
        assert search.find("Lymphocytes near tumour", 1) and search.find("Legumes and wheat", 1, relevant=True)
    assert caplog.text.count("least_cosine") == warnings


def test_a_paper_in_the_library_is_not_repeated_from_online(tmp_path, web, recorded):
    own = {"_id": "own", "title": "ChemCrow", "text": "Chemistry tools.", "doi": "10.1038/S42256-024-00832-8"}
    (tmp_path / "own.jsonl").write_text(json.dumps(own))
    web.answer = lambda _: recorded("crossref/same_paper_chemcrow.json")
    settings = Literature(sources="own.jsonl", online=True, online_services="crossref", **web.urls)
    with open_search(settings, tmp_path, tmp_path / "cache", tmp_path / "trace") as search:
        assert [each.document for each in search.find("chemistry", 5)] == ["own"] and len(web.requests) == 1


def test_with_no_literature_a_search_is_light_and_not_grounded(tmp_path):
    code = """
import sys
from pathlib import Path
from cellwright.retrieval import open_search
from cellwright.study.literature import Literature
with open_search(Literature(), Path(), Path(), Path("trace")) as search:
    print(search.grounded, search.explore(["a"], 3), {"numpy", "torch", "qdrant_client", "httpx"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True) == "False [] set()\n"


def test_the_commands_give_each_document_once(tmp_path, corpus):
    library, queries = tmp_path / "papers", tmp_path / "queries.jsonl"
    long = ("Wheat", " ".join(f"Wheat in field {number} grew tall." for number in range(60)))
    corpus("heart", "soil", long=long)
    assert "Papers in the library: 3. Passages: 5." in run("index", library, "--library", library)
    queries.write_text('{"_id": "q1", "text": "tall wheat"}\n{"_id": 2, "text": "aspirin"}\n')
    first, second = lines(run("search", "--queries", queries, "--library", library, "--json"))
    assert (first["query"], [hit["id"] for hit in first["hits"]]) == ("q1", ["long", "soil", "heart"])
    assert (second["query"], second["hits"][0]["id"]) == ("2", "heart")
    assert run("search", "legumes", "--library", library).startswith("1. Nitrogen in farmland, corpus.jsonl\n")
    assert len(lines((library / "provenance.jsonl").read_text())) == 3
    assert json.loads(run("index", library, "--library", library, "--json"))["added"] == 0
    with pytest.raises(InputError, match="QUERY or --queries"):
        run("search", "--library", library)


def test_fetch_builds_a_starter_library(tmp_path, web, recorded, monkeypatch):
    for name, url in web.urls.items():
        monkeypatch.setenv(f"CELLWRIGHT_{name.upper()}", url)
    with pytest.raises(CellwrightError, match="No service gave an abstract"):
        run("fetch", "--query", "cells", "--library", tmp_path)
    replies = {"/esearch.fcgi": "pubmed/esearch1.xml", "/efetch.fcgi": "pubmed/pubmed2.xml"}
    web.answer = lambda request: recorded(replies[request.path])
    monkeypatch.setenv("CELLWRIGHT_ONLINE_SERVICES", "pubmed")
    for track, topic in [("design", "perturbation"), ("discover", "lymphocytes")]:
        assert json.loads(run("fetch", track, "--library", tmp_path, "--json"))["papers"] == 2
        assert any(topic in request.fields.get("term", "") for request in web.requests)
    best = json.loads(run("search", "freezing sperm", "--library", tmp_path, "--json"))["hits"][0]
    assert (best["id"], best["pmid"], best["year"]) == ("doi:10.1006/cryo.2001.2328", "11748933", 2001)


def test_the_flow_indexes(tmp_path, corpus, prefect_server):
    from cellwright.flows.literature import index_literature

    # isort: split
    from prefect.settings import PREFECT_API_URL, temporary_settings

    (corpus().parent / "bad.pdf").write_text("")
    with temporary_settings({PREFECT_API_URL: prefect_server}):
        done = index_literature([str(tmp_path / "papers")], str(tmp_path / "library"))
        with pytest.raises(InputError, match=r"bad\.pdf is damaged"):
            index_literature([str(tmp_path / "papers/bad.pdf")], str(tmp_path / "library"))
    assert (done.papers, len(done.skipped)) == (4, 1)

import json
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from cellwright.retrieval import Library, dense, embedding, library, open_search
from cellwright.study import hub
from cellwright.study.errors import CellwrightError, InputError
from cellwright.study.literature import Literature

OFFLINE_COMMAND = """
import os, sys
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and os._exit(9))
from cellwright.cli.main import main
main()
"""


def documents(passages):
    return [passage.document for passage in passages]


def test_meaning_and_words_both_count(tmp_path, corpus, monkeypatch):
    with Library(tmp_path / "library") as opened:
        opened.index(corpus())
        assert documents(opened.search("drug for heart attacks", 1)) == ["heart"]  # they share no word
        assert len(opened.search('"( NEAR * OR -', 9)) == 4
        monkeypatch.setattr(dense.DenseIndex, "nearest", lambda *_: [])
        assert documents(opened.search("drug for heart attacks")) == []
        assert documents(opened.search("znf804a")) == ["screen"]


@pytest.mark.parametrize("model", embedding.PLAIN_BERTS)
def test_a_query_is_embedded_as_sentence_transformers_would(model):
    from sentence_transformers import SentenceTransformer

    texts = ["drug for heart attacks", " Naïve β cells, 细胞 👩‍🔧\n", "", "wheat grew tall " * 200]
    theirs = SentenceTransformer(str(hub.fetch(model)), device="cpu").encode(texts, prompt="query: " * ("e5" in model))
    assert embedding.embed(model, texts, "query") == pytest.approx(theirs, abs=1e-3)


def test_only_what_changed_is_embedded(tmp_path, corpus, embedded):
    corpus("heart", "soil")
    other = corpus("screen", file="papers/deep/other.jsonl")
    with Library(tmp_path / "library") as opened:
        opened.index(corpus("immune", file="elsewhere.jsonl"))
        assert opened.index(tmp_path / "papers").added == 2
        assert opened.index(tmp_path / "papers").unchanged == 2
        assert len(embedded) == len(opened.search("cells")) == 4
        corpus("heart", soil=("Whales", "Whales sing at night."))
        other.unlink()
        done = opened.index(tmp_path / "papers")
        assert (done.changed, done.removed, done.papers, embedded[4:]) == (1, 1, 3, ["Whales\nWhales sing at night."])
        titles = {passage.title[:6] for passage in opened.search("nitrogen CRISPR")}
        assert titles == {"Aspiri", "Whales", "Lympho"}
        (tmp_path / "papers/corpus.jsonl").write_text("{")
        done = opened.index(tmp_path / "papers")
        assert done.papers == 3 and done.skipped[0].endswith("Its last readable version stays.")


def test_an_interrupted_run_resumes(tmp_path, corpus, embedded, monkeypatch):
    monkeypatch.setattr(library, "BATCH", 2)
    path, embed = corpus(), embedding.embed
    with Library(tmp_path / "library") as opened:
        with monkeypatch.context() as patch, pytest.raises(SystemExit):
            patch.setattr(embedding, "embed", lambda *given: sys.exit() if embedded else embed(*given))
            opened.index(path)
        assert (len(embedded), opened.search("wheat")) == (2, [])
        assert opened.index(path).passages == len(embedded) == 4


def test_pdfs_are_cited_by_page_and_a_broken_one_is_named(tmp_path, data):
    (tmp_path / "pdf").mkdir()
    for name in ("wolf.pdf", "same.PDF"):
        shutil.copy(data / "literature/pdf/wolf2018_scanpy.pdf", tmp_path / "pdf" / name)
    (tmp_path / "pdf/cut.pdf").write_bytes((tmp_path / "pdf/wolf.pdf").read_bytes()[:5000])
    with open_search(Literature(sources=["pdf"]), tmp_path, tmp_path / "cache", tmp_path / "trace") as search:
        (best,) = search.find("the loom file format", 5)
        assert search.grounded and search.problems == ["Skipped: cut.pdf is damaged, or is no PDF. Download it again."]
    assert "loom" in best.text and best.reference.startswith("SCANPY: large-scale")
    assert best.reference.endswith("doi:10.1186/s13059-017-1382-0, p. 3")


def test_a_folder_that_has_moved_is_not_held_twice(tmp_path):
    (tmp_path / "old").mkdir()
    (tmp_path / "old" / "a.jsonl").write_text('{"_id": "a", "text": "Wheat grew tall."}')
    with Library(tmp_path / "library") as opened:
        opened.index(tmp_path / "old")
        assert opened.index((tmp_path / "old").rename(tmp_path / "new")).papers == 1


def test_a_source_that_is_no_longer_listed_is_forgotten(tmp_path, corpus):
    for name in ("heart", "soil"):
        settings = Literature(sources=[str(corpus(name, file=f"{name}.jsonl"))])
        with open_search(settings, tmp_path, tmp_path / "cache", tmp_path / "trace") as search:
            assert documents(search.find("aspirin", 5)) == [name]


def test_threads_search_while_another_process_indexes_with_no_connection(tmp_path, corpus):
    folder = tmp_path / "library"
    with Library(folder) as opened, ThreadPoolExecutor(4) as pool:
        opened.index(corpus("heart", "soil"))
        more = corpus("screen", "immune", file="more.jsonl")
        command = [sys.executable, "-c", OFFLINE_COMMAND, "literature", "index", more, "--library", folder, "--json"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as other:
            sizes = {len(opened.search("cells"))}
            while not sizes & {4} and other.poll() is None:
                sizes |= set(pool.map(lambda query: len(opened.search(query)), ["cells", "wheat", "aspirin"]))
                time.sleep(0.2)
            done = json.load(other.stdout)
        assert (other.returncode, done["papers"]) == (0, 4) and sizes <= {2, 4}
        assert documents(opened.search("gene editing", 1)) == ["screen"]


def test_runs_that_start_together_embed_once(tmp_path, corpus, embedded):
    path = corpus()
    with ThreadPoolExecutor(3) as pool:
        runs = list(pool.map(lambda _: Library(tmp_path / "library").index(path), range(3)))
    assert (sorted(run.added for run in runs), len(embedded)) == ([0, 0, 1], 4)


def qdrant(points):
    """The part of Qdrant's REST interface that a library uses, over `points`."""
    collections = set()

    def answer(request):
        _, _, name, *action = request.path.split("/")
        body, result = json.loads(request.body or "{}"), {"operation_id": 0, "status": "completed"}
        match action:
            case ["exists"]:
                result = {"exists": name in collections}
            case []:
                collections.add(name)
                result = True
            case ["points"]:
                points.update(zip(body["batch"]["ids"], body["batch"]["vectors"], strict=True))
            case ["points", "delete"]:
                for key in body["points"]:
                    del points[key]
            case ["points", "scroll"]:
                keys = [key for key in sorted(points) if key >= body.get("offset", 0)]
                result = {"points": [{"id": key} for key in keys[:2]], "next_page_offset": [*keys, *[None] * 3][2]}
            case ["points", "query"]:
                scores = {key: np.dot(vector, body["query"]["nearest"]) for key, vector in points.items()}
                best = sorted(scores, key=scores.get, reverse=True)[: body["limit"]]
                result = {"points": [{"id": key, "version": 0, "score": scores[key]} for key in best]}
        return json.dumps({"result": result, "status": "ok", "time": 0}).encode()

    return answer


def test_a_server_holds_the_vectors_and_answers_the_queries(tmp_path, corpus, web, embedded):
    web.answer, settings = qdrant(points := {}), Literature(qdrant_url=web.url)
    Library(tmp_path / "library").index(path := corpus())
    with Library(tmp_path / "library", settings) as opened:
        assert documents(opened.search("drug for heart attacks", 1)) == ["heart"]
        assert len(points) == len(embedded) == 4 and web.requests[-1].path.endswith("/points/query")
        corpus("heart")
        opened.index(path)
        assert len(points) == 1
        for answer in [(503, b"", {}), (429, b"{}", {"Retry-After": 1}), b"<html>", b"{}"]:
            web.answer = lambda _, answer=answer: answer
            with pytest.raises(CellwrightError, match=r"Qdrant server.*qdrant_url"):
                opened.search("heart")


def test_a_library_that_cannot_be_used_says_why(tmp_path, corpus):
    folder = tmp_path / "library"
    with pytest.raises(InputError, match="holds no library"):
        Library(folder).search("a")
    with pytest.raises(InputError, match="holds no PDF or JSON Lines"):
        Library(folder).index(tmp_path)
    Library(folder).index(corpus("heart"))
    with pytest.raises(InputError, match=r"embedded with .*, not other/model"):
        Library(folder, Literature(embedding_model="other/model")).search("a")
    (folder / "library.sqlite").write_text("not a database " * 99)
    with pytest.raises(InputError, match="damaged"):
        Library(folder).search("a")

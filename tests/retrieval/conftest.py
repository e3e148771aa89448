import json
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest

from cellwright.retrieval import embedding
from cellwright.retrieval.online import service

PAPERS = {
    "heart": ("Aspirin after myocardial infarction", "Aspirin lowered mortality among patients with coronary disease."),
    "screen": ("Pooled CRISPR screens", "Guides against ZNF804A changed the transcriptome of single cells."),
    "immune": ("Lymphocytes in breast tumours", "Infiltrating lymphocytes predicted longer survival in breast cancer."),
    "soil": ("Nitrogen in farmland", "Legumes fixed nitrogen and raised the yield of wheat."),
}


@pytest.fixture
def corpus(tmp_path):
    """Writes model-written abstracts as JSON Lines: those named, or all."""

    def write(*names, file="papers/corpus.jsonl", **more):
        papers = {name: PAPERS[name] for name in names or (() if more else PAPERS)} | more
        lines = [json.dumps({"_id": name, "title": title, "text": text}) for name, (title, text) in papers.items()]
        (path := tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join(lines))
        return path

    return write


@pytest.fixture
def embedded(monkeypatch):
    """The passages that reach the model."""
    texts, embed = [], embedding.embed

    def counting(model, given, kind):
        texts.extend(given if kind == "document" else [])
        return embed(model, given, kind)

    monkeypatch.setattr(embedding, "embed", counting)
    return texts


class Clock:
    """Time that passes only by sleeping."""

    now = 0.0
    time = staticmethod(time.time)

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds


@dataclass
class Request:
    method: str
    path: str
    fields: dict
    headers: dict
    body: bytes
    at: float


class Web:
    """A server on loopback. `answer` turns a request into a body, or into a status, a body and headers."""

    def __init__(self, clock):
        self.requests, self.answer = [], lambda _: (404, b"", {})
        web = self

        class Handler(BaseHTTPRequestHandler):
            def respond(self):
                url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("content-length", 0)))
                fields = dict(parse_qsl(url.query) + parse_qsl(body.decode()))
                request = Request(self.command, url.path, fields, dict(self.headers), body, clock.now)
                web.requests.append(request)
                answer = web.answer(request)
                status, reply, headers = answer if isinstance(answer, tuple) else (200, answer, {})
                self.send_response(status)
                for name, value in {**headers, "Content-Length": len(reply)}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(reply)

            do_GET = do_POST = do_PUT = respond

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        self.urls = {f"{name}_url": self.url for name in ("pubmed", "crossref", "semantic_scholar")}


@pytest.fixture
def web(monkeypatch):
    monkeypatch.setattr(service, "time", clock := Clock())
    monkeypatch.setattr(service, "PACES", {})
    for key in ("NCBI_API_KEY", "SEMANTIC_SCHOLAR_API_KEY", "QDRANT_API_KEY"):
        monkeypatch.delenv(key, raising=False)
    web = Web(clock)
    threading.Thread(target=web.server.serve_forever, args=[0.01], daemon=True).start()
    yield web
    web.server.shutdown()
    web.server.server_close()


@pytest.fixture
def recorded(data):
    return lambda name: (data / "literature" / name).read_bytes()

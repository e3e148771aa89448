"""A library's one file: an SQLite database of papers, passages, their vectors and the lexical index.

Each source file goes in by one transaction, so a reader in another process sees all of it or none.
"""

import json
import os
import secrets
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Literal, NamedTuple

from ..study.errors import CellwrightError, InputError
from ..study.files import digest, replacing
from .chunks import chunks
from .records import Paper, Passage, Work
from .words import keywords

FORMAT = 1
NAME = "library.sqlite"
WAIT_SECONDS = 300
VECTOR = "<f2"

Unit = Literal["page", "passage"]

SCHEMA = f"""
PRAGMA user_version = {FORMAT};
CREATE TABLE about (name TEXT, model TEXT, revision INTEGER);
CREATE TABLE files (path BLOB PRIMARY KEY, stamp TEXT);
CREATE TABLE papers (id INTEGER PRIMARY KEY, path BLOB REFERENCES files ON DELETE CASCADE, work TEXT);
CREATE TABLE pages (id INTEGER PRIMARY KEY, paper INTEGER REFERENCES papers ON DELETE CASCADE, number INTEGER);
CREATE TABLE passages (id INTEGER PRIMARY KEY, page INTEGER REFERENCES pages ON DELETE CASCADE, key INTEGER);
CREATE TABLE vectors (key INTEGER PRIMARY KEY, vector BLOB);
CREATE VIRTUAL TABLE page_texts USING fts5(title, text, tokenize = 'porter unicode61');
CREATE VIRTUAL TABLE passage_texts USING fts5(title, text, tokenize = 'porter unicode61');
CREATE INDEX papers_path ON papers (path);
CREATE INDEX pages_paper ON pages (paper);
CREATE INDEX passages_page ON passages (page);
CREATE INDEX passages_key ON passages (key);
CREATE TRIGGER page_gone AFTER DELETE ON pages BEGIN DELETE FROM page_texts WHERE rowid = old.id; END;
CREATE TRIGGER passage_gone AFTER DELETE ON passages BEGIN DELETE FROM passage_texts WHERE rowid = old.id; END;
"""


class About(NamedTuple):
    name: str
    model: str
    revision: int


class Candidate(NamedTuple):
    passage: int
    page: int
    vector: bytes


def wordings(paper: Paper) -> dict[int, str]:
    """What is embedded for each of a paper's passages, under a key made from it."""
    return dict(_wording(paper, passage) for _, text in paper.pages for passage in chunks(text))


def _wording(paper: Paper, passage: str) -> tuple[int, str]:
    wording = f"{paper.title}\n{passage}"
    return int(digest(wording)[:15], 16), wording


def create(folder: Path, model: str) -> None:
    with _reported(folder / NAME), replacing(folder / NAME) as draft, closing(sqlite3.connect(draft)) as database:
        database.executescript(f"PRAGMA journal_mode = OFF; {SCHEMA}")  # a draft that fails is removed
        database.execute("INSERT INTO about VALUES (?, ?, 0)", [secrets.token_hex(8), model])
        database.commit()


@contextmanager
def opened(folder: Path, *, writing: bool = False) -> Iterator["Store"]:
    """One transaction, on a connection of its own."""
    path = folder / NAME
    if not path.is_file():
        raise InputError(f"{folder} holds no library. Make one with `cellwright literature index PATH --library DIR`.")
    with _reported(path), closing(sqlite3.connect(path, timeout=WAIT_SECONDS)) as database, database:
        database.execute("PRAGMA foreign_keys = ON")
        database.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version > FORMAT:
            raise InputError(f"{folder} was written by a newer Cellwright. Upgrade to open it.")
        if not version:
            raise sqlite3.DatabaseError("it states no format")
        yield Store(database)


@contextmanager
def _reported(path: Path) -> Iterator[None]:
    """Only a file that is past saving gets the advice to remove it."""
    try:
        yield
    except sqlite3.OperationalError as error:
        raise CellwrightError(f"{path} cannot be used: {error}. Put that right and run again.") from None
    except sqlite3.DatabaseError as error:
        raise InputError(f"{path} is damaged ({error}). Remove it, and index the papers again.") from None


class Store:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._run = database.execute

    def about(self) -> About:
        return About(*self._run("SELECT * FROM about").fetchone())

    def counts(self) -> tuple[int, int]:
        """Papers and passages."""
        return self._run("SELECT (SELECT count(*) FROM papers), (SELECT count(*) FROM passages)").fetchone()

    def stamps(self) -> dict[Path, str]:
        return {Path(os.fsdecode(path)): stamp for path, stamp in self._run("SELECT * FROM files")}

    def remove(self, path: Path) -> None:
        self._run("DELETE FROM files WHERE path = ?", [bytes(path)])
        self._run("UPDATE about SET revision = revision + 1")

    def put(self, path: Path, stamp: str, papers: Iterable[Paper]) -> None:
        """Replaces what a file held. The passages' vectors must be here already."""
        self.remove(path)
        self._run("INSERT INTO files VALUES (?, ?)", [bytes(path), stamp])
        for paper in papers:
            work = paper.model_dump_json(exclude={"pages"}, exclude_defaults=True)
            owner = self._run("INSERT INTO papers VALUES (NULL, ?, ?)", [bytes(path), work]).lastrowid
            for number, text in paper.pages:
                page = self._run("INSERT INTO pages VALUES (NULL, ?, ?)", [owner, number]).lastrowid
                self._put_text("page", page, paper.title, text)
                for passage in chunks(text):
                    key, _ = _wording(paper, passage)
                    row = self._run("INSERT INTO passages VALUES (NULL, ?, ?)", [page, key]).lastrowid
                    self._put_text("passage", row, paper.title, passage)

    def _put_text(self, unit: Unit, row: int | None, title: str, text: str) -> None:
        self._run(f"INSERT INTO {unit}_texts (rowid, title, text) VALUES (?, ?, ?)", [row, title, text])

    def put_vectors(self, vectors: Iterable[tuple[int, bytes]]) -> None:
        for row in vectors:
            self._run("INSERT OR REPLACE INTO vectors VALUES (?, ?)", row)

    def drop_unused_vectors(self) -> None:
        self._run("DELETE FROM vectors WHERE key NOT IN (SELECT key FROM passages)")

    def lacking(self, keys: Iterable[int]) -> list[int]:
        """Those that have no vector yet."""
        return [key for key in keys if not self._run("SELECT 1 FROM vectors WHERE key = ?", [key]).fetchone()]

    def keys(self) -> set[int]:
        return {key for (key,) in self._run("SELECT key FROM passages")}

    def vectors(self, keys: Sequence[int]) -> list[bytes]:
        return [self._run("SELECT vector FROM vectors WHERE key = ?", [key]).fetchone()[0] for key in keys]

    def matches(self, unit: Unit, query: str) -> dict[int, float]:
        """The BM25 score of each page or passage that has a word of the query, in any inflection."""
        if not (words := " OR ".join(f'"{word}"' for word in keywords(query))):
            return {}
        return dict(self._run(f"SELECT rowid, -rank FROM {unit}_texts(?)", [words]))

    def candidates(self, pages: Sequence[int], keys: Sequence[int]) -> list[Candidate]:
        """Every passage on these pages, and on the pages of the passages with these keys, in order of page."""
        rows = self._run(
            """SELECT id, page, vector FROM passages JOIN vectors USING (key) WHERE page IN (
                   SELECT value FROM json_each(?)
                   UNION SELECT page FROM passages WHERE key IN (SELECT value FROM json_each(?))
               ) ORDER BY page, id""",
            [json.dumps(pages), json.dumps(keys)],
        )
        return [Candidate(*row) for row in rows]

    def passage(self, passage: int) -> Passage:
        work, text, page = self._run(
            """SELECT work, text, number FROM passages JOIN pages ON pages.id = page JOIN papers ON papers.id = paper
               JOIN passage_texts ON passage_texts.rowid = passages.id WHERE passages.id = ?""",
            [passage],
        ).fetchone()
        return Work.model_validate_json(work).passage(text, page)

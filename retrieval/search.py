"""One search over the library and the online services, with a trace of every query."""

import errno
import json
import logging
import math
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..study.files import digest
from ..study.literature import Literature
from . import strategy
from .chunks import chunks
from .library import Library
from .merging import fused, spread
from .records import IDENTIFIERS, Paper, Passage, Work
from .words import keywords

if TYPE_CHECKING:
    from .online import Online

FORMAT = 1
TRACED = {"id", "document", "title", "source", "page", *IDENTIFIERS}

log = logging.getLogger("cellwright")


class Search:
    """Safe to share between threads. `problems` names the files and services that had to be left out."""

    def __init__(self, library: Library | None, online: "Online | None", trace: Path, passes: int) -> None:
        self.problems: list[str] = []
        self._library, self._online, self._trace, self._passes = library, online, trace, passes
        self._lock = threading.Lock()
        self._found = False

    @property
    def grounded(self) -> bool:
        """Whether there is literature to draw on. It turns false if every source fails before one gives a passage."""
        return self._found or bool(self._library) or bool(self._online and self._online.up)

    def find(self, query: str, most: int, *, relevant: bool = False) -> list[Passage]:
        """A passage a paper. With `relevant`, the library gives none that is off the query's topic."""
        return self._find(query, most, None, relevant=relevant)

    def explore(self, queries: Sequence[str], most: int) -> list[Passage]:
        """The best passages for all of the queries together, after breadth-first and depth-first passes."""
        each = max(4, math.ceil(most / max(1, len(queries))))
        found, exhausted = strategy.explore(queries, lambda query, step: self._find(query, each, step), self._passes)
        papers = max(1, len({passage.document for passage in found}))
        chosen = list(islice(spread(found, max(2, math.ceil(2 * most / papers))), most))
        self._record({"explored": list(queries), "stopped": "nothing new" if exhausted else "most passes"}, chosen)
        return chosen

    def papers(self, query: str, most: int) -> list[Paper]:
        """Whole abstracts from the online services, `most` from each before their records merge."""
        lists, sources = self._ask_online(query, most)
        papers = [paper for _, paper in fused(lists) if paper and paper.pages]
        self._record({"query": query, "sources": sources}, papers)
        return papers

    def report(self, problem: str) -> None:
        with self._lock:
            if problem not in self.problems:
                self.problems.append(problem)
                log.warning("%s", problem)

    def _find(self, query: str, most: int, step: strategy.Step | None, *, relevant: bool = False) -> list[Passage]:
        per_paper, details = (strategy.PER_PAPER[step.kind], {"pass": step._asdict()}) if step else (1, {})
        library = self._library
        local = library.search(query, most, per_paper, relevant=relevant) if library and query.strip() else []
        lists, sources = self._ask_online(query, most)
        if library is not None:
            sources["library"] = {"found": len(local)}
        found = local
        if any(lists):
            papers = fused([local, *lists])
            found = [each for own, paper in papers for each in own or _best_passage(paper, query)][:most]
        self._found |= bool(found)
        self._record({"query": query, **details, "sources": sources}, found)
        return found

    def _ask_online(self, query: str, most: int) -> tuple[list[Sequence[Work]], dict[str, Any]]:
        lists, sources = [], {}
        for name, answer in self._online.search(query, most).items() if self._online else ():
            if isinstance(answer, list):
                lists.append(answer)
                sources[name] = {"found": len(answer)}
            else:
                self.report(str(answer))
                sources[name] = {"error": str(answer)}
        return lists, sources

    def _record(self, entry: dict[str, Any], hits: Sequence[Work]) -> None:
        """A line goes out in one appending write, so that other threads' and processes' cannot come between."""
        entry = {"format": FORMAT, "time": datetime.now(UTC).isoformat(timespec="seconds"), **entry}
        entry["hits"] = [hit.model_dump(include=TRACED, exclude_none=True) for hit in hits]
        self._trace.parent.mkdir(parents=True, exist_ok=True)
        line = json.dumps(entry).encode() + b"\n"
        with self._trace.open("ab", buffering=0) as trace:
            if (written := trace.write(line)) < len(line):
                trace.truncate(trace.tell() - written)
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(self._trace))


@contextmanager
def open_search(settings: Literature, folder: Path, cache: Path, trace: Path) -> Iterator[Search]:
    """Indexes `settings.sources` first, into the library or, if none is named, into `cache`.

    Paths in the settings are relative to `folder`. Each query adds a line to the file `trace`.
    """
    sources = [folder / Path(source).expanduser() for source in settings.sources]
    if (model := settings.embedding_model) and (folder / model).is_dir():
        settings = settings.model_copy(update={"embedding_model": str(folder / model)})
    with ExitStack() as stack:
        library, online = None, None
        if settings.library or sources:
            own = cache / f"library-{digest(settings.embedding_model)}"
            place = folder / Path(settings.library).expanduser() if settings.library else own
            library = stack.enter_context(Library(place, settings))
        if settings.online:
            from .online import Online

            online = stack.enter_context(closing(Online(settings, cache / "online")))
        search = Search(library, online, trace, settings.search_passes)
        if library is not None:
            for problem in library.index(*sources, alone=not settings.library).skipped if sources else ():
                search.report(f"Skipped: {problem}")
            if not library:
                search.report(f"The library in {library.folder.name} is empty.")
        yield search


def _best_passage(paper: Paper | None, query: str) -> list[Passage]:
    """The part of an abstract with the most of the query's words. A title alone is no evidence, and gives none."""
    if not paper:
        return []
    wanted = set(keywords(query))
    parts = [part for _, text in paper.pages for part in chunks(text)]
    return [paper.passage(max(parts, key=lambda part: len(wanted.intersection(keywords(part)))))] if parts else []

"""A folder of indexed papers, which threads and processes can search while another adds to it."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Self

from ..study.errors import InputError
from ..study.files import digest, stamp
from ..study.literature import Literature
from ..study.locks import locked
from ..study.progress import console, tracked
from . import embedding, store
from .corpus import files_under, read_papers
from .merging import spread
from .records import Passage

if TYPE_CHECKING:
    from .dense import DenseIndex

BATCH = 256
NEWS_SECONDS = 30

Tracker = Callable[[list[Path], str, int], Iterable[Path]]

log = logging.getLogger("cellwright")


@dataclass
class Indexed:
    """The files that one indexing changed, left or could not read, and what the library then held."""

    added: int = 0
    changed: int = 0
    unchanged: int = 0
    removed: int = 0
    skipped: list[str] = field(default_factory=list)
    papers: int = 0
    passages: int = 0

    def report_skipped(self) -> None:
        """A warning for each file, or an error if no other could be read."""
        if self.skipped and not (self.added or self.changed or self.unchanged):
            raise InputError(" ".join(self.skipped))
        for problem in self.skipped:
            log.warning("Skipped: %s", problem)

    def summary(self) -> str:
        files = {name: getattr(self, name) for name in ("added", "changed", "unchanged", "removed")}
        listing = ", ".join(f"{count:,} {name}" for name, count in (files | {"skipped": len(self.skipped)}).items())
        return f"Files: {listing}. Papers in the library: {self.papers:,}. Passages: {self.passages:,}."


class Library:
    def __init__(self, folder: Path | str, settings: Literature | None = None) -> None:
        self.folder = Path(folder).expanduser().resolve()
        self._settings = settings or Literature()
        self._dense: DenseIndex | None = None
        self._lock = threading.Lock()
        self._warned = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._dense:
            self._dense.close()
            self._dense = None

    def __len__(self) -> int:
        """The number of passages."""
        with store.opened(self.folder) as held:
            return held.counts()[1]

    def index(self, *paths: Path | str, alone: bool = False, track: Tracker = tracked) -> Indexed:
        """Reads new and changed files under `paths`, and forgets those gone from there or, if `alone`, all others."""
        roots = [Path(path).expanduser().resolve() for path in paths]
        files = {file: name for root in roots for file, name in files_under(root).items()}
        none = InputError(f"{', '.join(map(str, roots))} holds no PDF or JSON Lines file. Check the path.")
        if not files and not (self.folder / store.NAME).exists():
            raise none
        with self._writing():
            with store.opened(self.folder) as held:
                model, known = self._model(held), held.stamps()
            stamps = {file: digest(stamp(file)) for file in files}
            here = set(stamps.values())  # a file keeps its stamp when its folder is moved
            gone = [
                path
                for path in known.keys() - files
                if alone or any(map(path.is_relative_to, roots)) or (known[path] in here and not path.exists())
            ]
            if not files and not gone:
                raise none
            done = Indexed(removed=len(gone))
            stale = [file for file in files if known.get(file) != stamps[file]]
            done.unchanged = len(files) - len(stale)
            for file in track(stale, "Indexing", len(stale)):
                try:
                    papers = read_papers(file, files[file])
                except InputError as error:
                    done.skipped.append(str(error) + " Its last readable version stays." * (file in known))
                    continue
                self._embed(model, file, {key: text for each in papers for key, text in store.wordings(each).items()})
                with store.opened(self.folder, writing=True) as held:
                    held.put(file, stamps[file], papers)
                done.changed += file in known
                done.added += file not in known
            return self._finished(done, gone)

    def search(self, query: str, most: int = 10, per_paper: int = 1, *, relevant: bool = False) -> list[Passage]:
        """The best passages, with at most `per_paper` of any one paper, whichever files hold it.

        With `relevant`, only those nearer to the query than an off-topic one comes: perhaps none.
        """
        from .ranking import DEPTH, ranked

        with store.opened(self.folder) as held:
            model = self._model(held)
        least = self._least_cosine(model) if relevant else -math.inf
        (vector,) = embedding.embed(model, [query], "query")
        with self._lock, store.opened(self.folder) as held:
            depth, filled = max(DEPTH, most), held.counts()[1] > 0
            while filled:
                order = ranked(held, self._following(held), query, vector, depth, least)
                found = list(islice(spread(map(held.passage, order), per_paper), most))
                if len(found) == most or len(order) < depth:
                    return found
                depth *= 4  # a few long papers filled the list
        return []

    def _model(self, held: store.Store) -> str:
        model, asked = held.about().model, self._settings.embedding_model
        if asked and _full_name(asked) != model:
            raise InputError(
                f"{self.folder} was embedded with {model}, not {asked}."
                " Unset literature.embedding_model, or index into a new library."
            )
        return model

    def _least_cosine(self, model: str) -> float:
        given = self._settings.least_cosine
        least = embedding.LEAST_COSINE.get(model) if given is None else given
        if least is None and not self._warned:
            self._warned = True
            log.warning("With %s, even an off-topic passage counts as relevant. Set literature.least_cosine.", model)
        return least or -math.inf

    @contextmanager
    def _writing(self) -> Iterator[None]:
        if self.folder.is_file():
            raise InputError(f"{self.folder} is a file. Name a folder for the library.")
        self.folder.mkdir(parents=True, exist_ok=True)
        with locked(self.folder / "library.lock", "Waiting for another run to finish indexing"):
            if not (self.folder / store.NAME).exists():
                model = _full_name(self._settings.embedding_model or embedding.DEFAULT_MODEL)
                embedding.embed(model, ["A wrong name must leave no library."], "query")
                store.create(self.folder, model)
            yield

    def _embed(self, model: str, file: Path, wordings: dict[int, str]) -> None:
        """Each batch is kept at once, so an interrupted run resumes."""
        with store.opened(self.folder) as held:
            keys = sorted(held.lacking(wordings), key=lambda key: len(wordings[key]))
        starts, told = range(0, len(keys), BATCH), time.monotonic()
        log.info("Indexing %s: %s new passages", file.name, f"{len(keys):,}")
        for start in tracked(starts, "Embedding", len(starts)):
            if not console.is_terminal and time.monotonic() > told + NEWS_SECONDS:
                log.info("Embedded %s of them", f"{start:,}")
                told = time.monotonic()
            batch = keys[start : start + BATCH]
            vectors = embedding.embed(model, [wordings[key] for key in batch], "document")
            with store.opened(self.folder, writing=True) as held:
                held.put_vectors(zip(batch, map(bytes, vectors.astype(store.VECTOR)), strict=True))

    def _finished(self, done: Indexed, gone: Sequence[Path]) -> Indexed:
        if gone or done.changed:
            with store.opened(self.folder, writing=True) as held:
                for path in gone:
                    held.remove(path)
                held.drop_unused_vectors()
        with self._lock, store.opened(self.folder) as held:
            done.papers, done.passages = held.counts()
            if self._settings.qdrant_url:
                self._following(held)
        return done

    def _following(self, held: store.Store) -> "DenseIndex":
        from .dense import DenseIndex

        if not self._dense:
            collection = f"cellwright-{digest(held.about().name, self.folder)}"  # a copy of the folder has its own
            self._dense = DenseIndex(self._settings.qdrant_url, collection)
        self._dense.follow(held)
        return self._dense


def _full_name(model: str) -> str:
    """A model's folder is found again from any working directory."""
    return str(folder.resolve()) if (folder := Path(model).expanduser()).is_dir() else model

"""What all services share: pacing, retries, paging and a cache. No error holds a URL, a key or a reply's words."""

import html
import re
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import httpx

from ...study.errors import CellwrightError
from ...study.files import digest, replacing
from ...study.literature import Literature
from ..records import Paper
from ..words import keywords

T = TypeVar("T")

MOST_WORDS = 24
LONGEST_WAIT_SECONDS = 60
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RuntimeError)


class ServiceError(CellwrightError):
    pass


@dataclass
class Pace:
    """Keeps the requests of all threads to one service apart."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    next_at: float = 0


PACES: dict[tuple[str, str], Pace] = {}


def plain(markup: object) -> str:
    """The words of a title or abstract in HTML or JATS."""
    spaced = re.sub(r"</(?:\w+:)?(?:p|title|sec|h\d)>|<br ?/?>", " ", str(markup or ""))
    return " ".join(html.unescape(re.sub(r"</?[A-Za-z][^<>]*>", "", spaced)).split())


class Service(ABC):
    name: ClassVar[str]
    page_size: ClassVar[int]
    reach: ClassVar[int]  # how far down its results a service lets one page

    def __init__(self, settings: Literature, cache: Path, url: str, interval: float, headers: dict[str, str]) -> None:
        self.outage: ServiceError | None = None
        self._settings, self._cache, self._url, self._interval = settings, cache, url.rstrip("/"), interval
        self._pace = PACES.setdefault((self.name, self._url), Pace())
        self._client = httpx.Client(timeout=settings.online_seconds, headers={"User-Agent": "cellwright", **headers})

    @abstractmethod
    def page(self, words: list[str], start: int, size: int) -> tuple[list[Paper], bool]:
        """Some of the results, and whether there are more."""

    def search(self, query: str, most: int) -> list[Paper]:
        words, most, papers = keywords(query)[:MOST_WORDS], min(most, self.reach), []
        for start in range(0, most if words else 0, self.page_size):
            found, more = self.page(words, start, min(self.page_size, most - start))
            papers += found
            if not more:
                break
        return papers[:most]

    def close(self) -> None:
        self._client.close()

    def ask(self, path: str, question: dict[str, Any], read: Callable[[bytes], T]) -> T:
        """Only a reply that `read` accepts is kept."""
        kept = self._cache / digest(self._url, path, question)
        with self._pace.lock:
            with suppress(OSError, *MALFORMED):
                if time.time() - kept.stat().st_mtime < self._settings.online_cache_days * 86_400:
                    return read(kept.read_bytes())
            reply, answer = self._answered(f"{self._url}/{path}", question, read)
            with replacing(kept) as draft:
                draft.write_bytes(reply)
        return answer

    def send(self, url: str, question: dict[str, Any]) -> httpx.Response:
        return self._client.get(url, params=question)

    def _answered(self, url: str, question: dict[str, Any], read: Callable[[bytes], T]) -> tuple[bytes, T]:
        """A service that fails every attempt is left alone from then on."""
        if self.outage:
            raise self.outage
        cause = ""
        for attempt in range(self._settings.online_retries + 1):
            time.sleep(max(0, self._pace.next_at - time.monotonic()))
            wait = self._interval * 2 ** (attempt + 1)
            try:
                response = self.send(url, question)
                self._pace.next_at = time.monotonic() + self._interval
                if response.is_success:
                    return response.content, read(response.content)
                cause, wait = f"HTTP {response.status_code}", _retry_after(response) or wait
                if response.status_code == 400:
                    raise ServiceError(f"{self.name} refused a query ({cause}). If you gave it a key, check that.")
                if response.status_code != 429 and not response.is_server_error:
                    cause += "; check its address and any key"
                    break
            except (httpx.HTTPError, httpx.InvalidURL) as error:
                cause = "it timed out" if isinstance(error, httpx.TimeoutException) else "no connection"
            except MALFORMED:
                cause = "its reply was an error, or could not be read"
            if wait > LONGEST_WAIT_SECONDS:
                break
            self._pace.next_at = time.monotonic() + max(wait, self._interval)
        self.outage = ServiceError(f"{self.name} is unavailable ({cause}), so the search went on without it.")
        raise self.outage


def _retry_after(response: httpx.Response) -> float | None:
    """In seconds, or as a date."""
    given = response.headers.get("retry-after", "")
    with suppress(ValueError):
        return int(given) if given.isdecimal() else parsedate_to_datetime(given).timestamp() - time.time()
    return None

"""PubMed, Crossref and Semantic Scholar, asked together."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ...study.literature import Literature, ServiceName
from ..records import Paper
from .crossref import Crossref
from .pubmed import PubMed
from .semantic_scholar import SemanticScholar
from .service import Service, ServiceError

SERVICES: dict[ServiceName, Callable[[Literature, Path], Service]] = {
    "pubmed": PubMed,
    "crossref": Crossref,
    "semantic_scholar": SemanticScholar,
}

__all__ = ["Online", "ServiceError"]


class Online:
    def __init__(self, settings: Literature, cache: Path) -> None:
        self._services = [SERVICES[name](settings, cache) for name in dict.fromkeys(settings.online_services)]

    @property
    def up(self) -> bool:
        return any(service.outage is None for service in self._services)

    def search(self, query: str, most: int) -> dict[str, list[Paper] | ServiceError]:
        """Each service's best papers, or why it gave none."""

        def ask(service: Service) -> list[Paper] | ServiceError:
            try:
                return service.search(query, most)
            except ServiceError as error:
                return error

        with ThreadPoolExecutor(len(self._services)) as pool:
            return dict(zip((each.name for each in self._services), pool.map(ask, self._services), strict=True))

    def close(self) -> None:
        for service in self._services:
            service.close()

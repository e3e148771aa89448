"""The Qdrant index of a library's vectors: embedded in this process, or on a server.

Either one is brought into line with the library's file whenever that changes. So the embedded index locks no folder
against other processes, and a move to a server embeds nothing again.
"""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from json import JSONDecodeError

import numpy as np
from qdrant_client import QdrantClient, models
from qdrant_client.common.client_exceptions import QdrantException
from qdrant_client.http.exceptions import ApiException

from ..study.errors import CellwrightError
from .store import VECTOR, Store

BATCH = 512


def unpacked(vectors: list[bytes]) -> np.ndarray:
    return np.frombuffer(b"".join(vectors), VECTOR).reshape(len(vectors), -1).astype(np.float32)


class DenseIndex:
    """For one thread at a time."""

    def __init__(self, url: str | None, collection: str) -> None:
        key = os.environ.get("QDRANT_API_KEY") if url else None
        self._client = QdrantClient(url or ":memory:", api_key=key, timeout=60, check_compatibility=False)
        self._collection = collection
        self._revision: int | None = None

    def follow(self, store: Store) -> None:
        if (revision := store.about().revision) == self._revision:
            return
        with _reported():
            wanted, held = store.keys(), set(self._held())
            if gone := held - wanted:
                self._client.delete(self._collection, models.PointIdsList(points=list(gone)))
            new = sorted(wanted - held)
            for start in range(0, len(new), BATCH):
                keys = new[start : start + BATCH]
                self._add(keys, unpacked(store.vectors(keys)))
        self._revision = revision

    def nearest(self, vector: np.ndarray, most: int) -> list[int]:
        with _reported():
            found = self._client.query_points(self._collection, vector.tolist(), limit=most, with_payload=False)
        return [int(point.id) for point in found.points]

    def close(self) -> None:
        self._client.close()

    def _held(self) -> Iterator[int]:
        offset, more = None, self._client.collection_exists(self._collection)
        while more:
            points, offset = self._client.scroll(self._collection, limit=50_000, offset=offset, with_payload=False)
            yield from (int(point.id) for point in points)
            more = offset is not None

    def _add(self, keys: list[int], vectors: np.ndarray) -> None:
        if not self._client.collection_exists(self._collection):
            shape = models.VectorParams(size=vectors.shape[1], distance=models.Distance.DOT)  # they are unit vectors
            try:
                self._client.create_collection(self._collection, shape)
            except ApiException:
                if not self._client.collection_exists(self._collection):  # else another process was first
                    raise
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Local mode is not recommended")
            self._client.upsert(self._collection, models.Batch(ids=[*keys], vectors=vectors.tolist()))


@contextmanager
def _reported() -> Iterator[None]:
    try:
        yield
    except (ApiException, QdrantException, JSONDecodeError, AssertionError) as error:  # the last two: it is no Qdrant
        cause = str(error).partition("\n")[0]
        raise CellwrightError(
            f"The Qdrant server cannot be used ({cause}). Check literature.qdrant_url and QDRANT_API_KEY,"
            " or unset the URL to use the embedded index."
        ) from None

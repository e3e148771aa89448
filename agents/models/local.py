"""A Hugging Face chat model in this process: found or downloaded by name, and shared by concurrent calls."""

import queue
import threading
from concurrent.futures import Future
from typing import TYPE_CHECKING

from ...study import hub
from ...study.errors import InputError
from .base import Completion, Request

if TYPE_CHECKING:
    from .decoding import Decoder

GATHER_SECONDS = 0.3


class Local:
    """Calls that arrive together are decoded together, which costs little more than one."""

    reply_tokens = 1000

    def __init__(self, name: str) -> None:
        self.name = name
        self._waiting: queue.SimpleQueue[tuple[Request, Future[Completion]]] = queue.SimpleQueue()
        self._turn = threading.Lock()
        self._decoder: Decoder | None = None

    def check(self) -> str:
        if folder := hub.on_disk(self.name):
            return f"is in {folder}"
        hub.download(self.name, ["config.json"])
        return "will be downloaded on first use"

    def complete(self, request: Request) -> Completion:
        reply: Future[Completion] = Future()
        self._waiting.put((request, reply))
        with self._turn:  # whoever gets the turn decodes for all who wait
            if not reply.done():
                self._decode_waiting()
        return reply.result()

    def _decode_waiting(self) -> None:
        batch = []
        try:
            while True:
                batch.append(self._waiting.get(timeout=GATHER_SECONDS))
        except queue.Empty:
            batch.sort(key=lambda item: (str(item[0].messages), item[0].seed))  # arrival order must not matter
        try:
            self._decoder = self._decoder or self._load()
            for (_, reply), completion in zip(batch, self._decoder.decode([item[0] for item in batch]), strict=True):
                reply.set_result(completion)
        except BaseException as error:
            for _, reply in batch:
                reply.set_exception(error)

    def _load(self) -> "Decoder":
        folder = hub.fetch(self.name)
        from .decoding import Decoder

        try:
            return Decoder(folder)
        except (OSError, ValueError) as error:
            cause = str(error).splitlines()[0]
            raise InputError(f"{self.name} cannot be run as a chat model: {cause} Set CELLWRIGHT_MODEL.") from None

"""A Hugging Face chat model in this process: found or downloaded by name, and shared by concurrent calls."""

import logging
import queue
import threading
from concurrent.futures import Future
from pathlib import Path
from typing import TYPE_CHECKING

from ...study.errors import CellwrightError, InputError
from .base import Completion, Request

if TYPE_CHECKING:
    from .decoding import Decoder

FILES = ["*.json", "*.safetensors", "*.txt", "*.model", "*.jinja"]
GATHER_SECONDS = 0.3

log = logging.getLogger("cellwright")


class Local:
    """Calls that arrive together are decoded together, which costs little more than one."""

    reply_tokens = 1000

    def __init__(self, name: str) -> None:
        self.name = name
        self._waiting: queue.SimpleQueue[tuple[Request, Future[Completion]]] = queue.SimpleQueue()
        self._turn = threading.Lock()
        self._decoder: Decoder | None = None

    def check(self) -> str:
        if folder := self._on_disk():
            return f"is in {folder}"
        self._download(dry_run=True)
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
        if not (folder := self._on_disk()):
            log.info("Downloading %s, once", self.name)
            folder = Path(self._download())
        from .decoding import Decoder

        try:
            return Decoder(folder)
        except (OSError, ValueError) as error:
            cause = str(error).splitlines()[0]
            raise InputError(f"{self.name} cannot be run as a chat model: {cause} Set CELLWRIGHT_MODEL.") from None

    def _on_disk(self) -> Path | None:
        """A model that is here is used without asking the network for a newer one."""
        if (folder := Path(self.name).expanduser()).is_dir():
            return folder
        from huggingface_hub import snapshot_download

        try:
            folder = Path(snapshot_download(self.name, allow_patterns=FILES, local_files_only=True))
        except (OSError, ValueError):
            return None
        return folder if any(folder.glob("*.safetensors")) else None

    def _download(self, *, dry_run: bool = False) -> str:
        from huggingface_hub import hf_hub_download, snapshot_download
        from huggingface_hub.errors import HFValidationError, RepositoryNotFoundError

        try:
            if dry_run:
                return hf_hub_download(self.name, "config.json")
            return snapshot_download(self.name, allow_patterns=FILES)
        except (HFValidationError, RepositoryNotFoundError):
            raise InputError(
                f'"{self.name}" is neither a folder nor a Hugging Face model open to you. Correct CELLWRIGHT_MODEL.'
            ) from None
        except Exception as error:  # the client's transport, and so its errors, differ between releases
            raise CellwrightError(
                f"{self.name} could not be downloaded ({str(error).splitlines()[0][:200]}). "
                "Check the name and the network, or set CELLWRIGHT_MODEL=local/FOLDER to a copy."
            ) from None

"""An outside agent's one way to its model: a loopback address that adds the real key and keeps to the budget."""

import json
import re
import secrets
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple

from ...study.design import Design
from ...study.errors import CellwrightError, InputError
from ...study.records import Call
from ..budget import tokens_in
from ..models import Request, Unavailable
from ..models.hosted import Hosted
from ..team import Team

PATHS = ("responses", "chat/completions", "messages")
PROMPT_COUNTS = ("prompt_tokens|input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
REPLY_COUNTS = ("completion_tokens|output_tokens",)


class Answer(NamedTuple):
    status: int
    content: bytes
    content_type: str = "application/json"


def refusal(status: int, reason: object) -> Answer:
    return Answer(status, json.dumps({"error": {"message": str(reason)}}).encode())


def counted(answer: str, names: tuple[str, ...]) -> int:
    """A stream may give a count several times as it grows."""
    return sum(max(map(int, re.findall(rf'(?<!\\)"(?:{name})":\s*(\d+)', answer)), default=0) for name in names)


class Relay(ThreadingHTTPServer):
    """`failure` is that of the last call. Once `closed`, by a bad key or the budget, no more calls are passed on."""

    def __init__(self, team: Team[Design], model: Hosted) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.team, self.model = team, model
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.key = secrets.token_hex(24)  # the agent's own, which is worth nothing after its attempt
        self.calls: list[Call] = []
        self.failure: CellwrightError | None = None
        self.closed = False
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """An agent that is killed leaves its connections broken."""

    def forward(self, path: str, body: dict[str, Any]) -> Answer:
        if self.closed:
            return refusal(HTTPStatus.UNAUTHORIZED, self.failure)
        most_tokens = self.team.study.settings.limits.reply_tokens or self.model.reply_tokens
        try:
            with self.team.calling("script_writer", Request([body], {}, 0, False, most_tokens)) as call:
                self.calls.append(call)
                return self._send(path, body | {"model": self.model.name}, call)
        except CellwrightError as error:
            self.failure, self.closed = error, not isinstance(error, Unavailable)
            return refusal(HTTPStatus.UNAUTHORIZED if self.closed else HTTPStatus.BAD_GATEWAY, error)

    def _send(self, path: str, body: dict[str, Any], call: Call) -> Answer:
        response = self.model.send("POST", path, body, self.model.call_seconds)
        self.failure = None if response.is_success else self.model.refusal(response)
        if isinstance(self.failure, InputError):
            raise self.failure
        if self.failure:  # the agent may wait, or shorten its prompt
            call.error = str(self.failure)
            return refusal(response.status_code, self.failure)
        call.prompt_tokens = counted(response.text, PROMPT_COUNTS) or tokens_in(body)
        call.reply_tokens = counted(response.text, REPLY_COUNTS) or tokens_in(response.text)
        return Answer(response.status_code, response.content, response.headers.get("content-type", "application/json"))


class Handler(BaseHTTPRequestHandler):
    server: Relay  # pyright: ignore[reportIncompatibleVariableOverride]

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_POST(self) -> None:
        answer = self._answer()
        self.send_response(answer.status)
        self.send_header("content-type", answer.content_type)
        self.send_header("content-length", str(len(answer.content)))
        self.end_headers()
        self.wfile.write(answer.content)

    def _answer(self) -> Answer:
        key = self.headers.get("x-api-key") or self.headers.get("authorization", "").removeprefix("Bearer ")
        if not secrets.compare_digest(key.encode(), self.server.key.encode()):
            return refusal(HTTPStatus.UNAUTHORIZED, "That is not this attempt's key.")
        content = self.rfile.read(int(self.headers.get("content-length", 0)))
        if (path := self.path.partition("?")[0].removeprefix("/v1/")) not in PATHS:
            return refusal(HTTPStatus.NOT_FOUND, "Only calls to the model are passed on.")
        try:
            body = dict(json.loads(content))
        except (ValueError, TypeError):
            return refusal(HTTPStatus.BAD_REQUEST, "The request is not a JSON object.")
        return self.server.forward(path, body)

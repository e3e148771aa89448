"""Models behind HTTP. One call is one request: Prefect owns the retries."""

import functools
import os
import ssl
from typing import Any

import httpx

from ...study.errors import CellwrightError, InputError
from .base import Completion, Request, Unavailable

OWN_KEY = "CELLWRIGHT_API_KEY"
CHECK_SECONDS = 10

# What both providers' strict modes accept. Every other constraint is checked when the reply is validated.
PORTABLE = {
    "$defs",
    "$ref",
    "additionalProperties",
    "anyOf",
    "description",
    "enum",
    "items",
    "properties",
    "required",
    "type",
}


def portable(schema: dict[str, Any]) -> dict[str, Any]:
    if "$ref" in schema:
        return {"$ref": schema["$ref"]}
    kept = {key: value for key, value in schema.items() if key in PORTABLE}
    if "const" in schema:
        kept["enum"] = [schema["const"]]
    for key in kept.keys() & {"properties", "$defs"}:
        kept[key] = {name: portable(part) for name, part in kept[key].items()}
    if "items" in kept:
        kept["items"] = portable(kept["items"])
    if "anyOf" in kept:
        kept["anyOf"] = [portable(part) for part in kept["anyOf"]]
    return kept


class Hosted:
    reply_tokens = 16_000  # a reasoning model's thinking counts too

    def __init__(self, name: str, address: str, key_variable: str | None, call_seconds: float) -> None:
        try:
            url = httpx.URL(address.rstrip("/"))
        except httpx.InvalidURL:
            url = httpx.URL()
        if url.scheme not in ("http", "https") or not url.host or url.userinfo or url.query:
            raise InputError(f"The base URL must look like http://localhost:8000/v1. A key belongs in {OWN_KEY}.")
        self.name, self.call_seconds = name, call_seconds
        self.address = f"{url}/v1" if url.path == "/" else str(url)
        self.own_provider = key_variable is not None
        self.key_variable = key_variable or OWN_KEY
        self.key = os.environ.get(self.key_variable, "").strip()
        if self.own_provider and not self.key:
            raise InputError(f"The model {name} needs a key. Set {key_variable} in the environment.")
        if not (self.key.isascii() and self.key.isprintable()):
            raise InputError(f"{self.key_variable} holds characters that no key has. Set it again.")

    def headers(self) -> dict[str, str]:
        raise NotImplementedError

    def body(self, request: Request) -> tuple[str, dict[str, Any]]:
        raise NotImplementedError

    def completion(self, answer: dict[str, Any]) -> Completion:
        raise NotImplementedError

    def check(self) -> str:
        """Any answer but a refused key will do, since not every server lists its models."""
        response = self.send("GET", "models", None, CHECK_SECONDS)
        if response.status_code == httpx.codes.UNAUTHORIZED:
            raise self.refusal(response)
        return f"answers at {self.address}"

    def complete(self, request: Request) -> Completion:
        response = self.send("POST", *self.body(request), self.call_seconds)
        if not response.is_success:
            raise self.refusal(response)
        try:
            return self.completion(response.json())
        except (ValueError, LookupError, TypeError, AttributeError):
            raise Unavailable(f"{self.address} did not answer as a chat model does. Check the base URL.") from None

    def send(self, method: str, path: str, body: object, seconds: float) -> httpx.Response:
        try:
            url = f"{self.address}/{path}"
            return httpx.request(
                method, url, json=body, headers=self.headers(), timeout=seconds, verify=_certificates()
            )
        except httpx.RequestError as error:
            raise Unavailable(
                f"The model at {self.address} does not answer ({error or type(error).__name__}). "
                "Start its server, or correct CELLWRIGHT_BASE_URL or base_url."
            ) from None

    def refusal(self, response: httpx.Response) -> CellwrightError:
        status = response.status_code
        if status in (401, 403):  # the body may quote the key
            return InputError(
                f"{self.address} refused the key (HTTP {status}). Set {self.key_variable} to a valid one."
            )
        text = response.text.replace(self.key, "[key]") if self.key else response.text
        message = f"{self.address} answered HTTP {status} for {self.name}: {' '.join(text.split())[:300]}"
        if status in (408, 409, 429) or status >= 500:
            wait = response.headers.get("retry-after", "")
            return Unavailable(
                f"{message} Run again later; finished work is kept.", int(wait) if wait.isdigit() else None
            )
        return CellwrightError(f"{message} Check the model's name, and that it supports JSON schemas.")


class OpenAI(Hosted):
    """OpenAI's chat completions, which Ollama, vLLM and llama.cpp also serve."""

    def headers(self) -> dict[str, str]:
        return {"authorization": f"Bearer {self.key}"} if self.key else {}

    def body(self, request: Request) -> tuple[str, dict[str, Any]]:
        schema = {"name": "reply", "strict": True, "schema": portable(request.schema)}
        # OpenAI's reasoning models refuse max_tokens and any temperature; some other servers know only max_tokens.
        limit = "max_completion_tokens" if self.own_provider else "max_tokens"
        return "chat/completions", {
            "model": self.name,
            "messages": request.messages,
            "response_format": {"type": "json_schema", "json_schema": schema},
            "seed": request.seed,
            limit: request.most_tokens,
        }

    def completion(self, answer: dict[str, Any]) -> Completion:
        choice, usage = answer["choices"][0], answer.get("usage") or {}
        text = choice["message"].get("content") or choice["message"].get("refusal") or ""
        tokens = int(usage.get("prompt_tokens") or 0), int(usage.get("completion_tokens") or 0)
        return Completion(str(text), *tokens, cut_off=choice.get("finish_reason") == "length")


class Anthropic(Hosted):
    def headers(self) -> dict[str, str]:
        return {"anthropic-version": "2023-06-01"} | ({"x-api-key": self.key} if self.key else {})

    def body(self, request: Request) -> tuple[str, dict[str, Any]]:
        return "messages", {
            "model": self.name,
            "system": "\n".join(message["content"] for message in request.messages if message["role"] == "system"),
            "messages": [message for message in request.messages if message["role"] != "system"],
            "output_config": {"format": {"type": "json_schema", "schema": portable(request.schema)}},
            "max_tokens": request.most_tokens,
        }

    def completion(self, answer: dict[str, Any]) -> Completion:
        text = "".join(block["text"] for block in answer["content"] if block["type"] == "text")
        tokens = int(answer["usage"]["input_tokens"]), int(answer["usage"]["output_tokens"])
        return Completion(
            text, *tokens, cut_off=answer["stop_reason"] in ("max_tokens", "model_context_window_exceeded")
        )


@functools.cache
def _certificates() -> ssl.SSLContext:
    return httpx.create_ssl_context()

"""What every model is asked, what it answers, and the ways in which it can fail."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from ...study.errors import CellwrightError


@dataclass(frozen=True)
class Request:
    messages: list[dict[str, str]]
    schema: dict[str, Any]
    seed: int
    varied: bool  # whether a model that lets us choose should sample, or give its likeliest reply
    most_tokens: int


class Completion(NamedTuple):
    text: str
    prompt_tokens: int
    reply_tokens: int
    cut_off: bool = False


class Model(Protocol):
    reply_tokens: int  # the default limit

    def check(self) -> str:
        """Says, at little cost, that the model can be used, or raises with the remedy."""
        ...

    def complete(self, request: Request) -> Completion: ...


class Unavailable(CellwrightError):
    """The model did not answer. Asking again after `wait_seconds`, where it named a time, may work."""

    def __init__(self, message: str, wait_seconds: float | None = None) -> None:
        super().__init__(message)
        self.wait_seconds = wait_seconds

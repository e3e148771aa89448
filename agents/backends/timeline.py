"""What happened while a script was written, in one form for every back end, with secrets removed."""

import os
import re
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from ...study.records import Call
from ...study.workspace import FORMAT

Kind = Literal[
    "started", "message", "reasoning", "command", "output", "edit", "usage", "error", "other", "rejected", "published"
]

LONGEST_TEXT = 20_000
SHORTEST_SECRET = 8  # a shorter value, such as the "none" that local servers are given, is an ordinary word
COLOUR = re.compile(r"\x1b\[[\d;?]*[a-zA-Z]")
SECRET_NAME = re.compile(r"(?i)(?:^|_)(?:API)?(?:KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?)$")
SECRET_SHAPE = re.compile(
    r"\b(?:sk-|hf_|gh[opsu]_|github_pat_|AKIA|AIza)[\w*-]{16,}|(?<=Bearer )[\w.~+/=-]{8,}|(?<=://)[^\s/:@]+:[^\s/@]+(?=@)"
)


class Event(BaseModel):
    format: int = FORMAT
    time: str
    backend: str
    attempt: int
    kind: Kind
    text: str


def secrets() -> list[str]:
    """The values of the variables that are named as keys are, the longest first."""
    values = {value.strip() for name, value in os.environ.items() if SECRET_NAME.search(name)}
    return sorted((value for value in values if len(value) >= SHORTEST_SECRET), key=len, reverse=True)


def without(text: str, hidden: Iterable[str]) -> str:
    for each in hidden:
        text = text.replace(each, "[removed]")
    return text


def redacted(text: str) -> str:
    return SECRET_SHAPE.sub("[removed]", without(text, secrets()))


class Timeline:
    """JSON Lines, each written as its event happens."""

    def __init__(self, path: Path, backend: str) -> None:
        self.path, self.backend = path, backend
        self.attempt = 1

    def add(self, kind: Kind, text: str) -> None:
        event = Event(
            time=datetime.now(UTC).isoformat(timespec="milliseconds"),
            backend=self.backend,
            attempt=self.attempt,
            kind=kind,
            text=redacted(COLOUR.sub("", text))[:LONGEST_TEXT].encode(errors="replace").decode(),
        )
        self.path.touch(0o600)
        with self.path.open("a", encoding="utf-8") as lines:
            print(event.model_dump_json(), file=lines)

    def add_usage(self, calls: list[Call]) -> None:
        sent, received = sum(call.prompt_tokens for call in calls), sum(call.reply_tokens for call in calls)
        self.add("usage", f"Calls: {len(calls)}. Tokens: {sent} in, {received} out.")

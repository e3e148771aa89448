"""Runs agents as a CrewAI crew. Importing CrewAI takes seconds, so only a reply that is not cached comes here."""

import logging
import os
import tempfile
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from pydantic import BaseModel, PrivateAttr

# CrewAI would load a .env file into the environment, and copy each crew's replies to the user's home.
_STORAGE = tempfile.TemporaryDirectory(prefix="cellwright-crewai-")
os.environ.update(PYTHON_DOTENV_DISABLED="1", CREWAI_STORAGE_DIR=_STORAGE.name)

from crewai import Agent, BaseLLM, Crew, Task  # noqa: E402
from crewai.events.event_listener import event_listener  # noqa: E402

event_listener.formatter.verbose = False
logging.getLogger("crewai").setLevel(logging.CRITICAL)  # each failure reaches the user once, from its stage

Answer = Callable[[list[dict[str, str]]], BaseModel]


class Member(NamedTuple):
    persona: dict[str, str]  # role, goal and backstory
    task: str
    reply: type[BaseModel]
    model: str
    answer: Answer


class Bridge(BaseLLM):
    """CrewAI's model interface, for one member of one crew.

    It hides a failure's cause from CrewAI, which would otherwise retry a rate limit or summarise a long prompt.
    """

    answer: Answer
    failure: Exception | None = None

    def call(self, messages: Any, *_: Any, **__: Any) -> BaseModel:  # pyright: ignore[reportIncompatibleMethodOverride]
        if not self.failure:
            try:
                return self.answer([{"role": m["role"], "content": m["content"].strip()} for m in messages])
            except Exception as error:
                self.failure = error
        raise RuntimeError("The model failed.")


class NoReplay:
    """In place of the SQLite log that CrewAI replays from, for whose one lock concurrent crews would queue."""

    def reset(self) -> None: ...
    def update(self, *_: Any) -> None: ...


class UnloggedCrew(Crew):
    _task_output_handler: Any = PrivateAttr(default_factory=NoReplay)


def kickoff(members: Sequence[Member]) -> None:
    """The members work in turn, and each sees the replies of those before."""
    bridges = [Bridge(model=member.model, answer=member.answer, context_window_size=10**7) for member in members]
    tasks = [
        Task(
            description=member.task,
            expected_output="JSON",
            response_model=member.reply,
            agent=Agent(**member.persona, llm=bridge, max_retry_limit=0),  # pyright: ignore[reportArgumentType]
        )
        for member, bridge in zip(members, bridges, strict=True)
    ]
    try:
        UnloggedCrew(agents=[task.agent for task in tasks if task.agent], tasks=tasks, tracing=False).kickoff()
    except Exception as error:
        raise next((bridge.failure for bridge in bridges if bridge.failure), error) from None

"""Asks a study's agents for typed replies: from the cache where it can, and otherwise as a crew."""

import functools
import json
import time
import tomllib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic

import jinja2
from pydantic import BaseModel, ConfigDict, ValidationError
from typing_extensions import TypeVar

from ..study.agency import Role
from ..study.attempts import Failure, Repairable
from ..study.fences import unfenced
from ..study.files import digest, write_text
from ..study.records import Call
from ..study.workspace import Study, Workspace
from .budget import Budget, tokens_in
from .models import Completion, Request, is_capable, open_model

PROMPTS = Path(__file__).parent / "prompts"
TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(PROMPTS), undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
TEMPLATES.filters["json"] = functools.partial(json.dumps, ensure_ascii=False)


class Reply(BaseModel):
    model_config = ConfigDict(extra="forbid")


R = TypeVar("R", bound=Reply)


@dataclass(frozen=True)
class Step(Generic[R]):
    """One agent's part: a task from its prompt file, filled in with `facts`, and the type of its reply."""

    role: Role
    task: str
    reply: type[R]
    facts: dict[str, Any] = field(default_factory=dict)
    check: Callable[[R], object] = lambda _: None  # raises ValueError for a reply that fits the type but not the study
    varied: bool = False
    most_tokens: int | None = None  # in place of the model's own limit


class Cached(BaseModel):
    call: Call
    messages: list[dict[str, str]]
    reply: dict[str, Any]


W = TypeVar("W", bound=Workspace, default=Study)


class Team(Generic[W]):
    """The agents of one run. `calls` is its log."""

    def __init__(self, study: W) -> None:
        self.study = study
        self.calls: list[Call] = []
        self.budget = Budget(study.settings.limits.budget_usd)
        self.stage = ""
        self.seconds: Counter[str] = Counter()  # by stage

    def model(self, role: Role) -> str:
        return self.study.settings.model_for(role).model

    def capable(self, role: Role) -> bool:
        return is_capable(self.study.settings.model_for(role))

    @contextmanager
    def calling(self, role: Role, request: Request) -> Iterator[Call]:
        """Keeps a call within the budget, and logs it as it ends, so that a run that is killed loses no cost."""
        choice = self.study.settings.model_for(role)
        call = Call(stage=self.stage, role=role, model=choice.model)
        with ExitStack() as ending, self.budget.spending(call, choice, request):
            self.calls.append(call)
            ending.callback(self._log, call)
            start = time.monotonic()
            try:
                yield call
            except Exception as error:
                call.error = str(error)
                raise
            finally:
                call.seconds = round(time.monotonic() - start, 3)

    def _log(self, call: Call) -> None:
        with (self.study.folder / "calls.jsonl").open("a", encoding="utf-8") as file:
            file.write(f"{call.model_dump_json()}\n")

    def ask(
        self, step: Step[R], failures: Sequence[Failure], *, after: Sequence[Step[Any]] = (), salt: object = ""
    ) -> R:
        """The reply to `step`, from a crew with the steps that come first. `salt` tells apart like requests."""
        turns: list[Turn] = []
        for each in (*after, step):
            turns.append(Turn(self, each, failures, turns[-1].key if turns else salt))
        if not all(turn.reply for turn in turns):
            from .crew import Member, kickoff

            kickoff([Member(t.persona, t.prompt, t.step.reply, t.choice.model, t.answer) for t in turns])
        assert isinstance(turns[-1].reply, step.reply)
        return turns[-1].reply


class Turn:
    """One step of one attempt. Its key covers the model, the prompt, the schema, the seed and the attempt."""

    def __init__(self, team: Team[Any], step: Step[Any], failures: Sequence[Failure], salt: object) -> None:
        settings, file = team.study.settings, prompts(step.role)
        self.team, self.step, self.choice = team, step, settings.model_for(step.role)
        self.persona = {name: file[name] for name in ("role", "goal", "backstory")}
        self.prompt = _template(file["tasks"][step.task]).render(step.facts).strip()
        if failures and failures[-1].code is None:
            self.prompt += f"\n\nAn earlier reply could not be used. {failures[-1].reason}"
        self.schema = step.reply.model_json_schema()
        identity = self.choice.model, self.choice.base_url, self.persona, self.prompt, self.schema
        self.key = digest(identity, settings.seed, len(failures), salt)
        self.path = team.study.cache / "replies" / f"{self.key}.json"
        self.reply: Reply | None = None
        if self.path.exists():
            cached = Cached.model_validate_json(self.path.read_bytes())
            self.reply = step.reply.model_validate(cached.reply)
            team.calls.append(cached.call.model_copy(update={"cached": True, "stage": team.stage}))

    def answer(self, messages: list[dict[str, str]]) -> Reply:
        if self.reply:
            return self.reply
        limits = self.team.study.settings.limits
        model = open_model(self.choice, limits.call_seconds)
        most_tokens = self.step.most_tokens or limits.reply_tokens or model.reply_tokens
        request = Request(messages, self.schema, int(self.key[:7], 16), self.step.varied, most_tokens)
        with self.team.calling(self.step.role, request) as call:
            completion = model.complete(request)
            # A server that does not count tokens must not be free of the budget.
            call.prompt_tokens = completion.prompt_tokens or tokens_in(request.messages)
            call.reply_tokens = completion.reply_tokens or tokens_in(completion.text)
            reply = self._validated(completion, most_tokens)
        write_text(self.path, Cached(call=call, messages=messages, reply=reply.model_dump()).model_dump_json(indent=1))
        self.reply = reply
        return reply

    def _validated(self, completion: Completion, most_tokens: int) -> Reply:
        if completion.cut_off:
            raise Repairable(
                f"The reply was cut off at its length limit of {most_tokens} tokens (limits.reply_tokens)."
            )
        if not (text := unfenced(completion.text)):
            raise Repairable("The reply was empty.")
        try:
            reply = self.step.reply.model_validate_json(text)
            self.step.check(reply)
        except ValidationError as error:
            faults = (
                f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}".lstrip(": ") for fault in error.errors()[:4]
            )
            raise Repairable(f"The reply does not fit its schema ({'; '.join(faults)[:600]}).") from None
        except ValueError as error:
            raise Repairable(str(error)) from None
        return reply


@functools.cache
def prompts(role: Role) -> dict[str, Any]:
    return tomllib.loads((PROMPTS / f"{role}.toml").read_text(encoding="utf-8"))


@functools.cache
def _template(text: str) -> jinja2.Template:
    return TEMPLATES.from_string(text)

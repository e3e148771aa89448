"""The settings of the agents, which both tracks have: models, bounds, literature and the debate."""

import tomllib
from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, ValidationError

from .errors import InputError
from .files import read_text
from .literature import Literature
from .sections import Count, Positive, Price, Section, explain, from_environment

DEFAULT_MODEL = "local/HuggingFaceTB/SmolLM2-1.7B-Instruct"

IdeaRole = Literal[
    "ideator", "formatter", "reviewer", "duplicate_judge", "refiner", "coder", "code_reviewer", "verifier"
]
DebateRole = Literal["expert", "critic"]
DesignRole = Literal["dataset_analyst", "problem_investigator", "baseline_assessor", "report_refiner", "script_writer"]
Role = Literal[IdeaRole, DebateRole, DesignRole]


class Limits(Section):
    budget_usd: Annotated[float, Field(ge=0)] = 10
    repairs: Annotated[int, Field(ge=0, le=20)] = 3
    transport_retries: Annotated[int, Field(ge=0, le=20)] = 4
    concurrent_calls: Annotated[int, Field(gt=0, le=256)] = 16
    reply_tokens: Count | None = None
    call_seconds: Positive = 300
    trial_seconds: Positive = 60
    slide_seconds: Positive = 600
    memory_mb: Count = 4096
    output_mb: Count = 64
    workers: Count | None = None


class ModelChoice(Section):
    model: str = DEFAULT_MODEL
    base_url: str | None = None
    capable: bool | None = None
    usd_per_million_in: Price | None = None
    usd_per_million_out: Price | None = None


class Debate(Section):
    max_rounds: Annotated[int, Field(gt=0, le=20)] = 6
    max_experts: Annotated[int, Field(gt=0, le=4)] = 4
    max_tokens_per_call: Count | None = None
    max_refinements: Annotated[int, Field(ge=0, le=10)] = 3
    pilot_seconds: Positive = 60


class Agency(ModelChoice):
    """A whole settings file."""

    own_roles: ClassVar[tuple[Role, ...]]
    overridable: ClassVar[tuple[str, ...]] = ("limits", "literature", "debate")  # the tables that variables can set

    roles: dict[Role, ModelChoice] = {}
    limits: Limits = Limits()
    literature: Literature = Literature()
    debate: Debate = Debate()
    seed: Annotated[int, Field(ge=0)] = 0

    def model_for(self, role: Role) -> ModelChoice:
        return self.roles.get(role) or ModelChoice(**self.model_dump(include=set(ModelChoice.model_fields)))

    @property
    def models(self) -> list[ModelChoice]:
        return list(dict.fromkeys(map(self.model_for, self.own_roles)))

    @classmethod
    def load(cls, path: Path) -> Self:
        """`CELLWRIGHT_*` variables take precedence over the file, which need not exist."""
        try:
            given = tomllib.loads(read_text(path)) if path.exists() else {}
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"{path.name} is not valid TOML: {error}. Correct that line.") from None
        overrides = from_environment(*ModelChoice.model_fields, *({"scheduler", "seed"} & set(cls.model_fields)))
        if "model" in overrides:  # the file's address, rating and prices belong to the file's model
            given = {key: value for key, value in given.items() if key not in ModelChoice.model_fields}
        given |= overrides
        for name in cls.overridable:
            if isinstance(table := given.get(name, {}), dict):
                given[name] = table | from_environment(*type(cls.model_fields[name].default).model_fields)
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise InputError(f"{path.name}: {explain(error)}") from None

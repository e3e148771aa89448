"""A design's task analysis and research plan."""

from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError

from .debate import Resolution, Source
from .design import Design
from .errors import InputError
from .files import read_text
from .sections import Section, explain
from .workspace import FORMAT


class TaskAnalysis(BaseModel):
    """`analysis.json`. The facts are our code's; the statements are the agents', and have been checked against them."""

    format: int = FORMAT
    task: str
    profile: dict[str, Any]
    facts: list[str]
    statements: dict[str, str]
    corrected: list[str] = []  # what the refinement agent was told to mend
    withheld: dict[str, str] = {}  # statements that were still at fault at the bound, and why
    sources: list[Source] = []
    grounded: bool


class Trial(BaseModel):
    """A pilot's error on the validation perturbations."""

    name: str
    mse: float | None
    note: str = ""


class Plan(Section):
    """`plan.json`. `plan.md` is a view of it."""

    format: int = FORMAT
    task: str
    recipe: dict[str, Any]
    novel_parts: list[str] = []  # that no recipe has, for a capable coder to add
    data: dict[str, Any] = {}  # the [data] table that it was made under
    data_fingerprint: str = ""
    splits: Annotated[list[dict[str, Any]], Field(min_length=1)]
    piloted: list[str] = []  # the perturbations whose cells any pilot or choice has seen
    inputs: str = ""  # a key to the task, data and settings, so that a change in them is noticed
    comments: list[str] = []  # the requests for a revision that it answers
    analysis: TaskAnalysis | None = None
    debate: Resolution | None = None
    pilots: list[Trial] = []
    baselines: list[Trial] = []
    models: list[str] = []
    view_hash: str = ""  # of plan.md as it was written, to tell whether a person has edited it


def read_plan(design: Design) -> Plan:
    if not (path := design.folder / "plan.json").exists():
        raise InputError(f"{design.folder} has no plan yet. Run `cellwright design` first.")
    try:
        return Plan.model_validate_json(read_text(path))
    except ValidationError as error:
        raise InputError(f"plan.json: {explain(error)}") from None

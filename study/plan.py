"""What a debate leaves behind, and the research plan that is made from it."""

from typing import Any

from pydantic import BaseModel, ValidationError

from .design import Design
from .errors import InputError
from .files import read_text
from .sections import explain
from .workspace import FORMAT


class Plan(BaseModel):
    """`plan.json`. `plan.md` is a view of it."""

    format: int = FORMAT
    task: str
    recipe: dict[str, Any]
    novel_parts: list[str] = []  # that no recipe has, for a capable coder to add
    data: dict[str, Any] = {}  # the [data] table that it was made under
    data_fingerprint: str = ""
    splits: list[dict[str, Any]]
    piloted: list[str] = []  # the perturbations whose cells any pilot or choice has seen


def read_plan(design: Design) -> Plan:
    if not (path := design.folder / "plan.json").exists():
        raise InputError(f"{design.folder} has no plan yet. Run `cellwright design` first.")
    try:
        return Plan.model_validate_json(read_text(path))
    except ValidationError as error:
        raise InputError(f"plan.json: {explain(error)}") from None

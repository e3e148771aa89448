"""What all settings files share: tables that refuse unknown keys, and variables that override them."""

import os
import re
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from .errors import InputError, closest

Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Share = Annotated[float, Field(ge=0, le=1)]
Name = Annotated[str, Field(min_length=1)]
Price = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Count = Annotated[int, Field(gt=0)]


def _texts(given: Any) -> Any:
    """One value stands for a list of it, and true for "true"."""
    return [str(each) if isinstance(each, bool) else each for each in (given if isinstance(given, list) else [given])]


Texts = Annotated[list[str], BeforeValidator(_texts)]


class Section(BaseModel):
    """A table of the study file. A key that it does not know is an error, with the nearest right ones."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, populate_by_name=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in given if isinstance(given, dict) else ():
            if key not in known and key not in cls.model_fields:
                raise ValueError(f'unknown key "{key}". {closest(key, known)}')
        return given


S = TypeVar("S", bound=Section)


def from_environment(*keys: str) -> dict[str, Any]:
    """The keys that a `CELLWRIGHT_*` variable sets."""
    return {key: value for key in keys if (value := os.environ.get(f"CELLWRIGHT_{key.upper()}"))}


def from_environment_alone(section: type[S]) -> S:
    """For a command that has no study file."""
    try:
        return section(**from_environment(*section.model_fields))
    except ValidationError as error:
        raise InputError(explain(error)) from None


def explain(error: ValidationError) -> str:
    """The first fault in some settings: where it is, and what to change."""
    first = error.errors()[0]
    keys = [str(part) for part in first["loc"] if re.fullmatch(r"\w+", str(part))]
    message = first["msg"].removeprefix("Value error, ").rstrip(".")
    if first["type"] == "missing":
        return f"{'.'.join(keys)} is missing. Add it."
    if keys and from_environment(keys[-1]):
        return f"{message}. Correct CELLWRIGHT_{keys[-1].upper()} in the environment."
    return f"{'in ' + '.'.join(keys) + ', ' if keys else ''}{message}. Correct it and run again."

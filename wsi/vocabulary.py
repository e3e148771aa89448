"""The names that a cohort's measures may use. It is all that a model is told about the cells."""

from collections.abc import Iterable

from pydantic import BaseModel, ConfigDict

from ..study.errors import InputError, closest


class Vocabulary(BaseModel):
    model_config = ConfigDict(frozen=True)

    classes: list[str]  # the commonest first
    groups: dict[str, list[str]] = {}
    compartments: list[str] = []
    features: list[str] = []
    masked: bool = False
    tumour_class: str | None = None  # where the study names them
    tumour_compartment: str | None = None
    synonyms: dict[str, str] = {}

    @property
    def populations(self) -> list[str]:
        return [*self.classes, *self.groups]


def spelled(name: str, known: Iterable[str], what: str) -> str:
    """The known name that this one is, letter case aside."""
    known = list(known)
    for option in known:
        if option.casefold() == str(name).casefold():
            return option
    raise ValueError(f'There is no {what} "{name}". {closest(str(name), known)}')


def setting(name: str, known: Iterable[str], what: str, key: str) -> str:
    """As `spelled`, for a name that the study file gives at `key`."""
    try:
        return spelled(name, known, what)
    except ValueError as error:
        raise InputError(f"{error} Correct {key} in study.toml.") from None

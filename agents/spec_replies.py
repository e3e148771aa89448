"""Specs as reply types whose choices are a cohort's own names, and that cohort in words."""

from typing import Annotated, Any, Literal

from pydantic import Field, create_model
from typing_extensions import TypeAliasType

from ..wsi import specs
from ..wsi.features import describe
from ..wsi.specs import Spec
from ..wsi.vocabulary import Vocabulary
from .team import Reply

ANYWHERE = "anywhere"


def one_of(options: Any) -> Any:
    return Literal[tuple(options)]


def choices(vocabulary: Vocabulary) -> dict[str, Any]:
    """The type of each field that a cohort narrows. A long list is named, so that a schema holds it once."""
    population = TypeAliasType("Population", one_of(vocabulary.populations))  # pyright: ignore
    narrowed: dict[str, Any] = {"cells": list[population], "other": list[population], "compartment": None}
    if vocabulary.compartments:
        narrowed["compartment"] = TypeAliasType("Compartment", one_of([ANYWHERE, *vocabulary.compartments]))  # pyright: ignore
        narrowed["region"] = TypeAliasType("Region", one_of(vocabulary.compartments))  # pyright: ignore
    if vocabulary.features:
        narrowed["feature"] = TypeAliasType("Feature", one_of(vocabulary.features))  # pyright: ignore
    return narrowed


def spec_fields(kind: type[Spec], narrowed: dict[str, Any]) -> dict[str, Any]:
    """Every field is required, as providers' strict modes demand. One narrowed to None is left out."""
    own = {
        name: Annotated[field.annotation, *field.metadata, Field()]
        for name, field in kind.model_fields.items()
        if name != "groups" and (kind.located or name != "compartment")
    }
    return {name: (annotation, ...) for name in own if (annotation := narrowed.get(name, own[name])) is not None}


def any_spec(vocabulary: Vocabulary) -> Any:
    """The union of every kind that the cohort has data for, or None for an idea that none can say."""
    narrowed, union = choices(vocabulary), None
    for kind in specs.kinds_for(vocabulary).values():
        union = union | create_model(kind.__name__, __base__=Reply, **spec_fields(kind, narrowed))
    return union


def to_spec(fields: dict[str, Any], vocabulary: Vocabulary) -> Spec:
    """Raises ValueError if the choices do not make sense together."""
    fields = {
        name: [value] if name in ("cells", "other") and isinstance(value, str) else value
        for name, value in fields.items()
    }
    if fields.get("compartment") == ANYWHERE:
        fields["compartment"] = None
    return specs.parse(fields).resolve(vocabulary)


def available_data(vocabulary: Vocabulary) -> str:
    """Names only: never a patient, a slide, a position or an outcome."""
    lines = [f"Each cell has a position and one of these classes: {', '.join(vocabulary.classes)}."]
    lines += [f"The group {name} is: {', '.join(members)}." for name, members in vocabulary.groups.items()]
    lines.append(f"Tissue compartments: {', '.join(vocabulary.compartments) or 'none'}.")
    features = (
        name if (words := describe(name).words) == name else f"{name} ({words})" for name in vocabulary.features
    )
    lines.append(f"Features of each cell: {', '.join(features) or 'none'}.")
    return "\n".join(lines)

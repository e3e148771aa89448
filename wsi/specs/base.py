"""What all specs share: their cells, their words, and their compilation to a function."""

import hashlib
import json
import re
import textwrap
from collections.abc import Iterable
from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field

from ..vocabulary import Vocabulary, spelled

Population = Annotated[tuple[str, ...], Field(min_length=1)]
Radius = Annotated[float, Field(gt=0, le=500)]

LIBRARY = ("cv", "mean", "median", "ratio", "sd")
DISTANCES = "Distances are between centroids, and a neighbour may lie in any patch or compartment."


class Spec(BaseModel):
    """A measure as a few typed choices. Its name, definition and code all come from them, so they cannot disagree.

    `cells` and `other` name classes or groups, and stand for all their cells together. Where a kind lets one be empty,
    it then stands for every cell.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    summary: ClassVar[str]  # what a model is told about the kind
    uses_area: ClassVar[bool] = False

    kind: Any
    cells: Population
    compartment: str | None = None
    groups: dict[str, tuple[str, ...]] = {}  # the members of the groups that it names

    @property
    def unit(self) -> str:
        raise NotImplementedError

    def phrase(self) -> str:
        """What is computed, in a line."""
        raise NotImplementedError

    def detail(self) -> str:
        """The rest of the definition: conventions, and when the value is undefined."""
        raise NotImplementedError

    def name_parts(self) -> list[str]:
        raise NotImplementedError

    def body(self) -> list[str]:
        """Statements, and last the expression for the value."""
        raise NotImplementedError

    def check(self) -> None:
        """Raises ValueError if the choices do not make sense together."""

    @classmethod
    def applies_to(cls, vocabulary: Vocabulary) -> bool:
        return True

    def resolve(self, vocabulary: Vocabulary) -> Self:
        """The spec in the cohort's own spelling, with its groups' members. Raises ValueError if it does not fit."""
        populations = {
            field: tuple(sorted({spelled(name, vocabulary.populations, "class") for name in getattr(self, field)}))
            for field in ("cells", "other")
            if hasattr(self, field)
        }
        named = {name for names in populations.values() for name in names}
        groups = {name: tuple(members) for name, members in vocabulary.groups.items() if name in named}
        changes: dict[str, object] = {**populations, "groups": groups}
        for field, known in (("compartment", vocabulary.compartments), ("feature", vocabulary.features)):
            if name := getattr(self, field, None):
                changes[field] = spelled(name, known, field)
        resolved = self.model_copy(update=changes)
        resolved.check()
        return resolved

    def classes(self, names: Iterable[str]) -> list[str]:
        return sorted({member for name in names for member in self.groups.get(name, [name])})

    @property
    def canonical(self) -> str:
        """Equal for two specs exactly when they compute the same thing the same way."""
        return "\n".join(self.body())

    @property
    def name(self) -> str:
        name = "_".join(map(slug, [*self.name_parts(), *(["in", self.compartment] if self.compartment else [])]))
        return name if len(name) <= 80 else f"{name[:72]}_{_tag(name)}"

    @property
    def title(self) -> str:
        phrase = self.phrase()
        return phrase[0].upper() + phrase[1:]

    @property
    def definition(self) -> str:
        groups = [f"{name} means {either(members)}." for name, members in self.groups.items()]
        return " ".join([f"{self.title}.", *groups, self.detail()])

    def code(self) -> str:
        *statements, value = self.body()
        used = [name for name in LIBRARY if re.search(rf"\b{name}\(", self.canonical)]
        more = textwrap.wrap(f"{self.detail()} Unit: {self.unit}.", 100)
        lines = ['"""' + _quoted(f"{self.title}."), "", *map(_quoted, more), '"""', *statements]
        lines.append(f"return {{{literal(self.name)}: {value}}}")
        body = "".join(f"    {line}\n" if line else "\n" for line in lines)
        return (
            f"from cellwright.wsi import {', '.join(['Patch', *used])}\n\n\n"
            f"def measure(patch: Patch) -> dict[str, float]:\n{body}"
        )

    def subject(self) -> str:
        """The measured cells, in words."""
        return f"{cells_words(self.cells)}{self.where()}"

    def where(self) -> str:
        return f" in the {self.compartment} compartment" if self.compartment else ""

    def arguments(self, names: Iterable[str]) -> str:
        """The code that picks some cells in this spec's compartment."""
        inside = [f"inside={literal(self.compartment)}"] if self.compartment else []
        return ", ".join([*map(literal, self.classes(names)), *inside])

    def select(self, names: Iterable[str]) -> str:
        return f"patch.cells({self.arguments(names)})"

    def of(self, names: Iterable[str]) -> str:
        first, *more = self.classes(names)
        return literal([first, *more] if more else first)

    def require_apart(self, other: Iterable[str]) -> None:
        if shared := set(self.classes(self.cells)) & set(self.classes(other)):
            raise ValueError(f"A {self.kind} compares two different populations, but {either(shared)} is in both.")


def either(names: Iterable[str]) -> str:
    *others, last = sorted(names)
    return f"{', '.join(others)} or {last}" if others else last


def cells_words(names: Iterable[str], noun: str = "cells") -> str:
    """A class called "T cell" gives "T cells", not "T cell cells"."""
    return f"{re.sub(r'(?i)(^|[ _])cells?$', '', either(tuple(names) or ['all']))} {noun}".lstrip()


def slug(text: str) -> str:
    """Text as part of a name. What letters and digits cannot say, such as CD8+ against CD8-, is kept otherwise."""
    signed = re.sub(r"-(?=\W|$)", "neg", text.lower().replace("+", "pos_"))
    plain = re.sub(r"[^a-z0-9]+", "_", re.sub(r"(?<=\d)\.(?=\d)", "p", signed)).strip("_")
    return plain if plain and text.isascii() else f"{plain}_{_tag(text)}".lstrip("_")


def literal(value: object) -> str:
    """Python source for text or a list of it. Names come from users' files and must stay text."""
    return json.dumps(value, ensure_ascii=False)


def _quoted(text: str) -> str:
    return literal(text)[1:-1]


def _tag(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:6]

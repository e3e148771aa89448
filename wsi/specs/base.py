"""What all specs share: their cells, their words, and their compilation to a function."""

import hashlib
import json
import re
import textwrap
from collections.abc import Iterable
from typing import Annotated, Any, ClassVar, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field

from .. import __all__ as LIBRARY
from ..features import describe
from ..vocabulary import Vocabulary, spelled

Population = Annotated[tuple[str, ...], Field(min_length=1)]
Radius = Annotated[float, Field(gt=0, le=800)]
Threshold = Annotated[float, Field(allow_inf_nan=False)]

DISTANCES = "Distances are between centroids, and a neighbour may lie in any patch or compartment."


class Form(NamedTuple):
    """How a spec reads and what it computes, as templates.

    In words, {cells} and {other} are "Tumor cells", {cell} and {one} the same in the singular, and {where} is the
    compartment's clause. In code, {cells} and {other} select cells, {classes} and {of} name them, and {arguments} is
    what selects `cells`. Any other field stands for itself.
    """

    name: str
    phrase: str
    detail: str  # conventions, and when the value is undefined
    unit: str
    code: str  # statements, and last the expression for the value


class Spec(BaseModel):
    """A measure as a few typed choices. Its name, definition and code all come from them, so they cannot disagree.

    `cells` and `other` name classes or groups, and stand for all their cells together. Where a kind lets one be empty,
    it then stands for every cell.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    summary: ClassVar[str]  # what a model is told about the kind
    form: ClassVar[Form]
    fewest_classes: ClassVar[int] = 1
    apart: ClassVar[bool] = False  # whether `cells` and `other` must share no class
    located: ClassVar[bool] = True  # whether it can be restricted to a compartment
    uses_area: ClassVar[bool] = False

    kind: Any
    cells: Population
    compartment: str | None = None
    groups: dict[str, tuple[str, ...]] = {}  # the members of the groups that it names

    def chosen_form(self) -> Form:
        """For a kind whose choices change more than a word."""
        return self.form

    def check(self) -> None:
        """Raises ValueError if the choices do not make sense together."""
        if self.compartment and not self.located:
            raise ValueError(f"A {self.kind} is of the whole patch, and takes no compartment.")
        if self.apart and (shared := set(self.classes(self.cells)) & set(self.classes(getattr(self, "other", ())))):
            raise ValueError(f"A {self.kind} compares two different populations, but {either(shared)} is in both.")

    @classmethod
    def applies_to(cls, vocabulary: Vocabulary) -> bool:
        needs = {"feature": vocabulary.features, "region": vocabulary.compartments[1:]}
        return len(vocabulary.classes) >= cls.fewest_classes and all(needs[f] for f in needs if f in cls.model_fields)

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
        known = {
            "compartment": vocabulary.compartments,
            "region": vocabulary.compartments,
            "feature": vocabulary.features,
        }
        changes |= {
            field: spelled(name, known[field], field) for field in known if (name := getattr(self, field, None))
        }
        resolved = self.model_copy(update=changes)
        resolved.check()
        return resolved

    def classes(self, names: Iterable[str]) -> list[str]:
        return sorted({member for name in names for member in self.groups.get(name, [name])})

    @property
    def name(self) -> str:
        slugs = {field: "_".join(map(slug, [text] if isinstance(text, str) else text)) for field, text in self._texts()}
        name = self.chosen_form().name.format(**slugs) + (f"_in_{slugs['compartment']}" if self.compartment else "")
        name = re.sub("_+", "_", name).strip("_")
        return name if len(name) <= 80 else f"{name[:72]}_{_tag(name)}"

    @property
    def title(self) -> str:
        phrase = self._in_words(self.chosen_form().phrase)
        return phrase[0].upper() + phrase[1:]

    @property
    def unit(self) -> str:
        return self._in_words(self.chosen_form().unit)

    @property
    def detail(self) -> str:
        return self._in_words(self.chosen_form().detail).strip()

    @property
    def definition(self) -> str:
        groups = [f"{name} means {either(members)}." for name, members in self.groups.items()]
        return " ".join([f"{self.title}.", *groups, self.detail])

    def body(self) -> list[str]:
        """Statements, and last the expression for the value."""
        values = {field: literal(text) if field in ("feature", "region") else text for field, text in self._texts()}
        inside = [f"inside={literal(self.compartment)}"] if self.compartment else []
        for field, named in (("other", "of"), ("cells", "classes")):
            classes = self.classes(getattr(self, field, ()))
            values["arguments"] = ", ".join([*map(literal, classes), *inside])
            values |= {
                field: f"patch.cells({values['arguments']})",
                named: literal(classes[0] if len(classes) == 1 else classes),
            }
        return [line.format(**values) for line in self.chosen_form().code.split("; ")]

    @property
    def canonical(self) -> str:
        """Equal for two specs exactly when they compute the same thing the same way."""
        return "\n".join(self.body())

    def code(self) -> str:
        *statements, value = self.body()
        used = sorted(set(re.findall(r"(?<![.\w])\w+(?=\()", self.canonical)) & set(LIBRARY) - {"Patch"})
        more = textwrap.wrap(f"{self.detail} Unit: {self.unit}.", 100)
        lines = ['"""' + _quoted(f"{self.title}."), "", *map(_quoted, more), '"""', *statements]
        lines.append(f"return {{{literal(self.name)}: {value}}}")
        body = "".join(f"    {line}\n" if line else "\n" for line in lines)
        imports = f"from cellwright.wsi import {', '.join(['Patch', *used])}"
        return f"{imports}\n\n\ndef measure(patch: Patch) -> dict[str, float]:\n{body}"

    def _texts(self) -> list[tuple[str, Any]]:
        fields = {name: value for name, value in self.__dict__.items() if name != "groups" and value is not None}
        return [(name, f"{value:.10g}" if isinstance(value, float | int) else value) for name, value in fields.items()]

    def _in_words(self, template: str) -> str:
        words = dict(self._texts()) | {"where": f" in the {self.compartment} compartment" if self.compartment else ""}
        for plural, singular in (("cells", "cell"), ("other", "one")):
            names = getattr(self, plural, ())
            words |= {plural: cells_words(names), singular: cells_words(names, "cell") if names else "cell"}
        if "feature" in words:
            words["feature"] = describe(words["feature"])
        return template.format(**words)


def either(names: Iterable[str]) -> str:
    *others, last = sorted(names)
    return f"{', '.join(others)} or {last}" if others else last


def cells_words(names: Iterable[str], noun: str = "cells") -> str:
    """A class called "T cell" gives "T cells", not "T cell cells"."""
    return f"{re.sub(r'(?i)(^|[ _])cells?$', '', either(tuple(names) or ['all']))} {noun}".lstrip()


def slug(text: str) -> str:
    """Text as part of a name. What letters and digits cannot say, such as CD8+ against CD8-, is kept otherwise."""
    signed = re.sub(r"-(?=\W|$)|^-", "neg", text.lower().replace("+", "pos_"))
    plain = re.sub(r"[^a-z0-9]+", "_", re.sub(r"(?<=\d)\.(?=\d)", "p", signed)).strip("_")
    return plain if plain and text.isascii() else f"{plain}_{_tag(text)}".lstrip("_")


def literal(value: object) -> str:
    """Python source for text or a list of it. Names come from users' files and must stay text."""
    return json.dumps(value, ensure_ascii=False)


def _quoted(text: str) -> str:
    return literal(text)[1:-1]


def _tag(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:6]

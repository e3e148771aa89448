"""A study or design file in the making: what is known as keys, and what is not as comments."""

import textwrap
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from .errors import InputError
from .terminal import printable

TABLES = ["", "cohort", "cohort.columns", "cohort.mask", "outcome", "classes", "compartments", "data", "split"]

Value = str | float | list[str] | dict[int, str]


@dataclass
class Draft:
    found: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    lines: dict[str, list[str]] = field(default_factory=lambda: {table: [] for table in TABLES})

    def set(self, table: str, key: str, value: Value, finding: str = "") -> None:
        self.lines[table].append(f"{key} = {toml(value)}")
        if finding:
            self.found.append(finding)

    def offer(self, table: str, key: str, value: Value, remark: str = "") -> None:
        """A key that works once its # is removed."""
        self.lines[table].append(f"# {key} = {toml(value)}" + (f"  # {printable(remark)}" if remark else ""))

    def remark(self, table: str, text: str) -> None:
        self.lines[table] += [f"# {line}" for line in textwrap.wrap(printable(text), 110, break_on_hyphens=False)]

    def doubt(self, table: str, text: str) -> None:
        self.doubts.append(text)
        self.remark(table, text)

    def text(self) -> str:
        blocks = []
        for table, lines in self.lines.items():
            unset = table == "outcome" and all(line.startswith("#") for line in lines)  # it may not be empty
            if lines:
                blocks.append("\n".join([f"{'# ' * unset}[{table}]", *lines] if table else lines))
        return "\n\n".join(blocks) + "\n"


def write_new(path: Path, make: Callable[[], Draft]) -> Draft:
    if path.exists():
        raise InputError(f"{path} exists, and is never overwritten. Edit it, or move it away.")
    draft = make()
    with path.open("x", encoding="utf-8") as file:
        file.write(draft.text())
    return draft


def toml(value: Value) -> str:
    if isinstance(value, str):
        return f'"{"".join(map(_escaped, value))}"'
    if isinstance(value, list):
        return f"[{', '.join(map(toml, value))}]"
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{key} = {toml(name)}' for key, name in value.items())} }}"
    return repr(value).lower()


def _escaped(character: str) -> str:
    if "\ud800" <= character <= "\udfff":  # a byte of a file's name that is not text, which a pattern's ? matches
        return "?"
    if character in '"\\':
        return f"\\{character}"
    return character if character.isprintable() else f"\\U{ord(character):08X}"

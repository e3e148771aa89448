"""A study's saved measures: a Python file each in `measures/`, with its record beside it."""

import ast
import json
import logging
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ..study.errors import InputError
from ..study.fences import unfenced
from ..study.files import read_text, reading, write_text
from ..study.records import Measure, Run
from ..study.stored import write_record
from . import specs
from .spark.running import FUNCTION
from .vocabulary import Vocabulary

log = logging.getLogger("cellwright")


def from_spec(spec: specs.Spec, **origin: str) -> Measure:
    return Measure.model_validate({"name": spec.name, "code": spec.code(), "spec": spec.model_dump(), **origin})


def identity(measure: Measure) -> str:
    return specs.parse(measure.spec).canonical if measure.spec else measure.code


def named_apart(measures: list[Measure]) -> list[Measure]:
    """Each function once, under a name of its own: "T cell" and "T-cell" give the same one."""
    named: dict[str, Measure] = {}
    for measure in measures:
        name = next(name for name in _names(measure) if name not in named or named[name].code == measure.code)
        named.setdefault(name, measure.model_copy(update={"name": name}))
    return list(named.values())


def _names(measure: Measure) -> Iterator[str]:
    return (measure.name if n == 1 else f"{measure.name}_{n}" for n in count(1))


def save(folder: Path, measure: Measure) -> Measure:
    """Saves a measure under a name that no other has. If it is saved already, a person's edits to it stand."""
    for name in _names(measure):
        file, record = folder / f"{name}.py", folder / f"{name}.json"
        if not file.exists() or (record.exists() and _record(record).code == measure.code):
            write_text(record, measure.model_copy(update={"name": name}).model_dump_json(indent=1))
            if not file.exists():
                write_text(file, measure.code)
            return load(file)
    raise AssertionError


def record_vetoes(folder: Path, name: str, vetoes: dict[str, str]) -> None:
    record = folder / f"{name}.json"
    write_text(record, _record(record).model_copy(update={"vetoes": vetoes}).model_dump_json(indent=1))


def follow_groups(folder: Path, vocabulary: Vocabulary) -> None:
    """Compiles anew each saved spec whose groups have other members now, or says that it cannot."""
    for record in sorted(folder.glob("*.json")):
        try:
            saved, code = _record(record), read_text(file := record.with_suffix(".py"))
        except InputError:  # it is reported if the function is used
            continue
        if not saved.spec or not (spec := specs.parse(saved.spec)).groups:
            continue
        try:
            if (current := spec.resolve(vocabulary)).groups == spec.groups:
                continue
            if code not in (saved.code, current.code()):
                raise ValueError("You have edited it.")
        except ValueError as reason:
            log.warning("%s does not follow the changed [groups]. %s", file.name, reason)
            continue
        write_text(file, current.code())
        write_record(record, Measure, saved.model_copy(update={"code": current.code(), "spec": current.model_dump()}))
        log.info("%s now follows the changed [groups]", file.name)


def load(file: Path) -> Measure:
    """A function as it is now. Once edited, it is no longer its spec's, and what was said of it no longer stands."""
    code, record = read_text(file), file.with_suffix(".json")
    if not record.exists():
        return Measure(name=file.stem, code=code, source="person")
    saved = _record(record)
    edited = {"spec": None, "vetoes": {}} if code != saved.code and _syntax(code) != _syntax(saved.code) else {}
    return saved.model_copy(update={"name": file.stem, "code": code, **edited})


def _syntax(code: str) -> str:
    """What is left of code without its layout and comments."""
    try:
        return ast.dump(ast.parse(code))
    except (SyntaxError, ValueError):
        return code


def load_all(path: Path) -> list[Measure]:
    """The functions in a folder, in a Python file, or in a JSON file of SPARK's script records."""
    if path.is_dir():
        return [load(file) for file in sorted(path.glob("*.py"))]
    if path.suffix.lower() != ".json":
        return [load(path)]
    records = _json(path)
    records = records if isinstance(records, list) else [records]
    if not records or not all(isinstance(each, dict) and isinstance(each.get("python_code"), str) for each in records):
        raise InputError(f'{path.name} is not one or more of SPARK\'s script records, each with "python_code".')
    return [
        _from_spark(each, path.stem if len(records) == 1 else f"{path.stem}_{n}") for n, each in enumerate(records, 1)
    ]


def refreshed(own: Path, last: Run) -> list[Measure]:
    """The study's `own` functions, and the other files of its last run, as they are now and in that run's order."""
    paths = [path for path in (own, *map(Path, last.code_files)) if path.exists()]
    places = {each.name: place for place, each in enumerate(last.measures)}
    found = [each for path in paths for each in load_all(path)]
    return named_apart(sorted(found, key=lambda each: places.get(each.name, len(places))))


def description(code: str) -> str:
    """What its author says that a function measures: its docstring or, in SPARK's, the text that ends it."""
    try:
        tree = ast.parse(code)
    except (SyntaxError, ValueError):
        return ""
    functions = [node for node in tree.body if isinstance(node, ast.FunctionDef) and node.name in ("measure", FUNCTION)]
    bodies = [functions[-1].body[:1], functions[-1].body[-1:]] if functions else []
    texts = [
        node.value for body in (*bodies, tree.body[-1:], tree.body[:1]) for node in body if isinstance(node, ast.Expr)
    ]
    return " ".join(
        next(
            (each.value for each in texts if isinstance(each, ast.Constant) and isinstance(each.value, str)), ""
        ).split()
    )


def _from_spark(record: dict[str, Any], name: str) -> Measure:
    code = str(record.get("python_code", ""))
    return Measure(
        name=name,
        code=code if "\n" in code else code.replace("\\n", "\n"),  # some records are escaped twice
        idea=str(record.get("idea_title") or ""),
        cell_type_code=str(record.get("cell_type_code") or ""),
        source="person",
    )


def _json(path: Path) -> Any:
    with reading(path):
        return json.loads(unfenced(read_text(path)))


def _record(path: Path) -> Measure:
    """Ours, or the metadata that SPARK keeps beside a function."""
    given = _json(path)
    if isinstance(given, dict) and "cell_type_code" in given and "code" not in given:
        return _from_spark(given, path.stem)
    try:
        measure = Measure.model_validate(given)
        if measure.spec:
            specs.parse(measure.spec)
    except (ValidationError, KeyError):
        raise InputError(f"{path} is not the record of a measure. Restore it, or remove it.") from None
    return measure

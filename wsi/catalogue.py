"""A study's saved measures: a Python file each in `measures/`, with its record beside it."""

from itertools import count
from pathlib import Path

from pydantic import ValidationError

from ..study.errors import InputError
from ..study.files import read_text, write_text
from ..study.records import Measure
from . import specs


def from_spec(spec: specs.Spec, **origin: str) -> Measure:
    return Measure.model_validate({"name": spec.name, "code": spec.code(), "spec": spec.model_dump(), **origin})


def identity(measure: Measure) -> str:
    return specs.parse(measure.spec).canonical if measure.spec else measure.code


def save(folder: Path, measure: Measure) -> Measure:
    """Saves a measure under a name that no other has. If it is saved already, a person's edits to it stand."""
    for name in (measure.name if n == 1 else f"{measure.name}_{n}" for n in count(1)):
        file, record = folder / f"{name}.py", folder / f"{name}.json"
        if not file.exists() or (record.exists() and _record(record).code == measure.code):
            write_text(record, measure.model_copy(update={"name": name}).model_dump_json(indent=1))
            if not file.exists():
                write_text(file, measure.code)
            return load(file)
    raise AssertionError


def load(file: Path) -> Measure:
    """A function as it is now. Once edited, it is no longer its spec's."""
    code, record = read_text(file), file.with_suffix(".json")
    if not record.exists():
        return Measure(name=file.stem, code=code, source="person")
    saved = _record(record)
    return saved.model_copy(
        update={"name": file.stem, "code": code, "spec": saved.spec if code == saved.code else None}
    )


def load_all(folder: Path) -> list[Measure]:
    return [load(file) for file in sorted(folder.glob("*.py"))]


def _record(path: Path) -> Measure:
    try:
        measure = Measure.model_validate_json(read_text(path))
        if measure.spec:
            specs.parse(measure.spec)
    except (ValidationError, KeyError):
        raise InputError(f"{path} is not the record of a measure. Restore it, or remove it.") from None
    return measure

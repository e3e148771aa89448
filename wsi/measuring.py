"""Measures slides, and keeps each slide's values so that nothing is measured twice."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from ..sandbox import Bounds, Sandbox
from ..study.agency import Limits
from ..study.files import digest, replacing
from ..study.records import Measure, SlideRecord
from ..study.workspace import Study
from . import execute, specs
from .execute import Columns, Function
from .slide import Slide
from .spark.contract import is_spark, present
from .specs.base import literal
from .vocabulary import Vocabulary

ENGINE = 2  # raise it when the library's values change, so that stored ones are measured again
SHARED_RADII_UM = (10, 30, 50)


class Values(msgspec.Struct, array_like=True):
    """What one measure gave on one slide: each parameter's patches as float64 bytes, or else an error."""

    parameters: dict[str, bytes] = {}
    error: str | None = None


class Job(NamedTuple):
    key: str
    function: Function
    trusted: bool


def is_unedited_spec(measure: Measure) -> bool:
    """Only such code is ours, and may run outside the sandbox. A record's word for it is not enough."""
    return measure.spec is not None and specs.parse(measure.spec).code() == measure.code


def function_of(measure: Measure, vocabulary: Vocabulary) -> Function:
    """Raises ValueError if it is SPARK's, and asks for what the cohort lacks."""
    spark = (
        present(measure.code, measure.cell_type_code, vocabulary)
        if is_spark(measure.code) and not measure.spec
        else None
    )
    return Function(code=measure.code, spark=spark)


def open_sandbox() -> Sandbox:
    return Sandbox(prepare=f"{execute.__name__}:{execute.warm_up.__name__}")


def bounds(limits: Limits, seconds: float) -> Bounds:
    return Bounds(seconds, limits.memory_mb, limits.output_mb)


@dataclass(frozen=True)
class Bench:
    """Measures one study's slides."""

    study: Study
    vocabulary: Vocabulary

    def job(self, measure: Measure) -> Job:
        """A spec's code shows what it depends on. Other code may use any name, and may fail for want of time."""
        if is_unedited_spec(measure):  # diversity counts the classes that a slide lacks
            classes, code = len(self.vocabulary.classes) * (".counts()" in measure.code), measure.code.casefold()
            # What was a class where the spec was made may be a group here.
            groups = {name: each for name, each in self.vocabulary.groups.items() if literal(name).casefold() in code}
            return Job(digest(ENGINE, measure.code, classes, groups), Function(code=measure.code), True)
        limits, function = self.study.settings.limits, function_of(measure, self.vocabulary)
        names = self.vocabulary.groups, *map(sorted, (self.vocabulary.classes, self.vocabulary.compartments))
        context = names, sorted(self.vocabulary.features), bounds(limits, limits.slide_seconds)
        return Job(digest(ENGINE, function.model_dump(), context), function, False)

    def stored(self, slide_key: str) -> dict[str, Values]:
        path = self._values_path(slide_key)
        return msgspec.msgpack.decode(path.read_bytes(), type=dict[str, Values]) if path.exists() else {}

    def measure(self, record: SlideRecord, jobs: list[Job], box: Sandbox) -> None:
        """Adds what is missing to the slide's stored values: specs in one batch, then each other function apart."""
        values, slide = self.stored(record.key), Slide(self.study.cache / "slides" / record.key, self.vocabulary)
        pending = [job for job in jobs if job.key not in values]
        for job in (job for job in pending if job.trusted):
            try:
                values[job.key] = _packed(job.function.on(slide))
            except ValueError as error:  # such as a graph with too many edges on this slide
                values[job.key] = Values(error=str(error))
        self._save(record.key, values)
        if free_form := [job for job in pending if not job.trusted]:
            _share_geometry(slide, "\n".join(job.function.code for job in free_form))
        for job in free_form:
            values[job.key] = self._confined(job.function, record, box)
            self._save(record.key, values)
        slide.release()

    def _confined(self, function: Function, record: SlideRecord, box: Sandbox) -> Values:
        limits, folder = self.study.settings.limits, self.study.cache / "slides" / record.key
        arguments = {
            "function": function.model_dump(),
            "folder": str(folder),
            "vocabulary": self.vocabulary.model_dump(),
        }
        image = (
            [self.study.folder / record.image] if record.image and function.spark and ".Image" in function.code else []
        )
        result = box.run(
            f"{execute.__name__}:{execute.in_sandbox.__name__}",
            arguments | ({"image": str(image[0].resolve()), "um_per_px": record.um_per_px} if image else {}),
            [folder, *image],
            bounds(limits, limits.slide_seconds),
        )
        if result.error:
            return Values(error=result.error)
        try:  # the code could have written any reply
            columns = msgspec.convert(result.value, dict[str, list[float] | None])
            execute.check_names(columns)
            columns = {
                name: [math.nan] * record.patches if column is None else column for name, column in columns.items()
            }
            if any(len(column) != record.patches for column in columns.values()):
                raise ValueError("not one value for each patch")
        except (msgspec.ValidationError, ValueError) as error:
            return Values(error=f"The result is malformed: {error}")
        return _packed(
            {name: [v if math.isfinite(v) else math.nan for v in column] for name, column in columns.items()}
        )

    def _values_path(self, slide_key: str) -> Path:
        return self.study.cache / "values" / f"{slide_key}.msgpack"

    def _save(self, slide_key: str, values: dict[str, Values]) -> None:
        with replacing(self._values_path(slide_key)) as draft:
            draft.write_bytes(msgspec.msgpack.encode(values))


def _packed(columns: Columns) -> Values:
    return Values({name: np.array(column, "<f8").tobytes() for name, column in columns.items()})


def _share_geometry(slide: Slide, code: str) -> None:
    """Computes once what the functions look likely to ask for. Whatever else they need, each computes for itself."""
    for radius_um in SHARED_RADII_UM if "count_within" in code else ():
        slide.counts(radius_um)
    for kind in range(len(slide.classes)) if "distance_to(" in code else ():
        slide.cells.nearest(kind)
    for place in range(len(slide.compartments)) if "_border" in code or "band_" in code else ():
        slide.cells.border(place)
    for feature in slide.features:
        if feature in code:
            slide.feature(feature)
    slide.share_geometry()

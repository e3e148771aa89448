"""Measures slides, and keeps each slide's values so that nothing is measured twice."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from .. import sandbox
from ..sandbox import Bounds, Sandbox
from ..study.files import digest, replacing, write_text
from ..study.records import Measure
from ..study.workspace import Study
from . import execute, simulate, specs, store
from .slide import Slide
from .vocabulary import Vocabulary

ENGINE = 1  # raise it when the library's values change, so that stored ones are measured again
SHARED_RADII_UM = (10, 30, 50)


class Values(msgspec.Struct, array_like=True):
    """What one measure gave on one slide: each parameter's patches as float64 bytes, or else an error."""

    parameters: dict[str, bytes] = {}
    error: str | None = None


class Job(NamedTuple):
    key: str
    code: str
    trusted: bool


def is_unedited_spec(measure: Measure) -> bool:
    """Only such code is ours, and may run outside the sandbox. A record's word for it is not enough."""
    return measure.spec is not None and specs.parse(measure.spec).code() == measure.code


def open_sandbox() -> Sandbox:
    return Sandbox(prepare=f"{execute.__name__}:{execute.warm_up.__name__}")


@dataclass(frozen=True)
class Bench:
    """Measures one study's slides."""

    study: Study
    vocabulary: Vocabulary

    def job(self, measure: Measure) -> Job:
        """A spec's code names its classes in full. Other code may use groups, and may fail for want of time."""
        if is_unedited_spec(measure):
            return Job(digest(ENGINE, measure.code), measure.code, True)
        limits = self.study.settings.limits
        names = self.vocabulary.groups, *map(sorted, (self.vocabulary.classes, self.vocabulary.compartments))
        context = names, sorted(self.vocabulary.features), limits.slide_seconds, limits.memory_mb, limits.output_mb
        return Job(digest(ENGINE, measure.code, context), measure.code, False)

    def stored(self, slide_key: str) -> dict[str, Values]:
        path = self._values_path(slide_key)
        return msgspec.msgpack.decode(path.read_bytes(), type=dict[str, Values]) if path.exists() else {}

    def measure(self, slide_key: str, jobs: list[Job], box: Sandbox) -> None:
        """Adds what is missing to the slide's stored values: specs in one batch, then each other function apart."""
        values, slide = self.stored(slide_key), Slide(self.study.cache / "slides" / slide_key, self.vocabulary)
        pending = [job for job in jobs if job.key not in values]
        values |= {job.key: _packed(execute.evaluate(job.code, slide)) for job in pending if job.trusted}
        self._save(slide_key, values)
        if free_form := [job for job in pending if not job.trusted]:
            _share_geometry(slide, "\n".join(job.code for job in free_form))
        for job in free_form:
            values[job.key] = self._confined(job.code, slide, box, self.study.settings.limits.slide_seconds)
            self._save(slide_key, values)
        slide.release()

    def trial(self, measure: Measure, box: Sandbox) -> str | None:
        """Why the measure fails in the sandbox on simulated tissue, or None. No patient's data can be in that."""
        job, seconds = self.job(measure), self.study.settings.limits.trial_seconds
        if refusal := sandbox.unavailable():
            return self.misfit(job) if job.trusted else refusal
        record = self.study.cache / "trials" / digest(job.key, self.vocabulary.model_dump(), seconds)
        if not record.exists():
            values = self._confined(job.code, self._trial_slide, box, seconds)
            write_text(record, values.error or ("" if values.parameters else "measure() returned no parameter."))
        return record.read_text(encoding="utf-8") or None

    def misfit(self, spec: Job) -> str | None:
        """What an unedited spec names that this cohort lacks, or None."""
        try:
            execute.evaluate(spec.code, self._trial_slide)
        except ValueError as error:
            return str(error)
        return None

    @cached_property
    def _trial_slide(self) -> Slide:
        cells, regions = simulate.like(self.vocabulary, size_um=900)
        return Slide(store.write(self.study.cache / "trials", cells, 1, 300, regions).folder, self.vocabulary)

    def _confined(self, code: str, slide: Slide, box: Sandbox, seconds: float) -> Values:
        limits = self.study.settings.limits
        result = box.run(
            f"{execute.__name__}:{execute.in_sandbox.__name__}",
            {"code": code, "folder": str(slide.folder), "vocabulary": self.vocabulary.model_dump()},
            [slide.folder],
            Bounds(seconds, limits.memory_mb, limits.output_mb),
        )
        if result.error:
            return Values(error=result.error.encode(errors="replace").decode())
        try:  # the code could have written any reply
            columns = msgspec.convert(result.value, dict[str, list[float]])
            execute.check_names(columns)
            if any(len(column) != len(slide.column("patches")) for column in columns.values()):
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


def _packed(columns: dict[str, list[float]]) -> Values:
    return Values({name: np.array(column, "<f8").tobytes() for name, column in columns.items()})


def _share_geometry(slide: Slide, code: str) -> None:
    """Computes once what the functions look likely to ask for. Whatever else they need, each computes for itself."""
    for radius_um in SHARED_RADII_UM if "count_within" in code else ():
        slide.counts(radius_um)
    for kind in range(len(slide.classes)) if "distance_to" in code else ():
        slide.cells.nearest(kind)
    for place in range(len(slide.compartments)) if "_border" in code or "band_" in code else ():
        slide.cells.border(place)
    for feature in slide.features:
        if feature in code:
            slide.feature(feature)
    slide.share_geometry()

"""From each slide's patch values to verified parameters and a patient table. Nothing here sees an outcome."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..study.kernel import Array
from ..study.records import Measure, Parameter, SlideRecord
from ..study.results import Patients
from ..study.settings import Aggregate
from . import catalogue, specs, tissue
from .measuring import Bench, is_unedited_spec
from .slide import Slide
from .zones import ZONES, depth_measure, zones

MOST_EMPTY = 0.8
MOST_CORRELATION = 0.9
FEWEST_PAIRS = 10
MOST_OVERLAP = 0.85
FEWEST_PATIENTS_FOR_OVERLAP = 40  # with fewer, halves coincide by chance

BOX = ["left_um", "top_um", "right_um", "bottom_um"]
PLACE = ["slide", "patient", "patch", *BOX, "area_mm2"]

AGGREGATES: dict[Aggregate, str] = {
    "mean": "the mean over patches, weighted by tissue area",
    "sd": "the standard deviation over patches",
    "min": "the lowest patch",
    "max": "the highest patch",
    "q05": "the 5th percentile of patches",
    "q95": "the 95th percentile of patches",
    "front": "the mean over the patches at the invasive front, weighted by tissue area",
    "core": "the mean over the patches beyond the invasive front, weighted by tissue area",
}


class Column(NamedTuple):
    name: str
    key: str  # in what the measure returns
    measure: Measure
    failure: str

    @property
    def compartment(self) -> str | None:
        return self.measure.spec and self.measure.spec.get("compartment")  # pyright: ignore[reportReturnType]


@dataclass(frozen=True)
class PatchTable:
    """A row for each patch of each slide, in the cohort's order, and a column for each parameter."""

    slides: list[SlideRecord]
    columns: list[Column]
    values: Array
    geometry: Array  # each patch's box and tissue area
    compartments_mm2: dict[str, Array]  # by casefolded name, since a spec may come from another cohort
    failures: dict[str, str]
    zones: dict[str, Array]  # the patches of the front and of the core, where those are known

    @property
    def patients(self) -> Counter[str]:
        """Each one's number of patches. A patient's slides are adjacent."""
        patches: Counter[str] = Counter()
        for slide in self.slides:
            patches[slide.patient or ""] += slide.patches
        return patches

    @property
    def edges(self) -> Array:
        return np.cumsum([0, *self.patients.values()])

    def weights(self, column: Column) -> Array:
        """The area of the tissue that a parameter is about, so that a sliver of a compartment counts as a sliver."""
        return self.compartments_mm2.get((column.compartment or "").casefold(), self.geometry[:, 4])


def collect(bench: Bench, slides: list[SlideRecord], measures: list[Measure]) -> PatchTable:
    keys, cohort = [bench.job(measure).key for measure in measures], bench.study.settings.cohort
    depth_key, depths = (depth := depth_measure(cohort, bench.vocabulary)) and bench.job(depth).key, list[bytes]()
    edges = np.cumsum([0, *(slide.patches for slide in slides)]).tolist()
    found: list[dict[str, list[bytes | None]]] = [{} for _ in measures]
    errors: list[list[str]] = [[] for _ in measures]
    for number, slide in enumerate(slides):
        stored = bench.stored(slide.key)
        depths += stored[depth_key].parameters.values() if depth_key else ()
        for place, key in enumerate(keys):
            if stored[key].error:
                errors[place].append(f"{slide.name}: {stored[key].error}")
            for name, packed in stored[key].parameters.items():
                if name not in found[place]:
                    found[place][name] = [None] * len(slides)
                found[place][name][number] = packed
    failures = {
        measure.name: f"Failed on {len(failed)} of {len(slides)} slides, such as {failed[0]}"
        for measure, failed in zip(measures, errors, strict=True)
        if failed
    }
    uses = Counter([*PLACE, *(key for parameters in found for key in parameters)])
    columns, values = [], np.empty((edges[-1], sum(map(len, found))), order="F")
    blanks = [np.full(slide.patches, np.nan, "<f8").tobytes() for slide in slides]
    for measure, parameters in zip(measures, found, strict=True):
        for key, parts in parameters.items():
            joined = b"".join(part or blank for part, blank in zip(parts, blanks, strict=True))
            values[:, len(columns)] = np.frombuffer(joined, "<f8")
            name = key if uses[key] == 1 or (key == measure.name and key not in PLACE) else f"{measure.name}.{key}"
            columns.append(Column(name, key, measure, failures.get(measure.name) or measure.objection(key)))
    geometry = np.concatenate([_geometry(bench, slide) for slide in slides])
    compartments = dict(zip(map(str.casefold, bench.vocabulary.compartments), geometry[:, 5:].T, strict=True))
    places = zones(np.frombuffer(b"".join(depths), "<f8"), cohort.front_um) if depths else {}
    return PatchTable(slides, columns, values, geometry[:, :5], compartments, failures, places)


def _geometry(bench: Bench, record: SlideRecord) -> Array:
    """Each patch's box, its tissue's area, and that of each of the cohort's compartments."""
    slide = Slide(bench.study.cache / "slides" / record.key, bench.vocabulary)
    places = (slide.compartment(name) for name in bench.vocabulary.compartments)
    table = np.pad(slide.column("patches"), ((0, 0), (0, 1)))
    return table[:, [*range(5), *(-1 if place is None else 5 + place for place in places)]]


def verify(table: PatchTable) -> list[str]:
    """For each column, why it is excluded, or the empty text. A person's parameter is never excluded as redundant."""
    reasons = [column.failure or _fault(values) for column, values in zip(table.columns, table.values.T, strict=True)]
    sound = [place for place, reason in enumerate(reasons) if not reason]
    correlations = _correlations(table.values[:, sound])
    kept: list[int] = []
    for i, place in enumerate(sound):
        likeness = np.abs(correlations[i, kept])
        if table.columns[place].measure.source != "person" and likeness.max(initial=0) > MOST_CORRELATION:
            twin = kept[likeness.argmax()]
            reasons[place] = f"Redundant with {table.columns[sound[twin]].name} (r = {correlations[i, twin]:.2f})."
        else:
            kept.append(i)
    return reasons


def by_patient(table: PatchTable, reasons: list[str], aggregates: list[Aggregate]) -> tuple[list[Parameter], Patients]:
    """A patient's values come from all patches of all their slides, skipping those where a value is undefined."""
    patches = table.patients
    aggregates = list(dict.fromkeys(["mean", *aggregates]))
    values = np.stack([aggregated(table, aggregate) for aggregate in aggregates], axis=2)
    masked = table.slides[0].masked
    parameters = [
        parameter
        for column, reason in zip(table.columns, reasons, strict=True)
        for parameter in _describe(column, reason, aggregates, masked=masked)
    ]
    values = values.reshape(len(patches), len(parameters))
    for parameter, column in zip(parameters, values.T, strict=True):
        if parameter.verified and np.isnan(column).all():  # as an SD is, with one patch each
            parameter.verified, parameter.reason = False, "Undefined for every patient."
    _exclude_alike(
        parameters, values, {column.measure.name for column in table.columns if column.measure.source == "person"}
    )
    return parameters, Patients(list(patches), [parameter.parameter for parameter in parameters], values)


def _exclude_alike(parameters: list[Parameter], values: Array, spared: set[str]) -> None:
    """Two parameters that put the same patients above the median, or below, make the same risk groups."""
    sound = [place for place, parameter in enumerate(parameters) if parameter.verified]
    if len(values) < FEWEST_PATIENTS_FOR_OVERLAP or not sound:
        return
    medians = np.nanmedian(values[:, sound], axis=0)
    high, low = (values[:, sound] > medians).astype(np.float32), (values[:, sound] <= medians).astype(np.float32)
    overlaps = np.maximum(_jaccard(high, high), _jaccard(high, low))
    kept: list[int] = []
    for i, parameter in enumerate(parameters[place] for place in sound):
        if parameter.measure not in spared and overlaps[i, kept].max(initial=0) > MOST_OVERLAP:
            twin = parameters[sound[kept[overlaps[i, kept].argmax()]]].parameter
            parameter.verified = False
            parameter.reason = f"Redundant with {twin} (their risk groups overlap by {overlaps[i, kept].max():.2f})."
        else:
            kept.append(i)


def _jaccard(first: Array, second: Array) -> Array:
    shared = first.T @ second
    either = first.sum(axis=0)[:, None] + second.sum(axis=0) - shared
    return np.where(either >= FEWEST_PATIENTS_FOR_OVERLAP / 2, shared / np.maximum(either, 1), 0)


def _fault(values: Array) -> str:
    present = values[~np.isnan(values)]
    if (empty := 1 - np.count_nonzero(present) / len(values)) > MOST_EMPTY + 1e-12:
        return f"Zero or missing in {empty:.0%} of patches."
    return "The same in every patch." if np.ptp(present) <= 1e-12 * np.abs(present).max() else ""


def _correlations(values: Array) -> Array:
    """Pearson's r of each pair over the patches that have both; 0 where they share too few."""
    present = (~np.isnan(values)).astype(float)
    centred = np.nan_to_num(values - np.nanmean(values, axis=0))
    pairs, sums = present.T @ present, centred.T @ present
    spread = pairs * ((centred**2).T @ present) - sums**2
    with np.errstate(all="ignore"):
        correlations = (pairs * (centred.T @ centred) - sums * sums.T) / np.sqrt(spread * spread.T)
    return np.where((pairs >= FEWEST_PAIRS) & np.isfinite(correlations), correlations, 0)


def aggregated(table: PatchTable, aggregate: Aggregate) -> Array:
    """A row for each patient."""
    if aggregate in ZONES:
        return aggregated(
            replace(table, values=np.where(table.zones[aggregate][:, None], table.values, np.nan)), "mean"
        )
    values, present, edges = table.values, ~np.isnan(table.values), table.edges

    def total(per_patch: Array) -> Array:
        return np.add.reduceat(np.where(present, per_patch, 0), edges[:-1])

    with np.errstate(all="ignore"):
        if aggregate == "mean":
            weights = np.array([table.weights(column) for column in table.columns]).T.reshape(values.shape)
            return total(values * weights) / total(weights)
        count = total(np.ones(1, int))
        if aggregate == "sd":
            centred = values - np.repeat(total(values) / count, np.diff(edges), axis=0)
            return np.where(count > 1, np.sqrt(total(centred**2) / (count - 1)), np.nan)
    ordered = np.concatenate([np.sort(part, axis=0) for part in np.split(values, edges[1:-1])])  # NaN sorts last
    place = {"min": 0, "q05": 0.05, "q95": 0.95, "max": 1}[aggregate] * np.maximum(count - 1, 0)
    below, above = (
        np.take_along_axis(ordered, edges[:-1, None] + f(place).astype(int), 0) for f in (np.floor, np.ceil)
    )
    return below + (above - below) * (place % 1)


def _describe(column: Column, reason: str, aggregates: list[Aggregate], *, masked: bool) -> Iterator[Parameter]:
    measure = column.measure
    if measure.spec and is_unedited_spec(measure):
        spec = specs.parse(measure.spec)
        title, unit, definition = spec.title, spec.unit, spec.definition
        definition += f" {tissue.ESTIMATE}" if spec.uses_area and not masked else ""
    else:
        title, unit = column.name, "not stated"
        definition = f'The value "{column.key}" that the free-form code in {measure.name}.py returns.'
        if claim := catalogue.description(measure.code):
            definition += f' Its author\'s description, not checked: "{claim}"'
    for aggregate in aggregates:
        within = " in that compartment" if column.compartment and aggregate in ("mean", *ZONES) else ""
        yield Parameter(
            parameter=f"{column.name}__{aggregate}",
            idea=measure.idea or title,
            definition=f"{definition} Per patient: {AGGREGATES[aggregate]}{within}.",
            unit=unit,
            verified=not reason,
            reason=reason,
            measure=measure.name,
            probes=measure.probes.get(column.key, {}),
            title=title if aggregate == "mean" else f"{title} ({aggregate}{' of patches' * (aggregate not in ZONES)})",
        )

"""Tables with a row for each cell."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...study.errors import InputError, listed
from ...study.kernel import Array
from ...study.settings import Columns
from ...study.tables import Table, plain, read_table
from ..segmentation import Labels, Segmentation

USUAL = {
    "x": ["x", "x_um", "x_px", "Centroid X µm", "Centroid X px", "centroid_x", "x_centroid"],
    "y": ["y", "y_um", "y_px", "Centroid Y µm", "Centroid Y px", "centroid_y", "y_centroid"],
    "class": ["class", "Classification", "cell_class", "cell_type", "Phenotype", "class_name"],
    "slide": ["slide", "slide_id", "Image", "image_id", "image_name"],
    "patient": ["patient", "patient_id"],
    "compartment": ["compartment"],
    "area": ["Nucleus: Area µm^2", "nucleus_area_um2", "area_um2"],
    "um_per_px": ["um_per_px"],
}
IDENTIFIER = re.compile(r"(^|[\s_.])(id|index|label)$|^(cell|object)(id|number)?$|^unnamed|^__", re.IGNORECASE)


def find_roles(table: Table, columns: Columns) -> dict[str, str]:
    """Which column holds what. The header is enough."""
    given = columns.model_dump(by_alias=True, exclude_none=True)
    usual = {role: found for role, names in USUAL.items() if role not in given and (found := table.find(*names))}
    wanted = {"x": "x", "y": "y"} | usual | given
    roles = {role: table.require(name, f"cohort.columns.{role}") for role, name in wanted.items()}
    if in_um(roles["x"]) != in_um(roles["y"]):
        raise InputError(f'{table.name}: "{roles["x"]}" and "{roles["y"]}" differ in unit. Set cohort.columns.')
    return roles


def states_scale(path: Path, columns: Columns) -> bool:
    roles = find_roles(_open(path, columns, header_only=True), columns)
    return in_um(roles["x"]) or "um_per_px" in roles


def in_um(column: str) -> bool:
    return bool(re.search(r"(um|microns?)(\^?2|²)?[)\]]?$", plain(column)))


def read_cells(path: Path, name: str, columns: Columns) -> list[Segmentation]:
    table = _open(path, columns)
    roles = find_roles(table, columns)
    labels = {role: _labels(table, roles.get(role)) for role in ("class", "compartment", "slide", "patient")}
    others = [column for column in table.columns if column not in roles.values() and not IDENTIFIER.search(column)]
    cells = Segmentation(
        name,
        table.numbers(roles["x"]),
        table.numbers(roles["y"]),
        labels["class"],
        area=table.numbers(roles["area"]) if "area" in roles else None,
        values={column: table.numbers(column) for column in others if table.is_numeric(column)},
        compartments=labels["compartment"] if "compartment" in roles else None,
        in_um=in_um(roles["x"]),
        area_in_um2="area" in roles and in_um(roles["area"]),
    )
    scales = table.numbers(roles["um_per_px"]) if "um_per_px" in roles else np.full(len(table), np.nan)
    slides = []
    for slide, patient, rows in _groups(labels["slide"], labels["patient"]):
        if "slide" in roles and not slide:
            raise InputError(f'{path.name}: data row {rows[0] + 1} has no "{roles["slide"]}". Fill it in.')
        scale = _one_scale(scales[rows], path)
        slides.append(replace(cells.take(rows), name=slide or name, patient=patient or None, um_per_px=scale))
    _refuse_partly_assigned(slides, path)
    return slides


def _open(path: Path, columns: Columns, *, header_only: bool = False) -> Table:
    usual = [name for names in USUAL.values() for name in names]
    table = read_table(path, [*usual, *columns.model_dump(exclude_none=True).values()], header_only=header_only)
    if twice := [name for name, count in Counter(table.columns).items() if count > 1]:
        raise InputError(f"{path.name} has more than one column called {listed(twice)}. Rename all but one.")
    return table


def _labels(table: Table, column: str | None) -> Labels:
    return Labels(*table.categories(column)).tidy("") if column else Labels([""], np.zeros(len(table), np.int32))


def _groups(slides: Labels, patients: Labels) -> Iterator[tuple[str, str, Array]]:
    """Cells of two images, or of two patients, are never neighbours."""
    pair = slides.codes.astype(np.int64) * len(patients.names) + patients.codes
    order = np.argsort(pair, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(pair[order])) + 1) if len(order) else ():
        yield slides.names[slides.codes[rows[0]]], patients.names[patients.codes[rows[0]]], rows


def _one_scale(scales: Array, path: Path) -> float | None:
    stated = np.unique(scales[~np.isnan(scales)]).tolist()
    if len(stated) > 1 or any(not 0 < scale < np.inf for scale in stated):
        raise InputError(f"{path.name} gives a slide the scale {listed(stated)}. Give each one positive um_per_px.")
    return stated[0] if stated else None


def _refuse_partly_assigned(slides: list[Segmentation], path: Path) -> None:
    assigned = {slide.name for slide in slides if slide.patient}
    if split := [slide.name for slide in slides if not slide.patient and slide.name in assigned]:
        raise InputError(f"{path.name}: some cells of {listed(split)} have a patient and some do not. Fill it in.")

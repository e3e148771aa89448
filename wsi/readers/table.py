"""Tables with a row for each cell."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path, PureWindowsPath

import numpy as np

from ...study.errors import InputError, listed
from ...study.kernel import Array
from ...study.settings import Columns
from ...study.table_files import read_table
from ...study.tables import Table
from ..segmentation import Labels, Segmentation
from . import limits
from .columns import (
    HALO,
    IDENTIFIER,
    INFORM,
    USUAL,
    area_in_um2,
    expected,
    find_roles,
    is_from,
    positions_in_um,
    with_positions,
)
from .qupath import LEFT_OUT, not_cells

NO_NAME = {"#n/a", "n/a", "na", "nan", "null"}

Placer = Callable[[str, Array, Labels], Segmentation]
"""Gives cells their positions, from their slide's name, their rows and their classes."""


def states_scale(path: Path, columns: Columns) -> bool:
    return has_scale(open_table(path, columns, header_only=True), columns)


def has_scale(table: Table, columns: Columns) -> bool:
    roles = with_positions(table, find_roles(table, columns))
    return positions_in_um(table, roles) or "um_per_px" in roles


def read_cells(path: Path, name: str, columns: Columns) -> list[Segmentation]:
    table = _without_unused_names(open_table(path, columns))
    roles = with_positions(table, find_roles(table, columns))
    return slides_in(path, name, table, roles, placer(table, roles))


def open_table(path: Path, columns: Columns, *, header_only: bool = False) -> Table:
    table = read_table(path, expected(columns), header_only=header_only)
    if twice := [name for name, count in Counter(table.columns).items() if count > 1]:
        raise InputError(f"{path.name} has more than one column called {listed(twice)}. Rename all but one.")
    return table


def placer(table: Table, roles: dict[str, str]) -> Placer:
    """Places cells at the table's own positions, or in the middle of their boxes."""
    if "x" in roles:
        x, y = table.numbers(roles["x"]), table.numbers(roles["y"])
    else:
        left, right, top, bottom = (table.numbers(roles[side]) for side in ("left", "right", "top", "bottom"))
        x, y = (left + right) / 2, (top + bottom) / 2
    in_um = positions_in_um(table, roles)
    return lambda name, rows, classes: Segmentation(name, x[rows], y[rows], classes, in_um=in_um)


def slides_in(path: Path, name: str, table: Table, roles: dict[str, str], place: Placer) -> list[Segmentation]:
    """The table's cells, slide by slide, with whatever its columns say about them."""
    limits.check(path, "cells", len(table))
    classes, compartments = (_named(labels(table, roles.get(role))) for role in ("class", "compartment"))
    values, unclear = _values(table, roles)
    area = table.numbers(roles["area"]) if "area" in roles else None
    scales = table.numbers(roles["um_per_px"]) if "um_per_px" in roles else np.full(len(table), np.nan)
    annotations = _annotations(table, roles)
    slides = []
    for slide, patient, rows in _groups(_images(table, roles.get("slide")), labels(table, roles.get("patient"))):
        if "slide" in roles and not slide:
            raise InputError(f'{path.name}: data row {rows[0] + 1} has no "{roles["slide"]}". Fill it in.')
        kept = rows[~annotations[rows]]
        cells = place(slide or name, kept, classes.take(kept))
        cells.notes.update(+Counter({LEFT_OUT: len(rows) - len(kept)} | dict.fromkeys(unclear, len(kept))))
        if area is not None and not cells.outlines:
            cells = replace(cells, area=area[kept], area_in_um2=area_in_um2(table, roles))
        slides.append(
            replace(
                cells,
                values={key: column[kept] for key, column in values.items()} | cells.values,
                compartments=compartments.take(kept) if "compartment" in roles else None,
                patient=patient or None,
                um_per_px=_one_scale(scales[kept], path),
            )
        )
    _refuse_partly_assigned(slides, path)
    return slides


def labels(table: Table, column: str | None) -> Labels:
    return Labels(*table.categories(column)).tidy("") if column else Labels.blank(len(table))


def _named(given: Labels) -> Labels:
    return Labels(["" if name.casefold() in NO_NAME else name for name in given.names], given.codes)


def _without_unused_names(table: Table) -> Table:
    """inForm and HALO write their columns of images and compartments even when they have nothing to put in them."""
    names = [name for tool in (INFORM, HALO) if is_from(tool, table) for name in tool.names["slide"]]
    found = filter(None, map(table.find, names and [*names, *USUAL["compartment"]]))
    unused = {column for column in found if len(table) and not any(_named(labels(table, column)).names)}
    return replace(table, data=table.data.drop_columns(list(unused)))


def _images(table: Table, column: str | None) -> Labels:
    """HALO names an image by its path, of which the last part will do if no two share it."""
    images = labels(table, column)
    short = [PureWindowsPath(name).name for name in images.names]
    return Labels(short, images.codes) if is_from(HALO, table) and len(set(short)) == len(short) else images


def _values(table: Table, roles: dict[str, str]) -> tuple[dict[str, Array], list[str]]:
    """The other numeric columns, and a note for each whose numbers are unclear. No cell depends on those."""
    values, unclear = {}, []
    for column in table.columns:
        if column not in roles.values() and not IDENTIFIER.search(column) and table.is_numeric(column):
            try:
                values[column] = table.numbers(column)
            except InputError as fault:
                unclear.append(f"values left out ({str(fault).removeprefix(f'{table.name}: ')})")
    return values, unclear


def _annotations(table: Table, roles: dict[str, str]) -> Array:
    """Before QuPath had a column for the kind of object, only annotations had a count of detections."""
    if "object" not in roles and (count := table.find("Num Detections")):
        return ~np.isnan(table.numbers(count))
    return not_cells(labels(table, roles.get("object")))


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

"""Which column of a cell table holds what, and in which unit. The header is enough."""

import re
from typing import NamedTuple

from ...study.errors import InputError
from ...study.settings import Columns
from ...study.tables import Table, plain

USUAL = {
    "x": ["x", "x_um", "x_px", "Centroid X µm", "Centroid X px", "centroid_x", "x_centroid", "Cell X Position"],
    "y": ["y", "y_um", "y_px", "Centroid Y µm", "Centroid Y px", "centroid_y", "y_centroid", "Cell Y Position"],
    "class": ["class", "Classification", "cell_class", "cell_type", "Phenotype", "class_name"],
    "slide": ["slide", "slide_id", "Image", "image_id", "image_name"],
    "patient": ["patient", "patient_id"],
    "compartment": ["compartment", "Tissue Category", "Classifier Label"],
    "area": [
        *("Nucleus: Area µm^2", "nucleus_area_um2", "Nucleus Area (µm²)", "Nucleus Area (square microns)"),
        *("Nucleus Area (sq microns)", "Nucleus: Area px^2", "Nucleus Area (pixels)", "nucleus_area_px"),
        *("area_um2", "Area µm^2", "Area px^2"),
    ],
    "um_per_px": ["um_per_px"],
    "object": ["Object type"],
}
OTHER_SLIDES = ["library_id", "ImageNumber", "sample_id", "sample"]  # in a clinical table, these may mean other things
BOX = {"left": "XMin", "right": "XMax", "top": "YMin", "bottom": "YMax"}
IDENTIFIER = re.compile(r"(^|[\s_.])(id|index|label)$|^(cell|object)(id|number)?$|^unnamed|^__|^color$", re.IGNORECASE)


class Tool(NamedTuple):
    """Names that have a meaning only in one tool's tables, which are known by their `signs`."""

    signs: list[str]
    names: dict[str, list[str]]


# inForm's positions may be within a field, so its "Slide ID" does not tell which cells can be neighbours.
INFORM = Tool(["Cell X Position"], {"slide": ["slide", "Annotation ID", "Sample Name"]})
HALO = Tool(
    ["XMin", "Object Id"],
    {"slide": ["slide", "Image Location", "Image File Name", "Image Tag"], "area": ["Nucleus Area"]},
)
QUPATH = [Tool([centroid], {"area": ["Nucleus: Area"]}) for centroid in ("Centroid X µm", "Centroid X px")]
HOVER_NEXT = Tool(["x", "y", "name", "color"], {"class": ["class", "name"]})
TOOLS = [INFORM, HALO, *QUPATH, HOVER_NEXT]


def expected(columns: Columns) -> list[str]:
    """Names by which the header is told from a title."""
    usual = [name for names in USUAL.values() for name in names]
    return [*usual, *BOX.values(), *columns.model_dump(exclude_none=True).values()]


def find_roles(table: Table, columns: Columns) -> dict[str, str]:
    given = columns.model_dump(by_alias=True, exclude_none=True)
    options = USUAL | {"slide": USUAL["slide"] + OTHER_SLIDES}
    for tool in TOOLS:
        if is_from(tool, table):
            options |= {role: names + options[role] for role, names in tool.names.items()}
    usual = {role: found for role, names in options.items() if role not in given and (found := table.find(*names))}
    return usual | {role: table.require(name, f"cohort.columns.{role}") for role, name in given.items()}


def with_positions(table: Table, roles: dict[str, str]) -> dict[str, str]:
    """The roles, which are sure to have x and y or else the four sides of a box."""
    if "x" not in roles and "y" not in roles:
        if all(map(table.find, BOX.values())):
            return roles | {side: str(table.find(name)) for side, name in BOX.items()}
        if table.find("Image") and table.find("Object ID", "Name"):
            raise InputError(
                f"{table.name} has no centroids, so its cells have no position. "
                'Export it from QuPath again with "Centroid X µm" and "Centroid Y µm", or set cohort.columns.x and y.'
            )
    x, y = (roles.get(axis) or table.require(axis, f"cohort.columns.{axis}") for axis in "xy")
    if in_um(x) != in_um(y):
        raise InputError(f'{table.name}: "{x}" and "{y}" differ in unit. Set cohort.columns.')
    return roles


def is_from(tool: Tool, table: Table) -> bool:
    return all(map(table.find, tool.signs))


def in_um(column: str) -> bool:
    return bool(re.search(r"(um|microns?)(\^?2|²)?[)\]]?$", plain(column)))


def positions_in_um(table: Table, roles: dict[str, str]) -> bool:
    """inForm has one unit for a table, and names it in every column but the position's."""
    x = roles.get("x", "")
    if plain(x) == plain("Cell X Position"):
        return any(re.search(r"microns?\)|squaremm\)", plain(column)) for column in table.columns)
    return in_um(x)


def area_in_um2(table: Table, roles: dict[str, str]) -> bool:
    """With no unit in its name, HALO's area is in µm², and QuPath's in the unit of its centroids."""
    area = roles["area"]
    if plain(area) == plain("Nucleus: Area"):
        return positions_in_um(table, roles)
    return in_um(area) or plain(area) == plain("Nucleus Area")

"""Sorts a folder's files by what they hold, and finds a pattern for each sort."""

import glob
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from ...study.errors import InputError
from ...study.settings import Columns
from ...study.workbooks import WORKBOOKS
from ..readers import geoparquet, hover_next, may_state_scale, read_cells
from ..readers.columns import BOX, find_roles
from ..readers.instances import INSTANCE_MAPS, TYPE_MAPS
from ..readers.label_images import NotLabels, read_arrays, read_classes, values_in
from ..readers.names import ANNDATA, ARRAYS, JSON, LABEL_IMAGES, PICTURES, TABLES, stem, suffix
from ..readers.regions import MASKS
from ..readers.table import open_table
from ..regions import MOST_COMPARTMENTS
from ..segmentation import Segmentation
from ..summaries import mean

Kind = Literal["cells", "regions", "images", "types", "exclude", "tables"]

OUR_FOLDERS = {"results", "measures"}
TRIED = 3
MOST_CELL_PX2 = 20_000
MOST_TYPES = 16


class Inventory(NamedTuple):
    files: dict[Kind, list[Path]]
    faults: list[str]


def take_inventory(folder: Path) -> Inventory:
    """Files that are named alike are taken to be alike, so only one of each family is opened."""
    families: dict[tuple[str, ...], list[Path]] = defaultdict(list)
    for path in _candidates(folder):
        families[_family(path.relative_to(folder))].append(path)
    inventory = Inventory(defaultdict(list), [])
    for paths in families.values():
        for path in paths[:TRIED]:
            try:
                inventory.files[_kind(path, str(path.relative_to(folder)).casefold())] += paths
                break
            except InputError as fault:
                inventory.faults.append(str(fault))
    if not any(suffix(path) in LABEL_IMAGES for path in inventory.files["cells"]):  # only those have type maps
        inventory.files["regions"] += inventory.files.pop("types", [])
    return inventory


def commonest(folder: Path, paths: list[Path]) -> list[Path]:
    """The most files that one pattern can name. Outlines and tables come before label images of the same cells."""
    groups: dict[tuple[int, str], list[Path]] = defaultdict(list)
    for path in paths:
        groups[len(path.parts), _ending(path)].append(path)
    group = max(groups.values(), key=lambda g: (len(g), suffix(g[0]) not in LABEL_IMAGES, suffix(g[0]) in JSON))
    if _names_only(folder, pattern_for(folder, group), group) and len({stem(p.name) for p in group}) in (1, len(group)):
        return sorted(group)
    beside = [[path for path in group if path.parent == parent] for parent in dict.fromkeys(p.parent for p in group)]
    largest = max(beside, key=len)
    return sorted(largest if len(largest) * TRIED >= len(group) and len(largest) > 1 else group)


def pattern_for(folder: Path, paths: list[Path], *, with_ending: bool = True) -> str:
    """The plainest pattern that names these files and no others, or failing that the narrowest."""
    levels = list(zip(*(path.relative_to(folder).parts for path in paths), strict=True))
    options = ["/".join(_generalised(sorted(set(names)), narrow) for names in levels) for narrow in (False, True)]
    if not with_ending:
        extension = glob.escape(paths[0].name.removeprefix(stem(paths[0].name)))
        options.insert(0, re.sub(r"\*[^*/]*$", lambda _: f"*{extension}", options[0]))
    return next((option for option in options if _names_only(folder, option, paths)), options[-1])


def matches(folder: Path, pattern: str) -> set[Path]:
    return {folder / match for match in glob.glob(pattern, root_dir=folder)}  # noqa: PTH207


def _names_only(folder: Path, pattern: str, paths: list[Path]) -> bool:
    return matches(folder, pattern) == set(paths)


def _generalised(names: list[str], narrow: bool) -> str:
    if len(names) == 1:
        return glob.escape(names[0])
    shared = _shared_start([name[::-1] for name in names])[::-1]
    end = match[0] if (match := re.search(r"[_. -][^\W\d].*", shared)) else ""
    start = glob.escape(_shared_start([name.removesuffix(end) for name in names]).rstrip("0123456789"))
    initials = "".join(sorted({name[0] for name in names}))
    start = start or (f"[{initials}]" if initials.isalnum() else "")
    return f"{start * narrow}*{glob.escape(end)}"


def _shared_start(names: list[str]) -> str:
    return os.path.commonprefix(names)  # noqa: RUF071, as these are names and not paths


def _candidates(folder: Path) -> Iterator[Path]:
    readable = {*TABLES, *JSON, *LABEL_IMAGES, *PICTURES, *WORKBOOKS, ANNDATA}
    seen = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        here = Path(parent)
        hidden = OUR_FOLDERS if here == folder and (folder / ".cellwright").exists() else ()
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__")) and name not in hidden)
        paths = [here / name for name in sorted(files) if not name.startswith((".", "~$"))]
        if here.resolve() in seen:  # by a link
            folders.clear()
        elif here != folder and any(map(hover_next.is_output, paths)):
            folders.clear()
            yield here
        else:
            yield from (path for path in paths if suffix(path) in readable)
        seen.add(here.resolve())


def _ending(path: Path) -> str:
    return path.name.removeprefix(stem(path.name)).lower()


def _family(path: Path) -> tuple[str, ...]:
    """The words in a path. Those with a digit are identifiers, which differ from slide to slide."""
    return *(re.sub(r"[^\W_]*\d[^\W_]*", "0", part) for part in path.parts), _ending(path)


def _kind(path: Path, words: str) -> Kind:
    if path.is_dir():
        return "cells"
    if suffix(path) in JSON or geoparquet.is_geoparquet(path):
        slides = read_cells(path)
        if re.search(r"exclu|art[ie]fact", words) and not _are_cells(slides):
            return "exclude"
        if not any(len(cells) or cells.notes.total() for cells in slides):
            raise InputError(f"{path.name} has no cells or regions.")
        return "cells" if _are_cells(slides) else "regions"
    if suffix(path) in WORKBOOKS:
        return "tables"
    if suffix(path) in TABLES:
        table = open_table(path, Columns(), header_only=True)
        roles = find_roles(table, Columns())
        if "x" in roles or table.find(*BOX.values()) or (table.find("Image") and table.find("Object ID")):
            may_state_scale(path, Columns())
            return "cells"
        return "tables"
    if suffix(path) == ANNDATA:
        may_state_scale(path, Columns())
        return "cells"
    return _image_kind(path, words) if suffix(path) in LABEL_IMAGES else "images"


def _are_cells(slides: list[Segmentation]) -> bool:
    return any(len(cells) and not (cells.area is not None and mean(cells.area) > MOST_CELL_PX2) for cells in slides)


def _image_kind(path: Path, words: str) -> Kind:
    """Many values, each in one place, are cells. A few are classes or compartments. Anything else is a picture."""
    if suffix(path) in ARRAYS and INSTANCE_MAPS[0] in read_arrays(path, [*INSTANCE_MAPS, *TYPE_MAPS, *MASKS]):
        return "cells"
    typed = bool(re.search(r"type|class", words))
    try:
        if not typed and len(read_cells(path)[0]) > (0 if re.search(r"inst|nucle|cell", words) else MOST_TYPES):
            return "cells"
    except NotLabels:
        pass  # it may yet be a mask
    try:
        if len(values_in(read_classes(path, TYPE_MAPS if typed else MASKS))) <= MOST_COMPARTMENTS:
            return "types" if typed else "regions"
    except NotLabels:
        if suffix(path) in ARRAYS:
            raise
    return "images"

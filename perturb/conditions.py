"""Which condition each cell is in: its perturbation, dose, time and cell type, from the columns of `obs`."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..study.errors import InputError, closest, listed
from ..study.kernel import Array
from ..study.screen import Data
from .naming import CONTROL, UNASSIGNED, Naming, has_control

COVARIATES = ("dose", "time", "cell_type")
USUAL_COLUMNS = {
    "perturbation": r"perturbations?(name)?|pert|condition|target(gene)?(name)?|gene(target)?|drug|compound|productname"
    r"|smname|treatment|cytokine|stim",
    "guide": r"(guide|sgrna|grna)s?(id|ids|identity|name)?",
    "dose": r"dos(e|age)(value|um|nm)?|concentration",
    "time": r"time(point)?(h|hr|hours)?|hours?|days?",
    "cell_type": r"cell(type|line)",
    "batch": r"batch(id|var)?|replicate|gemgroup|plate|lane|donor",
}
UNITS = {  # in µM and in hours
    "dose": {"pm": 1e-6, "nm": 1e-3, "um": 1, "µm": 1, "μm": 1, "mm": 1e3},
    "time": {"min": 1 / 60, "h": 1, "hr": 1, "hrs": 1, "hour": 1, "hours": 1, "d": 24, "day": 24, "days": 24},
}
AMOUNT = re.compile(
    r"([^\d.#-]*?)[ _]*((?:\d*\.|0,|\d+,(?!\d{3}(?!\d)))?\d+(?:e[-+]?\d+)?)[ _]*(\D*)"
)  # 1,000 is unclear


class Condition(NamedTuple):
    perturbation: str
    dose: float | None = None
    time: float | None = None
    cell_type: str | None = None

    def __str__(self) -> str:
        amounts = (f"{key} {value:g}" for key, value in (("dose", self.dose), ("time", self.time)) if value is not None)
        return ", ".join(filter(None, [self.perturbation, *amounts, self.cell_type]))


@dataclass(frozen=True)
class Layout:
    """The controls come first among the conditions. A cell that is left out is in condition -1."""

    conditions: list[Condition]
    of_cell: Array
    control_of: Array  # for each condition, the one that it is compared with
    obs: pd.DataFrame  # each cell's canonical perturbation and covariates
    columns: dict[str, str]
    naming: Naming
    unassigned: int
    too_few: dict[str, int]
    uncontrolled: int


def find_column(obs: pd.DataFrame, role: str, data: Data, file: str) -> str | None:
    """Of several usual columns, any will do if they group the cells alike."""
    if given := getattr(data, role):
        if given not in obs:
            raise InputError(
                f'{file} has no column "{given}". {closest(given, map(str, obs))} Set data.{role} in design.toml.'
            )
        return given
    found = [] if given == "" else [name for name in usual_columns(obs, role) if obs[name].notna().any()]
    if role == "perturbation":
        found = [name for name in found if obs[name].nunique() > 1] or usual_columns(obs, "guide")
        found = [name for name in found if has_control(texts(obs[name]).categories, data)] or found
        if not found:
            raise InputError(
                f"{file} has no usual column of perturbations among {listed(obs, 20)}. "
                "Set data.perturbation in design.toml."
            )
    found = [name for name in found if obs[name].nunique() > 1] or found[:1]
    if role != "batch" and len({pd.factorize(obs[name])[0].tobytes() for name in found}) > 1:
        raise InputError(
            f"In {file}, any of {listed(found)} could be the {role.replace('_', ' ')}. Set data.{role} in design.toml."
        )
    return role if role in found else next(iter(found), None)


def usual_columns(names: Any, role: str) -> list[str]:
    return [name for name in names if re.fullmatch(USUAL_COLUMNS[role], re.sub(r"[\W_]", "", str(name).casefold()))]


def texts(column: Any) -> Any:
    """A column as categories of trimmed text, with the empty text for a gap."""
    codes, values = pd.factorize(column)
    return _recoded(
        codes, [*((each.decode() if isinstance(each, bytes) else str(each)).strip() for each in values), ""]
    )


def covariate(column: Any, role: str, file: str) -> Any:
    """Cell types as text, and doses and times as numbers. Mixed units are brought to µM or hours."""
    labels = texts(column)
    present = [each for each in labels.categories if each.casefold() not in UNASSIGNED]
    if role == "cell_type":
        return labels.set_categories(present)
    matches = {each: AMOUNT.fullmatch(each.casefold()) for each in present}
    amounts = {
        each: (float(match[2].replace(",", ".")), match[3] or match[1]) for each, match in matches.items() if match
    }
    units = {unit for amount, unit in amounts.values() if amount}
    odd = [each for each in present if each not in amounts and not has_control([each], Data())]
    if odd or (len(units) > 1 and not units <= UNITS[role].keys()):
        raise InputError(
            f'In {file}, column "{column.name}" does not hold amounts in one unit: {listed(odd or present, 4)}. '
            f'Set data.{role} in design.toml to another column, or to "" for none.'
        )
    factors = UNITS[role] if len(units) > 1 else {}
    numbers = {each: float(f"{amount * factors.get(unit, 1):.6g}") for each, (amount, unit) in amounts.items()}
    return np.array([numbers.get(each, np.nan) for each in labels.categories])[labels.codes]


def renamed(labels: Any, name_of: Any) -> Any:
    return _recoded(labels.codes, [name_of(label) for label in labels.categories])


def grouped(table: pd.DataFrame) -> tuple[Array, list[Condition]]:
    """Each row's place among the table's distinct conditions, or -1 if it has a gap."""
    groups = table.groupby(list(table), observed=True, sort=True).ngroup().fillna(-1).to_numpy(np.int64)
    numbers, first = np.unique(groups, return_index=True)
    records: Any = table.iloc[first[numbers >= 0]].to_dict("records")
    return groups, [Condition(**record) for record in records]


def lay_out(obs: pd.DataFrame, features: Collection[str], data: Data, file: str) -> Layout:
    roles = ("perturbation", *COVARIATES, "batch")
    columns = {role: name for role in roles if (name := find_column(obs, role, data, file))}
    labels = texts(obs[columns["perturbation"]])
    naming = Naming.infer(list(labels.categories), features, data, f'Column "{columns["perturbation"]}" of {file}')
    table = pd.DataFrame({"perturbation": renamed(labels, naming.canonical)})
    is_control = (table["perturbation"] == CONTROL).to_numpy()
    treated = table["perturbation"].notna().to_numpy() & ~is_control
    for role in COVARIATES:
        if role in columns and obs[columns[role]][treated if role != "cell_type" else slice(None)].nunique() > 1:
            table[role] = covariate(obs[columns[role]], role, file)
    if "dose" in table:
        table.loc[is_control, "dose"] = 0.0
    if "time" in table:
        table.loc[is_control & table["time"].isna(), "time"] = 0.0

    groups, found = grouped(table)
    sizes = np.bincount(groups[groups >= 0], minlength=len(found))
    enough = [each for each, size in zip(found, sizes, strict=True) if size >= data.min_cells]
    timed = {(each.time, each.cell_type) for each in enough if each.perturbation == CONTROL}
    by_time = all((each.time, each.cell_type) in timed for each in enough)

    def control_for(each: Condition) -> Condition:
        return Condition(CONTROL, None, each.time if by_time else None, each.cell_type)

    controls = list(dict.fromkeys(control_for(each) for each in enough if each.perturbation == CONTROL))
    conditions = controls + [each for each in enough if each.perturbation != CONTROL and control_for(each) in controls]
    if len(conditions) == len(controls):
        raise InputError(
            f"{file} has no perturbation that has {data.min_cells} cells, and as many controls of its cell type. "
            "Check data.perturbation, data.control and data.min_cells in design.toml."
        )
    place = {each: number for number, each in enumerate(conditions)}
    numbers = np.array([place.get(control_for(each) if each.perturbation == CONTROL else each, -1) for each in found])
    thin = (numbers < 0) & (sizes < data.min_cells)
    return Layout(
        conditions=conditions,
        of_cell=np.append(numbers, -1)[groups].astype(np.int32),
        control_of=np.array([place[control_for(each)] for each in conditions]),
        obs=table,
        columns=columns,
        naming=naming,
        unassigned=int((groups < 0).sum()),
        too_few={str(found[number]): int(sizes[number]) for number in np.flatnonzero(thin)},
        uncontrolled=int(sizes[(numbers < 0) & ~thin].sum()),
    )


def _recoded(codes: Array, names: list[str | None]) -> Any:
    categories = pd.Categorical(names)
    return pd.Categorical.from_codes(categories.codes[codes], categories.categories).remove_unused_categories()

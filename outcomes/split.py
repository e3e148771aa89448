"""Which patients are explored and which are held out. Each patient's side is stored the first time it is chosen."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..study.errors import InputError, listed
from ..study.files import digest
from ..study.spreadsheets import write_csv
from ..study.table_files import read_table
from ..study.workspace import Study
from .clinical import Clinical, patient_key
from .endpoints import Label

EXPLORED, HELD_OUT = "exploration", "held out"
USUAL_SHARE = 0.3
FEWEST_HELD_OUT = 30
ENOUGH_EVENTS = 120  # 30% of them confirm a hazard ratio of 1.6 per SD four times in five


class Split(NamedTuple):
    explored: list[str]  # with those who have no outcome, so that they are counted as left out
    held_out: list[str]


def split(study: Study, clinical: Clinical, patients: list[str], *, store: bool = True) -> Split:
    """Stores nothing unless the outcomes of those to be explored can be understood."""
    outcome, sides, eligible = clinical.outcome, stored_sides(study.folder), clinical.eligible(patients)
    if sides and not sides.keys() & set(map(patient_key, patients)):
        raise InputError(
            f"None of the patients in split.csv ({listed(sides, 2)}) is in the cohort. If they were renamed, rename "
            "them there too, so that those who were explored stay so. If the cohort is a new one, remove split.csv."
        )
    share = outcome.holdout
    if isinstance(outcome.second_cohort, dict):
        named = clinical.among(eligible, outcome.second_cohort, "outcome.second_cohort")
        if strays := [each for each in set(eligible) - set(named) if sides.get(patient_key(each)) == HELD_OUT]:
            raise InputError(
                f"{len(strays)} patients outside outcome.second_cohort are held out already. Remove that key."
            )
        sides = dict.fromkeys(map(patient_key, named), HELD_OUT) | sides
    elif share is None and not outcome.second_cohort:  # only the number of events is used, before any is held out
        unexplored = sum(patient_key(patient) not in sides for patient in eligible)
        enough = HELD_OUT in sides.values() or (
            unexplored >= FEWEST_HELD_OUT and clinical.outcomes(patients).endpoint.events >= ENOUGH_EVENTS
        )
        share = USUAL_SHARE if enough else None
    sides = assign(sides, eligible, share, study.settings.seed)
    hidden = {patient for patient in eligible if sides[patient_key(patient)] == HELD_OUT}
    explored = sorted(set(patients) - hidden)
    for endpoint in outcome.all_endpoints:
        if isinstance(label := clinical.outcomes(explored, endpoint).endpoint, Label) and not np.ptp(label.values):
            raise InputError(
                f'Every patient has the same "{label.name}", so there is nothing to compare. Set outcome.label.'
            )
    if store:
        store_sides(study.folder, sides, eligible)
    return Split(explored, sorted(hidden))


def assign(sides: dict[str, str], patients: list[str], share: float | None, seed: int) -> dict[str, str]:
    """Nobody once explored is ever held out. A share of 0 releases all; with none, new patients are explored."""
    keys = set(map(patient_key, patients))
    if share == 0:
        return sides | dict.fromkeys(keys, EXPLORED)
    new = sorted(keys - set(sides), key=lambda key: digest(seed, key))
    wanted = round((share or 0) * len(keys)) - sum(sides.get(key) == HELD_OUT for key in keys)
    return sides | {key: HELD_OUT if place < wanted else EXPLORED for place, key in enumerate(new)}


def store_sides(folder: Path, sides: dict[str, str], patients: list[str]) -> None:
    names = {patient_key(patient): patient for patient in patients}
    write_csv(
        folder / "split.csv", ["patient", "side"], ([names.get(key, key), side] for key, side in sorted(sides.items()))
    )


def stored_sides(folder: Path) -> dict[str, str]:
    if not (path := folder / "split.csv").exists():
        return {}
    table = read_table(path, ["patient", "side"])
    sides = dict(zip(table.written("patient"), table.written("side"), strict=True))
    if not set(sides.values()) <= {EXPLORED, HELD_OUT}:
        raise InputError(f'Each side in {path.name} must be "{EXPLORED}" or "{HELD_OUT}". Restore the file.')
    return {patient_key(patient): side for patient, side in sides.items()}

"""Which patients are explored and which are held out. Each patient's side is stored the first time it is chosen."""

from pathlib import Path

from ..study.errors import InputError
from ..study.files import digest
from ..study.tables import read_table, write_csv
from .clinical import patient_key

EXPLORED, HELD_OUT = "exploration", "held out"


def held_out(path: Path, patients: list[str], share: float | None, seed: int) -> list[str]:
    """Nobody once explored is ever held out. A share of 0 releases all; with none, the stored sides stand."""
    sides = _stored(path)
    names = {patient_key(patient): patient for patient in patients}
    if share == 0:
        sides |= dict.fromkeys(names, EXPLORED)
    new = sorted((key for key in names if key not in sides), key=lambda key: digest(seed, key))
    wanted = round((share or 0) * len(names)) - sum(sides.get(key) == HELD_OUT for key in names)
    sides |= {key: HELD_OUT if place < wanted else EXPLORED for place, key in enumerate(new)}
    write_csv(path, ["patient", "side"], ([names.get(key, key), side] for key, side in sorted(sides.items())))
    return [patient for patient in patients if sides[patient_key(patient)] == HELD_OUT]


def _stored(path: Path) -> dict[str, str]:
    if not path.exists():
        return {}
    table = read_table(path, ["patient", "side"])
    sides = dict(zip(table.written("patient"), table.written("side"), strict=True))
    if not set(sides.values()) <= {EXPLORED, HELD_OUT}:
        raise InputError(f'Each side in {path.name} must be "{EXPLORED}" or "{HELD_OUT}". Restore the file.')
    return {patient_key(patient): side for patient, side in sides.items()}

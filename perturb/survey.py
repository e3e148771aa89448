"""Tells a screen from other files, and drafts its design file."""

import json
from pathlib import Path

from ..study.design import DesignSettings
from ..study.errors import InputError
from .matrix import opened
from .profile import Profile
from .screen import Screen
from .splits import usual_hold_out

OFFERED = {"perturbation": "the column of perturbations", "control": "the label of the control cells"}
SPLIT = """
[split]
# ood_ratio = 0.2  # the share that is held out for the test
# val_ratio = 0.2
# folds = 5  # in place of ood_ratio: tests every one, for a narrower interval
"""


def is_screen(path: Path) -> bool:
    """An .h5ad file with no spatial coordinates. With them, it is a slide."""
    if path.suffix.lower() != ".h5ad" or not path.is_file():
        return False
    with opened(path) as file:
        return "obsm/spatial" not in file


def profile_of(path: Path) -> Profile:
    """Read as any design.toml beside the file says."""
    return Screen.open(path, DesignSettings.load(path.with_name("design.toml")).data).profile


def write_design(data: Path) -> tuple[list[str], list[str]]:
    """Writes design.toml beside a screen. Returns what was found, and what could not be told."""
    if (path := data.with_name("design.toml")).exists():
        raise InputError(f"{path} exists, and is never overwritten. Edit it, or move it away.")
    try:
        profile = Screen.open(data).profile
    except InputError as error:
        if "design.toml" not in str(error):
            raise
        found, doubts = [], [str(error)]
        lines = [f"# {json.dumps(str(error))[1:-1]}".replace('\\"', '"')]
        text = "\n".join([*lines, *(f'# {key} = ""  # {remark}' for key, remark in OFFERED.items()), SPLIT])
    else:
        found, doubts = profile.facts(), []
        keys = profile.columns | profile.model_dump(include={"control", "layer", "values", "modality"})
        lines = [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in keys.items()]
        lines += ["# genes = 2000", '# embedding = "embedding.csv"  # a row of numbers for each target']
        text = "\n".join([*lines, f'{SPLIT}# hold_out = "{usual_hold_out(profile)}"\n'])
    with path.open("x", encoding="utf-8") as file:
        file.write(f"[data]\n{text}")
    return found, doubts

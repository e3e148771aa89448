"""Tells a screen from other files, and drafts its design file."""

from pathlib import Path

from ..study.design import DesignSettings
from ..study.draft import Draft, write_new
from ..study.errors import InputError
from .matrix import opened
from .profile import Profile
from .screen import Screen
from .splits import usual_hold_out

OFFERED = {"perturbation": "the column of perturbations", "control": "the label of the control cells"}


def is_screen(path: Path) -> bool:
    """An .h5ad file with no spatial coordinates. With them, it is a slide."""
    if path.suffix.lower() != ".h5ad" or not path.is_file():
        return False
    with opened(path) as file:
        return "obsm/spatial" not in file


def profile_of(path: Path) -> Profile:
    """Read as any design.toml beside the file says."""
    return Screen.open(path, DesignSettings.load(path.with_name("design.toml")).data).profile


def write_design(data: Path) -> Draft:
    """Writes design.toml beside a screen."""
    return write_new(data.with_name("design.toml"), lambda: _survey(data))


def _survey(data: Path) -> Draft:
    draft = Draft()
    try:
        profile = Screen.open(data).profile
    except InputError as error:
        if "design.toml" not in str(error):
            raise
        draft.doubt("data", str(error))
        for key, remark in OFFERED.items():
            draft.offer("data", key, "", remark)
    else:
        draft.found += profile.facts()
        read = profile.model_dump(include={"control", "layer", "values", "modality"})
        for key, value in (profile.columns | read | {"guides": profile.guides_merged}).items():
            draft.set("data", key, value)
        draft.offer("data", "genes", 2000)
        draft.offer("data", "embedding", "embedding.csv", "a row of numbers for each target")
        draft.offer("split", "hold_out", usual_hold_out(profile))
    draft.offer("split", "ood_ratio", 0.2, "the share that is held out for the test")
    draft.offer("split", "val_ratio", 0.2)
    draft.offer("split", "folds", 5, "in place of ood_ratio: tests every one, for a narrower interval")
    return draft

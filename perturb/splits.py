"""Splits that hold out whole perturbations, with all their guides, doses, times and cell types."""

from collections.abc import Collection
from typing import Literal, Self

from pydantic import BaseModel, model_validator

from ..study.errors import InputError, listed
from ..study.files import digest
from ..study.screen import Splitting
from .naming import CONTROL, parts
from .profile import Profile
from .screen import Screen

Stage = Literal["validation", "test"]
FEWEST_COMBINATIONS = 8


class Split(BaseModel):
    """The control is in none of the lists, and is always trained on."""

    name: str
    train: list[str]
    validation: list[str]
    test: list[str]

    @model_validator(mode="after")
    def _refuse_overlap(self) -> Self:
        names = [frozenset(parts(name)) for name in (CONTROL, *self.train, *self.validation, *self.test)]
        if len(set(names)) < len(names):
            raise ValueError("a split names the control, or a perturbation twice")
        return self

    def checked(self, screen: Screen) -> Self:
        """For a split that a person may have edited."""
        for name in (*self.train, *self.validation, *self.test):
            if (spelled := screen.require(name)) != name:
                raise InputError(f'The split "{self.name}" has "{name}". Write it as "{spelled}".')
        if not (self.train and self.validation and self.test):
            raise InputError(f'The split "{self.name}" needs perturbations for training, validation and the test.')
        return self

    def known(self, stage: Stage) -> list[str]:
        """What may be learnt from."""
        return self.train if stage == "validation" else sorted(self.train + self.validation)

    def asked(self, stage: Stage) -> list[str]:
        """What is to be predicted."""
        if not (names := self.validation if stage == "validation" else self.test):
            raise InputError(f"No perturbation is left for {stage}. Name fewer in [split] of design.toml.")
        return names


def usual_hold_out(profile: Profile) -> Literal["combinations", "targets"]:
    """A screen that is largely of combinations was made to ask what targets do together, given what they do alone."""
    many = len(profile.combinations) >= max(FEWEST_COMBINATIONS, len(profile.perturbations) / 5)
    return "combinations" if many and profile.singles else "targets"


def make_splits(screen: Screen, splitting: Splitting | None = None) -> list[Split]:
    """Only names decide a split, never values. Validation is held out in the same way as the test."""
    splitting, names = splitting or Splitting(), screen.profile.perturbations
    test, validation = (sorted(set(map(screen.require, given))) for given in (splitting.test, splitting.validation))
    if shared := set(test) & set(validation):
        raise InputError(f"{listed(sorted(shared))} cannot be in both split.test and split.validation. Choose one.")
    if test and splitting.folds > 1:
        raise InputError("A named test set has no folds. Remove split.test or split.folds.")
    like_test = "combinations" if all("+" in name for name in test) else "targets"
    way = splitting.hold_out or (like_test if test else usual_hold_out(screen.profile))
    free = [name for name in names if name not in {*test, *validation}]
    if way == "combinations" and test and not splitting.hold_out and not any("+" in name for name in free):
        way = "targets"
    units = _units(free, way, splitting.seed)
    if not test and len(units) < max(3, splitting.folds):
        raise InputError(
            f"{screen.path.name} has {len(units)} {way} to hold out, and {max(3, splitting.folds)} are needed. "
            "In design.toml, lower split.folds, change split.hold_out, or name split.test."
        )
    splits = []
    for fold in range(splitting.folds):
        drawn = (
            units[fold :: splitting.folds] if splitting.folds > 1 else _spread(units, splitting.ood_ratio * len(units))
        )
        held = test or _having(free, drawn)
        rest = _without(free, held)
        left = _units(rest, way, splitting.seed + fold + 1)
        tuning = validation or _having(rest, _spread(left, splitting.val_ratio * len(units)))
        if test and not validation and tuning == rest:  # a named test set can be scored with no validation
            tuning = []
        if not (train := _without(rest, tuning)) or not (test or tuning):
            raise InputError(
                "The split leaves no perturbation to train or validate on. Hold out fewer, with --test or in [split]."
            )
        name = f"fold-{fold + 1}" if splitting.folds > 1 else "holdout"
        splits.append(Split(name=name, train=train, validation=tuning, test=held))
    return splits


def kind_of(name: str, known: Collection[str], known_targets: Collection[str]) -> str:
    """How new a held-out perturbation is. A part of a combination counts as seen if it was seen alone."""
    if len(targets := parts(name)) == 1:
        return "singles seen in combinations" if name in known_targets else "unseen singles"
    return f"combinations, {sum(target in known for target in targets)} of {len(targets)} seen"


def _units(names: list[str], way: str, seed: int) -> list[str]:
    """What is drawn, shuffled within runs of like difficulty. A hash gives the same order in any version."""
    alone = set(names)
    if way == "combinations":
        seen = {name: sum(part in alone for part in parts(name)) for name in names if "+" in name}
    else:
        seen = {part: int(part in alone) for name in names for part in parts(name)}
    return sorted(seen, key=lambda unit: (-seen[unit], digest(seed, unit)))


def _spread(units: list[str], wanted: float) -> list[str]:
    """Evenly spaced, so each run gives its share. One unit at least is taken, and one left, if there are two."""
    count = min(max(1, round(wanted)), max(1, len(units) - 1), len(units))
    return [units[(2 * step + 1) * len(units) // (2 * count)] for step in range(count)]


def _having(names: list[str], units: list[str]) -> list[str]:
    """A held-out target takes every combination that has it along."""
    held = set(units)
    return [name for name in names if held & {name, *parts(name)}]


def _without(names: list[str], others: list[str]) -> list[str]:
    return sorted(set(names) - set(others))

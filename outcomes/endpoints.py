"""An endpoint's values for some patients, and how much they can show."""

import math
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy import special

from ..study.kernel import Array

POWER = 0.8
LEVEL = 0.05


@dataclass(frozen=True)
class Survival:
    time: Array
    event: Array
    name: str = "time"

    effect_name = "hazard ratio per SD"

    @property
    def events(self) -> int:
        return int(self.event.sum())

    def take(self, rows: Array) -> Self:
        return replace(self, time=self.time[rows], event=self.event[rows])

    def detectable(self, tests: int) -> float:
        """The smallest hazard ratio per SD that would be found four times in five, by Schoenfeld's formula."""
        return math.exp(_z(tests) / math.sqrt(self.events)) if self.events else math.nan


@dataclass(frozen=True)
class Label:
    """A number, or with `levels` each patient's place among them."""

    name: str
    values: Array
    levels: list[str]
    ordered: bool

    @property
    def effect_name(self) -> str:
        if not self.ordered:
            return f"share of variance explained by {self.name}"
        if len(self.levels) == 2:
            return f"difference in SDs, {self.levels[1]} less {self.levels[0]}"
        return f"change in SDs per {'level' if self.levels else 'SD'} of {self.name}"

    @property
    def events(self) -> int:
        """What limits power as events do: the patients outside the commonest level, or for a number half of all."""
        return len(self.values) - (int(np.bincount(self.values.astype(int)).max()) if self.levels else len(self) // 2)

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Array) -> Self:
        return replace(self, values=self.values[rows])

    def design(self) -> Array:
        return self.values[:, None] if self.ordered else np.eye(len(self.levels))[self.values.astype(int)]

    def detectable(self, tests: int) -> float:
        """The smallest effect that would be found four times in five, by the normal approximation."""
        correlation = math.tanh(_z(tests) / math.sqrt(max(len(self) - 3, 1)))
        return correlation**2 if not self.ordered else correlation / (float(self.values.std()) if self.levels else 1)


@dataclass(frozen=True)
class Outcomes:
    patients: list[str]
    endpoint: Survival | Label
    covariates: Array  # a row for each patient; a category has a column for each level
    strata: Array  # a number for each patient
    covariate_names: list[str] = field(default_factory=list)
    left_out: dict[str, list[str]] = field(default_factory=dict)  # by reason
    sparse: list[str] = field(default_factory=list)  # levels too thin to estimate

    def __len__(self) -> int:
        return len(self.strata)

    def take(self, rows: Array) -> Self:
        """For computing on: the patients' names are dropped."""
        taken = {"endpoint": self.endpoint.take(rows), "covariates": self.covariates[rows], "strata": self.strata[rows]}
        return replace(self, patients=[], **taken)

    def within(self, sites: list[str | None]) -> Self:
        """Also stratified by site."""
        pairs = [f"{stratum} {site}" for stratum, site in zip(self.strata, sites, strict=True)]
        return replace(self, strata=np.unique(pairs, return_inverse=True)[1])


def _z(tests: int) -> float:
    """For one true effect among `tests`, which must then pass Bonferroni's bound."""
    return float(special.ndtri(POWER) - special.ndtri(LEVEL / 2 / max(tests, 1)))

"""A single-cell perturbation experiment in an .h5ad file, which is never loaded whole."""

import hashlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from ..study.errors import InputError, closest
from ..study.files import digest, reading, stamp
from ..study.kernel import Array
from ..study.screen import Data, Modality
from . import features
from .conditions import COVARIATES, Condition, Layout, lay_out
from .matrix import Matrix, Survey, Tile, places
from .naming import CONTROL, parts
from .profile import Profile

DEPTH = 10_000


@dataclass(frozen=True, eq=False)
class Screen:
    """Values are log-normalised as they are read. A gene is any feature, and is known by its place in `var`."""

    data: Data
    matrix: Matrix
    layout: Layout
    var: pd.DataFrame
    stored_at: Array  # each gene's column in the matrix
    survey: Survey
    profile: Profile

    @classmethod
    def open(cls, path: Path | str, data: Data | None = None) -> Self:
        """The last screen is remembered while its files stay as they are: a command opens it, and then its flow."""
        path, data = Path(path).absolute(), data or Data()
        if (embedding := _embedding(path, data)) and not embedding.is_file():
            raise InputError(f"{embedding} does not exist. Correct data.embedding in design.toml.")
        with reading(path):
            version = digest(stamp(path), embedding and stamp(embedding))
        return cls._read(path, data.model_dump_json(), version)

    @classmethod
    @lru_cache(1)
    def _read(cls, path: Path, settings: str, _version: str) -> Self:
        data = Data.model_validate_json(settings)
        matrix = Matrix.open(path, data.layer)
        var = features.read_var(matrix)
        modality, stored_at = features.choose_modality(var, matrix.key, data.modality)
        var = features.identify(var.iloc[stored_at])
        if len(var) < 2:
            raise InputError(f"{path.name} has fewer than two features. Set data.layer in design.toml.")
        obs, measured = features.read_frame(matrix, "obs", matrix.shape[0]), features.aliases(var)
        layout = lay_out(obs, measured, data, path.name)
        survey = matrix.survey(places(stored_at, matrix.shape[1]))
        if survey.least < 0 and data.values != "log" and (data.values or modality != "protein"):
            raise InputError(
                f"{path.name} has negative values, as after scaling, which uses every cell. Set data.layer in "
                'design.toml to a layer of counts or log values, or data.values = "log" to take these as they are.'
            )
        values = data.values or ("log" if survey.is_log else "counts")
        treated = [each for each in layout.conditions if each.perturbation != CONTROL]
        names = sorted({each.perturbation for each in treated})
        targets, singles = {part for name in names for part in parts(name)}, {n for n in names if "+" not in n}
        sizes, controls = np.bincount(layout.of_cell[layout.of_cell >= 0]), len(layout.conditions) - len(treated)
        profile = Profile(
            modality=modality,
            values=values,
            layer=data.layer or "X",
            cells=matrix.shape[0],
            features=len(var),
            other_features=matrix.shape[1] - len(var),
            modelled_features=min(len(var), data.genes),
            sparsity=1 - survey.entries / (matrix.shape[0] * len(var)),
            columns=layout.columns,
            control=sorted(layout.naming.controls),
            control_cells=sizes[:controls].sum(),
            guides_merged=layout.naming.guides,
            singles=sorted(singles),
            combinations=[name for name in names if name not in singles],
            combinations_with_singles=sum("+" in name and singles >= set(parts(name)) for name in names),
            conditions=len(treated),
            median_cells=int(np.median(sizes[controls:])),
            doses=sorted({each.dose for each in treated if each.dose is not None}),
            times=sorted({each.time for each in treated if each.time is not None}),
            cell_types=sorted({each.cell_type for each in treated if each.cell_type}),
            batches=obs[layout.columns["batch"]].nunique() if "batch" in layout.columns else 1,
            unassigned=layout.unassigned,
            too_few_cells=layout.too_few,
            without_control=layout.uncontrolled,
            targets=len(targets),
            measured_targets=len(targets & measured.keys()),
            embedding=data.embedding is not None,
        )
        return cls(data, matrix, layout, var, stored_at, survey, profile)

    @property
    def path(self) -> Path:
        return self.matrix.path

    @property
    def embedding(self) -> Path | None:
        return _embedding(self.path, self.data)

    @property
    def covariates(self) -> list[str]:
        """Those that vary."""
        return [role for role in COVARIATES if role in self.layout.obs]

    @cached_property
    def scale(self) -> Array | None:
        """Each cell's factor, for counts."""
        columns, profile = places(self.stored_at, self.matrix.shape[1]), self.profile
        return size_factors(self.matrix, columns, self.survey, profile.modality) if profile.values == "counts" else None

    @cached_property
    def fingerprint(self) -> str:
        """Of the files' content and how it is read, wherever they lie."""
        contents = []
        for path in filter(None, [self.path, self.embedding]):
            with reading(path), path.open("rb") as file:
                contents.append(hashlib.file_digest(file, "sha256").hexdigest())
        return digest(contents, self.data.model_dump(exclude={"embedding"}))

    def canonical(self, label: str) -> str | None:
        """The name of a label that is spelled as in the file, or with its targets joined by + in any order."""
        if label in self._names:
            return label
        reordered = "+".join(sorted(part.strip() for part in label.split("+")))
        return reordered if reordered in self._names else self.layout.naming.canonical(label)

    def require(self, label: str) -> str:
        """The name of a perturbation that can be held out."""
        name = self.canonical(label) or label
        if name == CONTROL:
            raise InputError(f'"{label}" is the control, which cannot be held out. Name perturbations only.')
        if name in self.profile.too_few_cells:
            raise InputError(f'"{label}" has too few cells. Leave it out, or lower data.min_cells in design.toml.')
        if name not in self._names:
            raise InputError(
                f'{self.path.name} has no perturbation "{label}". {closest(name, self.profile.perturbations)}'
            )
        return name

    def numbers_of(self, perturbations: Collection[str]) -> Array:
        """The places of these perturbations' conditions in the layout."""
        wanted = set(perturbations)
        return np.flatnonzero([each.perturbation in wanted for each in self.layout.conditions])

    def conditions_of(self, perturbations: Collection[str]) -> list[Condition]:
        return [self.layout.conditions[number] for number in self.numbers_of(perturbations)]

    def cells_of(self, perturbations: Collection[str]) -> Array:
        return np.flatnonzero(np.isin(self.layout.of_cell, self.numbers_of(perturbations)))

    def tiles(self, rows: Array, genes: Array) -> Iterator[Tile]:
        """`rows` gives each cell a number, or -1. A tile's columns are places in `genes`."""
        return self.matrix.tiles(rows, places(self.stored_at[genes], self.matrix.shape[1]), self.scale)

    def sums(self, groups: Array, genes: Array) -> tuple[Array, Array]:
        return self.matrix.sums(groups, places(self.stored_at[genes], self.matrix.shape[1]), self.scale)

    @cached_property
    def _names(self) -> set[str]:
        return {each.perturbation for each in self.layout.conditions}


def _embedding(screen: Path, data: Data) -> Path | None:
    return data.embedding and screen.parent / data.embedding.expanduser()


def size_factors(matrix: Matrix, columns: Array, survey: Survey, modality: Modality) -> Array:
    """Each from its own cell alone: counts per 10,000, or for proteins per geometric mean (a centred log ratio)."""
    if modality != "protein":
        return DEPTH / np.where(survey.totals > 0, survey.totals, 1)
    cells = matrix.shape[0]
    logs = np.zeros(cells)
    for row, _, value in matrix.tiles(np.arange(cells), columns, np.ones(cells)):
        np.add.at(logs, row, value)
    return np.exp(-logs / (columns.max() + 1))

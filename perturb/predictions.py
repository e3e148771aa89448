"""Anyone's predictions, of cells or of means, as .h5ad or CSV, brought to a mean for each of a screen's conditions."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import numpy as np
import pandas as pd

from ..study.errors import InputError, listed
from ..study.kernel import Array
from ..study.screen import Data
from . import features
from .conditions import COVARIATES, Condition, covariate, find_column, grouped, renamed, texts, usual_columns
from .grid import Grid
from .matrix import LARGEST_LOG, Matrix, places
from .naming import CONTROL
from .screen import Screen, size_factors


@dataclass(frozen=True)
class Predictions:
    name: str
    means: dict[Condition, Array]
    genes: Array  # places in the screen's `var`, ascending
    notes: list[str]

    @classmethod
    def read(cls, path: Path, screen: Screen, *, as_given: bool = False) -> Self:
        """Counts are normalised as the screen's are, unless values are to be taken `as_given`."""
        if path.suffix.lower() != ".h5ad":
            with TemporaryDirectory() as folder:
                return cls._read(_as_h5ad(path, screen, Path(folder) / path.name), screen, as_given)
        return cls._read(path, screen, as_given)

    @classmethod
    def _read(cls, path: Path, screen: Screen, as_given: bool) -> Self:
        matrix = Matrix.open(path)
        genes, stored_at = _match_genes(features.identify(features.read_var(matrix)), screen, path.name)
        groups, conditions = grouped(_labels(features.read_frame(matrix, "obs", matrix.shape[0]), screen, path.name))
        if not conditions:
            raise InputError(f"{path.name} names no perturbation. Give each row one.")
        columns = places(stored_at, matrix.shape[1])
        survey, scale, notes = matrix.survey(columns), None, []
        if unknown := matrix.shape[1] - len(genes):
            notes.append(f"{unknown:,} columns of {path.name} are not features of the data, and are not scored.")
        counts = survey.most > LARGEST_LOG or (survey.whole and survey.most > 1)
        if counts and survey.least >= 0 and not as_given and screen.data.values != "log":
            if screen.scale is None or len(genes) < len(screen.var):
                raise InputError(
                    f"{path.name} seems to hold counts, which cannot be normalised as the data were. "
                    "Give log-normalised values."
                )
            scale = size_factors(matrix, columns, survey, screen.profile.modality)
            notes.append(f"{path.name} holds counts, which were normalised as the data were.")
        means = matrix.sums(groups, columns, scale)[0] / np.bincount(groups[groups >= 0])[:, None]
        return cls(path.name, dict(zip(conditions, means, strict=True)), genes, notes)

    @property
    def perturbations(self) -> list[str]:
        return sorted({each.perturbation for each in self.means} - {CONTROL})

    def of(self, conditions: list[Condition], genes: Array, screen: Screen) -> Array:
        if missing := [each for each in conditions if each not in self.means]:
            raise InputError(f"{self.name} has no prediction for {listed(missing)}. Add a row for each.")
        if len(absent := np.setdiff1d(genes, self.genes)):
            raise InputError(f"{self.name} has no column for {listed(screen.var.index[absent])}. Add one for each.")
        return np.array([self.means[each] for each in conditions])[:, np.searchsorted(self.genes, genes)]


def _spellings(screen: Screen) -> dict[str, int]:
    exact = features.aliases(screen.var)
    return {name.casefold(): place for name, place in exact.items()} | exact


def _match_genes(var: pd.DataFrame, screen: Screen, file: str) -> tuple[Array, Array]:
    """The screen's genes that are there, by name, symbol or id, and their columns."""
    known, found = _spellings(screen), {}
    for column, spellings in enumerate(var.itertuples()):
        options = (*spellings, *map(str.casefold, spellings))
        if (gene := next((known[each] for each in options if each in known), None)) is not None:
            if gene in found:
                raise InputError(f'{file} has two columns for "{screen.var.index[gene]}". Remove one.')
            found[gene] = column
    if len(found) < 2:
        raise InputError(
            f"{file} has the columns {listed(var.index, 3)}, and the data have {listed(screen.var.index, 3)}. "
            "Name the genes as the data do."
        )
    genes, columns = np.array(sorted(found.items())).T
    return genes, columns


def _labels(obs: pd.DataFrame, screen: Screen, file: str) -> pd.DataFrame:
    """Columns may be named for their roles, or as the data's are. With none for the perturbation, the index is it."""
    table = {}
    for role in ("perturbation", *screen.covariates):
        named = next((name for name in (role, screen.layout.columns[role]) if name in obs), None)
        named = named or (find_column(obs, role, Data(), file) if usual_columns(obs, role) else None)
        if role == "perturbation":
            table[role] = renamed(texts(obs[named] if named else obs.index), screen.canonical)
        elif named:
            table[role] = covariate(obs[named], role, file)
        else:
            raise InputError(f'{file} has no column "{role}", which varies in the data. Add it.')
    return pd.DataFrame(table)


def _as_h5ad(path: Path, screen: Screen, copy: Path) -> Path:
    """A table with genes across, or, if its first column names them, down."""
    from anndata import AnnData

    grid, genes = Grid.read(path), _spellings(screen)
    across, down = (
        sum(name.casefold() in genes for name in grid.texts(e)) for e in (grid.places[0], grid.places[:, 0])
    )
    table = grid.places.T if down > across else grid.places
    names, rows = pd.Index(grid.texts(table[0])), table[1:]
    roles = {name for role in ("perturbation", *COVARIATES) for name in usual_columns(names, role)}
    is_label = names.isin({*roles, *screen.layout.columns.values()} - genes.keys()) | (names == "")
    is_label[0] = names[0].casefold() not in genes
    if repeated := list(names[names.duplicated() & ~is_label]):
        raise InputError(f'{path.name} has two columns for "{repeated[0]}". Remove one.')
    if not rows.size:
        raise InputError(f"{path.name} names no perturbation. Give it a row for each.")
    if not is_label.any():
        raise InputError(f'{path.name} has no column "perturbation". Add it.')
    labels = {names[place]: grid.texts(rows[:, place]) for place in np.flatnonzero(is_label).tolist()}
    if screen.layout.columns["perturbation"] not in labels and not usual_columns(labels, "perturbation"):
        labels["perturbation"] = labels.pop(next(iter(labels)))
    labels.pop("", None)
    obs = pd.DataFrame(labels, index=np.arange(len(rows)).astype(str))
    values, is_gene = np.zeros(rows.shape), ~is_label & names.str.casefold().isin(genes)
    values[:, is_gene] = grid.numbers(rows[:, is_gene])
    AnnData(values[:, ~is_label], obs=obs, var=pd.DataFrame(index=names[~is_label])).write_h5ad(copy)
    return copy

"""A task folder, read in one pass: the mean of every condition, and a bounded sample of cells."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import anndata
import numpy as np
import pandas as pd
from scipy import sparse

from ...study.errors import InputError, listed
from ..grid import Grid
from ..naming import CONTROL

COLUMNS = ["perturbation", "cell_type", "time", "dose"]
MOST_VALUES = 20_000_000  # in the sample of cells, and in each chunk that is read

State = dict[str, Any]  # what a block has learnt: arrays, numbers and further states


@dataclass(frozen=True)
class Task:
    conditions: pd.DataFrame  # a row each, the controls among them
    means: np.ndarray  # conditions × features
    counts: np.ndarray  # cells in each condition
    residuals: np.ndarray  # sampled cells × features, each less the mean of its condition
    condition: np.ndarray  # the row in `conditions` of each sampled cell
    var: pd.DataFrame
    embedding: pd.DataFrame | None

    @classmethod
    def read(cls, folder: Path) -> Self:
        data: Any = anndata.read_h5ad(folder / "train.h5ad", backed="r")
        try:
            labels = tidy(data.obs)
            rows = labels.groupby(COLUMNS, dropna=False, sort=False).ngroup().to_numpy()
            most = max(MOST_VALUES // data.n_vars, 1)
            sampled = _evenly(rows, most)
            counts = np.bincount(rows)
            sums, cells = np.zeros((len(counts), data.n_vars)), []
            for start in range(0, data.n_obs, most):
                chunk, within = data.X[start : start + most], rows[start : start + most]
                chunk = chunk.toarray() if sparse.issparse(chunk) else np.asarray(chunk)
                members = (np.ones(len(within)), (within, np.arange(len(within))))
                sums += sparse.csr_array(members, shape=(len(counts), len(within))) @ chunk
                cells.append(chunk[sampled[start : start + most]])
        finally:
            data.file.close()
        means = (sums / counts[:, None]).astype(np.float32)
        conditions = labels.iloc[np.unique(rows, return_index=True)[1]].reset_index(drop=True)
        residuals = np.concatenate(cells, dtype=np.float32) - means[rows[sampled]]
        table = folder / "embedding.csv"
        embedding = read_embedding(table) if table.exists() else None
        return cls(conditions, means, counts, residuals, rows[sampled], data.var, embedding)

    @property
    def perturbed(self) -> np.ndarray:
        return (self.conditions["perturbation"] != CONTROL).to_numpy()

    def without(self, perturbations: Collection[str]) -> Self:
        kept = ~self.conditions["perturbation"].isin(perturbations).to_numpy()
        cells = kept[self.condition]
        return replace(
            self,
            conditions=self.conditions.iloc[kept].reset_index(drop=True),
            means=self.means[kept],
            counts=self.counts[kept],
            residuals=self.residuals[cells],
            condition=(np.cumsum(kept) - 1)[self.condition[cells]],
        )


def read_requests(path: Path) -> pd.DataFrame:
    """The conditions to predict. A name such as NA or 007 stays a name."""
    names = {"perturbation": str, "cell_type": str}
    return pd.read_csv(path, dtype=names, keep_default_na=False, na_values={"dose": [""], "time": [""]})


def read_embedding(path: Path) -> pd.DataFrame:
    """Names and their numbers, between commas, semicolons or tabs, with a header or without."""
    advice = "Correct the table that data.embedding names in design.toml."
    grid = Grid.read(path)
    first, rows = grid.places[0, 1:], grid.places
    if not grid.is_numeric(first) or (len(first) > 1 and (np.diff(grid.numbers(first)) == 1).all()):  # a header
        rows = rows[1:]
    if not rows.size:
        raise InputError(f"The embedding needs a row for each target: a name, then numbers. {advice}")
    table = pd.DataFrame(grid.numbers(rows[:, 1:]), pd.Index(grid.texts(rows[:, 0])))
    if bad := [name for name, row in zip(table.index, table.to_numpy(), strict=True) if not np.isfinite(row).all()]:
        raise InputError(f"The embedding has gaps among the numbers of {listed(bad, 3)}. {advice}")
    if len(twice := table.index[table.index.duplicated()].unique()):
        raise InputError(f"The embedding has more than one row for {listed(twice, 3)}. {advice}")
    return table


def tidy(table: pd.DataFrame) -> pd.DataFrame:
    """All four columns of a condition: names as text, and dose and time as numbers that are NaN if not given."""
    table = table.reindex(columns=COLUMNS).reset_index(drop=True).astype(object)
    for name in ("perturbation", "cell_type"):
        table[name] = table[name].where(table[name].notna(), "").astype(str)
    return table.astype({"time": float, "dose": float})


def _evenly(rows: np.ndarray, most: int) -> np.ndarray:
    """Marks at most `most` cells, shared between the conditions as equally as they allow."""
    order = np.random.default_rng(0).permutation(len(rows))
    turn = pd.Series(order).groupby(rows[order]).cumcount().to_numpy()
    return np.isin(np.arange(len(rows)), order[np.argsort(turn, kind="stable")[:most]])

"""The files that a training script gets, and nothing that it must not see."""

import shutil
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from ..study.files import replacing, write_h5ad, write_text
from ..study.kernel import Array
from .features import aliases
from .matrix import places
from .naming import CONTROL, parts
from .screen import Screen
from .splits import Split, Stage


def choose_genes(screen: Screen, split: Split, most: int | None = None) -> Array:
    """The genes that vary most in control and training cells, in the file's order.

    Measured targets come first, for up to half of the places, so that a model can encode them by co-expression.
    """
    count, genes = min(most or screen.data.genes, screen.data.genes), len(screen.var)
    if count >= genes:
        return np.arange(genes)
    ranked, place = _by_variance(screen, tuple(split.train)), aliases(screen.var)
    targets = [place[part] for name in screen.profile.perturbations for part in parts(name) if part in place]
    first = ranked[np.isin(ranked, targets)][: count // 2]
    return np.sort(np.concatenate([first, ranked[~np.isin(ranked, first)]])[:count])


def write_task(
    screen: Screen,
    split: Split,
    folder: Path,
    stage: Stage,
    most_cells_per_condition: int | None = None,
    most_genes: int | None = None,
) -> None:
    """Writes train.h5ad, whose X is CSR, and requests.csv. They are built anew, so nothing else can come along."""
    from anndata import AnnData

    requests = pd.DataFrame(screen.conditions_of(split.asked(stage)))[["perturbation", *screen.covariates]]
    genes, cells = choose_genes(screen, split, most_genes), screen.cells_of([CONTROL, *split.known(stage)])
    if most_cells_per_condition:
        shuffled = pd.Series(np.random.default_rng(0).permutation(cells))
        cells = np.sort(shuffled.groupby(screen.layout.of_cell[shuffled]).head(most_cells_per_condition))
    obs = screen.layout.obs.iloc[cells].set_axis(np.arange(len(cells)).astype(str))
    obs["role"] = pd.Categorical(np.where(obs["perturbation"].isin(split.validation), "validation", "train"))
    for column in obs.select_dtypes("category"):
        obs[column] = obs[column].cat.remove_unused_categories()
    write_h5ad(
        folder / "train.h5ad", AnnData(_values(screen, cells, genes), obs=obs, var=screen.var.iloc[genes].copy())
    )
    write_text(folder / "requests.csv", requests.to_csv(index=False, lineterminator="\n"))
    if screen.embedding:
        with replacing(folder / "embedding.csv") as draft:
            shutil.copyfile(screen.embedding, draft)
    else:
        (folder / "embedding.csv").unlink(missing_ok=True)


def _values(screen: Screen, cells: Array, genes: Array) -> sparse.csr_matrix:
    tiles = screen.tiles(places(cells, screen.profile.cells), genes)
    pieces = [(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, np.float32))]
    pieces += [(row.copy(), column.copy(), value.astype(np.float32)) for row, column, value in tiles]
    row, column, value = map(np.concatenate, zip(*pieces, strict=True))
    pieces.clear()
    return sparse.csr_matrix((value, (row, column)), shape=(len(cells), len(genes)))


@lru_cache(maxsize=16)
def _by_variance(screen: Screen, train: tuple[str, ...]) -> Array:
    cells, genes = screen.cells_of([CONTROL, *train]), len(screen.var)
    sums, squares = np.zeros(genes), np.zeros(genes)
    for _, gene, value in screen.tiles(places(cells, screen.profile.cells), np.arange(genes)):
        sums += np.bincount(gene, value, genes)
        squares += np.bincount(gene, value * value, genes)
    return np.argsort(sums**2 / len(cells) - squares, kind="stable")

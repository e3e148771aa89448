"""Simulated screens with structure that a model can learn, written a block of cells at a time.

Genes belong to programmes, whose activity varies between cells. A genetic target moves its own programme, so its effect
can be told from co-expression. Drugs saturate with dose, cytokines rise with time, and pairs fall short of a sum.
"""

from itertools import combinations, product
from pathlib import Path
from typing import Any, Literal

import h5py
import numpy as np
import pandas as pd

from ..study.files import replacing
from ..study.kernel import Array, kernel
from .naming import CONTROL, parts

Kind = Literal["genetic", "drug", "time", "protein", "accessibility"]

PROGRAMMES = 6
CONTROL_SHARE = 0.15
BLOCK = 1 << 22  # counts
LEVELS: dict[str, dict[str, list[Any]]] = {
    "drug": {"dose": [0.1, 1.0, 10.0], "cell_type": ["A549", "K562"]},
    "time": {"time": [2.0, 6.0, 24.0]},
}
NAMES = {"protein": "CD{}", "accessibility": "chr1:{0}000-{0}500"}
TARGETS = {"drug": "Drug{}", "time": "IL{}", "accessibility": "TF{}"}


def write_screen(
    path: Path,
    kind: Kind = "genetic",
    cells: int = 3000,
    genes: int = 200,
    seed: int = 0,
    *,
    targets: int | None = None,
    depth: int | None = None,
) -> Path:
    """Counts as CSR, about `depth` to a cell. Genetic and protein screens have as many pairs as `targets`."""
    from anndata.io import write_elem

    random = np.random.default_rng(seed)
    targets = min(targets or int(np.clip(cells // 1000, 10 if kind in LEVELS else 18, 200)), genes)
    depth = depth or min(genes * {"protein": 30, "accessibility": 1}.get(kind, 5), 2000)
    features = [NAMES.get(kind, "GENE{}").format(number + 1) for number in range(genes)]
    singles = [TARGETS[kind].format(n + 1) for n in range(targets)] if kind in TARGETS else features[:targets]
    pairs = [] if kind in TARGETS else ["+".join(sorted(pair)) for pair in combinations(singles, 2)]
    levels = LEVELS.get(kind, {})
    names = [CONTROL, *singles, *map(str, random.permutation(pairs)[:targets])]
    table = pd.DataFrame(product(names, *levels.values()), columns=["perturbation", *levels])
    is_control = (table["perturbation"] == CONTROL).to_numpy()
    if "dose" in table:
        table.loc[is_control, "dose"] = 0.0
    controls = round(cells * CONTROL_SHARE)
    drawn = [np.resize(np.flatnonzero(is_control), controls), np.resize(np.flatnonzero(~is_control), cells - controls)]
    condition = random.permutation(np.concatenate(drawn))
    obs = table.astype({name: "category" for name in ("perturbation", "cell_type") if name in table}).iloc[condition]
    obs = obs.assign(batch=pd.Categorical.from_codes(random.integers(2, size=cells), pd.Index(["one", "two"])))
    rates = _rates(table, singles, genes, kind not in TARGETS, random)

    with replacing(path) as draft, h5py.File(draft, "w") as file:
        file.attrs.update({"encoding-type": "anndata", "encoding-version": "0.1.0"})
        write_elem(file, "obs", obs.set_axis(np.arange(cells).astype(str)))
        write_elem(file, "var", pd.DataFrame(index=pd.Index(features)))
        write_elem(file, "uns", {"source": "simulated"})
        _write_counts(file.create_group("X"), rates * depth, condition, random)
    return path


def _rates(table: pd.DataFrame, singles: list[str], genes: int, genetic: bool, random: np.random.Generator) -> Array:
    """Each condition's share of counts for each gene. Gene g belongs to programme g mod `PROGRAMMES`."""
    programme = np.arange(genes) % PROGRAMMES
    base, loading = random.normal(0, 1, genes), random.uniform(0.3, 1.2, genes)
    base[: len(singles)] += genetic
    effects, shared = {}, random.normal(0, 0.25, genes)
    for number, name in enumerate(singles):
        activity = random.normal(0, 0.15, PROGRAMMES)
        activity[number % PROGRAMMES] -= random.uniform(0.7, 1.3)
        effects[name] = shared + activity[programme] * loading - 1.5 * genetic * (np.arange(genes) == number)
    of_type = {name: random.normal(0, 0.4, genes) for name in LEVELS["drug"]["cell_type"]}
    rates = np.empty((len(table), genes))
    for number, row in enumerate(table.to_dict("records")):
        targets = parts(row["perturbation"])
        strength = row["dose"] / (row["dose"] + 1) if "dose" in row else 1 - np.exp(-row.get("time", np.inf) / 6)
        change = sum(effects[target] for target in targets) * strength * (0.8 if len(targets) > 1 else 1)
        rates[number] = np.exp(base + of_type.get(row.get("cell_type", ""), 0) + change)
    return rates / rates.sum(axis=1, keepdims=True)


def _write_counts(group: h5py.Group, rates: Array, condition: Array, random: np.random.Generator) -> None:
    genes, step = rates.shape[1], max(1, int(BLOCK / rates[0].sum()))
    group.attrs.update({"encoding-type": "csr_matrix", "encoding-version": "0.1.0", "shape": (len(condition), genes)})
    stored = [
        group.create_dataset(name, (0,), kind, maxshape=(None,), chunks=(1 << 15,))
        for name, kind in (("indices", np.int32), ("data", np.float32))
    ]
    weights = np.column_stack([rates[:, programme::PROGRAMMES].sum(axis=1) for programme in range(PROGRAMMES)])
    urns, lengths = _urns(rates, 16 * -(-genes // PROGRAMMES) + 1024), [np.zeros(1, np.int64)]
    for start in range(0, len(condition), step):
        block = condition[start : start + step]
        activity = random.lognormal(0, 0.35, (len(block), PROGRAMMES)) * random.lognormal(0, 0.2, (len(block), 1))
        draws = random.poisson(weights[block] * activity)
        picks = random.integers(urns.shape[2], size=draws.sum(), dtype=np.int32)
        length, *entries = _count(urns, block, draws, picks, genes)
        lengths.append(length)
        for dataset, values in zip(stored, entries, strict=True):
            dataset.resize((len(dataset) + len(values),))
            dataset[len(dataset) - len(values) :] = values
    group["indptr"] = np.cumsum(np.concatenate(lengths))


def _urns(rates: Array, size: int) -> Array:
    """For each condition and programme, its genes repeated in proportion to their rates, so a draw is one look-up."""
    urns = np.zeros((len(rates), PROGRAMMES, size), np.int32)
    for number, programme in product(range(len(rates)), range(min(PROGRAMMES, rates.shape[1]))):
        edges = np.cumsum(rates[number, programme::PROGRAMMES])
        urns[number, programme] = np.searchsorted(edges, (np.arange(size) + 0.5) / size * edges[-1]) * PROGRAMMES
        urns[number, programme] += programme
    return urns


@kernel
def _count(urns: Array, condition: Array, draws: Array, picks: Array, genes: int) -> tuple[Array, Array, Array]:
    lengths, counts = np.zeros(len(condition), np.int64), np.zeros(genes, np.float32)
    indices, values = np.empty(len(picks) + 1, np.int32), np.empty(len(picks) + 1, np.float32)
    pick = entry = 0
    for cell in range(len(condition)):
        for programme in range(PROGRAMMES):
            urn = urns[condition[cell], programme]
            for _ in range(draws[cell, programme]):
                counts[urn[picks[pick]]] += 1
                pick += 1
        first = entry
        for gene in range(genes):
            indices[entry], values[entry] = gene, counts[gene]
            entry += counts[gene] > 0
            counts[gene] = 0
        lengths[cell] = entry - first
    return lengths, indices[:entry], values[:entry]

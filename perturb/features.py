"""What a matrix's columns are: their names, symbols and Ensembl ids, and the kind of assay."""

import re
from collections import Counter
from typing import Any, get_args

import numpy as np
import pandas as pd

from ..study.errors import InputError
from ..study.kernel import Array
from ..study.screen import Modality
from .conditions import texts
from .matrix import Matrix, opened

ENSEMBL = r"ENS[A-Z]*G\d+(\.\d+)?"
PEAK = r"(chr)?\w+[:_-]\d{2,}[-_]\d{3,}"
ANTIBODY = r"(?i).*(total_?seq|^adt[-_]|[-_](adt|prot|protein)$|isotype).*"
SYMBOL_COLUMNS = r"(?i)(gene|feature|hgnc)?[_ .]?(symbols?|names?)|gene"
KINDS: dict[str, Modality] = {
    "gene expression": "rna",
    "gex": "rna",
    "antibody capture": "protein",
    "adt": "protein",
    "peaks": "accessibility",
    "atac": "accessibility",
}
LARGEST_PANEL = 400


def read_frame(matrix: Matrix, key: str, length: int) -> pd.DataFrame:
    from anndata.io import read_elem

    with opened(matrix.path) as file:
        if "column-order" not in file[key].attrs:
            raise InputError(f"{matrix.path.name} is in an early .h5ad format. Read it with anndata and save it again.")
        frame: Any = read_elem(file[key])
        if len(frame) != length:
            raise ValueError(f"its {key} does not fit its matrix")
    return frame


def read_var(matrix: Matrix) -> pd.DataFrame:
    if not matrix.key.startswith("obsm/"):
        return read_frame(matrix, "raw/var" if matrix.key == "raw/X" else "var", matrix.shape[1])
    with opened(matrix.path) as file:
        names = file[matrix.key].attrs.get("column-order", range(matrix.shape[1]))
    return pd.DataFrame(index=pd.Index([str(name) for name in names]))


def choose_modality(var: pd.DataFrame, key: str, given: Modality | None) -> tuple[Modality, Array]:
    """The assay, and the columns that belong to it. Of several in one matrix, RNA is taken unless another is given."""
    for column in {"feature_types", "feature_type"} & set(var):
        kinds = np.array([KINDS.get(kind.casefold(), "") for kind in texts(var[column])])
        present: list[Modality] = [kind for kind in get_args(Modality) if kind in kinds]
        if present:
            if given and given not in present and len(present) > 1:
                raise InputError(
                    f"No feature is of the kind {given}. Set data.modality in design.toml to {present[0]}."
                )
            return given or present[0], np.flatnonzero(kinds == (given if given in present else present[0]))
    names = var.index.astype(str)
    markers = len(names) <= LARGEST_PANEL and _share(names, r"CD\d+\w*") > 0.5
    if markers or _share(names, ANTIBODY) > 0.5 or re.search(r"(?i)prot|adt", key):
        return given or "protein", np.arange(len(var))
    return given or ("accessibility" if _share(names, PEAK) > 0.5 else "rna"), np.arange(len(var))


def identify(var: pd.DataFrame) -> pd.DataFrame:
    """Distinct names, with `symbol` and `ensembl` where they are known."""
    seen, names = Counter[str](), []
    for name in map(str, var.index):
        names.append(f"{name}-{seen[name]}" if seen[name] else name)
        seen[name] += 1
    columns = {"": list(map(str, var.index))} | {str(name): list(texts(var[name])) for name in var}
    ids = [name for name, values in columns.items() if _share(values[:200], ENSEMBL) > 0.5]
    symbols = [name for name in columns if name not in ids and re.fullmatch(SYMBOL_COLUMNS, name)]
    symbols += [""] * ("" not in ids)
    known = {key: columns[found[0]] for key, found in (("symbol", symbols), ("ensembl", ids)) if found}
    return pd.DataFrame(known, index=pd.Index(names))


def aliases(var: pd.DataFrame) -> dict[str, int]:
    """The place of the feature that each name, symbol or id stands for."""
    ids = [name.split(".")[0] for name in var.get("ensembl", ())]
    spellings = [ids, *(list(var[column]) for column in var), list(var.index)]
    return {name: place for names in spellings for place, name in reversed(list(enumerate(names))) if name}


def _share(names: Any, pattern: str) -> float:
    return sum(bool(re.fullmatch(pattern, name)) for name in names) / max(len(names), 1)

"""Small screens whose every value a test can see."""

import anndata
import numpy as np
import pandas as pd
from scipy import sparse


def cells_of(labels, each=6, genes=8, column="perturbation", **columns):
    """Counts, with `each` cells for a label. Further columns give a value for each label."""
    obs = pd.DataFrame({column: labels, **columns}).loc[np.repeat(range(len(labels)), each)]
    random = np.random.default_rng(0)
    rates = np.repeat(random.gamma(2, 1.5, (len(labels), genes)), each, axis=0)
    counts = sparse.csr_matrix(random.poisson(rates).astype(np.float32))
    var = pd.DataFrame(index=[f"G{number}" for number in range(genes)])
    return anndata.AnnData(counts, obs=obs.set_axis(np.arange(len(obs)).astype(str)), var=var)


def saved(path, cells):
    cells.write_h5ad(path)
    return path


def logged(cells):
    counts = cells.X.toarray().astype(float)
    return pd.DataFrame(np.log1p(counts / counts.sum(axis=1, keepdims=True) * 1e4), cells.obs_names, cells.var_names)

"""The invasive front against the core, within each patient. Nothing here sees an outcome."""

import numpy as np

from ..study.kernel import Array
from ..study.records import Contrast
from .significance import benjamini_hochberg

FEWEST_PATIENTS = 6


def front_against_core(names: list[str], front: Array, core: Array) -> list[Contrast]:
    """Wilcoxon's signed-rank test, on the patients who have both. Best first."""
    from scipy import stats

    rows = []
    for name, at_front, in_core in zip(names, front.T, core.T, strict=True):
        both = ~np.isnan(at_front - in_core)
        gaps = (at_front - in_core)[both]
        if len(gaps) >= FEWEST_PATIENTS and gaps.any():
            medians = {"front": np.median(at_front[both]), "core": np.median(in_core[both])}
            p = stats.wilcoxon(gaps).pvalue  # pyright: ignore[reportAttributeAccessIssue]
            rows.append({"parameter": name, "n": len(gaps), "higher_at_front": (gaps > 0).sum(), "p": p, **medians})
    q = benjamini_hochberg(np.array([row["p"] for row in rows]))
    return sorted((Contrast(**row, q=value) for row, value in zip(rows, q, strict=True)), key=lambda row: row.p)

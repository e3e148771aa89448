"""Ranks passages by their meaning and their words together."""

import numpy as np
from numpy.typing import ArrayLike

from .dense import DenseIndex, unpacked
from .store import Store

DEPTH = 100
LEXICAL_SHARE = 0.45


def ranked(store: Store, index: DenseIndex, query: str, vector: np.ndarray, depth: int, least: float) -> list[int]:
    """Passages, best first, from the `depth` best pages by words and the pages of the nearest passages.

    Each is scored both ways, whichever index named it: by cosine and by BM25, its own and its page's in equal parts.
    Those with a cosine below `least` are left out.
    """
    by_page, by_passage = store.matches("page", query), store.matches("passage", query)
    best_pages = sorted(by_page, key=by_page.__getitem__, reverse=True)[:depth]
    if not (candidates := store.candidates(best_pages, index.nearest(vector, 2 * depth))):
        return []
    passages, pages, stored = zip(*candidates, strict=True)
    _, starts, page_of = np.unique(pages, return_index=True, return_inverse=True)

    def scaled(scores: ArrayLike) -> np.ndarray:
        """So that the best page has 1, and the page after the first `DEPTH` has 0."""
        best = np.sort(np.maximum.reduceat(scores, starts))[::-1]
        floor = best[DEPTH] if len(best) > DEPTH else np.min(scores)
        return np.subtract(scores, floor) / (best[0] - floor or 1)

    vectors = unpacked(list(stored))
    cosines, centres = vectors @ vector, np.add.reduceat(vectors, starts)
    dense = scaled(cosines + (centres @ vector / np.linalg.norm(centres, axis=1))[page_of])
    lexical = scaled([by_page.get(each, 0) for each in pages]) + scaled([by_passage.get(each, 0) for each in passages])
    scores = (1 - LEXICAL_SHARE) * dense + LEXICAL_SHARE * lexical / 2
    return [passages[place] for place in np.argsort(-scores, kind="stable") if cosines[place] >= least]

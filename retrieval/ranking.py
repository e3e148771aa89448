"""Ranks passages by their meaning and their words together."""

import numpy as np

from .dense import DenseIndex, unpacked
from .store import Store

DEPTH = 100
LEXICAL_SHARE = 0.5


def ranked(store: Store, index: DenseIndex, query: str, vector: np.ndarray, depth: int) -> list[int]:
    """Passages, best first, from the `depth` best of each index.

    Each has a dense and a lexical score, whichever index named it. The dense one is the mean of its own cosine with
    the query and its page's, and the lexical one is its page's BM25. Both are scaled, then added.
    """
    matches = store.matches(query)
    best_pages = sorted(matches, key=matches.__getitem__, reverse=True)[:depth]
    if not (candidates := store.candidates(best_pages, index.nearest(vector, 2 * depth))):
        return []
    passages, pages, stored = zip(*candidates, strict=True)
    vectors = unpacked(list(stored))
    numbers, starts, page_of = np.unique(pages, return_index=True, return_inverse=True)
    centres = np.add.reduceat(vectors, starts)
    dense = (vectors @ vector + (centres @ vector / np.linalg.norm(centres, axis=1))[page_of]) / 2
    lexical = np.array([matches.get(page, 0) for page in numbers.tolist()])
    scores = (1 - LEXICAL_SHARE) * _scaled(dense, np.maximum.reduceat(dense, starts))
    scores += LEXICAL_SHARE * _scaled(lexical, lexical)[page_of]
    return [passages[place] for place in np.argsort(-scores, kind="stable")]


def _scaled(scores: np.ndarray, of_pages: np.ndarray) -> np.ndarray:
    """So that the best page has 1, and the page at `DEPTH`, or else the last, has 0."""
    best = np.sort(of_pages)[::-1][: DEPTH + 1]
    return (scores - best[-1]) / (best[0] - best[-1] or 1)

"""A first library of abstracts for either track, from the online services."""

from collections.abc import Sequence
from typing import Literal

from ..study.errors import CellwrightError
from ..study.files import write_text
from ..study.literature import Literature
from ..study.locks import locked
from ..study.progress import tracked
from .corpus import TRACE, as_line, read_papers
from .library import Indexed, Library
from .merging import merged, same_papers
from .search import open_search

Track = Literal["design", "discover"]

ABSTRACTS = "abstracts.jsonl"
TOPICS: dict[Track, list[str]] = {
    "design": [
        "single-cell perturbation response prediction",
        "Perturb-seq CRISPR screen single-cell RNA sequencing",
        "predicting transcriptional outcomes of combinatorial genetic perturbations",
        "perturbation prediction benchmark linear baselines",
        "variational autoencoder single-cell perturbation",
        "graph neural network gene perturbation",
        "single-cell drug dose response prediction",
        "optimal transport single-cell perturbation",
        "single-cell foundation model evaluation",
        "single-cell RNA-seq normalization feature selection",
        "cytokine stimulation time course single-cell",
        "multimodal CRISPR screen surface protein chromatin accessibility",
    ],
    "discover": [
        "tumor microenvironment spatial biomarkers survival",
        "tumor-infiltrating lymphocytes spatial distribution prognosis",
        "computational pathology interpretable features whole slide images",
        "nuclear morphology pleomorphism prognosis histology",
        "tumor stroma ratio prognosis",
        "cellular neighborhoods multiplexed imaging outcome",
        "spatial statistics point pattern tumor immune cells",
        "tertiary lymphoid structures prognosis immunotherapy",
        "immune exclusion invasive margin",
        "tumor-associated macrophages spatial proximity survival",
        "nuclei segmentation classification histology deep learning",
        "prognostic biomarker validation reporting multiple testing",
    ],
}


def fetch(library: Library, settings: Literature, queries: Sequence[str], most: int) -> Indexed:
    """Adds up to `most` abstracts a query from each service to the library's `abstracts.jsonl`, and indexes it."""
    folder = library.folder
    online = settings.model_copy(update={"online": True, "library": None, "sources": []})
    with open_search(online, folder, folder / ".cache", folder / TRACE) as search:
        found = [paper for query in tracked(queries, "Fetching", len(queries)) for paper in search.papers(query, most)]
    if not found:
        raise CellwrightError("No service gave an abstract. Check the network and the queries, and run again.")
    path = folder / ABSTRACTS
    with locked(folder / ".fetch.lock", "Waiting for another run to finish fetching"):
        papers = [*(read_papers(path, ABSTRACTS) if path.exists() else []), *found]
        write_text(path, "".join(as_line(merged([papers[place] for place in each])) for each in same_papers(papers)))
    return library.index(path)

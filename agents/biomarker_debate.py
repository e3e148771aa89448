"""The debate before a biomarker study: where in the tissue the ideas should look."""

from typing import Annotated, Any

from pydantic import Field

from ..study.debate import Source
from ..wsi import specs
from ..wsi.specs import Spec
from ..wsi.vocabulary import Vocabulary
from .spec_replies import available_data, one_of

ASPECTS: dict[str, tuple[type[Spec], ...]] = {
    "abundance": (specs.Density, specs.Fraction, specs.Ratio, specs.Coverage, specs.NicheShare),
    "nearness to each other": (
        *(specs.ShareWithNeighbour, specs.NearestDistance, specs.NeighbourCount, specs.Mixing),
        *(specs.NeighbourhoodShare, specs.CoOccurrence, specs.Colocalisation, specs.Enrichment),
    ),
    "clustering": (specs.ClarkEvans, specs.ClusterSummary, specs.Ripley, specs.HotSpots, specs.GraphSummary),
    "position at borders": (
        specs.ShareInside,
        specs.BorderDistance,
        specs.BandDensity,
        specs.Gradient,
        specs.FrontToCore,
    ),
    "shape and staining": (specs.FeatureSummary, specs.Alignment, specs.Autocorrelation),
}


class StudyDebate:
    experts = {
        "pathologist": "what can be seen in tissue and is known to matter for patients",
        "tumour immunologist": "how immune, stromal and tumour cells act on each other",
        "spatial statistician": "measures that are stable, and not mere proxies for density",
        "image analyst": "what survives errors in segmentation and differences between scanners",
    }

    def __init__(self, question: str, vocabulary: Vocabulary, sources: list[Source]) -> None:
        self.vocabulary, self.sources = vocabulary, sources
        self.brief = (
            f"The research question: {question}\n{available_data(vocabulary)}\n"
            "The panel must choose which cells, and what about them, a search for biomarkers should start from."
        )

    def choices(self, capable: bool) -> dict[str, Any]:
        absent = {
            "position at borders": not self.vocabulary.compartments[1:],
            "shape and staining": not self.vocabulary.features,
        }
        cells = Annotated[
            list[one_of(self.vocabulary.populations)], Field(min_length=1, max_length=4 if capable else 2)
        ]
        return {"cells": (cells, ...), "aspect": (one_of(aspect for aspect in ASPECTS if not absent.get(aspect)), ...)}

    def summary(self, choices: dict[str, Any]) -> str:
        return f"Study {' and '.join(dict.fromkeys(choices['cells']))} cells: their {choices['aspect']}."

    def evidence(self, choices: dict[str, Any]) -> str:
        """None: to try a proposal would be to look at outcomes."""
        return ""


def queries(question: str, vocabulary: Vocabulary) -> list[str]:
    return [
        question,
        *(f"spatial distribution of {name} cells in tissue and prognosis" for name in vocabulary.classes[:4]),
    ]

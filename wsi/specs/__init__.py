"""Specs: typed descriptions of a measure that compile to a short function."""

from typing import Any

from ..vocabulary import Vocabulary
from .base import Spec
from .composition import Density, Diversity, Fraction, Ratio
from .features import Alignment, Autocorrelation, FeatureSummary, HScore, PositiveShare
from .patterns import ClarkEvans, ClusterSummary, Colocalisation, Coverage, GraphSummary, Ripley
from .proximity import (
    CoOccurrence,
    Enrichment,
    HotSpots,
    Mixing,
    NearestDistance,
    NeighbourCount,
    NeighbourhoodShare,
    NicheShare,
    ShareWithNeighbour,
)
from .regions import BandDensity, BorderDistance, CompartmentShare, FrontToCore, Gradient, ShareInside

# fmt: off
BASIC = (Density, ShareWithNeighbour, Fraction, NearestDistance, FeatureSummary, Ratio, Mixing, NeighbourCount)
FURTHER = (
    BandDensity, CoOccurrence, ClarkEvans, Diversity, ClusterSummary, ShareInside, Ripley, Autocorrelation, HotSpots,
    BorderDistance, GraphSummary, Colocalisation, Alignment, NeighbourhoodShare, Gradient, Enrichment, Coverage,
    NicheShare, FrontToCore, CompartmentShare, PositiveShare, HScore,
)
# fmt: on
KINDS: dict[str, type[Spec]] = {kind.model_fields["kind"].default: kind for kind in (*BASIC, *FURTHER)}


def parse(record: dict[str, Any]) -> Spec:
    return KINDS[record["kind"]].model_validate(record)


def kinds_for(vocabulary: Vocabulary) -> dict[str, type[Spec]]:
    """The kinds that this cohort has the data for."""
    return {name: kind for name, kind in KINDS.items() if kind.applies_to(vocabulary)}

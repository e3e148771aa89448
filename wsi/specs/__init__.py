"""Specs: typed descriptions of a measure that compile to a short function."""

from typing import Any

from ..vocabulary import Vocabulary
from .base import Spec
from .composition import Density, Fraction, Ratio
from .features import FeatureSummary
from .proximity import Mixing, NearestDistance, NeighbourCount, ShareWithNeighbour

KINDS: dict[str, type[Spec]] = {
    kind.model_fields["kind"].default: kind
    for kind in (Density, ShareWithNeighbour, Fraction, NearestDistance, FeatureSummary, Ratio, Mixing, NeighbourCount)
}

__all__ = [
    "KINDS",
    "Density",
    "FeatureSummary",
    "Fraction",
    "Mixing",
    "NearestDistance",
    "NeighbourCount",
    "Ratio",
    "ShareWithNeighbour",
    "Spec",
    "kinds_for",
    "parse",
]


def parse(record: dict[str, Any]) -> Spec:
    return KINDS[record["kind"]].model_validate(record)


def kinds_for(vocabulary: Vocabulary) -> dict[str, type[Spec]]:
    """The kinds that this cohort has the data for."""
    return {name: kind for name, kind in KINDS.items() if kind.applies_to(vocabulary)}

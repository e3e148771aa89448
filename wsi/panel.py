"""The standard panel: the measures that anyone would try first, enumerated from a cohort's own vocabulary."""

import contextlib
from collections.abc import Iterator
from itertools import product

from ..study.records import Measure
from . import catalogue, specs
from .features import DIRECTIONAL
from .specs import Spec
from .vocabulary import Vocabulary

PAIRED_CLASSES = 12
RADIUS_UM = 30
BAND_UM = 50


def standard_panel(vocabulary: Vocabulary) -> list[Spec]:
    """Pairs are drawn from the groups and the 12 commonest classes, since their number grows as the square."""
    panel: dict[str, Spec] = {}
    for spec in _candidates(vocabulary):
        with contextlib.suppress(ValueError):  # such as the ratio of a class to a group that holds it
            if spec.applies_to(vocabulary):
                spec = spec.resolve(vocabulary)
                panel.setdefault(spec.canonical, spec)
    return list(panel.values())


def panel_measures(vocabulary: Vocabulary) -> list[Measure]:
    return catalogue.named_apart([catalogue.from_spec(spec, source="panel") for spec in standard_panel(vocabulary)])


def _candidates(vocabulary: Vocabulary) -> Iterator[Spec]:
    populations = [(name,) for name in vocabulary.populations]
    for cells, compartment in product(populations, [None, *vocabulary.compartments]):
        yield specs.Density(cells=cells, compartment=compartment)
        yield specs.Fraction(cells=cells, compartment=compartment)
    for compartment in (None, *vocabulary.compartments):
        yield specs.Diversity(compartment=compartment)
    for region in vocabulary.compartments:
        yield specs.CompartmentShare(region=region)
        for cells in populations:
            yield specs.BandDensity(cells=cells, region=region, radius_um=BAND_UM, side="outer")
    yield from (specs.ClarkEvans(cells=cells) for cells in populations)
    features = [feature for feature in vocabulary.features if feature not in DIRECTIONAL]
    for cells, feature, statistic in product(populations, features, ("mean", "sd")):
        yield specs.FeatureSummary(cells=cells, feature=feature, statistic=statistic)
    paired = [(name,) for name in (*vocabulary.classes[:PAIRED_CLASSES], *vocabulary.groups)]
    for cells, other in product(paired, repeat=2):
        yield specs.NearestDistance(cells=cells, other=other, statistic="median")
        yield specs.ShareWithNeighbour(cells=cells, other=other, radius_um=RADIUS_UM)
        if cells < other:
            yield specs.CoOccurrence(cells=cells, other=other, radius_um=RADIUS_UM)
            yield specs.Ratio(cells=cells, other=other)
            yield specs.Mixing(cells=cells, other=other, radius_um=RADIUS_UM)

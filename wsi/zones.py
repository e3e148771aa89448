"""Which patches are at the invasive front, and which are in the core."""

from ..study.errors import InputError
from ..study.kernel import Array
from ..study.records import Measure
from ..study.settings import Cohort
from . import catalogue, specs
from .vocabulary import Vocabulary, setting

ZONES = ("front", "core")


def depth_measure(cohort: Cohort, vocabulary: Vocabulary) -> Measure | None:
    """The median distance of a patch's cells to benign tissue, in a cohort that has a compartment for that."""
    usual = [name for name in vocabulary.compartments if name.casefold() in ("benign", "normal")]
    if not (benign := cohort.benign_compartment or next(iter(usual), None)):
        if set(ZONES) & set(cohort.aggregates):
            raise InputError("The front is the tissue near benign tissue. Set cohort.benign_compartment in study.toml.")
        return None
    benign = setting(benign, vocabulary.compartments, "compartment", "cohort.benign_compartment")
    spec = specs.BorderDistance(cells=tuple(sorted(vocabulary.classes)), region=benign, statistic="median")
    return catalogue.from_spec(spec, source="panel")


def zones(depth_um: Array, front_um: float) -> dict[str, Array]:
    """A patch that is mostly benign is in neither, nor is any of a slide that shows no benign tissue."""
    return {"front": (depth_um > 0) & (depth_um <= front_um), "core": depth_um > front_um}

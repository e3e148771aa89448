"""What a function's idea and description say that it measures."""

import re
from typing import NamedTuple

from ..vocabulary import Vocabulary
from ..wording.phrases import joined
from ..wording.tagging import Tagger

ARRANGEMENT = re.compile(
    r"nearest|neighbou?r|cluster|mixing|proximity|packing|contact|adjacen|locali[sz]|dispers|arrang|hot.?spot|ripley"
    r"|clark|morisita|moran|geary|delaunay|aggregat|occurrence|distance (from|to|between)|within [\d.]+ ?(µ|μ|u|mi)"
    r"|spatial (pattern|organi|distribution|autocorr)"
)
SHAPE = re.compile(
    r"nucle(ar|us|i)\W(\w+ )?(area|size|shape)|(area|size|shape)s? of [\w ]*nucle|circularity|eccentricity|solidity"
    r"|pleomorphism|elongat|nuclear perimeter|feret|(major|minor|long).axis|aspect.ratio"
)
DIRECTIONAL = re.compile(r"directional|horizontal|vertical|\b[xy].axis|orientation_deg|nuclear orientation of")
# With no cell, these are truly zero, or do not depend on cells at all.
DEFINED_WHEN_EMPTY = re.compile(
    r"densit|per.mm|/mm|share of (the )?(patch|tissue)|(tissue|patch)('s)? area|area.(share|fraction)|cover|empty.space"
)
REACH = re.compile(
    r"within (?:a |an |the )?(?:radius of )?([\d.]+) ?(?:µm|μm|um\b|micro)|([\d.]+) ?(?:µm|μm|um) radius"
)
NOT_BETWEEN_CELLS = re.compile(
    r"\b(border|margin|band|boundary|edge|front|rim|interface|grid|square|quadrat|tile)s?\b(?! m)"
    r"|of the tissue|compartment's"
)
# "In the tumour" may mean the whole specimen, and "the stromal compartment" a population of cells.
IN_COMPARTMENT = re.compile(r"(?i)\b(?:in|inside|within) the (\S+(?: \S+)?) compartment\b")
NOT_ABOUT = re.compile(
    r"(?i)\b(ignor\w+|regardless of|irrespective of|unlike|rather than|instead of) [^.,;]*"
    r"|\b(immune|inflammatory) (response|evasion|escape|exclusion|surveillance|activity|control|attack)"
)


class Claims(NamedTuple):
    classes: list[str]
    compartment: bool
    arrangement: bool
    shape: bool
    directional: bool
    defined_when_empty: bool
    reaches_um: list[float]  # distances between cells at which the value should change
    farthest_um: float  # of all the lengths that are named
    microns: bool


def claims_in(text: str, vocabulary: Vocabulary, tagger: Tagger) -> Claims:
    """A word that could be a place, as "tumor" alone could, is not taken as a claim about cells."""
    lower = text.casefold().replace("_", " ").replace("orientation deg", "orientation_deg")
    about = NOT_ABOUT.sub(" ", text)
    tags = joined(tagger.tag(about))
    names = [name for tag in tags if tag.kind == "NAME" and tag.value is None for name in tag.classes]
    return Claims(
        classes=list(dict.fromkeys(name for name in names if name not in vocabulary.groups)),
        compartment=len(vocabulary.compartments) > 1 and any(map(tagger.place_called, IN_COMPARTMENT.findall(about))),
        arrangement=bool(ARRANGEMENT.search(lower)),
        shape=bool(SHAPE.search(lower)),
        directional=bool(DIRECTIONAL.search(lower)),
        defined_when_empty=bool(DEFINED_WHEN_EMPTY.search(lower)),
        reaches_um=[]
        if NOT_BETWEEN_CELLS.search(lower)
        else sorted({float(a or b) for a, b in REACH.findall(lower) if re.fullmatch(r"\d+(\.\d+)?", a or b)} - {0})[:3],
        farthest_um=max((tag.value for tag in tags if tag.kind == "LENGTH"), default=0),
        microns=bool(re.search(r"[µμ]m|\bum2?\b|micro|mm[2²]", lower)),
    )

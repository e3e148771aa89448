"""Reads a person's idea as a spec, if all of its wording fits one. Otherwise says why not: it never approximates."""

import re
from typing import Any

from ..study.errors import listed
from ..study.settings import Cohort
from ..wsi import specs
from ..wsi.specs import Spec
from ..wsi.vocabulary import Vocabulary
from .tagging import Tag, Tagger

# Patterns over tags. {field} takes a spec's field from the value of a tag; other words are the glossary's.
SLOTS = {
    "cells": "CLASS",
    "other": "CLASS",
    "compartment": "REGION",
    "adjective": "ADJECTIVE",
    "feature": "FEATURE",
    "statistic": "STATISTIC",
    "mean": "STATISTIC",
    "radius_um": "RADIUS",
}
WHERE = "{compartment}?"
WHO = f"{{adjective}}? {{cells}} {WHERE}"
EVERYONE = "all? cell"
AT = "( at | within | with )? {radius_um}"
AMONG = f"( ( among | of ) ( all? {{other}} | {EVERYONE} ) )?"
OF_WHOM = f"( ( of | in | among ) ( {WHO} | all? cell | all? nuclear ) )"
PATTERNS = [
    ("density", f"{{mean}}? density ( of? ( {WHO} | {EVERYONE} ) )? {WHERE} per_area?"),
    ("density", f"{{mean}}? {WHO} density {WHERE} ( cell? per_area )?"),
    ("density", f"{{mean}}? ( number of )? ( {WHO} | {EVERYONE} ) number? per_area ( of? {WHERE} )?"),
    ("fraction", f"fraction of? {{cells}} {AMONG} {WHERE}"),
    ("fraction", f"{{cells}} as? fraction {AMONG} {WHERE}"),
    ("fraction", f"fraction of ( all? {{other}} | {EVERYONE} ) {WHERE} that {{cells}}"),
    ("ratio", f"{{adjective}}? ratio of? {{cells}} to {{other}} {WHERE}"),
    ("ratio", f"ratio between {{cells}} and {{other}} {WHERE}"),
    ("ratio", f"{{cells}} to? {{other}} ratio {WHERE}"),
    ("ratio", f"( number of )? {{cells}} per {{other}} {WHERE}"),
    ("nearest_distance", f"{{statistic}}? nearest? distance ( from | of ) each? {WHO} to nearest? {{other}}"),
    ("nearest_distance", f"{{statistic}}? nearest? distance between each? {WHO} and nearest? {{other}}"),
    ("nearest_distance", f"{{statistic}}? {WHO} to nearest? {{other}} nearest? distance"),
    ("nearest_distance", "{statistic}? nearest distance ( of | among | between ) {cells}"),
    ("share_with_neighbour", f"fraction of {WHO} with neighbour? {{other}} neighbour? within {{radius_um}}"),
    ("share_with_neighbour", f"fraction of {WHO} that? within {{radius_um}} ( of | from ) nearest? {{other}}"),
    ("share_with_neighbour", f"fraction of {WHO} that? near {{other}} within? {{radius_um}}"),
    ("neighbour_count", f"{{mean}} number of {{other}} neighbour? within {{radius_um}} ( of | around ) each? {WHO}"),
    ("neighbour_count", f"number of {{other}} neighbour? within {{radius_um}} ( of each | around each | per ) {WHO}"),
    ("neighbour_count", f"{{mean}} number of {{other}} neighbour? ( per | around each? ) {WHO} within {{radius_um}}"),
    (
        "mixing",
        f"mixing ( of | between )? {{cells}} ( with | and | to )? {{other}} {AT} {WHERE}",
    ),
    ("mixing", f"{{cells}} to? {{other}} mixing {AT} {WHERE}"),
    (
        "feature_summary",
        f"( {{statistic}} ( of | in )? )? nuclear? {{feature}} {OF_WHOM}? {WHERE}",
    ),
    ("feature_summary", f"( {{statistic}} ( of | in )? )? {WHO} {{feature}} {WHERE}"),
    ("feature_summary", f"nuclear? {{feature}} {{statistic}} ( of | in | among ) {WHO}"),
    ("feature_summary", f"{WHO} {{feature}} {{statistic}}"),
]


class Unreadable(Exception):
    """The wording does not say exactly one spec."""


class Reader:
    def __init__(self, vocabulary: Vocabulary, synonyms: dict[str, str], cohort: Cohort | None = None) -> None:
        self.vocabulary = vocabulary
        self.tagger = Tagger(vocabulary, synonyms, cohort)

    def missing_data(self, text: str) -> str | None:
        """Why the cohort cannot answer the idea, where the glossary can tell."""
        if absent := [tag.value for tag in self.tagger.tag(text) if tag.kind == "ABSENT"]:
            return f"This cohort has no compartment or feature for {listed(absent)}."
        return None

    def read(self, text: str) -> Spec:
        tags = _joined(self.tagger.tag(text))
        if unknown := [tag.value for tag in tags if tag.kind in ("UNKNOWN", "ABSENT")]:
            raise Unreadable(
                f"These words are not accounted for: {listed(unknown)}. The classes are "
                f"{listed(self.vocabulary.populations, 20)}. Reword it, or name the words under [synonyms] or [groups]."
            )
        sentence = "".join(f"{tag.kind}@{place} " for place, tag in enumerate(tags))
        try:
            fitting = [self._spec(kind, match, tags) for kind, rule in COMPILED if (match := rule.fullmatch(sentence))]
        except ValueError as error:
            raise Unreadable(
                str(error) if type(error) is ValueError else "A number or statistic is out of range."
            ) from None
        found = {spec.canonical: spec for spec in fitting if spec}
        if len(found) != 1:
            raise Unreadable(f"{_hint(tags)} Reword it as docs/ideas.md shows, or use a more capable model.")
        return found.popitem()[1]

    def _spec(self, kind: str, match: re.Match[str], tags: list[Tag]) -> Spec | None:
        fields: dict[str, Any] = {"kind": kind}
        for group, place in match.groupdict().items():
            field = group.rpartition("_")[0].replace("adjective", "compartment")
            if place is not None and fields.setdefault(field, tags[int(place)].value) != tags[int(place)].value:
                return None
        if fields.pop("mean", "mean") != "mean":
            return None
        if kind == "nearest_distance":
            fields.setdefault("other", fields["cells"])
        return specs.parse(fields).resolve(self.vocabulary)


def _compile(pattern: str) -> re.Pattern[str]:
    parts = []
    for place, part in enumerate(pattern.split()):
        if word := re.fullmatch(r"(\w+)(\??)", part):
            part = rf"(?:{word[1]}@\d+ ){word[2]}"
        elif slot := re.fullmatch(r"\{(\w+)\}(\??)", part):
            part = rf"(?:{SLOTS[slot[1]]}@(?P<{slot[1]}_{place}>\d+) ){slot[2]}"
        parts.append(part)
    return re.compile("".join(parts))


COMPILED = [(kind, _compile(pattern)) for kind, pattern in PATTERNS]


def _joined(tags: list[Tag]) -> list[Tag]:
    """One tag for "tumor cell nuclei", for "in the stromal compartment" and for "B or T cells"."""
    of_cells = any(tag.kind in ("mixing", "density", "ratio") for tag in tags)
    of_cells &= sum(tag.kind == "PLACE_OR_CLASS" for tag in tags) == 1  # a tumor to stroma ratio is of areas
    joined: list[Tag] = []
    for tag in tags:
        kinds = [earlier.kind for earlier in joined[-2:]]
        if tag.kind == "PLACE_OR_CLASS":  # "tumor area" and "distance to the tumor" may be about the region
            tag = Tag("CLASS" if of_cells else "PLACE", tag.value)
        if tag.kind == "CLASS" and kinds == ["CLASS", "or"]:
            joined[-2:] = [Tag("CLASS", (*joined[-2].value, tag.value))]
        elif tag.kind == "CLASS":
            joined.append(Tag("CLASS", (tag.value,)))
        elif tag.kind == "REGION" and kinds[-1:] in (["in"], ["within"]):
            joined[-1] = tag
        elif tag.kind == "REGION":
            joined += [tag] if kinds == ["per_area", "of"] else [Tag("PLACE", tag.value)]
        elif (*kinds[-1:], tag.kind) not in {("CLASS", "cell"), ("CLASS", "nuclear"), ("REGION", "compartment")}:
            joined.append(tag)
    return joined


def _hint(tags: list[Tag]) -> str:
    kinds = {tag.kind for tag in tags}
    if kinds & {"near", "mixing", "neighbour", "around"} and "RADIUS" not in kinds:
        return "It gives no distance, such as within 30 µm."
    if "number" in kinds and "RADIUS" not in kinds:
        return "A raw number of cells grows with the tissue sampled: ask for a density or a fraction."
    return "Its words are known, but do not say exactly one measure."

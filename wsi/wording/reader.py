"""Reads an idea as a spec if all of its wording fits exactly one. Otherwise it says why, and gives the closest."""

import contextlib
import re
from collections.abc import Iterator
from difflib import get_close_matches
from itertools import product
from typing import Any, NamedTuple

from ...study.errors import listed
from .. import specs
from ..features import SHAPES
from ..specs import Spec
from ..vocabulary import Vocabulary
from .phrases import joined
from .rules import EVERYWHERE, RULES, SHARED_COMPARTMENT, Rule
from .tagging import Tag, Tagger

SUGGESTIONS = 3
MOST_NAMES = 5
SUGGESTED_UM = 30
NEGATIONS = {"no", "not", "non", "without", "lacking", "except", "excluding"}
CUES = (
    {word for rule in RULES for word in re.findall(r"\w+", rule.cues)}
    - EVERYWHERE
    - {"to", "with", "within", "over", "per"}
)

# How far each kind of fault puts a candidate from the idea. Only one with no fault is ever implemented.
MISSING_CUE, UNUSED_VALUE, STRAY_CUE, MADE_UP, WRONG_ORDER, DOUBT = 3, 3, 2, 2, 1.5, 0.5


class Reading(NamedTuple):
    spec: Spec | None
    reason: str = ""
    closest: tuple[Spec, ...] = ()


class Candidate(NamedTuple):
    faults: float
    cues: int
    fields: dict[str, Any]


class Reader:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary, self.tagger = vocabulary, Tagger(vocabulary)
        self.rules = [rule for rule in RULES if rule.kind in specs.kinds_for(vocabulary)]

    def tags(self, text: str) -> list[Tag]:
        return joined(self.tagger.tag(text))

    def missing_data(self, text: str) -> str | None:
        """Why the cohort cannot answer the idea, where the glossary can tell."""
        absent = [tag.value for tag in self.tags(text) if tag.kind == "ABSENT"]
        return f"This cohort has no compartment or feature for {listed(absent)}." if absent else None

    def read(self, text: str) -> Reading:
        tags = self.tags(text)
        unknown = [tag.value for tag in tags if tag.kind in ("UNKNOWN", "ABSENT", "FAMILY")]
        known = self._guessed(tags)
        candidates = [candidate for rule in self.rules for candidate in _candidates(rule, known, self.vocabulary)]
        ranked: dict[str, tuple[float, Spec]] = {}
        for candidate in sorted(candidates, key=lambda each: (each.faults > 0, each.faults - each.cues)):
            with contextlib.suppress(ValueError):
                spec = specs.parse(candidate.fields).resolve(self.vocabulary)
                ranked.setdefault(spec.canonical, (candidate.faults, spec))
            if len(ranked) == SUGGESTIONS:
                break
        exact, closest = (
            [spec for faults, spec in ranked.values() if not faults],
            tuple(spec for _, spec in ranked.values()),
        )
        if negation := NEGATIONS.intersection(word.casefold() for word in unknown):
            reason = f"{listed(sorted(negation))} is not understood, so the closest definitions may mean the opposite."
        elif unknown:
            reason = (
                f"These words are not accounted for: {listed(unknown)}. Name them under [synonyms] or [groups], or "
                "reword it."
            )
        elif len(exact) == 1 and sum(tag.kind == "NAME" for tag in tags) <= MOST_NAMES:
            return Reading(exact[0], "", closest)
        else:
            reason = "It can be read in more than one way." if exact else _hint(tags)
        return Reading(None, reason, closest)

    def _guessed(self, tags: list[Tag]) -> list[Tag]:
        """For suggestions only, a word that is not accounted for stands for the class that it most resembles."""
        known, names = [], 0
        for tag in tags:
            if tag.kind in ("UNKNOWN", "ABSENT", "FAMILY"):
                like = (
                    get_close_matches(tag.value.casefold(), self.tagger.classes, 1, 0.8) if len(tag.value) > 4 else []
                )
                tag = Tag("NAME", classes=tag.classes or tuple(self.tagger.classes[phrase] for phrase in like))
            names += tag.kind == "NAME" and bool(tag.classes or tag.place)
            known += [tag] if tag.kind != "NAME" or ((tag.classes or tag.place) and names <= MOST_NAMES) else []
        return known


def _candidates(rule: Rule, tags: list[Tag], vocabulary: Vocabulary) -> Iterator[Candidate]:
    """Every way of giving the idea's names their parts in one kind of spec."""
    kind = specs.KINDS[rule.kind]
    fields, named = kind.model_fields, [i for i, tag in enumerate(tags) if tag.classes]
    places = [i for i, tag in enumerate(tags) if tag.place][:MOST_NAMES]
    parts = {
        "cells": [*named, None],
        "other": [*named, None] if "other" in fields else [None],
        "region": [*places, None] if "region" in fields else [None],
        "compartment": [*places, None] if kind.located else [None],
    }
    for chosen in product(*parts.values()):
        given = {part: place for part, place in zip(parts, chosen, strict=True) if place is not None}
        if len(set(given.values())) == len(given):
            yield _judge(rule, tags, given, vocabulary)


def _judge(rule: Rule, tags: list[Tag], given: dict[str, int], vocabulary: Vocabulary) -> Candidate:
    kind, words = specs.KINDS[rule.kind], {tag.kind for tag in tags if tag.kind.islower()}
    fields: dict[str, Any] = {
        part: tags[i].place if part in ("region", "compartment") else tags[i].classes for part, i in given.items()
    }
    groups = [set(group.split("|")) for group in rule.cues.split()]
    faults = MISSING_CUE * sum(not group & words for group in groups)
    for field, meanings in rule.choices.items():
        meant = [value for word, value in meanings.items() if word in words]
        fields |= {field: meant[-1]} if meant else {}
        faults += DOUBT * (len(set(meant) - {"radius"}) > 1)
    faults += _take_values(rule, tags, fields, words, vocabulary) + _take_defaults(rule, tags, fields, vocabulary)
    stray = words - EVERYWHERE - set(rule.allowed.split()).union(*groups)
    stray |= words & {"index"} if not groups else set()  # a "Ki-67 index" is no mean
    faults += sum(STRAY_CUE if word in CUES else DOUBT for word in stray)

    sentence, unused = _sentence(tags, given)
    faults += UNUSED_VALUE * unused + WRONG_ORDER * (
        not re.search(rule.order, sentence) or bool(re.search(rule.never, sentence))
    )
    faults += DOUBT * _doubts(rule, tags, given, sentence) + MADE_UP * bool(kind.apart and "B" not in sentence)
    return Candidate(faults, sum(bool(group & words) for group in groups), {"kind": rule.kind, **fields})


def _take_values(rule: Rule, tags: list[Tag], fields: dict[str, Any], words: set[str], vocabulary: Vocabulary) -> float:
    """Fills in features, statistics and numbers. Returns the faults for those left over."""
    wanted = specs.KINDS[rule.kind].model_fields
    found = {
        kind: [tag.value for tag in tags if tag.kind == kind] for kind in ("FEATURE", "STATISTIC", "LENGTH", "NUMBER")
    }
    features, statistics, lengths = (list(dict.fromkeys(found[kind])) for kind in ("FEATURE", "STATISTIC", "LENGTH"))
    numbers, of_cells = found["NUMBER"], "nuclear" in words or any(tag.classes and not tag.value for tag in tags)
    if (
        "feature" in wanted
        and words & {"area", "size"}
        and of_cells
        and features in ([], ["area_um2"])
        and "area_um2" in vocabulary.features
    ):
        features = ["area_um2"]
        words -= {"area", "size"}
    if "feature" in wanted and features:
        fields["feature"] = features.pop(0)
        numbers, lengths = (
            (numbers + lengths, [])
            if fields["feature"].endswith("_um") and "radius_um" not in wanted
            else (numbers, lengths)
        )
    statistics.sort(key=lambda each: each == "mean")
    several = len(statistics) > 1
    if rule.kind == "feature_summary" and "variation" in words and statistics in ([], ["mean"]):
        statistics = ["sd"]
    if "statistic" in wanted and "statistic" not in rule.choices and statistics:
        fields["statistic"] = statistics.pop(0)
    if "radius_um" in wanted and lengths:
        fields["radius_um"] = lengths.pop(0)
    if "size" in wanted and (sizes := numbers if fields.get("graph") == "knn" else lengths):
        fields["size"] = sizes.pop(0)
    for field in ("threshold", "weak", "moderate", "strong"):
        if field in wanted and numbers:
            fields[field] = numbers.pop(0)
    return UNUSED_VALUE * len(features + lengths + numbers + [each for each in statistics if several or each != "mean"])


def _take_defaults(rule: Rule, tags: list[Tag], fields: dict[str, Any], vocabulary: Vocabulary) -> float:
    """Makes up what the idea does not give, so that there is something to suggest."""
    wanted, faults = specs.KINDS[rule.kind].model_fields, 0.0
    if rule.kind in ("nearest_distance", "ripley") or any(tag.kind == "other" for tag in tags):
        fields |= (
            {"other": fields["cells"]} if "cells" in fields and "other" in wanted and "other" not in fields else {}
        )
    guesses = {
        "cells": vocabulary.classes[:1],
        "other": [name for name in vocabulary.classes if name not in fields.get("cells", vocabulary.classes[:1])][:1],
        "radius_um": SUGGESTED_UM,
        "region": next(iter(vocabulary.compartments), None),
        "feature": next(iter(vocabulary.features), None),
    }
    for name, field in wanted.items():
        if name not in fields and (field.is_required() or name == "size"):
            fields[name], faults = guesses.get(name, SUGGESTED_UM), faults + MADE_UP
    return faults


def _sentence(tags: list[Tag], given: dict[str, int]) -> tuple[str, int]:
    """The idea in the letters of the rules, and how many of its names have no part. A repeated name keeps its part."""
    letters = {
        place: {"cells": "A", "other": "B", "region": "G", "compartment": "R"}[part] for part, place in given.items()
    }
    parts, unused = [], 0
    for place, tag in enumerate(tags):
        letter = letters.get(place)
        if not letter and (tag.classes or tag.place):
            repeated = [
                i
                for i in letters
                if tags[i].kind == tag.kind
                and (tags[i].classes if letters[i] in "AB" else tags[i].place) in (tag.classes, tag.place)
            ]
            letter = letters[repeated[0]] if repeated else "X"
            unused += not repeated
        letter = "J" if letter == "R" and tag.kind == "ADJECTIVE" else letter
        parts.append(
            letter or {"LENGTH": "D", "NUMBER": "N", "FEATURE": "F", "STATISTIC": tag.value}.get(tag.kind, tag.kind)
        )
    return " ".join(part for part in parts if part != "index") + " ", unused


def _doubts(rule: Rule, tags: list[Tag], given: dict[str, int], sentence: str) -> int:
    """Where a compartment may belong to something else, or a bare "tumor" may be the region and not its cells."""
    doubts = 0
    if (place := given.get("compartment")) is not None:
        doubts += tags[place].kind == "NAME" and not re.search(r"per_area (of )?R", sentence)
        if "B" in sentence and rule.kind in SHARED_COMPARTMENT:
            doubts += not re.search(
                r"B (\w+ )*R|^R|R that|^J (ratio|A .*(ratio|mixing))" + "|J (B|cell)" * (rule.kind == "fraction"),
                sentence,
            )
        elif "B" in sentence or rule.kind == "border_distance":
            doubts += not re.search(r"A (that )?R|J A|^R", sentence)
        doubts += "J" in sentence and "R" in sentence and "B" in sentence
    doubts += rule.kind == "band_density" and "region" in given and tags[given["region"]].kind != "NAME"
    marker = any(tag.kind == "FEATURE" and (tag.value not in SHAPES or "nuclear" in sentence) for tag in tags)
    bare = [tags[given[part]] for part in ("cells", "other") if part in given and tags[given[part]].place]
    of_cells = rule.kind in ("density", "ratio", "mixing", "colocalisation", "enrichment") or marker
    return doubts + (len(bare) > of_cells)


def _hint(tags: list[Tag]) -> str:
    kinds = {tag.kind for tag in tags}
    if kinds & {"near", "mixing", "neighbour", "around"} and "LENGTH" not in kinds:
        return "It gives no distance, such as within 30 µm."
    if "number" in kinds and not kinds & {"LENGTH", "per_area", "per"}:
        return "A raw number of cells grows with the tissue sampled: ask for a density or a fraction."
    return "Its words are known, but do not say exactly one measure."

"""Perturbations' labels as files spell them, and their canonical names: sorted targets joined by "+"."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Self

from ..study.errors import InputError, closest, listed
from ..study.screen import Data

CONTROL = "control"
USUAL_CONTROL = re.compile(
    r"(?i)(?:sg)?(control|ctrl|ntc?|non?[-_ ]?target(?:ing)?|neg(?:ative)?[-_ ]?(?:ctrl|control)|safe[-_ ]?targeting"
    r"|scrambled?|vehicle|dmso|pbs|mock|untreated|unstimulated|unperturbed)(?:[-_ ]?(?:s?g)?\d+)?"
)
UNASSIGNED = {"", "*", "na", "n/a", "nan", "none", "unassigned", "unknown", "doublet", "multiplet"}
GUIDE = re.compile(r"(?:sg)?(.+?)(?:[-_.]?(?:sg|g|guide)[-_]?\d+|[-_.]\d{1,2}|_p[A-Z]{2}\d+)")
MOST_GUIDES = 12  # of one target
DOUBTFUL_SEPARATORS = ("|", ";", ",", "/", "_")


def parts(name: str) -> list[str]:
    """The targets of a canonical name."""
    return [] if name == CONTROL else name.split("+")


def has_control(labels: Iterable[str], data: Data) -> bool:
    pieces = (piece for label in labels for piece in (label, re.split(r"[+_]", label)[0]))
    return any(piece in data.control if data.control else USUAL_CONTROL.fullmatch(piece) for piece in pieces)


@dataclass(frozen=True)
class Naming:
    controls: frozenset[str]
    separators: tuple[str, ...]
    guides: bool = False
    whole: frozenset[str] = frozenset()  # genes that only look like guides, as NKX2-5 does

    @classmethod
    def infer(cls, labels: Collection[str], features: Collection[str], data: Data, where: str) -> Self:
        """A mark other than + joins targets only if what it joins is also known alone, or is measured."""
        labels = [label for label in labels if label.casefold() not in UNASSIGNED]
        given = ("+", "__") if data.separator is None else tuple(filter(None, [data.separator]))
        naming = cls(frozenset(data.control), given)
        for mark in DOUBTFUL_SEPARATORS if data.separator is None else ():
            if _joins(mark, naming._targets(labels), features):
                naming = replace(naming, separators=(*naming.separators, mark))
        naming = replace(naming, controls=_controls(labels, naming, data, where))
        targets = naming._targets(labels) - naming.controls
        if not (_are_guides(targets, features) if data.guides is None else data.guides):
            return naming
        genes = {*features, *(match[1] for match in map(GUIDE.fullmatch, targets) if match)}
        return replace(naming, guides=True, whole=frozenset(filter(GUIDE.fullmatch, genes)))

    def canonical(self, label: str) -> str | None:
        """None for a cell that has no perturbation assigned."""
        if (label := label.strip()) in self.controls:
            return CONTROL
        if label.casefold() in UNASSIGNED:
            return None
        targets = [self._target(piece) for piece in self._pieces(label) if piece not in self.controls]
        # These two would read as a combination, and as the control.
        names = {f"{each} (treated)" if each == CONTROL else each.replace("+", "plus") for each in targets}
        return "+".join(sorted(names)) or CONTROL

    def _target(self, piece: str) -> str:
        return match[1] if self.guides and piece not in self.whole and (match := GUIDE.fullmatch(piece)) else piece

    def _pieces(self, label: str) -> list[str]:
        """A mark in brackets or at either end, as in (+)-JQ1 and Ca2+, is part of a name."""
        marks = "|".join(map(re.escape, self.separators))
        pieces = re.split(rf"(?<=.)(?:{marks})(?=.)(?![^(]*\))", label) if marks else [label]
        return [piece.strip() for piece in pieces if piece.strip()]

    def _targets(self, labels: Iterable[str]) -> set[str]:
        return {piece for label in labels for piece in self._pieces(label)}


def _joins(mark: str, labels: set[str], features: Collection[str]) -> bool:
    def is_known(piece: str) -> bool:
        return piece in labels or piece in features or bool(USUAL_CONTROL.fullmatch(piece))

    def is_target(piece: str) -> bool:
        """One that occurs in combinations alone is still no number, guide or common suffix."""
        rare = repeats[piece] <= max(2, len(joined) / 4)
        return is_known(piece) or (rare and bool(re.match(r"(?!s?g\d|p[A-Z])[^\W\d]", piece)))

    whole = {label for label in labels if label in features or USUAL_CONTROL.fullmatch(label)}
    joined = [[piece.strip() for piece in label.split(mark)] for label in labels - whole if mark in label]
    repeats = Counter(piece for each in joined for piece in each)
    plausible = sum(any(map(is_known, each)) and all(map(is_target, each)) for each in joined)
    return plausible > len(joined) / 3 and sum(map(is_known, repeats)) >= len(repeats) / 4


def _controls(labels: list[str], naming: Naming, data: Data, where: str) -> frozenset[str]:
    pieces = naming._targets(labels) | set(labels)
    for name in data.control:
        if name not in pieces:
            raise InputError(f'{where} has no "{name}". {closest(name, pieces)} Set data.control in design.toml.')
    if data.control:
        return frozenset(data.control)
    kinds = {piece: match[1].casefold() for piece in pieces if (match := USUAL_CONTROL.fullmatch(piece))}
    alone = sorted(label for label in labels if kinds.keys() >= set(naming._pieces(label)) or label in kinds)
    if not alone:
        raise InputError(f"{where} has no known control among {listed(labels)}. Set data.control in design.toml.")
    if len({kinds.get(label) or kinds[naming._pieces(label)[0]] for label in alone}) > 1:
        raise InputError(
            f"{where} has several kinds of control: {listed(alone)}. "
            "Set data.control in design.toml to the one, or the list, that is meant."
        )
    return frozenset(kinds)


def _are_guides(targets: set[str], features: Collection[str]) -> bool:
    """NKX2-5 is a gene if it is measured. And bare numbers, as in IL-2 and IL-6, count guides only from 0 or 1."""
    matches = [match for target in targets if target not in features and (match := GUIDE.fullmatch(target))]
    guides = Counter(match[1] for match in matches)
    counted = {match[1] for match in matches if not re.fullmatch(r"[-_.](?!0?[01]$)\d+", match[0][match.end(1) :])}
    repeated = len(guides) > 1 and 1 < max(guides.values()) <= MOST_GUIDES
    return repeated and guides.total() >= 0.8 * len(targets) and 2 * len(counted) > len(guides)

"""Accounts for every word of a person's idea, with the glossary and the cohort's own names."""

import functools
import re
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from ..study.errors import InputError
from ..study.settings import Cohort
from ..wsi.vocabulary import Vocabulary, spelled

GLOSSARY: dict[str, Any] = tomllib.loads((Path(__file__).parent / "glossary.toml").read_text(encoding="utf-8"))
LONGEST_PHRASE = 8
UM_PER_UNIT = {
    "um": 1,
    "micron": 1,
    "micrometer": 1,
    "micrometre": 1,
    "mm": 1000,
    "millimeter": 1000,
    "millimetre": 1000,
}
TOKEN = re.compile(r"\d+(?:\.\d+)?(?![\d.]*[^\W\dµμum_])|[^\W_]+|(?<=\d)-(?=\s|$)|[^\w\s\-–—'’\"“”*]")


class Tag(NamedTuple):
    """`kind` is a word of the glossary or, in capitals, a value: CLASS, REGION, ADJECTIVE, FEATURE, STATISTIC, RADIUS.

    A word that cannot be accounted for is UNKNOWN, and a compartment or feature that the cohort lacks is ABSENT.
    """

    kind: str
    value: Any = None


def tokens(text: str) -> list[str]:
    return TOKEN.findall(text.replace("²", "2").replace("^2", "2").replace("−", "-"))


def key(words: Iterable[str]) -> str:
    """A phrase as it is looked up."""
    folded = (word.casefold().replace("μ", "u") for word in words)
    return "".join(word[:-1] if len(word) > 2 and re.search(r"[^su]s$", word) else word for word in folded)


@functools.cache
def _key(phrase: str) -> str:
    return key(tokens(phrase))


class Tagger:
    def __init__(self, vocabulary: Vocabulary, synonyms: dict[str, str], cohort: Cohort | None = None) -> None:
        self.words = {_key(phrase): word for word, phrases in GLOSSARY["words"].items() for phrase in (word, *phrases)}
        self.words |= {_key(phrase): "" for phrase in GLOSSARY["filler"]["words"]}
        self.statistics = _inverse(GLOSSARY["statistics"])
        self.classes = _lexicon(vocabulary.populations, GLOSSARY["classes"])
        self.regions = _lexicon(vocabulary.compartments, GLOSSARY["compartments"])
        self.features = _inverse(GLOSSARY["features"]) | {_key(name): name for name in vocabulary.features}
        self.available_features = vocabulary.features
        self.any_region = {_key(phrase) for phrases in GLOSSARY["compartments"] for phrase in phrases}
        if cohort and cohort.tumour_class:
            self.classes |= dict.fromkeys(map(_key, GLOSSARY["classes"][0]), cohort.tumour_class)
        if cohort and cohort.tumour_compartment:
            self.regions |= dict.fromkeys(map(_key, GLOSSARY["compartments"][0]), cohort.tumour_compartment)
        for phrase, name in synonyms.items():
            self._learn(phrase, name, vocabulary)
        self.adjectives = {phrase: self.regions.get(name) for phrase, name in _inverse(GLOSSARY["adjectives"]).items()}

    def tag(self, text: str) -> list[Tag]:
        words, tags = tokens(text), list[Tag]()
        while words:
            for size in range(min(LONGEST_PHRASE, len(words)), 0, -1):
                if tag := self._phrase(words[:size], key(words[size : size + 1]), tags[-1].kind if tags else ""):
                    break
            else:
                tag, size = Tag("UNKNOWN", words[0]), 1
            tags += [tag] if tag.kind else []
            words = words[size:]
        return tags

    def _phrase(self, words: list[str], following: str, previous: str) -> Tag | None:
        """The word tumor is a class in "tumor cells" and a place in "in the tumor". Bare, it may be either."""
        phrase, after = key(words), self.words.get(following)
        before_noun = after in ("cell", "nuclear")
        if len(words) == 2 and re.fullmatch(r"[\d.]+", words[0]) and key(words[1:]) in UM_PER_UNIT:
            return Tag("RADIUS", float(words[0]) * UM_PER_UNIT[key(words[1:])])
        is_place = phrase in self.regions or phrase in self.any_region
        if is_place and not before_noun and (previous in ("in", "within") or after == "compartment"):
            return Tag("REGION", self.regions[phrase]) if phrase in self.regions else Tag("ABSENT", " ".join(words))
        if phrase in self.adjectives and not before_noun:
            return Tag("ADJECTIVE", name) if (name := self.adjectives[phrase]) else Tag("ABSENT", " ".join(words))
        if name := self.classes.get(phrase):
            ordinary = phrase in self.words  # a class called "Other" or "A" must be written so, as a class
            if not ordinary or (before_noun and not name.islower() and "".join(words) == name):
                return Tag("PLACE_OR_CLASS" if is_place and not before_noun else "CLASS", name)
        if phrase in self.regions:
            return Tag("REGION", self.regions[phrase])
        if name := self.features.get(phrase):
            return Tag("FEATURE", name) if name in self.available_features else Tag("ABSENT", " ".join(words))
        if phrase in self.statistics:
            return Tag("STATISTIC", self.statistics[phrase])
        return Tag(self.words[phrase]) if phrase in self.words else None

    def _learn(self, phrase: str, name: str, vocabulary: Vocabulary) -> None:
        lexicons = (
            (self.classes, vocabulary.populations),
            (self.regions, vocabulary.compartments),
            (self.features, vocabulary.features),
        )
        try:
            name = spelled(name, [known for _, names in lexicons for known in names], "class, compartment or feature")
        except ValueError as error:
            raise InputError(f"{error} Correct [synonyms] in study.toml.") from None
        for lexicon, names in lexicons:
            lexicon |= {_name_key(phrase): known for known in names if known.casefold() == name.casefold()}


def _inverse(synonyms: dict[str, list[str]]) -> dict[str, str]:
    return {_key(phrase): name for name, phrases in synonyms.items() for phrase in phrases}


def _name_key(name: str) -> str:
    """Without what a tool adds to every name: "nuclei_tumor" and "Tumor cells" are both "tumor"."""
    return _key(re.sub(r"(?i)^nuclei[ _]|[ _]cells?$|(?<=[A-Z\d])cells?$", "", name))


def _lexicon(names: list[str], synonyms: list[list[str]]) -> dict[str, str]:
    """A phrase that could mean two of the names means neither, unless it is exactly one's own."""
    own: dict[str, set[str]] = {}
    for name in names:
        own.setdefault(_name_key(name), set()).add(name)
    borrowed: dict[str, set[str]] = {}
    for phrases in synonyms:
        meant = {name for phrase in phrases for name in own.get(_key(phrase), ())}
        for phrase in phrases:
            borrowed.setdefault(_key(phrase), set()).update(meant)
    return {phrase: next(iter(meant)) for phrase, meant in (borrowed | own).items() if len(meant) == 1}

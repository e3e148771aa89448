"""Accounts for every word of an idea, with the glossary and the cohort's own names."""

import functools
import re
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from ..vocabulary import Vocabulary, setting

GLOSSARY: dict[str, Any] = tomllib.loads(Path(__file__).with_name("glossary.toml").read_text(encoding="utf-8"))
LONGEST_PHRASE = 8
UM_PER_UNIT = dict.fromkeys(["um", "micron", "micrometer", "micrometre"], 1) | dict.fromkeys(
    ["mm", "millimeter", "millimetre"], 1000
)
NUMBER = r"(?:\d+(?:\.\d+)?|(?<![\w.])\.\d+)"
# A minus is kept only where it marks cells as negative, or a number.
TOKEN = re.compile(rf"{NUMBER}(?=[µμum]|\W|$)|[^\W_]+|(?<=\d)-(?=\s|$)|(?<![\w/])-(?=\.?\d)|[^\w\s\-–—'’\"“”*]")


class Tag(NamedTuple):
    """`kind` is a word of the glossary or, in capitals, something with a value.

    NAME has `classes`, a `place`, or both, as "tumor" alone has. A word that cannot be accounted for is UNKNOWN, and a
    compartment or feature that the cohort lacks is ABSENT; either may have `classes` that it could have meant.
    """

    kind: str
    value: Any = None
    classes: tuple[str, ...] = ()
    place: str | None = None


def tokens(text: str) -> list[str]:
    text = re.sub(r"(?<=\w) +\+ +", " plus ", text)  # only so does it join: "CD8+ B cells" are one kind of cell
    return TOKEN.findall(re.sub("[−–]", "-", text.replace("²", "2").replace("^2", "2")))


def key(words: Iterable[str]) -> str:
    """A phrase as it is looked up."""
    folded = (word.casefold().replace("μ", "u") for word in words)
    return "".join(
        word[:-1] if len(word) > 2 and re.search(r"[^su]s$", word) else word for word in folded if word != "s"
    )


@functools.cache
def _key(phrase: str) -> str:
    return key(tokens(phrase))


class Tagger:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self.words = {_key(phrase): word for word, phrases in GLOSSARY["words"].items() for phrase in (word, *phrases)}
        self.words |= {_key(phrase): "" for phrase in GLOSSARY["filler"]["words"]}
        self.shorthand = {_key(phrase): meaning for phrase, meaning in GLOSSARY["shorthand"].items()}
        self.statistics = _inverse(GLOSSARY["statistics"])
        self.classes = _lexicon(vocabulary.populations, GLOSSARY["classes"], vocabulary.tumour_class)
        self.places = _lexicon(vocabulary.compartments, GLOSSARY["compartments"], vocabulary.tumour_compartment)
        self.own_features = {_key(name): name for name in vocabulary.features}
        self.features = _inverse(GLOSSARY["features"]) | self.own_features
        self.any_place = {_key(phrase) for phrases in GLOSSARY["compartments"] for phrase in phrases}
        for phrase, name in vocabulary.synonyms.items():
            self._learn(phrase, name, vocabulary)
        self.adjectives = {phrase: self.places.get(name) for phrase, name in _inverse(GLOSSARY["adjectives"]).items()}
        self.families = {
            _key(word): tuple(dict.fromkeys(filter(None, map(self.class_called, members))))
            for word, members in GLOSSARY["families"].items()
        }

    def class_called(self, phrase: str) -> str | None:
        return self.classes.get(_key(phrase))

    def place_called(self, phrase: str) -> str | None:
        return self.places.get(_key(phrase))

    def tag(self, text: str) -> list[Tag]:
        words, tags = tokens(text), list[Tag]()
        while words:
            for size in range(min(LONGEST_PHRASE, len(words)), 0, -1):
                if (phrase := key(words[:size])) in self.shorthand and phrase not in self.classes:
                    words[:size], tag, size = tokens(self.shorthand[phrase]), Tag(""), 0
                    break
                if tag := self._phrase(words[:size], self.words.get(key(words[size : size + 1]) or ".")):
                    break
            else:
                tag, size = Tag("UNKNOWN", words[0]), 1
            tags += [tag] if tag.kind else []
            words = words[size:]
        return tags

    def _phrase(self, words: list[str], following: str | None) -> Tag | None:
        phrase, text, before_noun = key(words), " ".join(words), following in ("cell", "nuclear")
        if re.fullmatch(NUMBER, words[0]) and phrase not in self.classes:
            unit = key(words[1:])
            if unit in UM_PER_UNIT:
                return Tag("LENGTH", round(float(words[0]) * UM_PER_UNIT[unit], 9))
            if unit in ("", "um2", "squaremicron", "squm"):
                return Tag("NUMBER", float(words[0]))
            return Tag("UNKNOWN", text) if unit in ("%", "percent") else None
        if phrase in self.adjectives and not (before_noun and phrase in self.classes):
            return Tag("ADJECTIVE", place=place) if (place := self.adjectives[phrase]) else Tag("ABSENT", text)
        if phrase in self.own_features and not (before_noun and phrase in self.classes):
            return Tag("FEATURE", self.own_features[phrase])
        name = self.classes.get(phrase)
        if name and phrase in self.words and not (before_noun and not name.islower() and "".join(words) == name):
            name = None  # a class called "Other" or "A" must be written so, and as cells
        could_be_place = not (name and before_noun) and (phrase in self.places or phrase in self.any_place)
        if name or could_be_place:
            return Tag(
                "NAME",
                text if could_be_place else None,
                (name,) if name else (),
                self.places.get(phrase) if could_be_place else None,
            )
        if name := self.features.get(phrase):
            return Tag("FEATURE", name) if name in self.own_features.values() else Tag("ABSENT", text)
        if phrase in self.statistics:
            return Tag("STATISTIC", self.statistics[phrase])
        if phrase in self.words:
            return Tag(self.words[phrase])
        return Tag("FAMILY", text, self.families[phrase]) if phrase in self.families else None

    def _learn(self, phrase: str, name: str, vocabulary: Vocabulary) -> None:
        lexicons = (
            (self.classes, vocabulary.populations),
            (self.places, vocabulary.compartments),
            (self.features, vocabulary.features),
        )
        every = [known for _, names in lexicons for known in names]
        name = setting(name, every, "class, compartment or feature", "[synonyms]")
        for lexicon, names in lexicons:
            lexicon |= {_name_key(phrase): known for known in names if known.casefold() == name.casefold()}


def _inverse(synonyms: dict[str, list[str]]) -> dict[str, str]:
    return {_key(phrase): name for name, phrases in synonyms.items() for phrase in phrases}


def _name_key(name: str) -> str:
    """Without what a tool adds to every name: "nuclei_tumor" and "Tumor cells" are both "tumor"."""
    return _key(re.sub(r"(?i)^nuclei[ _]|[ _]cells?$|(?<=[A-Z\d])cells?$", "", name))


def _lexicon(names: list[str], synonyms: list[list[str]], tumour: str | None) -> dict[str, str]:
    """A phrase that could mean two of the names means neither, unless it is exactly one's own."""
    own: dict[str, set[str]] = {}
    for name in names:
        own.setdefault(_name_key(name), set()).add(name)
    borrowed: dict[str, set[str]] = {}
    for phrases in synonyms:
        meant = {name for phrase in phrases for name in own.get(_key(phrase), ())} - {tumour}
        for phrase in phrases:
            borrowed.setdefault(_key(phrase), set()).update(meant)
    declared = {_key(phrase): {tumour} for phrase in synonyms[0]} if tumour else {}
    return {phrase: next(iter(meant)) for phrase, meant in (borrowed | own | declared).items() if len(meant) == 1}

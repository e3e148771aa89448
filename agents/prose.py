"""What agents may write freely, and the checks on what they cite."""

import re
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

from pydantic import Field

from ..retrieval import Passage
from ..study.debate import Source
from .spec_replies import one_of

LABELS = re.compile(r"[\[(]((?:S\d{1,2}\b[,; ]*(?:and )?)+)[\])]")
WORKS = re.compile(
    r"[A-Z][\w'-]+(?= et al)|(?<=\()[A-Z][\w'-]+(?=(?: (?:and|&) [A-Z][\w'-]+)?, (?:19|20)\d\d\))"
    r"|10\.\d{4,9}/[^\s,;)\]]*\w|(?<=PMID)[: ]*\d+"
)
SOURCES = {True: (12, 1500), False: (4, 420)}  # how many passages, of how many characters, for a capable model or not


def prose(capable: bool, opening: str) -> Any:
    """A small model only finishes a short sentence. It would make up any figure, so it can write none."""
    sentence = rf"^{opening}(,? [A-Za-z][A-Za-z0-9'_-]*){{2,24}}\.$"
    return Annotated[str, Field(min_length=1) if capable else Field(pattern=sentence)]


def labelled(passages: Sequence[Passage], *, capable: bool) -> list[Source]:
    most, length = SOURCES[capable]
    return [
        Source(label=f"S{number}", reference=each.reference, text=" ".join(each.text.split())[:length], id=each.id)
        for number, each in enumerate(passages[:most], 1)
    ]


def citing(sources: Sequence[Source], capable: bool) -> dict[str, Any]:
    """A reply's field of citations, if there is anything to cite."""
    labels = one_of(source.label for source in sources) if sources else None
    return {"citations": (Annotated[list[labels], Field(max_length=None if capable else 2)], ...)} if sources else {}


def cited_in(texts: Iterable[str], sources: Sequence[Source], told: str = "") -> list[str]:
    """The labels that prose cites. Raises ValueError if it cites a work that is in neither `sources` nor `told`."""
    text, known = " ".join(texts), " ".join([told, *(f"{source.reference} {source.text}" for source in sources)])
    labels = [label for group in LABELS.findall(text) for label in re.findall(r"S\d+", group)]
    unknown = [label for label in labels if label not in {source.label for source in sources}]
    works = (work.strip(": ") for work in WORKS.findall(text))
    if unknown := unknown + [work for work in works if not re.search(rf"(?i)(?<!\w){re.escape(work)}(?!\w)", known)]:
        raise ValueError(f'It cites "{unknown[0]}", which is not among the retrieved passages. Cite only those.')
    return labels

"""The search in passes: breadth-first across papers and depth-first into one, in turn, until nothing new appears."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import chain, zip_longest
from typing import Literal, NamedTuple

from .records import Passage
from .words import keywords

NEW_WORDS = 3
PER_PAPER = {"breadth": 1, "depth": 3}


class Step(NamedTuple):
    """Where a query stands in an exploration."""

    number: int
    kind: Literal["breadth", "depth"]
    asked: str
    follows: str | None = None


@dataclass
class Lead:
    """One of the caller's queries, and what came of it. A later pass counts for less, so that it cannot stray far."""

    query: str
    passages: dict[str, Passage] = field(default_factory=dict)
    votes: dict[str, float] = field(default_factory=dict)
    followed: set[str] = field(default_factory=set)

    def best(self) -> list[Passage]:
        return sorted(self.passages.values(), key=lambda passage: -self.votes[passage.id])

    def widened(self, number: int) -> tuple[str, Step]:
        """Adds the words that the most papers found so far have in common."""
        words: dict[str, dict[str, None]] = {}
        for passage in self.best():
            words.setdefault(passage.document, {}).update(dict.fromkeys(keywords(passage.text)))
        own = set(keywords(self.query))
        shared = Counter(word for each in words.values() for word in each if word not in own and len(word) > 3)
        added = [word for word, papers in shared.most_common(NEW_WORDS) if papers > 1]
        return " ".join([self.query, *added]), Step(number, "breadth", self.query)

    def deepened(self, number: int) -> tuple[str, Step] | None:
        """Adds the title of the best paper that has not been followed yet."""
        if not (best := next((each for each in self.best() if each.document not in self.followed), None)):
            return None
        self.followed.add(best.document)
        return f"{self.query} {best.title}", Step(number, "depth", self.query, best.id)

    def take(self, found: Sequence[Passage], number: int) -> None:
        for rank, passage in enumerate(found, 1):
            self.passages.setdefault(passage.id, passage)
            self.votes[passage.id] = self.votes.get(passage.id, 0) + 1 / (number * rank)


def explore(
    queries: Sequence[str], find: Callable[[str, Step], list[Passage]], most_passes: int
) -> tuple[list[Passage], bool]:
    """What each query led to, in turn so that none is crowded out, and whether the last pass found nothing new."""
    leads = [Lead(query) for query in dict.fromkeys(queries)]
    seen: set[str] = set()
    exhausted = False
    for number in range(1, most_passes + 1):
        for lead in leads:
            if planned := lead.widened(number) if number % 2 else lead.deepened(number):
                lead.take(find(*planned), number)
        found = {name for lead in leads for name in lead.passages}
        if exhausted := found == seen:
            break
        seen = found
    return [each for each in chain.from_iterable(zip_longest(*(lead.best() for lead in leads))) if each], exhausted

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
INHERITED = 0.9  # of a followed passage's worth, for the best that it leads to


class Step(NamedTuple):
    """Where a query stands in an exploration."""

    number: int
    kind: Literal["breadth", "depth"]
    asked: str
    follows: str | None = None


@dataclass
class Lead:
    """One of the caller's queries, and what came of it. A passage is worth less the further it is from that query."""

    query: str
    find: Callable[[str, Step], list[Passage]]
    passages: dict[str, Passage] = field(default_factory=dict)
    worth: dict[str, float] = field(default_factory=dict)
    followed: set[str] = field(default_factory=set)

    def best(self) -> list[Passage]:
        return sorted(self.passages.values(), key=lambda passage: -self.worth[passage.id])

    def widen(self, number: int) -> None:
        """Adds the words that the titles found so far have in common."""
        titles, own = dict.fromkeys(passage.title for passage in self.best()), keywords(self.query)
        shared = Counter(word for title in titles for word in keywords(title) if word not in own)
        added = [word for word, count in shared.most_common(NEW_WORDS) if count > 1]
        self._take(" ".join([self.query, *added]), Step(number, "breadth", self.query), 1 / number)

    def deepen(self, number: int) -> None:
        """Adds the title of the best paper that has not been followed yet."""
        if best := next((each for each in self.best() if each.document not in self.followed), None):
            self.followed.add(best.document)
            step = Step(number, "depth", self.query, best.id)
            self._take(f"{self.query} {best.title}", step, INHERITED * self.worth[best.id])

    def _take(self, query: str, step: Step, worth: float) -> None:
        for rank, passage in enumerate(self.find(query, step), 1):
            self.passages.setdefault(passage.id, passage)
            self.worth[passage.id] = max(self.worth.get(passage.id, 0), worth / rank)


def explore(
    queries: Sequence[str], find: Callable[[str, Step], list[Passage]], most_passes: int
) -> tuple[list[Passage], bool]:
    """What each query led to, in turn so that none is crowded out, and whether the last pass found nothing new."""
    leads = [Lead(query, find) for query in dict.fromkeys(queries)]
    seen: set[str] = set()
    exhausted = False
    for number in range(1, most_passes + 1):
        for lead in leads:
            (lead.widen if number % 2 else lead.deepen)(number)
        found = {name for lead in leads for name in lead.passages}
        if exhausted := found == seen:
            break
        seen = found
    return [each for each in chain.from_iterable(zip_longest(*(lead.best() for lead in leads))) if each], exhausted

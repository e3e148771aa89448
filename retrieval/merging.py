"""How the records of one paper, from several files and services, become one."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from .records import IDENTIFIERS, Paper, Passage, Work

FUSION = 10  # a paper at this rank in two lists is about as good as the first of one


def same_papers(works: Sequence[Work]) -> list[list[int]]:
    """The places of each paper's records, in order. A record with a DOI and a PMID joins those with either alone."""
    from networkx.utils import UnionFind

    papers, groups = UnionFind(), dict[object, list[int]]()
    for place, work in enumerate(works):
        papers.union(place, *work.identities)
    for place in range(len(works)):
        groups.setdefault(papers[place], []).append(place)
    return list(groups.values())


def merged(records: Sequence[Paper]) -> Paper:
    """Each field from the first record that has it, under an id made of the most widely known identifier."""
    fields = {name: next(filter(None, (getattr(each, name) for each in records)), None) for name in Paper.model_fields}
    fields["source"] = ", ".join(dict.fromkeys(each.source for each in records))
    fields["document"] = next((f"{kind}:{fields[kind]}" for kind in IDENTIFIERS if fields[kind]), fields["document"])
    return records[0].model_copy(update={name: value for name, value in fields.items() if value})


def spread(passages: Iterable[Passage], per_paper: int) -> Iterator[Passage]:
    """Leaves out a text that came before, and a paper's passages after its first few."""
    shown, texts = Counter[str](), set()
    for passage in passages:
        if (passage.title, passage.text) not in texts and all(shown[each] < per_paper for each in passage.identities):
            shown.update(passage.identities)
            texts.add((passage.title, passage.text))
            yield passage


def fused(lists: Sequence[Sequence[Work]]) -> list[tuple[list[Passage], Paper | None]]:
    """For each paper, best first by reciprocal rank, its passages in the library and its merged online record."""
    works = [work for each in lists for work in each]
    places = [(number, rank) for number, each in enumerate(lists) for rank in range(len(each))]

    def score(group: list[int]) -> float:
        best_ranks = dict(places[place] for place in reversed(group))
        return sum(1 / (FUSION + rank) for rank in best_ranks.values())

    found = []
    for group in sorted(same_papers(works), key=score, reverse=True):
        records = [works[place] for place in group]
        papers = [each for each in records if isinstance(each, Paper)]
        found.append(([each for each in records if isinstance(each, Passage)], merged(papers) if papers else None))
    return found

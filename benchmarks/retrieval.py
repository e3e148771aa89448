"""Retrieval on SciFact: nDCG@10, a warm query's time, the threshold of relevance, and with --peer Qdrant's own hybrid.

    python benchmarks/retrieval.py SCIFACT_FOLDER LIBRARY [--peer]

The folder holds corpus.jsonl.gz, queries.jsonl and qrels_train.tsv. Embedding takes minutes, once: LIBRARY is kept.
Settings were chosen on the tuning half alone. Claims about one paper come in groups, so the halves go by paper.
"""

import argparse
import csv
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from cellwright.retrieval import Library, embedding, open_search, store
from cellwright.retrieval.corpus import read_queries
from cellwright.retrieval.dense import unpacked
from cellwright.study.literature import Literature

DISCOUNTS = 1 / np.log2(np.arange(2, 12))
# Model-written claims and titles from outside the life sciences. On the left, the tuning half.
OFF_TOPIC = """
Higher interest rates lower the price of houses. | Tariffs on steel raised the cost of building ships.
The Roman Republic fell after decades of civil war. | Printing spread quickly through the cities of the Rhine.
Massive stars end their lives as supernovae. | Dark matter explains the rotation curves of galaxies.
Every bounded monotone sequence converges. | Prime numbers grow rarer as they grow larger.
Garbage collection pauses increase the latency of web servers. | Compilers remove redundant loads from inner loops.
Subduction causes deep earthquakes beneath island arcs. | Glaciers carve valleys with steep walls and flat floors.
Suspension bridges oscillate in strong crosswinds. | Corrosion of steel bars weakens reinforced concrete.
Proportional representation leads to coalition governments. | Turnout is lower in local elections than in national ones.
Vowel shifts separate the dialects of English. | Baroque fugues develop one theme in several voices.
Lithium batteries lose capacity in cold weather. | Solar panels yield less power when they are dusty.
Congestion charges reduce traffic in city centres. | Container ports handle most of the world's trade.
A contract needs an offer, acceptance and consideration. | Teams that press high win the ball near the goal.
Density of shops near railway stations | Distance from volcanoes to the plate boundary
Clustering of galaxies in the early universe | Ratio of imports to exports
Variation in the size of sand grains | Share of voters within reach of a polling station
Shape of river deltas | Spatial distribution of rainfall in mountains
Number of bugs per line of code | Orientation of medieval churches
Thickness of Arctic sea ice | Mixing of warm and cold ocean currents
Entropy of black holes | Proximity of schools to motorways
Roughness of machined metal surfaces | Diversity of pottery styles in Bronze Age graves
"""

Finder = Callable[[str], list[str]]


def tuning_half(relevant: dict[str, set[str]]) -> np.ndarray:
    return np.array([min(map(int, papers)) % 2 == 0 for papers in relevant.values()])


def report(name: str, find: Finder, queries: dict[str, str], relevant: dict[str, set[str]]) -> None:
    find("warm")
    gains, seconds = [], []
    for query, papers in relevant.items():
        start = time.perf_counter()
        found = find(queries[query])[:10]
        seconds.append(time.perf_counter() - start)
        gains.append(DISCOUNTS[: len(found)] @ [each in papers for each in found] / DISCOUNTS[: len(papers)].sum())
    tuning = tuning_half(relevant)
    median, slow = 1000 * np.quantile(seconds, [0.5, 0.95])
    print(f"{name}: {median:.0f} ms a query, and {slow:.0f} ms at the 95th centile")
    for half, scores in {"tuning": np.array(gains)[tuning], "held out": np.array(gains)[~tuning]}.items():
        error = scores.std(ddof=1) / np.sqrt(len(scores))
        print(f"  {half}, {len(scores)} queries: nDCG@10 {scores.mean():.3f} (standard error {error:.3f})")


def relevance(folder: Path, queries: dict[str, str], relevant: dict[str, set[str]]) -> None:
    """The least cosine, in steps of 0.005, that no off-topic query of the tuning half reaches, and who passes it."""
    with store.opened(folder) as held:
        model, rows = held.about().model, held.candidates([], list(held.keys()))
        papers = np.array([held.passage(row.passage).document for row in rows])
    vectors = unpacked([row.vector for row in rows])
    claims = embedding.embed(model, [queries[query] for query in relevant], "query") @ vectors.T
    off_topic = OFF_TOPIC.strip().replace(" | ", "\n").splitlines()
    strangers = (embedding.embed(model, off_topic, "query") @ vectors.T).max(axis=1)
    least, random, names = np.ceil(200 * strangers[::2].max()) / 200, np.random.default_rng(0), np.unique(papers)
    drawn = (set(random.choice(names, 20, replace=False)) - own for own in relevant.values())
    others = np.array([row[np.isin(papers, list(some))].max() for row, some in zip(claims, drawn, strict=True)])
    print(f"Least cosine: {least:.3f}. Queries that get a relevant passage:")
    tuning = tuning_half(relevant)
    for half, own, off in [("tuning", tuning, strangers[::2]), ("held out", ~tuning, strangers[1::2])]:
        kinds = {"claims": claims[own].max(axis=1), "off-topic": off, "claims among 20 other papers": others[own]}
        print(f"  {half}:", ", ".join(f"{sum(best >= least)} of {len(best)} {kind}" for kind, best in kinds.items()))


def qdrant_hybrid(folder: Path) -> Finder:
    """Embedded Qdrant as its manual has it: cosine and sparse IDF vectors, fused by rank. Same passages and model."""
    from qdrant_client import QdrantClient, models
    from sklearn.feature_extraction.text import CountVectorizer

    with store.opened(folder) as held:
        model, rows = held.about().model, held.candidates([], list(held.keys()))
        passages = [held.passage(row.passage) for row in rows]
    vectors, counter = unpacked([row.vector for row in rows]), CountVectorizer(stop_words="english")

    def sparse(row) -> models.SparseVector:  # noqa: ANN001
        return models.SparseVector(indices=row.indices.tolist(), values=(2.2 * row.data / (row.data + 1.2)).tolist())

    client = QdrantClient(":memory:")
    client.create_collection(
        "peer",
        {"dense": models.VectorParams(size=vectors.shape[1], distance=models.Distance.COSINE)},
        {"words": models.SparseVectorParams(modifier=models.Modifier.IDF)},
    )
    counts = counter.fit_transform(f"{each.title} {each.text}" for each in passages)
    both = [{"dense": vector.tolist(), "words": sparse(row)} for vector, row in zip(vectors, counts, strict=True)]
    client.upload_collection("peer", both, ids=range(len(both)))

    def find(query: str) -> list[str]:
        asked = {
            "dense": embedding.embed(model, [query], "query")[0].tolist(),
            "words": sparse(counter.transform([query])),
        }
        lists = [models.Prefetch(query=vector, using=name, limit=100) for name, vector in asked.items()]
        found = client.query_points("peer", models.FusionQuery(fusion=models.Fusion.RRF), prefetch=lists, limit=50)
        return list(dict.fromkeys(passages[int(point.id)].document for point in found.points))

    return find


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scifact", type=Path)
    parser.add_argument("library", type=Path)
    parser.add_argument("--peer", action="store_true")
    parser.add_argument("--most", type=int, help="Only the first so many queries.")
    given = parser.parse_args()
    queries, relevant = dict(read_queries(given.scifact / "queries.jsonl")), {}
    with (given.scifact / "qrels_train.tsv").open() as file:
        for row in csv.DictReader(file, delimiter="\t"):
            relevant.setdefault(row["query-id"], set()).add(row["corpus-id"])
    relevant = dict(list(relevant.items())[: given.most])

    start = time.perf_counter()
    done = Library(given.library).index(given.scifact / "corpus.jsonl.gz")
    print(f"{done.summary()} {time.perf_counter() - start:.1f} s")
    settings = Literature(library=str(given.library))
    with (
        tempfile.TemporaryDirectory() as cache,
        open_search(settings, Path(), Path(cache), Path(cache, "trace")) as search,
    ):
        report("Cellwright", lambda query: [each.document for each in search.find(query, 10)], queries, relevant)
    relevance(given.library, queries, relevant)
    if given.peer:
        report("Qdrant's hybrid search", qdrant_hybrid(given.library), queries, relevant)


if __name__ == "__main__":
    main()

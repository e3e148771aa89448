"""How a person's ideas fare on the default model, through the review and refinement stages.

The ideas and their right answers are model-written. An answer is right if its values on simulated tissue equal those
of one of the idea's right specs.
"""

import argparse
import tempfile
import tomllib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from cellwright.agents import lists, screening
from cellwright.agents.team import Team
from cellwright.study.records import Idea
from cellwright.study.settings import Cohort, Settings
from cellwright.study.workspace import Study
from cellwright.wsi import Slide, simulate, specs, store
from cellwright.wsi.execute import evaluate
from cellwright.wsi.vocabulary import Vocabulary
from cellwright.wsi.wording import Reader


def score(team: Team, vocabulary: Vocabulary, cases: list[dict[str, Any]]) -> Counter[str]:
    cells, regions = simulate.like(vocabulary, size_um=1500)
    reader, slide = Reader(vocabulary), Slide(store.write(team.study.folder, cells, 1, 750, regions).folder, vocabulary)

    def passed(case: dict[str, Any]) -> Idea:
        idea = screening.review(team, reader, {}, lists.as_written(1, case["text"]), [])
        return screening.refine(team, reader, {}, idea, []) if idea.status == "open" else idea

    def is_right(given: dict[str, Any], case: dict[str, Any]) -> bool:
        ours, *right = (specs.parse(each).resolve(vocabulary) for each in (given, *case["right"]))
        values = [evaluate(spec.code(), slide)[spec.name] for spec in (ours, *right)]
        telling = np.ptp(values[0]) > 0  # two measures that are both constant here prove nothing
        return ours.canonical in {spec.canonical for spec in right} or (
            telling and any(np.allclose(values[0], v) for v in values[1:])
        )

    tally = Counter[str]()
    with ThreadPoolExecutor(16) as pool:
        for case, idea in zip(cases, list(pool.map(passed, cases)), strict=True):
            if idea.spec:
                outcome = "right at once" if is_right(idea.spec, case) else "silently wrong"
            elif case["right"]:
                outcome = "right with a pick" if any(is_right(each, case) for each in idea.closest) else "missed"
            else:
                outcome = "rightly declined"
            tally.update([outcome, "ideas", *["answerable"] * bool(case["right"])])
            if outcome not in ("right at once", "rightly declined"):
                print(
                    f"  {outcome}: {case['text']} | {specs.parse(idea.spec).title if idea.spec else idea.reason[:70]}"
                )
    return tally


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", nargs="?", default="held_out")
    given = tomllib.loads((Path(__file__).parent / "cases" / f"ideas_{parser.parse_args().set}.toml").read_text())
    with tempfile.TemporaryDirectory() as root:
        team, total = Team(Study(Path(root), Settings(question="", cohort=Cohort(cells="")))), Counter[str]()
        for name, names in given["vocabulary"].items():
            total += score(team, Vocabulary(**names), [case for case in given["idea"] if case["vocabulary"] == name])
        print(dict(total), f"{len(team.calls)} model calls")

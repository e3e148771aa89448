"""The calls that de-duplicating 500 ideas takes, and how often the nearest five hold an idea's true duplicate.

The ideas are model-written wordings of measures. The judge is a stand-in that knows the truth, since what is measured
is the shortlist and the number of calls, not a model's judgement.
"""

import tempfile
import time
from itertools import permutations, product
from pathlib import Path
from typing import Any

import numpy as np

from cellwright.agents import duplicates
from cellwright.agents.team import Step, Team
from cellwright.study.records import Idea
from cellwright.study.settings import Cohort, Settings
from cellwright.study.workspace import Study

CLASSES = ["tumour cells", "lymphocytes", "macrophages", "plasma cells", "neutrophils", "eosinophils", "fibroblasts"]
WORDINGS = [
    ("Ratio of {} to {}", "Number of {} for each of the {}"),
    ("Mean distance from {} to the nearest {}", "How far {} lie from their closest {}"),
    ("Share of {} with {} within 30 µm", "Proportion of {} that have {} at most 30 microns away"),
    ("Mixing score of {} with {}", "How intermingled {} are with {}"),
    ("Cross Ripley's L of {} and {}", "Clustering of {} around {} by the L function"),
]


class Truthful(Team):
    asked = 0

    def ask(self, step: Step[Any], *_: Any, **__: Any) -> Any:
        self.asked += 1
        same = [other.parameter_type == step.facts["idea"].parameter_type for other in step.facts["earlier"]]
        return duplicates.Likeness(similarity_scores=[10 if each else 3 for each in same])


if __name__ == "__main__":
    rng, places = np.random.default_rng(0), (" in the stroma", " inside the tumour")
    measures = list(product(WORDINGS, permutations(CLASSES, 2), places))[:400]
    chosen = [(each, 0) for each in measures] + [(measures[i], 1) for i in rng.choice(400, 100, replace=False)]
    ideas = []
    for number, place in enumerate(rng.permutation(500), 1):
        (wordings, pair, where), form = chosen[place]
        text, truth = wordings[form].format(*pair) + where, str((wordings, pair, where))
        ideas.append(
            Idea(
                idea_number=number,
                idea_title=text,
                analytical_methodological_implementation=text,
                parameter_type=truth,
                classes=sorted(pair),  # as the reviewer finds them
                source="agent",
            )
        )
    with tempfile.TemporaryDirectory() as root:
        team, start = (
            Truthful(Study(Path(root), Settings(question="", model="openai/judge", cohort=Cohort(cells="")))),
            time.perf_counter(),
        )
        rivals = duplicates.rivals(team, ideas)
        found = sum(duplicates.judge(team, rivals, idea, []).status == "duplicate" for idea in ideas)
    print(
        f"{team.asked} calls for 500 ideas, against {500 * 499 // 2:,} for every pair, in "
        f"{time.perf_counter() - start:.0f} s"
    )
    print(f"{found} of the 100 reworded duplicates were on a shortlist")

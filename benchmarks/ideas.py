"""What becomes of 100 ideas of the agents on the demonstration's cohort, with the model in CELLWRIGHT_MODEL."""

import os
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from cellwright.study.records import Run
from cellwright.wsi import demo

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as root:
        demo.write_cohort(Path(root), patients=20)
        subprocess.run(
            ["cellwright", "discover", root], env=os.environ | {"CELLWRIGHT_IDEAS_PER_CYCLE": "25"}, check=True
        )
        run = Run.model_validate_json(Path(root, "results/run.json").read_bytes())
    accepted = [idea for idea in run.ideas if any(decision.stage == "code" for decision in idea.decisions)]
    spec = {measure.name: measure.spec for measure in run.measures}
    print(f"{len(accepted)} of {len(run.ideas)} ideas were accepted:", dict(Counter(idea.status for idea in run.ideas)))
    for name, is_spec in (("specs", True), ("free-form", False)):
        own = [idea for idea in accepted if bool(idea.spec or spec.get(idea.measure or "")) == is_spec]
        print(f"{name}: {sum(idea.status != 'failed' for idea in own)} of {len(own)} pass the probes")
    kinds = Counter(each["kind"] if each else "free-form" for each in spec.values())
    print(f"{len(kinds)} kinds, of which the commonest has {kinds.most_common(1)[0][1]}")
    print(*(f"failed: {idea.idea_title}: {idea.reason}" for idea in accepted if idea.status == "failed"), sep="\n")

"""How many faulty functions the probes flag and how many sound ones they pass, beside SPARK's rules alone.

The functions and their labels are model-written. SPARK's rules exclude a parameter that is not numeric, or is zero or
missing in over 80% of patches; its review by a language model is not part of them.
"""

import argparse
import math
import statistics
import tempfile
import time
import tomllib
from pathlib import Path

from cellwright.sandbox import Bounds, Sandbox
from cellwright.study.agency import Limits
from cellwright.study.records import Measure
from cellwright.wsi import simulate, store
from cellwright.wsi.features import SHAPES
from cellwright.wsi.measuring import function_of, open_sandbox
from cellwright.wsi.trial import Trials
from cellwright.wsi.vocabulary import Vocabulary

VOCABULARY = Vocabulary(
    classes=["Tumor", "Connective", "Lymphocyte", "Macrophage", "Plasma", "Neutrophil", "Eosinophil"],
    compartments=["Tumor", "Stroma"],
    features=[*SHAPES, "ki67"],
    masked=True,
)


def breaks_sparks_rules(measure: Measure, slide: Path, box: Sandbox) -> bool:
    function = function_of(measure, VOCABULARY).model_dump()
    arguments = {"function": function, "folder": str(slide), "vocabulary": VOCABULARY.model_dump()}
    columns = box.run("cellwright.wsi.execute:in_sandbox", arguments, [slide], Bounds()).value or {"": None}
    return any(
        not values or statistics.fmean(not v or math.isnan(v) for v in values) > 0.8 for values in columns.values()
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=["tuning", "held_out"])
    with open_sandbox() as box, tempfile.TemporaryDirectory() as root:
        cells, regions = simulate.like(VOCABULARY, size_um=2000)
        slide, trials = store.write(Path(root), cells, 1, 500, regions).folder, Trials(box, Limits())
        for name in parser.parse_args().sets:
            cases = tomllib.loads((Path(__file__).parent / "cases" / f"functions_{name}.toml").read_text())["function"]
            seconds = []
            for case in cases:
                measure, start = Measure(name=case["name"], code=case["code"], source="person"), time.perf_counter()
                complaint = trials.of(measure, VOCABULARY).complaint
                seconds.append(time.perf_counter() - start)
                case |= {"probes": bool(complaint), "SPARK's rules": breaks_sparks_rules(measure, slide, box)}
                if case["probes"] != case["faulty"]:
                    print(f"  wrong on {case['name']} ({case['kind']}): {complaint or 'passed'}", flush=True)
            for judge in ("probes", "SPARK's rules"):
                faulty, sound = (
                    [case[judge] == kind for case in cases if case["faulty"] == kind] for kind in (True, False)
                )
                print(
                    f"{name}, {judge}: flag {sum(faulty)} of {len(faulty)} faulty, pass {sum(sound)} of "
                    f"{len(sound)} sound"
                )
            print(
                f"{name}: median {statistics.median(seconds):.2f} s a function, mean {statistics.fmean(seconds):.2f} s"
            )

"""Cycles, probes in the repair loop, vetting, picks and the budget, with a scripted model behind real HTTP."""

import itertools
import json
import re

import pandas as pd
import pytest
from support.build import cellwright, results, small_study
from support.provider import agreeable, proposals

from cellwright.flows.discover import discover, estimate
from cellwright.flows.measure import measure
from cellwright.study.errors import CellwrightError
from cellwright.study.records import Idea
from cellwright.study.workspace import Study
from cellwright.tasks.ideas import IdeaStages
from cellwright.wsi.vocabulary import Vocabulary

pytestmark = pytest.mark.usefixtures("stack", "box")

SPARKS_FIELDS = "idea_number idea_uid idea_title cancer_type cell_type_code biological_hypothesis estimated_complexity"
SPARKS_FIELDS += (
    " analytical_methodological_implementation parameter_type analysis_principle idea_quality cycle rejection"
)
SPARKS_FIELDS += " global_cycle_counter decision_refinement implementation_steps"


def function(value):
    return {
        "spec": None,
        "python_code": f"```python\ndef measure(patch):\n    return {{'lymphocytes_per_mm2': {value}}}\n```",
    }


@pytest.fixture
def study(tmp_path, provider):
    return small_study(tmp_path, top=f'model = "openai/m"\nbase_url = "{provider.url}"')


def endless():
    """Proposes two new ideas at a time, and codes each as a different spec."""
    numbers = itertools.count(11)

    def reply(seen):
        if seen.asks_for == "ideas":
            return proposals([f"radius {next(numbers)}", f"radius {next(numbers)}"])
        radius = int(re.search(r"The idea: \[radius (\d+)", seen.prompt)[1])
        return {
            "spec": {"kind": "neighbour_count", "cells": ["Tumor"], "other": ["Lymphocyte"], "radius_um": radius},
            "python_code": None,
        }

    return agreeable(reply)


def test_a_wrong_function_is_caught_by_a_probe_and_repaired_and_a_hopeless_one_stops(study, provider):
    def coder(seen):
        mended = "measures how much was sampled" in seen.prompt and "hopeless" not in seen.prompt
        return function('patch.density("Lymphocyte")' if mended else 'len(patch.cells("Lymphocyte"))')

    provider.script = agreeable(coder)
    mended, hopeless = discover(str(study), "1. Density of lymphocytes 2. A hopeless density").run.ideas
    assert (mended.status, mended.decisions[-2].note) == ("coded", "Free-form, at attempt 2.")
    assert (
        hopeless.status == "failed"
        and "4 attempts failed" in hopeless.reason
        and "four times the area" in hopeless.reason
    )
    assert sum(seen.asks_for == "spec" and "hopeless" in seen.prompt for seen in provider.seen) == 4
    assert results(study, "parameters").verified.tolist() == [True]

    sent = json.dumps([seen.body for seen in provider.seen])
    cells, clinical = pd.read_csv(study / "cells.csv"), pd.read_csv(study / "clinical.csv")
    positions = [f"{value:g}" for value in (*cells.x, *cells.y, *cells.x / 2, *cells.y / 2) if len(f"{value:g}") > 5]
    private = [
        *cells.patient.unique(),
        *cells.slide.unique(),
        *clinical.os_days.astype(int).astype(str),
        "os_event",
        *positions,
    ]
    assert len(private) > 5000 and [text for text in private if text in sent] == []


def test_a_time_out_asks_for_faster_code(study, provider, monkeypatch):
    monkeypatch.setenv("CELLWRIGHT_TRIAL_SECONDS", "5")
    slow, fast = function("__import__('time').sleep(99)"), function('patch.density("Lymphocyte")')
    provider.script = agreeable(lambda seen: fast if "The code must be faster" in seen.prompt else slow)
    assert discover(str(study), "Density of lymphocytes").run.ideas[0].status == "coded"


def test_the_verification_agents_veto_stands_without_a_model(study, provider):
    veto = {"verdicts": [{"parameter": "lymphocytes_per_mm2", "reason": "It is per 2 mm².", "verdict": "excluded"}]}
    coder = agreeable(lambda _: function('2.5 * patch.density("Lymphocyte")'))
    provider.script = lambda seen: veto if seen.asks_for == "verdicts" else coder(seen)
    discover(str(study), "Density of lymphocytes")
    measure(str(study))
    lists = json.loads((study / "results/verification.json").read_text())
    assert lists == {
        "verified": [],
        "excluded": {"lymphocytes_per_mm2__mean": "The verification agent: It is per 2 mm²."},
    }


def test_cycles_feed_ideas_back_and_the_database_grows_only_on_request(study, provider, monkeypatch):
    provider.script = endless()
    for name, value in {"IDEAS_PER_CYCLE": "2", "CREATIVITY": "basic, visionary", "COMPARE_WITH": "all"}.items():
        monkeypatch.setenv(f"CELLWRIGHT_{name}", value)
    lines = estimate(str(study))
    assert provider.seen == []
    first = discover(str(study)).run
    assert sum(line.calls for line in lines) == len(provider.seen) == len(first.calls)
    sent = sum(len(seen.prompt) + len(json.dumps(seen.schema)) for seen in provider.seen) / 4
    assert 0.8 * sent < sum(line.prompt_tokens for line in lines) < 2 * sent
    assert (
        discover(str(study)).run.ideas == first.ideas
        and len(provider.seen) == len(first.calls)
        and estimate(str(study)) == []
    )

    monkeypatch.setenv("CELLWRIGHT_CYCLES", "2")
    grown = discover(str(study)).run
    last = [seen.prompt for seen in provider.seen if seen.asks_for == "ideas"][-1]
    assert all(f"- radius {number}" in last for number in range(11, 17)) and "other sciences" in last
    assert grown.ideas[:4] == first.ideas and len(grown.measures) == 8
    records = json.loads((study / "idea-database.json").read_text())
    assert all(record[field] for record in records for field in SPARKS_FIELDS.split())
    assert (records[-1]["cell_type_code"], records[-1]["global_cycle_counter"]) == ("L", 4)


def test_a_stored_idea_follows_its_group_when_that_is_redefined(study):
    idea = Idea(idea_number=1, idea_title="t", source="agent", spec={"kind": "density", "cells": ["Immune"]})
    for members in (["Lymphocyte"], ["Lymphocyte", "Macrophage"]):
        vocabulary = Vocabulary(classes=["Tumor", "Lymphocyte", "Macrophage"], groups={"Immune": members})
        stages = IdeaStages(Study.open(study), vocabulary)
        idea = stages._resumed(idea)
        assert idea.awaits("code") and list(idea.spec["groups"]["Immune"]) == members
        idea = idea.after("code", "rules", measure="m").after("vet", "rules", status="coded")
        stages.study.measures.mkdir(exist_ok=True)
        for name in ("m.py", "m.json"):
            (stages.study.measures / name).touch()
        assert stages._resumed(idea) == idea


def test_the_required_number_of_cell_types(study, provider, monkeypatch):
    monkeypatch.setenv("CELLWRIGHT_CELL_TYPES", "2")
    provider.script = endless()
    (idea,) = discover(str(study), "Density of lymphocytes").run.ideas
    assert (idea.rejection, idea.rejection_reason) == (
        "yes",
        "It is about 1 cell types, and generation.cell_types requires 2.",
    )


def test_a_budget_stops_a_run_before_it_is_passed_and_the_run_resumes(study, provider, monkeypatch):
    provider.script = endless()
    prices = {"USD_PER_MILLION_IN": "0", "USD_PER_MILLION_OUT": "100000", "REPLY_TOKENS": "10", "BUDGET_USD": "4"}
    for name, value in (prices | {"IDEAS_PER_CYCLE": "2", "CREATIVITY": "basic"}).items():
        monkeypatch.setenv(f"CELLWRIGHT_{name}", value)
    with pytest.raises(
        CellwrightError, match=r"budget of \$4: \$3.50 is spent"
    ):  # a call costs $0.70, and could cost $1
        discover(str(study))
    assert len(provider.seen) == 5
    assert len(discover(str(study)).run.measures) == 2
    assert len(provider.seen) == len({seen.prompt for seen in provider.seen}) == 10


def test_a_declined_idea_is_implemented_once_a_definition_is_picked(tmp_path, provider):
    study = small_study(tmp_path, top=f'model = "openai/m"\nbase_url = "{provider.url}"\ncapable = false')
    provider.script, wording = agreeable(None), 'Number of lymphocytes "close" to tumor cells'
    (tmp_path / "ideas.txt").write_text(wording)
    said = cellwright("discover", study, "--ideas", tmp_path / "ideas.txt").stdout
    number = re.search(r"Closest (\d): Mean number of Lymphocyte cells within 30 µm of each Tumor cell", said)[1]
    assert "gives no distance" in said and results(study, "parameters").empty
    (study / "choices.toml").write_text((study / "choices.toml").read_text().replace("pick = 0", f"pick = {number}"))
    (idea,) = discover(str(study), wording).run.ideas
    row = results(study, "parameters").iloc[0]
    assert (row.idea, idea.decisions[-3].by) == (wording, "a person") and row.definition.startswith(
        "Mean number of Lymphocyte"
    )


def test_a_definition_can_be_picked_at_the_prompt(tmp_path, provider):
    import os
    import pty

    study = small_study(tmp_path, top=f'model = "openai/m"\nbase_url = "{provider.url}"\ncapable = false')
    provider.script = agreeable(None)
    (tmp_path / "ideas.txt").write_text("Density of exhausted lymphocytes")
    ours, theirs = pty.openpty()
    os.write(ours, b"7\n1\n")
    done = cellwright("discover", study, "--ideas", tmp_path / "ideas.txt", stdin=theirs, stdout=theirs)
    assert done.returncode == 0 and b"Give a number from 0 to 3" in os.read(ours, 100_000)
    assert list(results(study, "patients")) == ["density_lymphocyte__mean"]

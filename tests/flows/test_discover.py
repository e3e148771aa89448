"""The whole flow on Prefect, Dask and CrewAI, with a scripted model behind real HTTP."""

import json
import threading
import time

import numpy as np
import pandas as pd
import pytest
from prefect import get_client
from prefect.client.schemas.filters import TaskRunFilter
from support.build import cell_table, results, small_study
from support.provider import Raw, agreeable, proposals

from cellwright.flows.associate import associate
from cellwright.flows.discover import discover
from cellwright.flows.measure import measure
from cellwright.report.funnel import funnel
from cellwright.study.errors import CellwrightError

pytestmark = pytest.mark.usefixtures("stack", "box")

SPEC = {"spec": {"kind": "fraction", "cells": ["Lymphocyte"], "other": []}, "python_code": None}


def function(name):
    code = f'def measure(patch):\n    """Per mm²."""\n    return {{"crowding": patch.density("{name}")}}'
    return {"spec": None, "python_code": code}


@pytest.fixture
def study(tmp_path, provider):
    return small_study(tmp_path, top=f'model = "openai/m"\nbase_url = "{provider.url}"')


def task_runs(name):
    """Prefect records a task's runs a moment after they end."""
    with get_client(sync_client=True) as client:
        for _ in range(300):
            runs = client.read_task_runs(task_run_filter=TaskRunFilter(name={"any_": [name]}))
            if runs and all(run.state.is_final() for run in runs):
                return runs
            time.sleep(0.1)
    return []


def test_agents_ideas_pass_every_stage_and_no_patient_data_reaches_the_model(study, provider, monkeypatch):
    titles = ["share", "needs a stain", "reworded", "infeasible", "crowding", "same spec"]

    def script(seen):
        if seen.asks_for == "ideas":
            return proposals(titles)
        if seen.asks_for == "rejection_reason" and "[needs a stain]" in seen.prompt:
            return {"rejection_reason": "No such stain.", "rejection": "yes", "classes": []}
        if seen.asks_for == "similarity_scores" and "new idea: reworded" in seen.prompt:
            return {"similarity_scores": [9]}
        if seen.asks_for == "decision_refinement" and "[infeasible]" in seen.prompt:
            return {
                "decision_refinement": "not feasible",
                "decision_refinement_clarification": "No.",
                "implementation_steps": [],
            }
        return agreeable(lambda _: function("Macrophage") if "[crowding]" in seen.prompt else SPEC)(seen)

    provider.script = script
    monkeypatch.setenv("CELLWRIGHT_IDEAS_PER_CYCLE", "6")
    monkeypatch.setenv("CELLWRIGHT_CREATIVITY", "basic")
    outcome = discover(str(study))
    assert [idea.status for idea in outcome.run.ideas] == [
        "coded",
        "rejected",
        "duplicate",
        "declined",
        "coded",
        "duplicate",
    ]
    shares = cell_table().groupby("patient")["class"].agg(lambda names: (names == "Lymphocyte").mean())
    np.testing.assert_allclose(results(study, "patients")["fraction_lymphocyte__mean"], shares)
    assert [(row.parameter, row.effect < 1) for row in outcome.analysis.findings] == [
        ("fraction_lymphocyte__mean", True)
    ]
    trace = {each["idea_title"]: each for each in json.loads((study / "results/duplicates.json").read_text())}
    assert (trace["reworded"]["similarity_scores"], trace["reworded"]["most_similar_idea"]) == ([9], 1)
    assert [stage.left.split()[0] for stage in funnel(outcome.run)] == list("65432222")
    assert "&lt;b&gt;Immunity" in outcome.report.read_text()
    sent = json.dumps([seen.body["messages"] for seen in provider.seen])
    private = ["CASE0", "SLIDE0", "os_days", *pd.read_csv(study / "clinical.csv").os_days.astype(int).astype(str)]
    assert [text for text in private if text in sent] == []

    asked, stamps = len(provider.seen), {path: path.stat().st_mtime_ns for path in study.glob(".cellwright/[iv]*/*")}
    assert discover(str(study)).analysis.findings == outcome.analysis.findings
    assert (
        len(provider.seen) == asked
        and stamps == {path: path.stat().st_mtime_ns for path in stamps}
        and len(stamps) == 25
    )


def test_repairs_are_the_tasks_retries_and_stop_at_their_bound(study, provider):
    def coder(seen):
        mended = "Spell it as the data do." in seen.prompt and 'There is no class "Macrofage"' in seen.prompt
        return function("Macrophage" if mended and "hopeless" not in seen.prompt else "Macrofage")

    provider.script = agreeable(coder)
    ideas = "\n".join(["same"] * 40 + ["mendable", "hopeless"])
    *_, mended, hopeless = discover(str(study), ideas).run.ideas
    assert (mended.status, hopeless.status) == ("duplicate", "failed") and "4 attempts failed" in hopeless.reason
    assert [run.run_count for name in ("code idea 41", "code idea 42") for run in task_runs(name)] == [2, 4]
    assert len(list((study / "measures").glob("*.py"))) == 1
    asked = len(provider.seen)
    assert discover(str(study), ideas).run.ideas[-1] == hopeless and len(provider.seen) == asked


def test_outages_are_retried_without_using_up_repairs(study, provider, monkeypatch):
    monkeypatch.setenv("CELLWRIGHT_REPAIRS", "1")
    replies = iter([Raw(status=429), Raw(status=500), Raw("{", cut_off=True), Raw(status=503), SPEC])
    provider.script = agreeable(lambda _: next(replies))
    assert discover(str(study), "An idea").run.ideas[0].status == "coded"
    assert "cut off at its length limit" in provider.seen[-2].prompt


@pytest.mark.parametrize(
    ("reply", "message", "requests"),
    [(Raw(status=500), "HTTP 500", 5), (Raw("{", cut_off=True), "cut off", 4), (Raw(status=400), "HTTP 400", 1)],
)
def test_a_failing_model_fails_the_run_and_loses_nothing(study, provider, reply, message, requests):
    provider.script = agreeable(lambda _: reply)
    with pytest.raises(CellwrightError, match=message):
        discover(str(study), "An idea")
    assert [seen.asks_for for seen in provider.seen[3:]] == ["spec"] * requests and not (
        study / "results" / "run.json"
    ).exists()
    provider.script = agreeable(lambda _: SPEC)
    assert discover(str(study), "An idea").analysis.findings and len(provider.seen) == 3 + requests + 2


def test_calls_run_together_up_to_the_limit(study, provider, monkeypatch):
    monkeypatch.setenv("CELLWRIGHT_CONCURRENT_CALLS", "3")
    together, inside, most = threading.Barrier(3, timeout=60), [], []

    def coder(_):
        inside.append(1)
        together.wait()
        time.sleep(0.2)
        most.append(len(inside))
        inside.pop()
        return SPEC

    provider.script = agreeable(coder)
    discover(str(study), "\n".join("abcdef"))
    assert max(most) == 3


def test_measure_then_associate_without_reading_held_out_outcomes(tmp_path):
    study = small_study(tmp_path, rest="holdout = 0.25")
    assert measure(str(study), panel=True).analysis is None and len(results(study, "patients")) == 24
    first = associate(str(study)).analysis
    assert len(first.held_out) == 6 and {row.n for row in first.associations} == {18}
    clinical = pd.read_csv(study / "clinical.csv")
    clinical.loc[clinical.patient.isin(first.held_out), "os_days"] = 1
    clinical.to_csv(study / "clinical.csv", index=False)
    assert associate(str(study)).analysis.findings == first.findings != []


def test_a_new_slide_costs_one_slide(tmp_path):
    study = small_study(tmp_path)
    measure(str(study), panel=True)
    before = {path: path.stat().st_mtime_ns for path in study.glob(".cellwright/values/*")}
    extra = cell_table(1, seed=5).assign(slide="new", patient="=new")
    pd.concat([cell_table(), extra]).to_csv(study / "cells.csv", index=False)
    measure(str(study), panel=True)
    after = {path: path.stat().st_mtime_ns for path in study.glob(".cellwright/values/*")}
    assert len(after.items() - before.items()) == 1 and "'=new" in results(study, "patients").index

"""A design that is killed, interrupted, out of disk or let down by its model: the installed command, for real."""

import json
import signal
import threading

import pytest
from support.bad_days import ran_out_of_space, small_disk, stopped, whole
from support.build import cellwright
from support.panel import RECIPE, scripted
from support.provider import Raw

from cellwright.flows.autorun import autorun
from cellwright.flows.design import design
from cellwright.perturb import compiler
from cellwright.perturb.recipe import Recipe
from cellwright.perturb.simulate import write_screen
from cellwright.study.design import Design
from cellwright.study.errors import CellwrightError

pytestmark = pytest.mark.usefixtures("stack", "box")
TASK = "Predict unseen combinations."
CALLS = 3 + 1 + 2 + 3 + 1  # the analysis, its audit, two experts, their reviews and the critic's, the script


def script(seen):
    if seen.asks_for == "script":
        return {"script": compiler.script(Recipe(**RECIPE)) + "# A remark\n", "summary": "", "left_out": []}
    return scripted(novel_parts=["A remark"])(seen)


@pytest.fixture
def given(tmp_path, provider, monkeypatch):
    """The screen, and the arguments that design a model of it in `tmp_path`."""
    settings = {"MODEL": "openai/m", "BASE_URL": provider.url, "MAX_EXPERTS": "2", "CONCURRENT_CALLS": "1"}
    for name, value in settings.items():
        monkeypatch.setenv(f"CELLWRIGHT_{name}", value)
    monkeypatch.setenv("CELLWRIGHT_PARALLEL_TASKS", "1")
    provider.script = script
    (tmp_path / "task.txt").write_text(TASK)
    (tmp_path / "model").mkdir()
    screen = write_screen(tmp_path / "screen.h5ad", cells=900, genes=30)
    return screen, ["design", screen, "--task", tmp_path / "task.txt", "--out", tmp_path / "model", "--unattended"]


def receipts(folder):
    return {path: path.stat().st_mtime_ns for path in folder.glob(".cellwright/autorun/jobs/*/done/receipt.json")}


def test_a_design_that_is_stopped_at_each_stage_loses_nothing_and_repeats_nothing(given, provider, tmp_path):
    (_, command), folder, answered = given, tmp_path / "model", []

    def stop_at_call(number, how=signal.SIGKILL):
        reached, over = threading.Event(), threading.Event()

        def until_then(seen):
            if len(answered) + 1 < number:
                answered.append(seen.prompt)
                return script(seen)
            reached.set()
            over.wait(2)
            return Raw(status=500)

        provider.script = until_then
        stopped(command, reached.is_set, how)
        over.set()

    stop_at_call(2)  # in the analysis
    stop_at_call(6, signal.SIGINT)  # among the proposals
    stop_at_call(9)  # among the reviews, after the pilots
    stop_at_call(CALLS)  # as the script is written
    provider.script = lambda seen: answered.append(seen.prompt) or script(seen)
    stopped(command, lambda: any(folder.glob(".cellwright/.*.draft/work/step.txt")))  # as it is verified
    assert whole(folder) and not (folder / "result.py").exists() and cellwright(*command).returncode == 0
    paid = [call for call in map(json.loads, (folder / "calls.jsonl").read_text().splitlines()) if not call["error"]]
    assert len(answered) == len(set(answered)) == len(paid) == CALLS

    def training():
        return any(folder.glob(".cellwright/autorun/jobs/*/.*.draft/model"))

    stopped(["autorun", folder], training, signal.SIGINT)
    stopped(["autorun", folder], lambda: receipts(folder) and training())
    trained = receipts(folder)
    assert len(trained) == 1 and whole(folder) and not (folder / "results" / "scores.json").exists()
    stopped(["autorun", folder], (folder / "results" / "scores.json").exists)
    finished = receipts(folder)
    assert autorun(str(folder)).report.exists() and trained.items() < finished.items() == receipts(folder).items()
    assert whole(folder) and not list(folder.rglob("*.draft"))


@pytest.mark.parametrize("fault", [Raw(status=429), Raw(status=500), Raw(""), Raw("nonsense")], ids=str)
def test_a_model_that_fails_in_the_debate_costs_no_finished_call(given, provider, tmp_path, fault):
    arguments = str(given[0]), TASK, str(tmp_path / "model")
    provider.script = lambda seen: fault if "external critic" in seen.prompt else script(seen)
    with pytest.raises(CellwrightError, match=r"HTTP 429|HTTP 500|critic.*gave no usable reply"):
        design(*arguments)
    assert whole(tmp_path) and not list(tmp_path.rglob("plan.*"))
    assert Design.last_inputs(tmp_path / "model").task == TASK
    provider.script, asked = script, len(provider.seen)
    assert "The plan awaits" in design(*arguments)[0] and len(provider.seen) == asked + 1


def test_a_full_disk_is_reported_at_any_stage_and_spoils_nothing(given, provider, tmp_path):
    (screen, command), folder = given, tmp_path / "model"
    with small_disk(folder) as full:
        design(str(screen), TASK, str(folder))
        cellwright("approve", folder)
        with full(left=60_000):  # enough for the script, and not for the cells that verify it
            assert ran_out_of_space(done := cellwright(*command)), done.stderr
        design(str(screen), TASK, str(folder), unattended=True)
        assert len(provider.seen) == CALLS
        before = autorun(str(folder)).report.read_text()
        for left in (60_000, 460_000):  # for neither the training cells nor the model; for the cells alone
            with full(left):
                assert ran_out_of_space(done := cellwright("autorun", folder, "--seeds", 2)), done.stderr
        assert whole(folder) and (folder / "results" / "report.html").read_text() == before
        assert autorun(str(folder), seeds=2).report.read_text() != before and not list(folder.rglob("*.draft"))

"""Killed, interrupted, out of disk, and watched for leaks: the installed command, as real processes."""

import os
import signal
import subprocess
import threading
import time

import pytest
from support.bad_days import ran_out_of_space, small_disk, stopped, whole
from support.build import COMMAND, cell_table, cellwright, results, slide_files, small_study
from support.provider import Raw, agreeable, proposals

from cellwright.flows.measure import measure
from cellwright.flows.reprocess import reprocess
from cellwright.study import settling

KEY = "sk-model-written-0123456789"

# Python imports this in every process that has its folder on the path.
WATCHER = """
import os, sys
def note(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0] if "get" in event else arguments[1][0] if isinstance(arguments[1], tuple) else None
        with open(os.environ["CONNECTIONS"], "a") as file:
            print(host, file=file)
sys.addaudithook(note)
"""


def script(seen):
    name = next((name for name in ("Macrophage", "Lymphocyte") if f"[{name}]" in seen.prompt), "")
    code = f'def measure(patch):\n    """Per mm²."""\n    return {{"{name}": patch.density("{name}")}}'
    return (
        proposals(["Macrophage", "Lymphocyte"])
        if seen.asks_for == "ideas"
        else agreeable(lambda _: {"spec": None, "python_code": code})(seen)
    )


@pytest.fixture
def study(tmp_path, provider, monkeypatch):
    provider.script, provider.key = script, KEY
    for name, value in {"API_KEY": KEY, "IDEAS_PER_CYCLE": "2", "CREATIVITY": "basic", "CONCURRENT_CALLS": "1"}.items():
        monkeypatch.setenv(f"CELLWRIGHT_{name}", value)
    return slide_files(small_study(tmp_path / "study", f'model = "openai/m"\nbase_url = "{provider.url}"'))


def stamps(study):
    return {path: path.stat().st_mtime_ns for path in study.glob(".cellwright/imports/*.json")}


def test_a_run_that_is_killed_at_each_stage_loses_nothing_and_repeats_nothing(study, provider, stack, box):
    stopped(["discover", study], lambda: stamps(study))
    answered, imported = [], None
    for stage in ("ideas", "rejection_reason", "similarity_scores", "decision_refinement", "spec", "verdicts"):
        reached = threading.Event()

        def until_stage(seen, stage=stage, reached=reached):
            if seen.asks_for == stage:
                reached.set()
                time.sleep(2)
                return Raw(status=500)
            answered.append(seen.prompt)
            return script(seen)

        provider.script = until_stage
        stopped(["discover", study], reached.is_set)
        assert whole(study)
        imported = imported or stamps(study)
    provider.script = lambda seen: answered.append(seen.prompt) or script(seen)
    stopped(["discover", study], lambda: any(study.glob(".cellwright/values/*.msgpack")))
    stopped(["discover", study], (study / "results" / "associations.csv").exists)
    measured = {path: path.stat().st_mtime_ns for path in study.glob(".cellwright/values/*.msgpack")}
    assert whole(study) and cellwright("discover", study).returncode == 0
    assert len(answered) == len(set(answered)) == 10 and stamps(study) == imported
    assert not list(study.rglob("*.draft"))
    assert measured == {path: path.stat().st_mtime_ns for path in measured} and len(results(study, "associations")) == 2


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_its_own_server_and_cluster_end_with_it(study, provider, how):
    provider.script = lambda seen: time.sleep(1) or script(seen)
    stopped(["discover", study], lambda: provider.seen, how)
    assert whole(study)


def test_a_default_run_stays_on_loopback_and_writes_no_key(study, tmp_path, box):
    (tmp_path / "sitecustomize.py").write_text(WATCHER)
    watched = {"PYTHONPATH": tmp_path, "CONNECTIONS": tmp_path / "connections", "PREFECT_HOME": tmp_path / "prefect"}
    switches = ("DO_NOT", "PREFECT_", "CREWAI_", "OTEL_", "HF_HUB_DISABLE")
    own = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(switches) and "proxy" not in name.lower()
    }
    done = cellwright("discover", study, env=own | {name: str(path) for name, path in watched.items()})
    hosts = set((tmp_path / "connections").read_text().split())
    assert (
        done.returncode == 0
        and "127.0.0.1" in hosts
        and hosts <= {"127.0.0.1", "b'127.0.0.1'", "localhost", "::1", "None"}
    )
    stored = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert tmp_path / "prefect" / "prefect.db" in stored and KEY not in done.stdout + done.stderr
    assert [path for path in stored if KEY.encode() in path.read_bytes()] == []


def test_a_full_disk_is_reported_and_spoils_nothing(tmp_path, stack):
    with small_disk(tmp_path) as full:
        study = slide_files(small_study(tmp_path / "study"))
        measure(str(study), panel=True)
        before = results(study, "patients")
        cell_table(1, seed=5).assign(slide="new", patient="new").to_csv(study / "slides" / "new.csv", index=False)
        with full():
            assert ran_out_of_space(cellwright("measure", study, "--panel"))
        assert whole(study) and results(study, "patients").equals(before) and not list(study.rglob("*.draft"))
        measure(str(study), panel=True)
        assert len(results(study, "patients")) == 25


def test_reprocessing_follows_slides_and_functions_and_waits_for_a_copy(tmp_path, stack, monkeypatch):
    monkeypatch.setattr(settling, "QUIET_SECONDS", 0.2)
    study, code = slide_files(small_study(tmp_path, rest="holdout = 0.25")), tmp_path / "own.py"
    code.write_text('def measure(patch):\n    return {"own": patch.density("Tumor")}')
    arriving = (study / "slides" / "CASE023.csv").rename(tmp_path / "arriving.csv").read_text()
    measure(str(study), panel=True, code=[str(code)])
    before, first = stamps(study), results(study, "patients")
    (study / "slides" / "CASE000.csv").unlink()
    code.write_text(code.read_text().replace("Tumor", "Lymphocyte"))
    with (study / "slides" / "CASE023.csv").open("w") as copy:
        print(*arriving.splitlines()[:50], sep="\n", file=copy, flush=True)
        done = reprocess(str(study))
        assert "still being copied" in done.run.missing["CASE023"] and stamps(study) == before and done.analysis.tested
        print(*arriving.splitlines()[50:], sep="\n", file=copy)
    both = [subprocess.Popen([COMMAND, "reprocess", study]) for _ in range(2)]
    assert [each.wait(300) for each in both] == [0, 0]
    table = results(study, "patients")
    assert list(table.index) == [f"CASE{i:03}" for i in range(1, 24)] and list(table) == list(first)
    assert table.own__mean.equals(table.density_lymphocyte__mean) and len(stamps(study).items() - before.items()) == 1
    assert (study / "results" / "report.html").exists() and not (study / "confirmations.json").exists()

"""Jobs with a script of a few lines, on the pool and on a real Slurm."""

import pickle
import subprocess
import sys

import pytest
from support.slurm import single_node, slurm, until

from cellwright import sandbox
from cellwright.perturb.executors.job import Job, Order
from cellwright.perturb.executors.local import Pool
from cellwright.perturb.executors.slurm import Cluster
from cellwright.study.compute import Slurm, Training
from cellwright.study.errors import InputError

pytestmark = pytest.mark.skipif(bool(sandbox.unavailable()), reason="needs the sandbox")

SCRIPT = """
import sys, time
from pathlib import Path
given = dict(zip(sys.argv[2::2], map(Path, sys.argv[3::2])))
if sys.argv[1] == "train":
    {train}
    (given["--model"] / "seed").write_text(str(given["--seed"]))
else:
    given["--out"].write_text((given["--model"] / "seed").read_text() + given["--requests"].read_text())
"""
WAIT = 'while not (given["--data"] / "go").exists(): time.sleep(0.05)'


@pytest.fixture(scope="module")
def node():
    with single_node():
        yield


@pytest.fixture
def orders(tmp_path):
    (data := tmp_path / "task").mkdir()
    (data / "requests.csv").write_text("A")

    def orders(executor, *bodies, trusted=False):
        shared = {"trusted": trusted, "data": data, "terms": executor.terms}
        return {
            Job(f"job {seed}", tmp_path / f"job {seed}"): Order(script=SCRIPT.format(train=body), seed=seed, **shared)
            for seed, body in enumerate(bodies)
        }

    return orders


def cluster(folder, **settings):
    return Cluster(Slurm(poll_seconds=0.2, **settings), Training(), folder)


def test_the_pool_runs_jobs_side_by_side_and_reports_each_failure(orders, tmp_path):
    pool = Pool(Training(parallel_tasks=3, train_seconds=3), 4)
    waits, hangs, raises, passes = given = orders(pool, WAIT, "time.sleep(99)", "1 / 0", "pass")
    running = pool.run(given)
    assert [next(running), next(running)] == [raises, passes]
    (tmp_path / "task" / "go").touch()
    assert list(running) == [waits, hangs]
    assert (waits.predictions.read_text(), passes.predictions.read_text()) == ("0A", "3A")
    assert "ZeroDivisionError" in raises.error and "time limit of 3 s" in hangs.error
    assert not raises.done.exists() and not hangs.done.exists()


@pytest.mark.parametrize("trusted", [True, False])
def test_without_confinement_only_a_recipe_runs(orders, monkeypatch, trusted):
    monkeypatch.setattr("platform.machine", lambda: "s390x")
    pool = Pool(Training(), 1)
    (job,) = pool.run(orders(pool, "pass", trusted=trusted))
    assert not job.receipt.confined if trusted else "no sandbox" in job.error


def test_slurm_gets_the_settings_and_no_keys_and_the_script_stays_confined(node, orders, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret")
    settings = {"partition": "short", "account": "lab", "time": "00:04:00", "memory": "1G", "cpus": 2}
    executor = cluster(tmp_path, **settings, setup=["env > setup.txt"], options=["--comment 'two words'"])
    executor.check()
    (cells := tmp_path / "cells").touch()
    passes, pries = given = orders(executor, "pass", f"open({str(cells)!r})")
    assert set(executor.run(given)) == {passes, pries}
    assert passes.predictions.read_text() == "0A" and passes.receipt.confined
    assert "PermissionError" in pries.error
    seen = dict(line.partition("=")[::2] for line in (passes.folder / "setup.txt").read_text().splitlines())
    assert "OPENAI_API_KEY" not in seen
    shown = slurm("squeue", "-h", "--states=all", "-j", seen["SLURM_JOB_ID"], "--format=%P,%a,%l,%m,%c,%k")
    assert shown == "short,lab,4:00,1G,2,two words"


def test_a_rerun_reattaches_to_the_jobs_of_a_killed_command(node, orders, tmp_path):
    executor = cluster(tmp_path)
    given = orders(executor, WAIT, WAIT)
    (tmp_path / "run").write_bytes(pickle.dumps((executor, given)))
    code = "import pickle; executor, orders = pickle.load(open('run', 'rb')); list(executor.run(orders))"
    with subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path) as first:
        until(lambda: all((job.folder / "submitted").exists() for job in given))
        first.kill()
    (next(iter(given)).folder / "submitted").unlink()  # as if it had been killed just after sbatch
    before = set(slurm("squeue", "-h", "--states=all", "--format=%i").split())
    until(lambda: slurm("squeue", "-h", "--format=%T").split() == ["RUNNING"] * 2)
    running = executor.run(given)
    (tmp_path / "task" / "go").touch()
    assert sorted(job.predictions.read_text() for job in running) == ["0A", "1A"]
    assert set(slurm("squeue", "-h", "--states=all", "--format=%i").split()) == before


def test_what_slurm_refuses_or_ends_is_reported(node, orders, tmp_path):
    with pytest.raises(InputError, match="invalid partition"):
        cluster(tmp_path, partition="absent").check()
    for settings, cause in [
        ({"setup": "module_that_is_absent load"}, "module_that_is_absent: command not found"),
        ({"partition": "short", "time": "60"}, "could never start (PartitionTimeLimit)"),
        ({"setup": "/usr/bin/scontrol update JobId=$SLURM_JOB_ID EndTime=now+1; sleep 99"}, "Raise slurm.time"),
    ]:
        executor = cluster(tmp_path, **settings)
        (job,) = executor.run(orders(executor, "pass"))
        assert cause in job.error

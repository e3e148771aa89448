"""Jobs with a script of a few lines, on the pool and on a real Slurm."""

import pickle
import subprocess
import sys

import pytest
from support.slurm import single_node, slurm, until

from cellwright import sandbox
from cellwright.cli import doctor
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


@pytest.fixture(scope="module")
def overdue(node, tmp_path_factory):
    """Slurm looks at time limits twice a minute, so this job waits for that while the other tests run."""
    executor = cluster(folder := tmp_path_factory.mktemp("overdue"), setup="sleep 600", time="1")
    job = Job("overdue", folder)
    executor.run(given := {job: Order(script="", trusted=False, data=folder, seed=0, terms=executor.terms)})
    until((folder / "slurm.log").exists)
    slurm("scontrol", "update", f"JobId={(folder / 'submitted').read_text()}", "EndTime=now+2")
    return executor, given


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
    pool = Pool(Training(parallel_tasks=2), 4)
    waits, hangs, raises, passes = given = orders(pool, WAIT, "time.sleep(99)", "1 / 0", "pass")
    given[hangs].terms = Pool(Training(train_seconds=1), 1).terms
    running = pool.run(given)
    assert [next(running) for _ in range(3)] == [hangs, raises, passes]
    (tmp_path / "task" / "go").touch()
    assert list(running) == [waits]
    assert (waits.predictions.read_text(), passes.predictions.read_text()) == ("0A", "3A")
    assert "ZeroDivisionError" in raises.error and "time limit of 1 s" in hangs.error
    assert not raises.done.exists() and not hangs.done.exists()


@pytest.mark.parametrize("trusted", [True, False])
def test_without_confinement_only_a_recipe_runs(orders, monkeypatch, trusted):
    monkeypatch.setattr("platform.machine", lambda: "s390x")
    pool = Pool(Training(), 1)
    (job,) = pool.run(orders(pool, "pass", trusted=trusted))
    assert not job.receipt.confined if trusted else "no sandbox" in job.error


def test_slurm_gets_the_settings_and_no_keys_and_the_script_stays_confined(overdue, orders, tmp_path, monkeypatch):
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
    until(lambda: all((job.folder / "slurm.log").exists() for job in given))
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
    ]:
        executor = cluster(tmp_path, **settings)
        (job,) = executor.run(orders(executor, "pass"))
        assert cause in job.error


def test_a_cancelled_job_is_submitted_again(node, orders, tmp_path):
    held, executor = cluster(tmp_path, options="--hold"), cluster(tmp_path)
    held.run(given := orders(executor, "pass"))
    slurm("scancel", (next(iter(given)).folder / "submitted").read_text())
    assert [job.predictions.read_text() for job in executor.run(given)] == ["0A"]


def test_doctor_tries_a_node(node, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(doctor, "_model", lambda _: "is not what this is about")
    monkeypatch.setattr(doctor, "_sandbox", lambda: "is tried on the node")
    (tmp_path / "design.toml").write_text("[slurm]\npoll_seconds = 0.2")
    assert doctor.examine(tmp_path, node=True) == 0
    assert "loads the libraries and confines scripts. GPUs in use: 0" in capsys.readouterr().out
    (tmp_path / "design.toml").write_text("[slurm]\npartition = 'absent'")
    assert doctor.examine(tmp_path) == 2


def test_a_time_out_is_reported_even_after_slurm_has_forgotten_the_job(overdue):
    executor, given = overdue
    (job,) = executor.run(given)
    assert "(TIMEOUT)" in job.error and "Raise slurm.time" in job.error
    (job.folder / "submitted").write_text("999999")
    (job,) = executor.run(given)
    assert "999999 (TIMEOUT)" in job.error

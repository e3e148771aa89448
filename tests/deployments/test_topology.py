"""The compose file, and its topology as local processes: PostgreSQL, a server, a pool's worker, and Dask."""

import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import httpx
import pandas as pd
import pytest
import yaml
from support.build import cellwright, results, small_study
from support.processes import free_port, started, until

ROOT = Path(__file__).parents[2]
COMPOSE = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]


def test_the_compose_file_is_pinned_watched_and_closed():
    from importlib.metadata import version

    for service in COMPOSE.values():
        assert "healthcheck" in service and all(port.startswith("127.0.0.1:") for port in service.get("ports", ()))
        assert "build" in service or service["image"].partition(":")[2].lstrip("v")[0].isdigit()
        assert "user" in service or "unprivileged" in service["image"]
    assert COMPOSE["qdrant"]["image"].split(".")[1] == version("qdrant-client").split(".")[1]
    if not shutil.which("docker-compose"):
        pytest.skip("docker-compose is not installed")
    for password, status in (({}, 1), ({"POSTGRES_PASSWORD": "x"}, 0)):
        given = os.environ | password | {"CELLWRIGHT_STUDIES": "/studies"}
        assert (
            subprocess.run(["docker-compose", "config", "-q"], cwd=ROOT, env=given, capture_output=True).returncode
            == status
        )


@pytest.fixture
def postgres():
    if not (programs := max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)):
        pytest.skip("PostgreSQL is not installed")
    owner, port = {"user": "nobody"} if os.geteuid() == 0 else {}, free_port()
    with tempfile.TemporaryDirectory() as folder:
        if owner:
            shutil.chown(folder, "nobody")
        subprocess.run(
            [programs / "initdb", "-N", "-U", "prefect", "-A", "trust", folder],
            cwd="/",
            check=True,
            capture_output=True,
            **owner,
        )
        with started(
            [programs / "postgres", "-D", folder, "-h", "127.0.0.1", "-p", port, "-k", folder, "-F"], cwd="/", **owner
        ):
            until(
                lambda: (
                    not subprocess.run(
                        [programs / "createdb", "-h", "127.0.0.1", "-p", str(port), "-U", "prefect", "prefect"],
                        capture_output=True,
                    ).returncode
                )
            )
            yield port


def test_a_pool_and_a_cluster_that_loses_a_worker_give_the_local_table(tmp_path, postgres, stack, box):
    slow = tmp_path / "slow.py"
    slow.write_text(
        "import time\n\ndef measure(patch):\n    time.sleep(0.15 * (len(patch.slide) == 150))\n"
        '    return {"own": patch.density("Tumor")}'
    )
    local, remote = small_study(tmp_path / "local"), small_study(tmp_path / "remote")
    (remote / "measures").mkdir()
    shutil.copy(slow, remote / "measures")
    api, dask = f"http://127.0.0.1:{(port := free_port())}/api", f"tcp://127.0.0.1:{free_port()}"
    database = COMPOSE["prefect"]["environment"] | {
        "PREFECT_SERVER_DATABASE_HOST": "127.0.0.1",
        "PREFECT_SERVER_DATABASE_PORT": str(postgres),
    }
    env = os.environ | {"PREFECT_API_URL": api, "CELLWRIGHT_SCHEDULER": dask, "PREFECT_WORKER_QUERY_SECONDS": "1"}
    with ExitStack() as running:
        running.enter_context(
            started(
                ["prefect", "server", "start", "--host", "127.0.0.1", "--port", port, "--no-ui"], env=env | database
            )
        )
        running.enter_context(
            started(["dask", "scheduler", "--host", dask, "--dashboard-address", "127.0.0.1:0"], env=env)
        )
        worker = [
            "dask",
            "worker",
            dask,
            "--host",
            "127.0.0.1",
            "--nthreads",
            1,
            "--no-nanny",
            "--dashboard-address",
            "127.0.0.1:0",
        ]
        doomed, _ = (running.enter_context(started(worker, env=env)) for _ in range(2))
        alone = {name: value for name, value in os.environ.items() if name != "CELLWRIGHT_SCHEDULER"}
        assert cellwright("measure", local, "--code", slow, env=alone).returncode == 0
        until(lambda: httpx.get(f"{api}/health").is_success)
        assert "reprocess/remote" in cellwright("deploy", remote, "--pool", "cellwright", env=env).stdout
        running.enter_context(started(["prefect", "worker", "start", "--pool", "cellwright"], env=env, cwd=tmp_path))
        shutil.copy(ROOT / "prefect.yaml", tmp_path)
        with started(["prefect", "--no-prompt", "deploy", "--all"], env=env, cwd=tmp_path) as deploying:
            assert deploying.wait() == 0
        with started(
            ["prefect", "deployment", "run", "reprocess/cellwright", "-p", f"study={remote}", "--watch"], env=env
        ) as run:
            until(lambda: doomed.children() and any(remote.glob(".cellwright/values/*")))  # it has a sandbox open
            doomed.kill()
            assert len(list(remote.glob(".cellwright/values/*"))) < 24 and run.wait(300) == 0
    pd.testing.assert_frame_equal(results(remote, "patients"), results(local, "patients"))

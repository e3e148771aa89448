import logging
import os
import signal
import tempfile
from pathlib import Path

import pytest

from cellwright.study import telemetry

SLOW = {"cli", "deployments", "flows"}

telemetry.switch_off()
signal.signal(signal.SIGINT, signal.default_int_handler)  # under `pytest &`, commands would inherit ignoring Ctrl-C
for name in [name for name in os.environ if name.startswith(("CELLWRIGHT_", "PREFECT_API", "OPENAI_", "ANTHROPIC_"))]:
    del os.environ[name]
if "PYTEST_XDIST_WORKER" in os.environ:  # each worker has a core, and threads that wait for a busy one spin
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
PREFECT_HOME = tempfile.TemporaryDirectory()
os.environ.update(PREFECT_HOME=PREFECT_HOME.name, PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL="CRITICAL")


def pytest_collection_modifyitems(items):
    """The longest files start first, so that workers finish together."""
    items.sort(key=lambda item: (item.path.name != "test_default_model.py", item.path.parent.name not in SLOW))


@pytest.fixture(scope="session")
def data():
    """Public data that is not part of the repository."""
    folder = Path(os.environ.get("TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the public cohorts and format samples are absent; set TEST_DATA to their folder")
    return folder


@pytest.fixture(autouse=True)
def no_real_model(request, monkeypatch):
    from cellwright.agents.models.local import Local

    if not request.node.get_closest_marker("real_model"):
        monkeypatch.setattr(Local, "_load", lambda _: pytest.fail("only a test marked real_model may load one"))


@pytest.fixture
def provider():
    from support.provider import Provider

    with Provider() as server:
        yield server


@pytest.fixture(scope="session")
def prefect_server():
    import cellwright.tasks  # noqa: F401

    # isort: split
    from prefect.server.api.server import SubprocessASGIServer

    with SubprocessASGIServer() as server:
        yield server.api_url


@pytest.fixture(scope="session")
def scheduler(prefect_server):
    """One Dask cluster for the many tests that are not about starting one."""
    from distributed import LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": logging.CRITICAL}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        yield cluster.scheduler_address


@pytest.fixture
def stack(prefect_server, scheduler, monkeypatch):
    """Flows in this process, and commands that it starts, use the session's Prefect server and Dask cluster."""
    from prefect.settings import PREFECT_API_URL, temporary_settings

    monkeypatch.setenv("PREFECT_API_URL", prefect_server)
    monkeypatch.setenv("CELLWRIGHT_SCHEDULER", scheduler)
    with temporary_settings({PREFECT_API_URL: prefect_server}):
        yield


@pytest.fixture(scope="session")
def box():
    from cellwright import sandbox
    from cellwright.wsi.measuring import open_sandbox

    if reason := sandbox.unavailable():
        pytest.skip(reason)
    with open_sandbox() as opened:
        yield opened

"""Makes the deployments runnable: by this process, or by the workers of a work pool."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

import prefect
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import ObjectAlreadyExists, TerminationSignal
from prefect.runner import Runner
from prefect.workers.process import ProcessWorker

from ..study.errors import InputError
from .server import users_own

POLL_SECONDS = 2


def serve(deployments: list[RunnerDeployment], most_runs: int, ready: Callable[[], None]) -> None:
    """Runs each flow run in a process of its own, until it is interrupted. Schedules then pause."""
    runner = Runner(name="cellwright", limit=most_runs, query_seconds=POLL_SECONDS, prefetch_seconds=POLL_SECONDS)
    for deployment in deployments:
        runner.add_deployment(deployment)
    ready()
    with suppress(KeyboardInterrupt, TerminationSignal):
        asyncio.run(runner.start())


def register(deployments: list[RunnerDeployment], pool: str) -> None:
    """A pool that does not exist is made, for workers that run flows as processes."""
    if not users_own():
        raise InputError("A work pool lives on a Prefect server. Set PREFECT_API_URL to one.")
    with prefect.get_client(sync_client=True) as client, suppress(ObjectAlreadyExists):
        template = ProcessWorker.get_default_base_job_template()
        client.create_work_pool(WorkPoolCreate(name=pool, type="process", base_job_template=template))
    for deployment in deployments:
        deployment.apply(work_pool_name=pool)  # pyright: ignore[reportUnusedCoroutine]

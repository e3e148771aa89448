"""Fans work out across slides with Dask."""

import logging
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cached_property, partial
from typing import Any, Self, TypeVar

from prefect import get_client
from prefect.settings import PREFECT_API_URL, temporary_settings

from ..study.errors import CellwrightError
from ..study.settings import Settings
from .artifacts import tracked
from .stage import stage

T = TypeVar("T")
R = TypeVar("R")

BATCHES_PER_WORKER = 4


class Workers(ExitStack):
    """A Dask cluster that starts, or is joined, only when there is work for it."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.scheduler = settings.scheduler
        self.most = settings.limits.workers

    def __enter__(self) -> Self:
        return self

    def map(self, name: str, work: Callable[[list[T]], R], items: Sequence[T], sizes: Sequence[int]) -> list[R]:
        """Runs `work` on batches of about equal size: a task costs more than a small slide does."""
        if not items:
            return []
        if len(items) == 1 and not self.scheduler:
            return [stage(name)(partial(work, list(items)))]
        runner, workers = self._cluster
        batches = _batches(items, sizes, workers * BATCHES_PER_WORKER)
        with get_client(sync_client=True) as client:  # or else each worker would start a Prefect server of its own
            server = str(client.api_url)
        with temporary_settings({PREFECT_API_URL: server}):
            futures = [runner.submit(stage(name), {"work": partial(work, batch)}) for batch in batches]
        return [future.result() for future in tracked(futures, name.capitalize(), len(futures))]

    @cached_property
    def _cluster(self) -> tuple[Any, int]:
        import dask.config
        import dask.system
        from prefect_dask.task_runners import DaskTaskRunner

        self.enter_context(dask.config.set({"logging.distributed": "critical"}))
        if self.scheduler:
            runner = DaskTaskRunner(address=self.scheduler)
        else:
            workers = self.most or min(dask.system.CPU_COUNT, 16)
            # Without a host, Dask would look up its route by way of a public address, and listen on it.
            local = {
                "host": "127.0.0.1",
                "dashboard_address": "127.0.0.1:0",
                "n_workers": workers,
                "threads_per_worker": 1,
                "preload": "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)",  # we close them, in order
            }
            runner = DaskTaskRunner(cluster_kwargs=local | {"memory_limit": 0, "silence_logs": logging.CRITICAL})
        try:
            self.enter_context(runner)
            threads = sum(runner.client.nthreads().values())  # pyright: ignore
        except OSError as error:
            raise CellwrightError(f"Dask cannot be reached ({error}). Run `cellwright doctor`.") from None
        return runner, threads or os.cpu_count() or 1


def _batches(items: Sequence[T], sizes: Sequence[int], count: int) -> list[list[T]]:
    """Largest first, each into the lightest batch."""
    batches: list[list[T]] = [[] for _ in range(min(count, len(items)))]
    loads = [0] * len(batches)
    for place in sorted(range(len(items)), key=lambda place: -sizes[place]):
        lightest = loads.index(min(loads))
        batches[lightest].append(items[place])
        loads[lightest] += max(sizes[place], 1)
    return batches

"""A pool on this machine. Its jobs end with the command that started them."""

import os
import queue
import threading
from collections.abc import Iterator

import psutil

from ... import sandbox
from ...study.compute import Training
from .job import Job, Order, Terms


def terms(training: Training, threads: int | None = None) -> Terms:
    bounds = sandbox.Bounds(training.train_seconds, training.train_memory_mb, training.train_output_mb)
    return Terms(bounds=bounds, threads=training.train_threads or threads or _cores(), gpu=training.use_gpu)


class Pool:
    def __init__(self, training: Training, tasks: int, values: int = 0) -> None:
        """By default, as many at once as there are cores, and memory for the libraries and four copies of `values`."""
        task_mb = min(1024 + (4 * 4 * values >> 20), training.train_memory_mb)
        room = min(_cores() // (training.train_threads or 1), (psutil.virtual_memory().available >> 20) // task_mb)
        self._workers = max(1, min(training.parallel_tasks or room, tasks))
        self.terms = terms(training, max(1, min(_cores() // self._workers, 8)))

    def run(self, orders: dict[Job, Order]) -> Iterator[Job]:
        """Yields each job as it ends."""
        waiting, ended = queue.SimpleQueue[Job | None](), queue.SimpleQueue[Job | Exception]()
        for job, order in orders.items():
            job.place(order)
            waiting.put(job)

        def work() -> None:
            try:
                while job := waiting.get():
                    job.run()
                    ended.put(job)
            except Exception as error:
                ended.put(error)

        for _ in range(self._workers):
            waiting.put(None)
            threading.Thread(target=work, daemon=True).start()  # an executor's threads would hold up Ctrl-C for hours
        for _ in orders:
            if isinstance(job := ended.get(), Exception):
                raise job
            yield job


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

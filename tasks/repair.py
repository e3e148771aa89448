"""The one repair loop: a stage's attempts are the retries of its Prefect task, and each reads the earlier failures."""

import threading
import time
from collections.abc import Callable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from prefect import Task
from prefect.client.schemas.objects import State
from prefect.task_runners import ThreadPoolTaskRunner

from ..agents.models import Unavailable
from ..agents.team import Team
from ..study.agency import Limits
from ..study.attempts import Attempts, Failure, Repairable
from ..study.errors import CellwrightError
from ..study.files import digest
from .artifacts import tracked
from .stage import stage

T = TypeVar("T")

LONGEST_WAIT_SECONDS = 60


class Job(NamedTuple, Generic[T]):
    label: str
    subject: object  # what tells this job's attempts from another's, in this run and the next
    work: Callable[[Sequence[Failure]], T]


class Again(Exception):
    """The attempt failed, and the task is to be retried. No other error is."""


class GaveUp(CellwrightError):
    """Every attempt that the bound allows has failed."""

    def __init__(self, failures: list[Failure]) -> None:
        super().__init__(f"{len(failures)} attempts failed. The last: {failures[-1].reason}")
        self.model_failed = failures[-1].code is None


class RepairLoop(Generic[T]):
    """Repairs are counted on disk, so a killed run resumes at the attempt it had reached. Outages are counted apart."""

    def __init__(
        self, work: Callable[[Sequence[Failure]], T], attempts: Attempts, limits: Limits, halted: threading.Event
    ) -> None:
        self.work, self.attempts, self.limits, self.halted = work, attempts, limits, halted
        self.outages = 0

    def task(self, name: str, run_name: str) -> Task[..., Any]:
        retries = self.limits.repairs + self.limits.transport_retries
        return stage(name, task_run_name=run_name, retries=retries, retry_condition_fn=_asks_again)

    def __call__(self) -> T:
        if self.halted.is_set():
            raise CellwrightError("Skipped, because the run has stopped.")
        try:
            return self.work(self._failures_within_bound())
        except Repairable as error:
            self.attempts.add(error.failure)
            self._failures_within_bound()
            raise Again(str(error)) from None
        except Unavailable as error:
            self.outages += 1
            if self.outages > self.limits.transport_retries:
                raise
            wait = 2 ** (self.outages - 1) if error.wait_seconds is None else error.wait_seconds
            self.halted.wait(min(wait, LONGEST_WAIT_SECONDS))
            raise Again(str(error)) from None

    def _failures_within_bound(self) -> list[Failure]:
        if len(failures := self.attempts.failures()) <= self.limits.repairs:
            return failures
        verdict = GaveUp(failures)
        if verdict.model_failed:  # that says nothing about the idea, so the next run asks again
            self.attempts.forget()
        raise verdict


def run_stage(team: Team[Any], name: str, jobs: list[Job[T]], context: object) -> list[T | GaveUp]:
    """Runs a stage's jobs, several at a time, and puts the team's calls and time down to it.

    A job that gives up costs only itself, unless the model failed them all. Any other error stops the rest.
    """
    study, team.stage, start = team.study, name, time.monotonic()
    limits, halted, results = study.settings.limits, threading.Event(), list[T | GaveUp]()
    asked = study.settings.model_dump(include={"question", "model", "base_url", "roles", "seed"})
    with ThreadPoolTaskRunner(max_workers=limits.concurrent_calls) as runner:
        try:
            futures = []
            for job in jobs:
                key = digest(asked, context, job.subject, limits.trial_seconds, limits.memory_mb)
                loop = RepairLoop(job.work, Attempts(study.cache / "attempts" / f"{name}-{key}.json"), limits, halted)
                futures.append(runner.submit(loop.task(name, f"{name} {job.label}"), {"work": loop}))
            for future in tracked(futures, name.capitalize(), len(futures)):
                try:
                    results.append(future.result())
                except GaveUp as verdict:
                    results.append(verdict)
        finally:
            halted.set()
    if results and all(isinstance(result, GaveUp) and result.model_failed for result in results):
        raise CellwrightError(f"The {name} stage got no usable reply. {results[0]} Check the model, or try another.")
    team.seconds.update({name: time.monotonic() - start} if jobs else {})
    return results


def _asks_again(_task: object, _run: object, state: State[Any]) -> bool:
    return isinstance(state.data, Again)

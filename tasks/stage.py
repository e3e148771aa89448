"""How a stage becomes a Prefect task."""

from collections.abc import Callable
from typing import Any, TypeVar

from prefect import Task, task
from prefect.cache_policies import NO_CACHE

T = TypeVar("T")


@task(cache_policy=NO_CACHE, persist_result=False)
def _run(work: Callable[[], Any]) -> Any:
    return work()


def stage(name: str, **options: Any) -> Task[..., Any]:
    """A task that takes its work as one callable.

    Stages keep their own results in the study, so Prefect neither walks their arguments nor stores patients' data.
    """
    options.setdefault("task_run_name", name)
    return _run.with_options(name=name, **options)


def run(name: str, work: Callable[[], T]) -> T:
    return stage(name)(work)

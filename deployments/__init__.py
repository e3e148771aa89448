"""Prefect deployments and their schedules."""

from .. import tasks as _tasks  # noqa: F401  # sets what Prefect must know before it is imported

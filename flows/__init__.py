"""Prefect flows: the order of the stages."""

from .. import tasks as _tasks  # noqa: F401  # sets what Prefect must know before it is imported

"""How a function becomes a flow whose runs have telling names."""

from collections.abc import Callable
from pathlib import Path
from typing import ParamSpec, TypeVar

from prefect import Flow, flow
from prefect.runtime import flow_run

P = ParamSpec("P")
R = TypeVar("R")


def flow_of(name: str, folder: str) -> Callable[[Callable[P, R]], Flow[P, R]]:
    """A run is named after the folder in the parameter `folder`. Results stay in that folder, and not with Prefect."""
    return flow(
        name=name,
        flow_run_name=lambda: f"{name} {Path(flow_run.parameters[folder]).resolve().name}",
        persist_result=False,
    )

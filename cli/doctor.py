"""`cellwright doctor`: tries each part of the set-up, and says what to do about those that fail."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

import httpx

from .. import sandbox
from ..agents.models import open_model
from ..flows import preflight
from ..outcomes.clinical import Clinical
from ..study.agency import Limits, ModelChoice
from ..study.errors import CellwrightError
from ..study.sections import from_environment_alone
from ..study.workspace import Study
from ..wsi.measuring import open_sandbox
from ..wsi.sources import Sources


def examine(folder: Path | None) -> int:
    """Prints a line for each check, and returns the exit status."""
    study = Study.open(folder) if folder else None
    scheduler = study.settings.scheduler if study else os.environ.get("CELLWRIGHT_SCHEDULER")
    checks: list[tuple[str, Callable[[], str]]] = [("Sandbox", _sandbox), ("Prefect", _prefect)]
    checks.append(("Dask", lambda: preflight.check_scheduler(scheduler) if scheduler else "will start a local cluster"))
    checks += [
        ("Model", partial(_model, choice))
        for choice in (study.settings.models if study else [from_environment_alone(ModelChoice)])
    ]
    if study:
        checks += [("Slides", partial(_slides, study)), ("Outcome", partial(_outcome, study))]
    status = 0
    for name, check in checks:
        try:
            print(f"ok      {name:8} {check()}")
        except CellwrightError as error:
            print(f"FAILED  {name:8} {error}")
            status = max(status, error.exit_status)
    return status


def _sandbox() -> str:
    if reason := sandbox.unavailable():
        return f"is absent. {reason}"
    with open_sandbox() as box:
        works = box.run("math:isclose", {"a": 1, "b": 1}, [], sandbox.Bounds())
        escape = box.run("socket:socket", {}, [], sandbox.Bounds())
    if works.error or not (escape.error or "").startswith("PermissionError"):
        raise CellwrightError(
            f"does not work ({works.error or 'it let code open a socket'}). Do not run free-form code."
        )
    return "runs code, and refuses it the network"


def _prefect() -> str:
    from prefect import get_client
    from prefect.settings import get_current_settings

    if not (address := get_current_settings().api.url):
        return "will start its temporary server"
    try:
        with get_client(sync_client=True) as client:
            client.hello()
    except httpx.HTTPError as error:
        raise CellwrightError(f"{address} does not answer ({error}). Start it, or unset PREFECT_API_URL.") from None
    return f"answers at {address}"


def _model(choice: ModelChoice) -> str:
    return f"{choice.model} {open_model(choice, Limits().call_seconds).check()}"


def _slides(study: Study) -> str:
    sources = Sources(study)
    sources.check()
    return f"are in {len(sources.files)} files"


def _outcome(study: Study) -> str:
    if not study.settings.outcome:
        return "is not set, so there will be no statistics"
    Clinical(study)
    return f"has its columns in {study.settings.cohort.clinical}"

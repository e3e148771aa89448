"""`cellwright doctor`: tries each part of the set-up, and says what to do about those that fail."""

import os
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from .. import sandbox
from ..agents.models import open_model
from ..deployments import server
from ..flows import preflight, preflight_autorun
from ..outcomes.clinical import Clinical
from ..perturb.executors.local import Pool
from ..perturb.executors.probe import probe
from ..perturb.executors.slurm import Cluster
from ..perturb.screen import Screen
from ..study import gates
from ..study.agency import Limits, ModelChoice
from ..study.compute import Slurm
from ..study.design import Design, DesignSettings
from ..study.errors import CellwrightError, InputError
from ..study.plan import read_plan
from ..study.sections import from_environment_alone
from ..study.workspace import Study, Workspace
from ..wsi.measuring import open_sandbox
from ..wsi.sources import Sources

Checks = list[tuple[str, Callable[[], str]]]


def examine(folder: Path | None, node: bool = False) -> int:
    """Prints a line for each check, and returns the exit status. With `node`, one of them is a small Slurm job."""
    is_design = folder and any((folder / name).is_file() for name in ("inputs.json", "design.toml"))
    if node and not is_design:
        raise InputError("--node checks the Slurm node of a design. Give the design's folder.")
    status = 0
    for name, check in [
        ("Sandbox", _sandbox),
        ("Prefect", _prefect),
        *(_of_design(folder.resolve(), node) if folder and is_design else _of_study(folder)),
    ]:
        try:
            print(f"ok      {name:8} {check()}", flush=True)
        except CellwrightError as error:
            print(f"FAILED  {name:8} {error}", flush=True)
            status = max(status, error.exit_status)
    return status


def _of_study(folder: Path | None) -> Checks:
    study = Study.open(folder) if folder else None
    scheduler = study.settings.scheduler if study else os.environ.get("CELLWRIGHT_SCHEDULER")
    models = study.settings.models if study else [from_environment_alone(ModelChoice)]
    return [
        ("Dask", lambda: preflight.check_scheduler(scheduler) if scheduler else "will start a local cluster"),
        *(("Model", partial(_model, choice)) for choice in models),
        *([("Slides", partial(_slides, study)), ("Outcome", partial(_outcome, study))] if study else []),
    ]


def _of_design(folder: Path, node: bool) -> Checks:
    settings = DesignSettings.load(folder / "design.toml")
    checks: Checks = [("Model", partial(_model, choice)) for choice in settings.models]
    if (folder / "inputs.json").is_file():
        design = Design.open(folder)
        checks += [("Data", partial(_data, design)), ("Gates", partial(_gates, design))]
    if settings.slurm or node:
        return [*checks, ("Slurm", partial(_slurm, settings, folder, node))]
    return [*checks, ("Training", partial(_training, settings))]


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
    return f"answers at {address}" if (address := server.users_own()) else "will start a server of its own"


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
    return f"has its columns in {study.settings.cohort.clinical}. Patients are matched once the slides are imported"


def _data(design: Design) -> str:
    if gates.hash_of(design, "plan"):
        screen = preflight_autorun.planned_screen(design, read_plan(design))
    else:
        screen = Screen.open(design.inputs.data, design.settings.data)
    return f"has {screen.profile.cells:,} cells and {len(screen.profile.perturbations):,} perturbations"


def _gates(design: Design) -> str:
    if not (gate := gates.current(design)):
        return "have nothing to approve until `cellwright design` is run"
    states = {None: "awaits approval", "approve": "is approved", "reject": "is rejected", "revise": "awaits revision"}
    return f"the {gate.name} {states[gate.decision]}"


def _training(settings: DesignSettings) -> str:
    with tempfile.TemporaryDirectory(prefix="cellwright-") as folder:
        return probe(Pool(settings.training, 1), Path(folder).resolve())


def _slurm(settings: DesignSettings, folder: Path, node: bool) -> str:
    cluster = Cluster(settings.slurm or Slurm(), settings.training, folder)
    cluster.check()
    if not node:
        return "would accept the jobs. Add --node to try a node with a small one"
    return probe(cluster, Workspace(folder, settings).cache / "probe")

"""Checks of an autorun or a prediction, which come before any training and before Prefect starts."""

import re
from pathlib import Path
from typing import Any, Literal, TypeVar

import pandas as pd
from pydantic import BaseModel, ValidationError

from .. import sandbox
from ..perturb import compiler
from ..perturb.executors.experiment import APPROVED, Experiment, Variant
from ..perturb.executors.local import Pool
from ..perturb.executors.requests import read_requests
from ..perturb.executors.saved import SavedModel, may_replace
from ..perturb.executors.slurm import Cluster
from ..perturb.recipe import GLOSSARY, Recipe
from ..perturb.screen import Screen
from ..perturb.splits import Split, make_splits
from ..study import gates
from ..study.compute import Slurm, Training
from ..study.design import Design
from ..study.errors import CellwrightError, InputError, closest, listed
from ..study.plan import Plan, read_plan
from ..study.screen import Data, Splitting
from ..study.sections import explain

Where = Literal["local", "slurm"]
M = TypeVar("M", bound=BaseModel)


def for_autorun(
    folder: str | Path,
    split_ood_ratio: float | None = None,
    split_val_ratio: float | None = None,
    split_seed: int | None = None,
    folds: int | None = None,
    seeds: int | None = None,
    variants: list[str] | None = None,
    refit: bool | None = None,
    executor: Where | None = None,
) -> tuple[Experiment, Pool | Cluster]:
    design = Design.open(folder)
    plan, script, record = read_plan(design), gates.approved_script(design), gates.script_record(design)
    assert record
    settings, chosen = design.settings, _given(seeds=seeds, variants=variants or None, refit=refit)
    training = _parsed(Training, settings.training.model_dump(exclude_unset=True) | chosen, "The options")
    changes = _given(ood_ratio=split_ood_ratio, val_ratio=split_val_ratio, seed=split_seed, folds=folds)
    splitting = _splitting(settings.split, changes) if changes else None
    compared = _variants(script, plan, training.variants, embedding=settings.data.embedding is not None)
    screen = planned_screen(design, plan)
    splits = (
        make_splits(screen, splitting)
        if splitting
        else [_parsed(Split, s, "plan.json").checked(screen) for s in plan.splits]
    )
    every_seed = [settings.seed + step for step in range(training.seeds)]
    unattended = any(
        at and at.answer and at.answer.unattended for at in (gates.gate(design, "plan"), gates.current(design))
    )
    experiment = Experiment(design, plan, record, screen, splits, compared, every_seed, training.refit, unattended)
    if executor == "slurm" or (settings.slurm and not executor):
        cluster = Cluster(settings.slurm or Slurm(), training, design.folder)
        cluster.check()
        return experiment, cluster
    _require_sandbox(trusted=compared[0].trusted)
    return experiment, Pool(training, len(experiment.due), screen.profile.cells * screen.profile.modelled_features)


def for_predicting(
    folder: str | Path, perturbations: str | Path, out: str | Path | None
) -> tuple[SavedModel, pd.DataFrame, Path]:
    model = SavedModel.open(design := Design.open(folder))
    _require_sandbox(trusted=model.trusted)
    requests = read_requests(Path(perturbations).expanduser(), model.card.vocabulary)
    path = Path(out).expanduser().resolve() if out else design.results / "predictions.h5ad"
    if path.suffix != ".h5ad" or path.is_dir() or path == design.inputs.data:
        raise InputError(f"The predictions cannot go to {path}. Give --out a name of their own that ends in .h5ad.")
    if out and not may_replace(path):
        raise InputError(f"{path} may hold other data, and is not overwritten. Remove it, or give another --out.")
    return model, requests, path


def planned_screen(design: Design, plan: Plan) -> Screen:
    """The data, if they are those that the plan was made for and are read as they were then."""
    then, now = _parsed(Data, plan.data, "plan.json"), design.settings.data
    again = f"or run {design.go_on} for a new plan."
    if changed := [f"data.{key}" for key, value in now if key != "embedding" and getattr(then, key) != value]:
        raise InputError(f"The plan was made under another {listed(changed)}. Restore design.toml, {again}")
    if not design.inputs.data.exists():
        raise InputError(
            f"The design's data, {design.inputs.data}, are gone. If they have moved, run "
            f"{design.command('design', 'NEW_PATH', '--out')}. The approvals stand."
        )
    screen = Screen.open(design.inputs.data, now)
    if screen.fingerprint != plan.data_fingerprint:
        files = " or ".join(path.name for path in (screen.path, screen.embedding) if path)
        raise InputError(f"{files} has changed since the plan was made. Restore it, {again}")
    return screen


def _require_sandbox(*, trusted: bool) -> None:
    if not trusted and (reason := sandbox.unavailable()):
        raise CellwrightError(f"The script is not an unedited recipe, so it must be confined. {reason}")


def _given(**options: Any) -> dict[str, Any]:
    return {key: value for key, value in options.items() if value is not None}


def _parsed(kind: type[M], given: dict[str, Any], source: str) -> M:
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        raise InputError(f"{source}: {explain(error)}") from None


def _splitting(splitting: Splitting, changes: dict[str, Any]) -> Splitting:
    """An option also displaces the settings that would leave it without effect."""
    if "ood_ratio" in changes and changes.get("folds", 1) > 1:
        raise InputError("With folds, each holds out an equal share. Drop --folds or --split-ood-ratio.")
    displaced = {"ood_ratio": ["test", "folds"], "val_ratio": ["validation"], "folds": ["test"]}
    kept = splitting.model_dump(exclude={key for option in changes for key in displaced.get(option, [])})
    return _parsed(Splitting, kept | changes, "The split's options")


def _variants(script: str, plan: Plan, names: list[str], *, embedding: bool) -> list[Variant]:
    """The approved script, and then recipes: Cellwright's own code, which needs no approval."""
    recipe = _parsed(Recipe, plan.recipe, "plan.json")
    variants = [Variant(APPROVED, script, script == compiler.script(recipe))]
    for name in (re.sub(r"\s", "", name) for name in names):
        pairs = [] if name == "recipe" else [pair.partition("=") for pair in name.split(",")]
        changes = {field: choice for field, _, choice in pairs}
        for field, choice in changes.items():
            if field not in GLOSSARY:
                raise InputError(
                    f'"{name}" is no variant. Give "recipe", or changes to it such as "family=linear". '
                    + closest(field, GLOSSARY)
                )
            if choice not in GLOSSARY[field]:
                raise InputError(f'There is no {field} "{choice}". {closest(choice, GLOSSARY[field])}')
        if changes.get("encoding") == "embedding" and not embedding:
            raise InputError(f'The variant "{name}" needs data.embedding, which the plan does not have. Drop it.')
        variants.append(Variant(name, compiler.script(recipe.model_copy(update=changes)), True))
    return variants

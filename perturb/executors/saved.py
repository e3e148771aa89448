"""The model that an autorun delivers, with the script that trained it, and its predictions for new conditions."""

import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import h5py
import numpy as np
import pandas as pd
from pydantic import BaseModel

from ...study import gates
from ...study.design import Design
from ...study.errors import CellwrightError, InputError, closest
from ...study.files import building, reading, replacing, write_text
from ...study.stored import read_record
from ...study.workspace import FORMAT
from .. import compiler
from ..matrix import opened
from ..naming import parts
from ..recipe import Recipe
from . import job, local
from .experiment import Experiment
from .requests import Vocabulary

MARK = "cellwright-predictions"  # an attribute of the files that `predict` may replace


class Card(BaseModel):
    """`card.json`."""

    format: int = FORMAT
    recipe: dict[str, Any]
    seed: int
    trained_on: list[str]
    data_fingerprint: str
    vocabulary: Vocabulary
    plan_hash: str | None = None


def save_model(experiment: Experiment) -> Path:
    task = experiment.delivered
    card = Card(
        recipe=experiment.plan.recipe,
        seed=task.seed,
        trained_on=task.split.known(task.stage),
        data_fingerprint=experiment.screen.fingerprint,
        vocabulary=Vocabulary.of(experiment.screen),
        plan_hash=experiment.record.plan_hash,
    )
    with building(folder := experiment.design.results / "model") as draft:
        shutil.copytree(task.job.model, draft / "state")
        (draft / "result.py").write_bytes(task.variant.script.encode())
        write_text(draft / "card.json", card.model_dump_json(indent=1))
    return folder


@dataclass(frozen=True)
class SavedModel:
    design: Design
    card: Card
    script: str

    @classmethod
    def open(cls, design: Design) -> Self:
        """Its script must be one that was approved, even if the design's has changed since."""
        folder, again = design.results / "model", f"Run {design.command('autorun')}"
        if not (card := read_record(folder / "card.json", Card, f"{again} to write it anew.")):
            raise InputError(f"{design.folder} has no trained model. {again} first.")
        if card.format > FORMAT:
            raise InputError(f"{folder} was written by a newer Cellwright. Upgrade to open it.")
        with reading(folder / "result.py"):
            script = (content := (folder / "result.py").read_bytes()).decode()
        at = ("script", gates.sha256(content))
        decisions = [each.decision for each in gates.answers(design) if (each.gate, each.hash) == at]
        if [decision for decision in decisions if decision != "revise"][-1:] != ["approve"]:
            raise InputError(f"{folder / 'result.py'} is not a script that is approved. {again} again.")
        return cls(design, card, script)

    @property
    def trusted(self) -> bool:
        return self.script == compiler.script(Recipe.model_validate(self.card.recipe))

    def predict(self, requests: pd.DataFrame, out: Path) -> list[str]:
        """Writes a row for each request, and returns what the reader should know about them."""
        terms = local.terms(self.design.settings.training)
        with tempfile.TemporaryDirectory(prefix="cellwright-") as folder, replacing(out) as draft:
            write_text(asked := Path(folder, "requests.csv"), requests.to_csv(index=False, lineterminator="\n"))
            job.predict(self.script, self.trusted, self.design.results / "model" / "state", asked, draft, terms)
            _check(draft, requests)
            with h5py.File(draft, "r+") as written:
                written.attrs[MARK] = True
            return [*self._outdated(), *self._strangers(requests), *notes_of(draft)]

    def _outdated(self) -> list[str]:
        script, plan = gates.hash_of(self.design, "script"), gates.hash_of(self.design, "plan")
        if script == gates.sha256(self.script.encode()) and self.card.plan_hash in (None, plan):
            return []
        return ["The plan or the script has changed since this model was trained. `cellwright autorun` trains anew."]

    def _strangers(self, requests: pd.DataFrame) -> list[str]:
        """Targets that the screen does not have may be meant, or mistyped."""
        known = self.card.vocabulary.targets
        new = sorted({part for name in requests["perturbation"] for part in parts(name)} - set(known))
        hints = {name: closest(name, known) for name in new[:20]}
        return [f'"{name}" is not in the screen. {hint}' for name, hint in hints.items() if hint.startswith("Closest")]


def notes_of(predictions: Path) -> list[str]:
    """What a script has said in the column `note`, such as that a target could not be encoded."""
    obs = _obs(predictions)
    said = zip(obs["perturbation"], obs["note"], strict=True) if "note" in obs else ()
    return list(dict.fromkeys(f"{name}: {note[:500]}" for name, note in said if isinstance(note, str) and note.strip()))


def weight_in(predictions: list[Path]) -> float | None:
    """The mean share that a recipe's own family has in these, if the script says. The rest is a baseline."""
    weights = pd.concat([_obs(path).reindex(columns=["model_weight"]) for path in predictions])["model_weight"]
    return None if np.isnan(mean := pd.to_numeric(weights, errors="coerce").mean()) else float(mean)


def may_replace(path: Path) -> bool:
    if not path.exists() or not path.stat().st_size:
        return True
    with opened(path) as file:
        return MARK in file.attrs


def _obs(path: Path) -> Any:
    from anndata.io import read_elem

    with opened(path) as file:
        return read_elem(file["obs"])


def _check(path: Path, requests: pd.DataFrame) -> None:
    from anndata import read_h5ad

    try:
        written = read_h5ad(path)
        complete = sorted(written.obs["perturbation"]) == sorted(requests["perturbation"])
        finite = np.isfinite(written.to_df().to_numpy(float)).all()
    except Exception as error:  # untrusted code wrote it, and anndata raises all kinds
        raise CellwrightError(f"The script's predictions cannot be read ({error}). Mend the script.") from None
    if not complete or not finite:
        raise CellwrightError("The script did not give finite values for each perturbation. Mend it, or ask for fewer.")

"""Scores predictions of held-out perturbations beside the baselines."""

import csv
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from statistics import fmean

import numpy as np

from ..study.errors import InputError
from ..study.kernel import Array
from ..study.screen import Data, Splitting
from . import metrics
from .baselines import predict_changes
from .evaluation import CEILING, MODEL, Evaluation, Scored, averaged
from .export import choose_genes
from .naming import parts
from .observed import Observed, observe
from .predictions import Predictions
from .screen import Screen
from .splits import Split, Stage, kind_of, make_splits

FAR_OFF = 10  # times the error of the control mean
SAME = 1e-4  # the largest difference between predictions that are one and the same


def evaluate(
    path: Path,
    predictions: Path | None = None,
    test: str | None = None,
    data: Data | None = None,
    splitting: Splitting | None = None,
) -> list[Evaluation]:
    """Anyone's predictions. `test` lists perturbations between commas; unset, it is those that are predicted."""
    screen, splitting = Screen.open(path, data), splitting or Splitting()
    given = Predictions.read(predictions, screen) if predictions else None
    names = []
    if test is not None:
        if not (names := [name.strip() for name in next(csv.reader([test])) if name.strip()]):
            raise InputError("--test names no perturbation. List them between commas.")
    elif given and not splitting.test:
        if set(given.perturbations) >= set(screen.profile.perturbations) or not given.perturbations:
            raise InputError(f"{given.name} does not tell which perturbations were held out. Name them with --test.")
        names = given.perturbations
    if given and len(given.genes) < len(screen.var):
        given.notes.append(f"Only the {len(given.genes):,} predicted features of {len(screen.var):,} are scored.")
    splits = _testing(names, screen, splitting) if names else make_splits(screen, splitting)
    runs = [score(screen, split, given, "test") for split in splits]
    if given and (runs[0].model_mse or 0) > FAR_OFF * runs[0].baseline_mse["control_mean"]:
        runs[0].notes.append(
            f"{given.name} is far further from the truth than no change at all would be. Are its values "
            "log-normalised, as the data's are? They must not be mean counts, or changes from control."
        )
    return runs


def _testing(names: list[str], screen: Screen, splitting: Splitting) -> list[Split]:
    """If these are the test of the usual split, its validation chooses the best baseline, as in an autorun."""
    with suppress(InputError):  # too few perturbations to draw one
        for split in make_splits(screen, splitting):
            if set(split.test) == set(map(screen.require, names)):
                return [split]
    return make_splits(screen, splitting.model_copy(update={"test": names, "folds": 1}))


def score(
    screen: Screen,
    split: Split,
    predictions: Path | Predictions | None,
    stage: Stage,
    most_genes: int | None = None,
    *,
    variant: str = MODEL,
    seed: int | None = None,
    exploratory: Sequence[str] = (),
) -> Evaluation:
    """A path is a script's answer to `write_task`, and must have all of the task's genes.

    `Predictions` that were read beforehand are scored on the genes that they have.
    """
    genes = predictions.genes if isinstance(predictions, Predictions) else choose_genes(screen, split, most_genes)
    if isinstance(predictions, Path):
        predictions = Predictions.read(predictions, screen, as_given=True)
    asked, conditions = screen.numbers_of(split.asked(stage)), screen.conditions_of(split.asked(stage))
    model = {MODEL: predictions.of(conditions, genes, screen)} if predictions else {}
    observed = observe(screen, genes)
    baselines = _baselines(observed, split, stage)
    truth, control, differing = observed.means[asked], observed.control(asked), observed.differing(asked)
    scores = {name: metrics.measure(means, truth, control, differing) for name, means in (model | baselines).items()}
    scores[CEILING] = metrics.ceiling(observed.halves[asked], observed.halves[screen.layout.control_of[asked]])
    same = {name: np.abs(means - own).max(axis=1) < SAME for name, means in baselines.items() for own in model.values()}
    known = set(split.known(stage))
    known_targets = {part for name in known for part in parts(name)}
    return Evaluation(
        stage=stage,
        split=split.name,
        variant=variant,
        seed=seed,
        exploratory=sorted(set(exploratory) & set(split.asked(stage))),
        modality=screen.profile.modality,
        genes=len(genes),
        baselines=list(baselines),
        best_baseline=_best(observed, split, [name for name, means in baselines.items() if np.isfinite(means).all()]),
        validated=bool(split.validation),
        conditions=[
            Scored(
                **each._asdict(),
                kind=kind_of(each.perturbation, known, known_targets),
                cells=int(observed.cells[asked[row]]),
                de_genes=differing[row].sum(),
                scores={
                    name: {metric: None if np.isnan(values[row]) else values[row] for metric, values in own.items()}
                    for name, own in scores.items()
                    if not np.isnan(own["mse"][row])
                },
                same_as=[name for name in same if same[name][row]],
            )
            for row, each in enumerate(conditions)
        ],
        notes=predictions.notes if predictions else [],
    )


def _baselines(observed: Observed, split: Split, stage: Stage) -> dict[str, Array]:
    screen, known, asked = observed.screen, split.known(stage), split.asked(stage)
    changes = observed.change(screen.numbers_of(known))
    predicted = predict_changes(screen.conditions_of(known), changes, screen.conditions_of(asked))
    return {name: observed.control(screen.numbers_of(asked)) + change for name, change in predicted.items()}


def _best(observed: Observed, split: Split, complete: list[str]) -> str:
    """The one with the least squared error on the validation perturbations. With none, the choice is fixed."""
    if not split.validation:
        return "additive" if "additive" in complete else "perturbed_mean"
    names = [each.perturbation for each in observed.screen.conditions_of(split.validation)]
    truth = observed.means[observed.screen.numbers_of(split.validation)]
    errors = {
        name: fmean(averaged(zip(names, ((means - truth) ** 2).mean(axis=1), strict=True)).values())
        for name, means in _baselines(observed, split, "validation").items()
        if name in complete and np.isfinite(means).all()
    }
    return next(name for name, error in errors.items() if error <= min(errors.values()) * (1 + 1e-9))

"""The stages of an autorun: train, score and report. And predicting with the model that it saves."""

import logging
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from ..perturb import scoring
from ..perturb.evaluation import Evaluation
from ..perturb.executors.experiment import APPROVED, Experiment, Task
from ..perturb.executors.local import Pool
from ..perturb.executors.results import Scores
from ..perturb.executors.saved import SavedModel, notes_of, save_model, weight_in
from ..perturb.executors.slurm import Cluster
from ..study.errors import CellwrightError, InputError, listed
from ..study.locks import locked
from ..study.seen import note_seen, seen_before
from . import artifacts
from .stage import run

Failures = dict[Task, str]
MOST_WEIGHT = 0.9  # under which a family is not all that was scored
MOST_LINES = 10  # of one kind, in a terminal or an artifact

log = logging.getLogger("cellwright")


class Results(NamedTuple):
    lines: list[str]
    report: Path
    model: Path


class Predicted(NamedTuple):
    lines: list[str]
    path: Path


def one_at_a_time(experiment: Experiment) -> AbstractContextManager[None]:
    """Not the design's own lock, which would keep a person from answering a gate for as long as jobs queue."""
    experiment.folder.mkdir(parents=True, exist_ok=True)
    return locked(experiment.folder / "lock", "Waiting for another autorun in this folder to finish")


def train(experiment: Experiment, executor: Pool | Cluster) -> Failures:
    """Runs the tasks that have not yet succeeded."""
    due = experiment.due

    def work() -> None:
        ending = executor.run(experiment.orders(due, executor.terms))
        for count, job in enumerate(artifacts.tracked(ending, "Training", len(due)), 1):
            how = f"done in {job.receipt.seconds:.0f} s" if job.done.exists() else "failed"
            log.info(f"Task {count} of {len(due)} ({job.name}): {how}")

    log.info(f"Tasks to train: {len(due)} of {len(experiment.tasks)}")
    if due:
        run("train", work)
    experiment.drop_cells()
    return {task: task.job.error or "It left no result." for task in experiment.due}


def score(experiment: Experiment, failures: Failures) -> list[Evaluation]:
    """Adds to `failures` the tasks whose predictions cannot be scored. A variant counts only if it is complete."""
    evaluations = []
    for task in experiment.scored:
        if task not in failures:
            scored = run(f"score {task.job.name}", partial(_score, experiment, task))
            if isinstance(scored, str):
                failures[task] = scored
            else:
                evaluations.append(scored)
    incomplete = {task.variant.name for task in failures}
    if APPROVED in incomplete:
        raise CellwrightError(_explain(failures, "No results were written."))
    return [each for each in evaluations if each.variant not in incomplete]


def report(experiment: Experiment, evaluations: list[Evaluation], failures: Failures) -> Results:
    results = run("report", partial(_report, experiment, evaluations, failures))
    if failures:
        raise CellwrightError(_explain(failures, f"{results.lines[0]}\nThe rest is in {results.report}."))
    return results


def predict(model: SavedModel, requests: pd.DataFrame, out: Path) -> Predicted:
    notes = run("predict", partial(model.predict, requests, out))
    lines = [f"Conditions predicted: {len(requests):,}", *_few(notes, 'The column "note" has')]
    artifacts.publish(f"predictions {model.design.folder.name}", lines)
    return Predicted(lines, out)


def _score(experiment: Experiment, task: Task) -> Evaluation | str:
    screen, seen = (
        experiment.screen,
        [*experiment.plan.piloted, *seen_before(experiment.design, experiment.record.hash)],
    )
    try:
        return scoring.score(
            screen,
            task.split,
            task.job.predictions,
            task.stage,
            variant=task.variant.name,
            seed=task.seed,
            exploratory=seen,
        )
    except InputError as error:  # of the script's, not the user's
        return f"Its predictions cannot be scored. {error}"


def _report(experiment: Experiment, evaluations: list[Evaluation], failures: Failures) -> Results:
    from ..report import scores as page
    from ..report import verdict

    design, record, delivered = experiment.design, experiment.record, experiment.delivered
    tested = [task for task in experiment.scored if (task.variant.name, task.stage) == (APPROVED, "test")]
    unencoded = list(dict.fromkeys(note for task in tested for note in notes_of(task.job.predictions)))
    notes = _notes(experiment, failures, weight_in([task.job.predictions for task in tested]))
    scores = Scores(
        script_hash=record.hash,
        plan_hash=record.plan_hash,
        verdict=verdict.verdict(evaluations),
        notes=[*notes, *unencoded],
        validation=[each for each in evaluations if each.stage == "validation"],
        test=[each for each in evaluations if each.stage == "test"],
    )
    with design.writing():
        note_seen(design, [name for split in experiment.splits for name in split.test], record.hash)
        scores.write(design.results)
        model = save_model(experiment)
        path = page.write_scores(design.results / "report.html", experiment.plan.task, evaluations, scores.notes)
    lines = [scores.verdict, *notes, *_few(unencoded, "The report has")]
    own = [each for scored in scores.test if scored.variant == delivered.variant.name for each in scored.conditions]
    artifacts.publish(f"scores {design.folder.name}", lines, verdict.rows(own))
    return Results(lines, path, model)


def _notes(experiment: Experiment, failures: Failures, weight: float | None) -> list[str]:
    record, delivered, variants = experiment.record, experiment.delivered, experiment.variants
    unconfined = {r.node for t in experiment.tasks if t not in failures and not (r := t.job.receipt).confined}
    saved = f"the one tested on {delivered.split.name}, with seed {delivered.seed}"
    stated = [
        (
            weight is not None and weight < MOST_WEIGHT,
            f"The script's model family has {weight or 0:.0%} of the weight in these predictions. The rest is a simple "
            "predictor that its own cross-validation preferred, which is what the scores then show.",
        ),
        (True, f"The script ({record.hash[:12]}) is by {record.author}."),
        *((True, f"The script leaves out this part of the plan: {part}") for part in record.left_out),
        (experiment.unattended, "The plan or the script was approved unattended, so nobody is known to have read it."),
        (not experiment.on_planned_splits, "The split is not the plan's."),
        (experiment.repeats, f"Trained once, as the same as an earlier variant: {listed(experiment.repeats)}."),
        (unconfined, f"Recipes ran unconfined on {listed(sorted(unconfined))}, where there is no sandbox."),
        *(
            (any(task.variant == each for task in failures), f'The variant "{each.name}" failed, and is left out.')
            for each in variants
        ),
        (experiment.refit, "The saved model has also learnt from the test perturbations, so it is not itself tested."),
        (not experiment.refit, f"The saved model is {saved}."),
    ]
    return [sentence for holds, sentence in stated if holds]


def _few(lines: list[str], where: str) -> list[str]:
    return lines[:MOST_LINES] + [f"{where} {len(lines) - MOST_LINES:,} more."] * (len(lines) > MOST_LINES)


def _explain(failures: Failures, outcome: str) -> str:
    """Tasks that failed alike are told once."""
    causes: dict[str, list[str]] = {}
    for task, cause in failures.items():
        causes.setdefault(cause, []).append(task.job.name)
    told = [f"{listed(names, 3)}: {cause}" for cause, names in causes.items()][:3]
    return "\n".join([f"Tasks failed: {len(failures)}.", *told, outcome, "Finished tasks are kept for the next run."])

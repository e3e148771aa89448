"""The last stage of the model-design track: an approved script is trained, scored and used."""

from ..tasks import training
from . import preflight_autorun
from .naming import flow_of


@flow_of("autorun", "folder")
def autorun(
    folder: str,
    split_ood_ratio: float | None = None,
    split_val_ratio: float | None = None,
    split_seed: int | None = None,
    folds: int | None = None,
    seeds: int | None = None,
    variants: list[str] | None = None,
    refit: bool | None = None,
    executor: preflight_autorun.Where | None = None,
) -> training.Results:
    """Trains a design's approved script, and scores it on held-out perturbations beside the baselines.

    Args:
        folder: The design's folder.
        split_ood_ratio: The share of perturbations to test on. With no split option, the plan's splits are used.
        split_val_ratio: The share of perturbations to validate on.
        split_seed: The seed that draws them.
        folds: In how many folds to test every perturbation that can be held out.
        seeds: With how many seeds to train. Their scores are averaged.
        variants: What to train beside the script: "recipe", or changes to it such as "family=linear".
        refit: Whether to save a model that is trained on all perturbations, in place of the one that was tested.
        executor: Where to train. Unset, on Slurm if `design.toml` has a `[slurm]` table.
    """
    experiment, runner = preflight_autorun.for_autorun(
        folder, split_ood_ratio, split_val_ratio, split_seed, folds, seeds, variants, refit, executor
    )
    with training.one_at_a_time(experiment):
        failures = training.train(experiment, runner)
        evaluations = training.score(experiment, failures)
        return training.report(experiment, evaluations, failures)


@flow_of("predict", "folder")
def predict(folder: str, perturbations: str, out: str | None = None) -> training.Predicted:
    """Predicts the mean profile under each perturbation, with the model that `autorun` saved.

    Args:
        folder: The design's folder.
        perturbations: A file that lists them, or a table with the columns perturbation, dose, time and cell_type.
        out: The .h5ad file to write. Unset, `results/predictions.h5ad` in the design's folder.
    """
    return training.predict(*preflight_autorun.for_predicting(folder, perturbations, out))

"""Predicts the mean profile of cells under a perturbation.

Recipe: linear model on log values, with one_hot encoding, mse loss and balanced training.
"""

from pathlib import Path

from cellwright.perturb import blocks

# Cross-validation within the training file decides how far this model is shrunk towards a baseline.
MODEL = blocks.Model(
    # the log-normalised values as they are
    preprocessing=blocks.Log(),
    # each target is a category of its own, so an unseen target gets the baseline
    encoding=blocks.OneHot(),
    # ridge regression from the targets and covariates to the change in every feature
    family=blocks.Linear(),
    # squared error, with every feature counting equally
    loss=blocks.Mse(),
    # one fit, in which every condition counts equally
    training=blocks.Balanced(),
)


def train(data: Path, model: Path, seed: int) -> None:
    task = blocks.Task.read(data)
    blocks.save(MODEL.fit(task, seed), model)


def predict(model: Path, requests: Path, out: Path) -> None:
    predictions = MODEL.predict(blocks.load(model), blocks.read_requests(requests))
    predictions.write_h5ad(out)


if __name__ == "__main__":
    blocks.main(train, predict)

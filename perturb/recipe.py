"""The typed part of a proposal: five short choices, every combination of which compiles to a script that runs."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, create_model

GLOSSARY: dict[str, dict[str, str]] = {
    "preprocessing": {
        "log": "the log-normalised values as they are",
        "standardised": "each feature scaled to unit variance, so that weakly expressed ones count as much",
        "pca": "the leading principal components of the training cells, which drops noise and small effects",
    },
    "encoding": {
        "one_hot": "each target is a category of its own, so an unseen target gets the baseline",
        "coexpression": "a target is also described by how its own gene varies with the others, if it is measured",
        "embedding": "a target is also described by its row in the user's embedding table",
    },
    "family": {
        "linear": "ridge regression from the targets and covariates to the change in every feature",
        "low_rank": "a linear model whose changes are confined to a few shared programmes",
        "latent_shift": "an autoencoder of cells in which each target is a shift of the latent space",
        "compositional": "an autoencoder in which targets, scaled by dose and time, add to a cell type's latent state",
        "interaction": "a network that learns how combinations depart from the sum of their parts",
    },
    "loss": {
        "mse": "squared error, with every feature counting equally",
        "huber": "squared error that turns linear for large misses, so that outliers pull less",
        "de_weighted": "squared error that counts most where a condition changes a feature most",
    },
    "training": {
        "balanced": "one fit, in which every condition counts equally",
        "cell_weighted": "one fit, in which conditions with more cells count more",
        "ensemble": "the average of three fits, each with its own seed and random weights on the conditions",
    },
}


class Recipe(BaseModel):
    """How to build a model of perturbation responses from the blocks."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    preprocessing: Literal["log", "standardised", "pca"]
    encoding: Literal["one_hot", "coexpression", "embedding"]
    family: Literal["linear", "low_rank", "latent_shift", "compositional", "interaction"]
    loss: Literal["mse", "huber", "de_weighted"]
    training: Literal["balanced", "cell_weighted", "ensemble"]

    def describe(self) -> str:
        """One line that names the five choices."""
        return (
            f"{self.family} model on {self.preprocessing} values, with {self.encoding} encoding, "
            f"{self.loss} loss and {self.training} training"
        )

    def meanings(self) -> list[str]:
        """A line for each choice, with what it does."""
        return [f"{field} = {choice}: {GLOSSARY[field][choice]}" for field, choice in self.model_dump().items()]

    @classmethod
    def for_profile(cls, profile: Any) -> type["Recipe"]:
        """The schema without the choices that these data give nothing to learn from."""
        idle = {"embedding": not profile.embedding, "interaction": not profile.combinations}
        fields: dict[str, Any] = {
            field: Literal[tuple(choice for choice in choices if not idle.get(choice))]
            for field, choices in GLOSSARY.items()
        }
        return create_model("Recipe", __base__=cls, __doc__=cls.__doc__, **fields)

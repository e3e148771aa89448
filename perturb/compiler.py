"""Turns a recipe into a starting script, and tells a coder what any script must do."""

from pathlib import Path
from textwrap import fill

from .recipe import GLOSSARY, Recipe

CONTRACT = Path(__file__).with_name("contract.md").read_text(encoding="utf-8")

TEMPLATE = '''"""Predicts the mean profile of cells under a perturbation.

{description}
"""

from pathlib import Path

from cellwright.perturb import blocks

# Cross-validation within the training file decides how far this model is shrunk towards a baseline.
MODEL = blocks.Model(
{choices}
)


def train(data: Path, model: Path, seed: int) -> None:
    task = blocks.Task.read(data)
    blocks.save(MODEL.fit(task, seed), model)


def predict(model: Path, requests: Path, out: Path) -> None:
    predictions = MODEL.predict(blocks.load(model), blocks.read_requests(requests))
    predictions.write_h5ad(out)


if __name__ == "__main__":
    blocks.main(train, predict)
'''


def block_names(recipe: Recipe) -> dict[str, str]:
    """The class in `blocks` for each field: "low_rank" is `LowRank`."""
    return {field: choice.title().replace("_", "") for field, choice in recipe.model_dump().items()}


def script(recipe: Recipe) -> str:
    choices = (
        f"    # {GLOSSARY[field][getattr(recipe, field)]}\n    {field}=blocks.{name}(),"
        for field, name in block_names(recipe).items()
    )
    return TEMPLATE.format(description=fill(f"Recipe: {recipe.describe()}.", 100), choices="\n".join(choices))

"""A scripted model for the task analysis and the debate."""

import re

RECIPE = {"preprocessing": "log", "encoding": "one_hot", "family": "linear", "loss": "mse", "training": "balanced"}
ANALYSIS = {
    "assay": "rna",
    "values": "counts",
    "perturbations": "with combinations",
    "main_difficulty": "Effects are small.",
    "to_predict": "unseen combinations",
    "main_metric": "mean squared error",
    "learning_problem": "From targets to mean expression.",
    "baseline_to_beat": "additive",
    "existing_methods": "Linear models do well.",
    "faults": [],
    "citations": [],
}


def speaker(seen):
    return re.search(r"You are the ([\w -]+)[.,]", seen.prompt)[1]


def scripted(recipe=lambda _: {}, rating=lambda _reviewer, _author: 10, **statements):
    """`recipe` gives an expert's changes to the plain recipe."""

    def script(seen):
        fields = seen.schema["properties"]
        if "Verdict" in seen.schema.get("$defs", {}):
            return {author: {"comment": f"On {author}.", "rating": rating(speaker(seen), author)} for author in fields}
        known = ANALYSIS | {"rationale": "It is <b>simple</b>.", "novel_parts": []} | statements
        return {name: RECIPE | recipe(speaker(seen)) if name == "recipe" else known[name] for name in fields}

    return script

"""What a SPARK function expects of a cohort, and how this one is presented to it."""

import ast
import re

from pydantic import BaseModel

from ..vocabulary import Vocabulary
from ..wording.tagging import Tagger

# SPARK's letter for a class: its name there, and the word for it in the glossary.
CLASSES = {
    "T": ("Epithelial", "tumor"),
    "L": ("Lymphocyte", "lymphocyte"),
    "P": ("Plasma", "plasma"),
    "M": ("Macrophage", "macrophage"),
    "N": ("Neutrophil", "neutrophil"),
    "E": ("Eosinophil", "eosinophil"),
    "F": ("Connective", "fibroblast"),
}
COMPARTMENTS = {"Tumor": "tumor", "Stroma": "stroma", "Vessel": "vessel"}
OWN_VOCABULARY = Vocabulary(
    classes=[name for name, _ in CLASSES.values()], compartments=["Tumor", "Stroma"], tumour_class="Epithelial"
)


class Presentation(BaseModel):
    """The names that the function sees, by the cohort's own, and the classes that its patches list."""

    classes: dict[str, str]
    compartments: dict[str, str]
    listed: list[str]


def is_spark(code: str) -> bool:
    return "cell_ids_in_patches" in code and not re.search(r"(?m)^def measure\(", code)


def texts_in(code: str) -> set[str]:
    """The string literals of some code; none if it does not parse, which its trial will say."""
    try:
        nodes = ast.walk(ast.parse(code))
    except (SyntaxError, ValueError):
        return set()
    return {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}


def present(code: str, cell_type_code: str, vocabulary: Vocabulary) -> Presentation:
    """Raises ValueError if the function asks for what the cohort lacks, where it would silently find nothing."""
    tagger, texts = Tagger(vocabulary), texts_in(code)
    ours = {name: tagger.class_called(word) or tagger.class_called(name) for name, word in CLASSES.values()}
    classes = {own: f"{own} (other)" if own in ours and ours[own] != own else own for own in vocabulary.classes}
    classes |= {
        own: name
        for name, own in ours.items()
        if own in classes and (name in texts or own not in texts - set(COMPARTMENTS))
    }
    places = {name: tagger.place_called(word) for name, word in COMPARTMENTS.items()}
    if re.fullmatch("[TLPMNEF]+", cell_type_code) and cell_type_code not in vocabulary.classes:
        wanted = [CLASSES[letter][0] for letter in cell_type_code]
    else:
        wanted = [name.strip() for name in cell_type_code.split(",") if name.strip() and cell_type_code != "ALL"]
    shown = {name.casefold(): own for own, name in classes.items()} | {
        own.casefold(): own for own in classes if own not in ours
    }
    lacking = {name for name in (*wanted, *(texts & set(ours))) if name.casefold() not in shown}
    lacking |= {name for name in texts & set(places) - set(classes.values()) if not places[name]}
    if lacking:
        raise ValueError(
            f"It needs {', '.join(sorted(lacking))}, which this cohort lacks. Rename with [classes] or [compartments]."
        )
    return Presentation(
        classes=classes,
        compartments={own: own for own in vocabulary.compartments} | {own: name for name, own in places.items() if own},
        listed=[shown[name.casefold()] for name in wanted],
    )


def cell_type_code(classes: list[str], tagger: Tagger) -> str:
    """SPARK's letters for some classes or, as for a multiplex panel, their names."""
    letters = {tagger.class_called(word): letter for letter, (_, word) in CLASSES.items()}
    return "".join(letters[name] for name in classes) if set(classes) <= set(letters) else ",".join(classes)

"""Probes functions: casts the simulated tissue for each, runs it in the sandbox, and judges what it did."""

import re
import tempfile
import threading
from collections.abc import Callable
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from ...sandbox import Result
from ...study.kernel import Array
from ...study.records import faults_in
from ..execute import Function, check_names
from ..features import SHAPES
from ..slide import Slide
from ..spark.contract import texts_in
from ..summaries import mean, median
from ..vocabulary import Vocabulary
from ..wording.tagging import GLOSSARY, Tagger
from . import running
from .claims import claims_in
from .judging import judge
from .running import Observed, Roles
from .scenes import Scenes
from .tissue import Cast

VERSION = 2  # raise it when the probes change, so that stored findings are made again
FEWEST_CLASSES = 4
MOST_MARKERS = 8
MOST_THINNED = 6
SPARE = "cells of no named class"

# Calls a function of `running`, by its name and with JSON arguments, on folders that it may read.
Runner = Callable[[str, dict[str, Any], list[Path]], Result]


class Findings(BaseModel):
    """Why the function does not run at all, or else each probe's verdict on each parameter."""

    error: str | None = None
    parameters: dict[str, dict[str, str]] = {}

    @property
    def complaint(self) -> str | None:
        faults = [f'"{name}": {fault}' for name, probes in self.parameters.items() if (fault := faults_in(probes))]
        return self.error or " ".join(faults)[:3000] or None


class Prober:
    """Keeps the scenes that it has made, in a temporary folder, for as long as it lives."""

    def __init__(self) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="cellwright-probes-")
        self._scenes = cache(partial(Scenes, Path(self._folder.name)))
        self._turn = threading.Lock()

    def probe(self, function: Function, description: str, vocabulary: Vocabulary, run: Runner) -> Findings:
        """`description` is what the function is said to measure: its idea, and its author's account."""
        tagger = Tagger(vocabulary)
        claims = claims_in(description, vocabulary, tagger)
        roles, own = _roles(function, claims.classes, vocabulary, tagger)
        with self._turn:
            scenes = self._scenes(Cast(len(roles.classes), max(len(roles.compartments), 1), len(roles.markers)))
            chosen = scenes.common() | (scenes.redrawn() if claims.compartment else {})
            for name in own[:MOST_THINNED]:
                chosen |= scenes.of_class(roles.classes.index(name))
            for name, reach_um in product(
                own[:2] or roles.classes[:1], (each for each in claims.reaches_um if each < 500)
            ):
                chosen[f"ladder {name} {reach_um}"] = scenes.ladder(roles.classes.index(name), reach_um)
        folders = {scene: [str(folder) for folder in each] for scene, each in chosen.items()}
        arguments = {"function": function.model_dump(), "roles": roles.model_dump(), "scenes": folders}
        result = run(running.observe.__name__, arguments, [scenes.root])
        if result.error:
            return Findings(error=result.error.replace(f', "{SPARE}"', ""))  # no cohort has that class
        try:  # the code could have written any reply
            observed = Observed.model_validate(result.value)
            check_names(names := {name: None for row in observed.values["base"] for name in row})
            truths = _truths([roles.open(folder) for folder in folders["base"]], own) if claims.microns else {}
            return Findings(
                error=observed.errors.get("base") or (None if names else "measure() returned no parameter."),
                parameters={
                    name: judge(
                        name,
                        observed,
                        claims,
                        claims_in(name.replace("_", " "), vocabulary, tagger) if len(names) > 1 else claims,
                        roles.classes,
                        truths,
                    )
                    for name in (() if "base" in observed.errors else names)
                },
            )
        except (ValueError, KeyError) as error:
            return Findings(error=f"The result is malformed: {str(error)[:200]}")

    def vocabulary_for(self, function: Function, run: Runner) -> Vocabulary:
        """For a function that comes with no study: the names that it asks for, and then the glossary's."""
        with self._turn:
            (folder, *_) = self._scenes(Cast(FEWEST_CLASSES + 1, 2, 1)).common()["base"]
        asked = (
            run(running.names_used.__name__, {"function": function.model_dump(), "folder": str(folder)}, [folder]).value
            or {}
        )
        classes, compartments, markers = (
            [str(name) for name in asked.get(what, ())] for what in ("class", "compartment", "feature")
        )
        for names in GLOSSARY["classes"]:
            if not any(map(Tagger(Vocabulary(classes=classes)).class_called, names)):
                classes.append(names[0].capitalize() if names[0].islower() else names[0])
        rest = ["Other tissue"] if compartments else []
        return Vocabulary(
            classes=classes,
            compartments=[*compartments, *rest][: max(len(compartments), 2)],
            features=[*SHAPES, *markers],
            masked=True,
        )


def _roles(function: Function, claimed: list[str], vocabulary: Vocabulary, tagger: Tagger) -> tuple[Roles, list[str]]:
    """The function's own names, a few of the cohort's commonest beside them, and a spare. The tumour's come first."""
    texts = {text.casefold() for text in texts_in(function.code)}
    shown = function.spark.classes if function.spark else {}
    used = [name for name in vocabulary.classes if shown.get(name, name).casefold() in texts]
    used += [member for group, members in vocabulary.groups.items() if group.casefold() in texts for member in members]
    used += [
        name
        for text in sorted(texts)
        if text.isidentifier()
        for name in claims_in(text.replace("_", " "), vocabulary, tagger).classes
    ]
    own = list(dict.fromkeys([*claimed, *used, *(function.spark.listed if function.spark else ())]))
    classes = list(dict.fromkeys([*own, *vocabulary.classes]))[: max(len(own), FEWEST_CLASSES)]
    classes = [*sorted(classes, key=lambda name: name != tagger.class_called("tumor")), SPARE]
    named = [name for name in vocabulary.compartments if name.casefold() in texts]
    compartments = list(
        dict.fromkeys([*named, *filter(None, map(tagger.place_called, ("tumor", "stroma"))), *vocabulary.compartments])
    )
    compartments = sorted(
        compartments[: max(len(named), 2) + bool(function.spark)], key=lambda name: name != tagger.place_called("tumor")
    )
    others = [name for name in vocabulary.features if name not in SHAPES]
    markers = [name for name in others if name.casefold() in texts] or others[
        : MOST_MARKERS * ("feature" in function.code and not re.search(r"feature\(['\"]", function.code))
    ]
    known = vocabulary.model_copy(update={"classes": [*vocabulary.classes, SPARE]})
    return Roles(classes=classes, compartments=compartments, markers=markers, vocabulary=known), own


def _truths(slides: list[Slide], classes: list[str]) -> dict[str, Array]:
    """Lengths, areas and densities of the function's own classes, on each replicate."""
    truths: dict[str, list[float]] = {}
    for (patch,) in (slide.patches for slide in slides):
        for names, inside in product([(), *((name,) for name in classes[:3])], [None, *patch.slide.compartments[:2]]):
            cells, who = (
                patch.cells(*names, inside=inside),
                f"of {names[0] if names else 'all'} cells{f' in {inside}' if inside else ''}",
            )
            truths.setdefault(f"density {who}", []).append(patch.density(*names, inside=inside))
            arrays = {f"distance to the nearest {name} cell": cells.distance_to(name) for name in classes[:3]}
            arrays |= {name: cells.feature(name) for name in SHAPES if name.endswith(("_um", "_um2"))}
            for (what, values), summary in product(arrays.items(), (mean, median)):
                truths.setdefault(f"{summary.__name__} {what} {who}", []).append(summary(values))
    return {name: np.array(values) for name, values in truths.items()}

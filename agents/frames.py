"""The idea agent on a small model: rules frame each idea, and the model completes it as a spec."""

import itertools
import random
import re
from collections.abc import Iterator, Sequence
from typing import Annotated

from pydantic import Field, create_model

from ..study.attempts import Failure
from ..study.errors import InputError
from ..study.records import Idea
from ..study.settings import Creativity
from ..wsi import specs
from ..wsi.features import DIRECTIONAL
from ..wsi.specs import Spec
from ..wsi.specs.base import cells_words
from ..wsi.vocabulary import Vocabulary
from .biomarker_debate import ASPECTS
from .ideation import Batch, context
from .spec_replies import ANYWHERE, one_of, spec_fields, to_spec
from .team import Reply, Step, Team

# What a small model is asked for at each level. Kinds that need a threshold are absent: it sees no value to set one by.
LEVELS: dict[Creativity, tuple[type[Spec], ...]] = {
    "basic": (
        specs.Density,
        specs.Fraction,
        specs.Ratio,
        specs.FeatureSummary,
        specs.ShareInside,
        specs.Diversity,
        specs.CompartmentShare,
    ),
    "advanced": (
        specs.ShareWithNeighbour,
        specs.NearestDistance,
        specs.NeighbourCount,
        specs.Mixing,
        specs.NeighbourhoodShare,
        specs.BorderDistance,
        specs.BandDensity,
    ),
    "creative": (
        specs.CoOccurrence,
        specs.ClarkEvans,
        specs.Colocalisation,
        specs.ClusterSummary,
        specs.Coverage,
        specs.NicheShare,
        specs.Alignment,
    ),
    "visionary": (
        specs.Ripley,
        specs.HotSpots,
        specs.Enrichment,
        specs.GraphSummary,
        specs.Autocorrelation,
        specs.Gradient,
        specs.FrontToCore,
    ),
}
CLASSLESS = (specs.Diversity, specs.CompartmentShare)
RADII_UM = (20, 30, 50)
FEATURES_OFFERED = 3  # offered all, a small model always picks the same one
Sentence = Annotated[str, Field(pattern=r'^[A-Z]([^."`\\\n]|\.[0-9]){10,}\.$')]


def frames(vocabulary: Vocabulary, wanted: list[Batch], earlier: list[Idea], cell_types: int | None) -> list[Idea]:
    """Ideas for a small model to complete. Left free it repeats itself, so each has its kind and first class already.

    No pair of the two comes twice at a level before all have come once, counting the earlier ideas.
    """
    made = list(earlier)
    for batch in wanted:
        used = sum(idea.idea_quality == batch.level and bool(idea.frame) for idea in made)
        pairs = itertools.islice(
            itertools.cycle(list(_pairs(vocabulary, batch.level, cell_types))), used, used + batch.wanted
        )
        kin = _variations(vocabulary, batch, made, cell_types)
        for frame in itertools.islice(itertools.chain(kin, pairs), batch.wanted):
            made.append(
                Idea(**batch.fields(made), idea_title=" ".join(frame), parameter_type=frame[0], frame=list(frame))
            )
    return made[len(earlier) :]


def complete(team: Team, vocabulary: Vocabulary, frame: Idea, failures: Sequence[Failure]) -> Idea:
    """A small model completes a spec and says why it might matter. The idea is titled by what is computed."""
    kind, cells = specs.KINDS[frame.frame[0]], frame.frame[1]
    partners = _apart(cells, vocabulary) if cells else []
    partners = [
        name for name in partners if name in vocabulary.classes or not team.study.settings.generation.cell_types
    ]
    partners = frame.frame[2:] or partners
    features = [feature for feature in vocabulary.features if feature not in DIRECTIONAL] or [""]
    counts_cells = kind in (specs.Density, specs.Fraction, specs.Ratio, specs.Diversity) and vocabulary.compartments
    narrowed = {
        "cells": one_of([cells]) if cells else None,
        "other": one_of(partners or [cells]) if cells and kind is not specs.Fraction else None,
        "compartment": one_of([ANYWHERE, *vocabulary.compartments]) if counts_cells else None,
        "region": one_of(vocabulary.compartments or [""]),
        "feature": one_of(random.Random(frame.idea_number).sample(features, min(len(features), FEATURES_OFFERED))),
        "radius_um": one_of(RADII_UM),
        "graph": one_of(["delaunay", "radius"]),
        "size": one_of(RADII_UM),
    }
    reply = create_model("Idea", __base__=Reply, **spec_fields(kind, narrowed), hypothesis=(Sentence, ...))
    names = {"cells": cells_words([cells] if cells else []), "other": "another class", "radius_um": "a radius"}
    facts = context(team, vocabulary) | {
        "best": frame.informed,
        "measurement": re.sub(r"`(\w+)`", lambda field: names[field[1]], kind.summary),
    }
    fields = team.ask(
        Step("ideator", "complete", reply, facts, varied=True), failures, salt=frame.idea_number
    ).model_dump()
    hypothesis = fields.pop("hypothesis")
    spec = to_spec(fields, vocabulary)
    return frame.after(
        "generate",
        team.model("ideator"),
        "Rules set the kind and the first class.",
        idea_title=spec.title,
        biological_hypothesis=hypothesis,
        analytical_methodological_implementation=spec.definition,
        analysis_principle="direct measurement",
        estimated_complexity=1 + list(LEVELS).index(frame.idea_quality),  # pyright: ignore[reportArgumentType]
        spec=spec.model_dump(),
    )


def _pairs(vocabulary: Vocabulary, level: Creativity, cell_types: int | None) -> Iterator[tuple[str, str]]:
    def fits(kind: type[Spec]) -> bool:
        named = 0 if kind in CLASSLESS else 1 + ("other" in kind.model_fields and kind is not specs.Fraction)
        return (
            kind.applies_to(vocabulary)
            and cell_types in (None, named)
            and named <= max(len(vocabulary.classes), 2 * (not cell_types))
        )

    kinds = list(filter(fits, LEVELS[level])) or [kind for each in LEVELS.values() for kind in each if fits(kind)]
    if not kinds:
        raise InputError(
            f"No spec here is about {cell_types} cell types. Lower generation.cell_types, or use a capable model."
        )
    populations = vocabulary.classes if cell_types else [*vocabulary.groups, *vocabulary.classes]
    for lap in range(len(populations)):
        for kind, population in zip(kinds, itertools.cycle(populations[lap:] + populations[:lap])):
            if not (kind in CLASSLESS and lap) and (not kind.apart or _apart(population, vocabulary)):
                yield kind.model_fields["kind"].default, "" if kind in CLASSLESS else population


def _variations(
    vocabulary: Vocabulary, batch: Batch, made: list[Idea], cell_types: int | None
) -> list[tuple[str, ...]]:
    """The level's kinds of measure on the classes of the best ideas, and then those that a debate asked for."""
    kinds = [specs.KINDS[kind] for kind, cells in dict(_pairs(vocabulary, batch.level, cell_types)).items() if cells]
    leads = [
        ([name for field in ("cells", "other") for name in idea.spec.get(field, ())[:1]], kinds)
        for idea in batch.best
        if idea.spec
    ]
    leads += [
        (
            list(dict.fromkeys(each.choices["cells"])),
            [kind for kind in kinds if kind in ASPECTS[each.choices["aspect"]]],
        )
        for each in batch.plan
    ]
    options = [
        (kind.model_fields["kind"].default, *names[: 1 + ("other" in kind.model_fields and kind is not specs.Fraction)])
        for subject, fitting in leads
        for names in itertools.permutations(subject, min(len(subject), 2))
        for kind in fitting
        if names
    ]
    tried = {tuple(idea.frame) for idea in made}
    return [
        (kind, cells, *other)
        for kind, cells, *other in dict.fromkeys(options)
        if (kind, cells, *other) not in tried
        and set(other) <= set(apart := _apart(cells, vocabulary))
        and (apart or not specs.KINDS[kind].apart)
    ]


def _apart(population: str, vocabulary: Vocabulary) -> list[str]:
    """The populations that share no class with this one."""
    members = {name: set(vocabulary.groups.get(name, [name])) for name in vocabulary.populations}
    return [name for name in members if not members[name] & members[population]]

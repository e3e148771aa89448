"""The stages that turn refined ideas into saved measures: coding with its trial and repairs, and vetting."""

import logging
from collections import Counter
from collections.abc import Sequence

from .. import sandbox
from ..agents import coding, duplicates
from ..study.attempts import Failure, Repairable
from ..study.database import store_ideas
from ..study.records import RULES, Idea, Measure
from ..wsi import catalogue
from ..wsi.trial import Trials
from .ideas import IdeaStages

log = logging.getLogger("cellwright")


def code(stages: IdeaStages, trials: Trials, ideas: list[Idea]) -> list[Idea]:
    """Only a function that passes its probes is saved. Two wordings that end as one function are one idea."""
    team, folder, passed = stages.team, stages.study.measures, dict[int, Measure]()

    def attempt(idea: Idea, failures: Sequence[Failure]) -> Idea:
        measure = coding.write(team, stages.vocabulary, idea, failures)
        by = RULES if idea.spec else team.model("coder")
        if not measure.spec and (refusal := sandbox.unavailable()):
            return idea.stopped("code", by, "declined", refusal)
        findings = trials.of(measure, stages.vocabulary)
        if findings.complaint and idea.spec:  # no model wrote it, so none can mend it
            return idea.stopped("code", by, "failed", findings.complaint)
        if findings.complaint:
            raise Repairable(findings.complaint, measure.code)
        passed[idea.idea_number] = measure.model_copy(update={"probes": findings.parameters})
        return idea.after("code", by, f"{'A spec' if measure.spec else 'Free-form'}, at attempt {len(failures) + 1}.")

    # An idea that was stopped between passing and being saved has no function yet.
    ideas = [
        idea.reopened() if idea.status == "open" and not idea.measure and not idea.awaits("code") else idea
        for idea in ideas
    ]
    first = {catalogue.identity(catalogue.load(folder / f"{idea.measure}.py")): idea for idea in ideas if idea.measure}
    coded = []
    for idea in stages.each("code", ideas, attempt):
        if measure := passed.get(idea.idea_number):
            if (twin := first.setdefault(catalogue.identity(measure), idea)) is idea:
                idea = idea.model_copy(update={"measure": catalogue.save(folder, measure).name})
            else:
                idea = duplicates.as_duplicate(idea, twin, "code")
        coded.append(idea)
    store_ideas(stages.study, coded)
    return coded


def vet(stages: IdeaStages, ideas: list[Idea]) -> tuple[list[Idea], list[Measure]]:
    """The verification agent reads what a model coded. What rules compiled has only the probes."""
    team, folder = stages.team, stages.study.measures

    def read(idea: Idea, failures: Sequence[Failure]) -> Idea:
        if idea.spec or not team.capable("verifier"):
            return idea.after("vet", RULES, "By the probes alone.", status="coded")
        measure = catalogue.load(folder / f"{idea.measure}.py")
        vetoes = coding.vet(team, idea, measure, failures)
        catalogue.record_vetoes(folder, measure.name, vetoes)
        return idea.after("vet", team.model("verifier"), " ".join(vetoes.values()), status="coded")

    ideas = stages.each("vet", ideas, read)
    log.info("Ideas: %s", ", ".join(f"{n} {status}" for status, n in Counter(idea.status for idea in ideas).items()))
    return ideas, [
        catalogue.load(folder / f"{idea.measure}.py").model_copy(update={"idea": idea.wording, "source": idea.source})
        for idea in ideas
        if idea.status == "coded"
    ]

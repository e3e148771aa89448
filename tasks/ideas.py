"""The agents' stages. Each runs as a retryable task for every idea, several at a time."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from .. import sandbox
from ..agents import coding, ideation, screening
from ..agents.team import Team
from ..agents.wording import Reader
from ..study.attempts import Failure, Repairable
from ..study.records import RULES, Idea, Measure
from ..wsi import catalogue
from ..wsi.measuring import Bench
from .repair import GaveUp, Job, run_jobs

T = TypeVar("T")

IDEAS_PER_CYCLE = 10

log = logging.getLogger("cellwright")


class IdeaStages:
    def __init__(self, bench: Bench, box: sandbox.Sandbox) -> None:
        self.bench, self.box = bench, box
        self.study, self.vocabulary = bench.study, bench.vocabulary
        self.team = Team(self.study)
        self.reader = Reader(self.vocabulary, self.study.settings.synonyms, self.study.settings.cohort)

    def generate(self) -> list[Idea]:
        count = self.study.settings.limits.ideas
        log.info("Asking %s for %d ideas", self.team.model("ideator"), count)
        if self.team.capable("ideator"):
            return self._cycles(count)
        ideas = ideation.frames(self.vocabulary, count)
        return self._each("generate", ideas, partial(ideation.propose_spec, self.team, self.vocabulary))

    def format(self, wordings: list[str]) -> list[Idea]:
        log.info("Reading %d ideas with %s", len(wordings), self.team.model("formatter"))
        ideas = [ideation.as_written(number, wording) for number, wording in enumerate(wordings, 1)]
        return self._each("format", ideas, partial(ideation.format_idea, self.team))

    def review(self, ideas: list[Idea]) -> list[Idea]:
        return self._each("review", ideas, partial(screening.review, self.team, self.reader))

    def deduplicate(self, ideas: list[Idea]) -> list[Idea]:
        standing = [idea for idea in ideas if idea.status == "open"]

        def compare(idea: Idea, failures: Sequence[Failure]) -> Idea:
            earlier = [other for other in standing if other.idea_number < idea.idea_number]
            return screening.deduplicate(self.team, idea, earlier, failures)

        return self._each("de-duplicate", screening.without_repeats(ideas), compare)

    def refine(self, ideas: list[Idea]) -> list[Idea]:
        return self._each("refine", ideas, partial(screening.refine, self.team, self.reader))

    def code(self, ideas: list[Idea]) -> tuple[list[Idea], list[Measure]]:
        """Only a function that passes its trial is saved. Two wordings that end as one function are one idea."""
        passed: dict[int, Measure] = {}

        def attempt(idea: Idea, failures: Sequence[Failure]) -> Idea:
            measure = coding.write(self.team, self.vocabulary, idea, failures)
            by = RULES if idea.spec else self.team.model("coder")
            if not measure.spec and (refusal := sandbox.unavailable()):
                return idea.stopped("code", by, "declined", refusal)
            if (fault := self.bench.trial(measure, self.box)) and idea.spec:  # no model wrote it, so none can mend it
                return idea.stopped("code", by, "failed", fault)
            if fault:
                raise Repairable(fault, measure.code)
            passed[idea.idea_number] = measure
            return idea.after(
                "code", by, f"{'A spec' if measure.spec else 'Free-form'}, at attempt {len(failures) + 1}."
            )

        coded, first, measures = [], dict[str, Idea](), []
        for idea in self._each("code", ideas, attempt):
            if measure := passed.get(idea.idea_number):
                if (twin := first.setdefault(catalogue.identity(measure), idea)) is idea:
                    measures.append(catalogue.save(self.study.measures, measure))
                    idea = idea.model_copy(update={"status": "coded", "measure": measures[-1].name})
                else:
                    idea = screening.as_duplicate(idea, twin, RULES)
            coded.append(idea)
        log.info(
            "Ideas: %s", ", ".join(f"{n} {status}" for status, n in Counter(idea.status for idea in coded).items())
        )
        return coded, measures

    def _cycles(self, count: int) -> list[Idea]:
        ideas: list[Idea] = []
        while (wanted := min(IDEAS_PER_CYCLE, count - len(ideas))) > 0:
            work = partial(ideation.propose, self.team, self.vocabulary, ideas, wanted)
            (new,) = self._run("generate", [Job(f"ideas from {len(ideas) + 1}", [len(ideas), wanted], work)])
            assert not isinstance(new, GaveUp)  # a stage with one job fails with it
            ideas = ideas + new
        return ideas

    def _each(self, name: str, ideas: list[Idea], work: Callable[[Idea, Sequence[Failure]], Idea]) -> list[Idea]:
        """Passes the ideas that are still open through a stage."""
        standing = [idea for idea in ideas if idea.status == "open"]
        jobs = [Job(f"idea {idea.idea_number}", idea.model_dump(), partial(work, idea)) for idea in standing]
        passed = {
            idea.idea_number: idea.stopped(name, RULES, "failed", str(result)) if isinstance(result, GaveUp) else result
            for idea, result in zip(standing, self._run(name, jobs), strict=True)
        }
        return [passed.get(idea.idea_number, idea) for idea in ideas]

    def _run(self, name: str, jobs: list[Job[T]]) -> list[T | GaveUp]:
        return run_jobs(self.study, name, jobs, self.vocabulary.model_dump())

"""The agents' stages up to refinement. Each runs as a retryable task for every idea, several at a time."""

import contextlib
import logging
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from ..agents import biomarker_debate, duplicates, frames, ideation, lists, screening
from ..agents.estimate import Line, estimate
from ..agents.prose import labelled
from ..agents.team import Team
from ..outcomes.analysis import Analysis
from ..report.plan import write_study_plan
from ..retrieval import Search
from ..study.attempts import Failure
from ..study.database import store_ideas, stored_ideas, write_trace
from ..study.debate import Resolution, Transcript, resolve
from ..study.records import RULES, Idea, Run
from ..study.workspace import Study
from ..wsi import specs
from ..wsi.vocabulary import Vocabulary
from ..wsi.wording import Reader, picks
from . import stage
from .debating import Panel, read_up
from .repair import GaveUp, Job, run_stage

T = TypeVar("T")

BEST_IDEAS = 3

log = logging.getLogger("cellwright")


def best_ideas(run: Run, analysis: Analysis) -> list[Idea]:
    """All that a closed loop tells the agents: which few ideas rank highest, in order, and no figure."""
    measures = {parameter.parameter: parameter.measure for parameter in run.parameters}
    ideas = {idea.measure: idea for idea in run.ideas}
    ranked = dict.fromkeys(measures[row.parameter] for row in analysis.associations if row.direction and not row.note)
    return [ideas[name] for name in ranked][:BEST_IDEAS]


class IdeaStages:
    """An idea passes each stage once. The database is written after every stage, so a run resumes where it stopped."""

    def __init__(self, study: Study, vocabulary: Vocabulary) -> None:
        self.study, self.vocabulary, self.team = study, vocabulary, Team(study)
        self.reader, self.picks = Reader(vocabulary), picks.picked(study.folder, vocabulary)
        self.stored = stored_ideas(study)
        self.plan: Resolution | None = None

    def estimate(self, written: list[Idea] | None) -> list[Line]:
        wanted = [] if written else self._batches(self.stored)
        counts = {"cycles": len(wanted), "proposed": sum(batch.wanted for batch in wanted), "stored": len(self.stored)}
        unfinished = written or [
            idea for idea in self.stored if idea.source == "agent" and idea.status == "open" and not idea.spec
        ]
        return estimate(self.team, self.vocabulary, written=len(unfinished), **counts)

    def generate(self, last_cycle: int | None = None, best: Sequence[Idea] = ()) -> list[Idea]:
        """All the agents' ideas: those of earlier runs, and any more that the study asks for, which build on `best`."""

        def lacking(ideas: list[Idea]) -> list[ideation.Batch]:
            return [
                batch._replace(best=best)
                for batch in self._batches(ideas)
                if batch.cycle <= (last_cycle or batch.cycle)
            ]

        ideas = [self._resumed(idea) for idea in stored_ideas(self.study) if idea.source == "agent"]
        if wanted := lacking(ideas):
            log.info("Asking %s for %d ideas", self.team.model("ideator"), sum(batch.wanted for batch in wanted))
        if not self.team.capable("ideator"):
            framed = frames.frames(self.vocabulary, wanted, ideas, self.study.settings.generation.cell_types)
            return self.each("generate", ideas + framed, partial(frames.complete, self.team, self.vocabulary))
        while wanted := lacking(ideas):
            titles = [idea.wording for idea in (*(each for each in self.stored if each.source == "person"), *ideas)]
            work = partial(ideation.propose, self.team, self.vocabulary, wanted[0], ideas, titles)
            (new,) = self.run(
                "generate", [Job(f"{wanted[0].level} cycle {wanted[0].cycle}", [wanted[0], len(ideas)], work)]
            )
            assert not isinstance(new, GaveUp)  # a stage with one job fails with it
            store_ideas(self.study, ideas := ideas + new)
        return ideas

    def cycles_left(self) -> list[int]:
        return sorted({batch.cycle for batch in self._batches(stored_ideas(self.study))})

    def format(self, written: list[Idea]) -> list[Idea]:
        log.info("Reading the list with %s", self.team.model("formatter"))
        loose = [idea for idea in written if lists.BREAK.search(idea.wording)]
        jobs = [
            Job(f"notes {idea.idea_number}", idea.wording, partial(lists.separate, self.team, self.reader, idea))
            for idea in loose
        ]
        cut = {
            idea.idea_number: pieces
            for idea, pieces in zip(loose, self.run("separate", jobs), strict=True)
            if not isinstance(pieces, GaveUp)
        }
        ideas = lists.numbered([piece for idea in written for piece in cut.get(idea.idea_number, [idea])])
        return self.each("format", [self._fitted(idea) for idea in ideas], partial(lists.format_idea, self.team))

    def review(self, ideas: list[Idea]) -> list[Idea]:
        return self.each("review", ideas, partial(screening.review, self.team, self.reader, self.picks))

    def deduplicate(self, ideas: list[Idea]) -> list[Idea]:
        distinct = duplicates.without_repeats(ideas)
        judged = self.each(
            "de-duplicate", distinct, partial(duplicates.judge, self.team, duplicates.rivals(self.team, distinct))
        )
        write_trace(self.study, judged)
        return judged

    def refine(self, ideas: list[Idea]) -> list[Idea]:
        refined = self.each("refine", ideas, partial(screening.refine, self.team, self.reader, self.picks))
        picks.offer(self.study.folder, refined)
        return refined

    def panel(self, search: Search) -> Panel:
        question = self.study.settings.question
        sources = read_up(self.team, search, biomarker_debate.queries(question, self.vocabulary))
        return Panel(self.team, biomarker_debate.StudyDebate(question, self.vocabulary, sources))

    def adopt(self, panel: Panel, transcript: Transcript) -> None:
        """The debate's plan steers the ideas that are generated from now on."""
        self.plan = resolve(transcript, *transcript.ranked()[0], panel.subject.sources)
        write_study_plan(self.study, self.plan)

    def with_closest_work(self, ideas: list[Idea], search: Search) -> list[Idea]:
        def work() -> list[Idea]:
            found = (labelled(search.find(idea.wording, 1, relevant=True), capable=False) for idea in ideas)
            return [
                idea.model_copy(update={"closest_work": next(iter(each), None)})
                for idea, each in zip(ideas, found, strict=True)
            ]

        return stage.run("closest published work", work) if search.grounded else ideas

    def each(self, name: str, ideas: list[Idea], work: Callable[[Idea, Sequence[Failure]], Idea]) -> list[Idea]:
        """Passes through a stage the ideas that await it."""
        waiting = [idea for idea in ideas if idea.awaits(name)]
        subject = {"idea_uid", "idea_number", "analytical_methodological_implementation", "implementation_steps"}
        jobs = [
            Job(f"idea {idea.idea_number}", idea.model_dump(include=subject), partial(work, idea)) for idea in waiting
        ]
        passed = {
            idea.idea_number: idea.stopped(name, RULES, "failed", str(result)) if isinstance(result, GaveUp) else result
            for idea, result in zip(waiting, self.run(name, jobs), strict=True)
        }
        store_ideas(self.study, ideas := [passed.get(idea.idea_number, idea) for idea in ideas])
        return ideas

    def run(self, name: str, jobs: list[Job[T]]) -> list[T | GaveUp]:
        return run_stage(self.team, name, jobs, self.vocabulary.model_dump())

    def _batches(self, stored: list[Idea]) -> list[ideation.Batch]:
        return ideation.batches(self.team, stored, [self.plan.chosen, *self.plan.others] if self.plan else [])

    def _resumed(self, idea: Idea) -> Idea:
        """What failed or was declined is tried again, which costs no call unless something has changed."""
        files = [self.study.measures / f"{idea.measure}{suffix}" for suffix in (".py", ".json")]
        lost = idea.measure and not all(file.exists() for file in files)
        with contextlib.suppress(ValueError):  # if it no longer fits the cohort at all, measuring it will say so
            if idea.spec and (spec := specs.parse(idea.spec)) != (current := spec.resolve(self.vocabulary)):
                idea, lost = idea.model_copy(update={"spec": current.model_dump()}), True  # a group has other members
        while idea.decisions and (idea.status in ("failed", "declined") or (lost and not idea.awaits("code"))):
            idea = idea.reopened()
        return idea

    def _fitted(self, idea: Idea) -> Idea:
        """A spec from another study's file is used only if this cohort has what it names."""
        try:
            return idea.model_copy(
                update={"spec": idea.spec and specs.parse(idea.spec).resolve(self.vocabulary).model_dump()}
            )
        except (ValueError, KeyError) as error:
            return idea.stopped("review", RULES, "rejected", str(error), rejection="yes", rejection_reason=str(error))

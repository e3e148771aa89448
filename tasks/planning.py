"""The stages before a design's first gate: reading up, the task analysis, and the plan that its debate leads to."""

import logging
import shutil
import textwrap
from functools import partial

from ..agents import task_analysis
from ..agents.model_debate import ModelDebate
from ..agents.prose import cited_in
from ..agents.team import Team
from ..perturb.pilots import Pilots
from ..perturb.recipe import Recipe
from ..perturb.screen import Screen
from ..perturb.splits import Split, make_splits
from ..report.plan import plan_text, write_analysis
from ..retrieval import Search
from ..study.debate import Source, Transcript, resolve
from ..study.design import Design
from ..study.errors import InputError
from ..study.files import digest, read_text, write_text
from ..study.gates import Gate, current, gate, hash_of
from ..study.plan import Plan, TaskAnalysis, Trial, read_plan
from ..study.seen import note_seen, seen_before
from . import artifacts, gating
from .debating import Panel, every_reply, read_up
from .repair import Job

log = logging.getLogger("cellwright")


class Planning:
    def __init__(self, design: Design, screen: Screen, team: Team[Design]) -> None:
        self.design, self.screen, self.team = design, screen, team
        self.splits, self.comments = make_splits(screen, design.settings.split), gating.comments(design, "plan")
        self.key = digest(design.inputs.task, screen.fingerprint, self.splits)
        self.earlier = read_plan(design) if (design.folder / "plan.json").exists() else None
        self.standing = self.earlier if self.earlier and self.earlier.inputs == self.key else None
        if self.standing:  # a person may have edited its split
            gating.follow_edits(design)
            self.splits = [Split.model_validate(each) for each in self.standing.splits]
        self.splits = [each.checked(screen) for each in self.splits]

    @property
    def due(self) -> bool:
        """Whether there is no plan for this task, data and split, or it was sent back and not approved since."""
        waiting = gate(self.design, "plan")
        return not self.standing or (
            self.standing.comments != self.comments and not (waiting and waiting.decision == "approve")
        )

    @property
    def earlier_debate(self) -> Transcript | None:
        """A plan that is sent back is argued on from where its debate ended."""
        path = self.design.cache / "debates" / f"{digest(self.key, self.earlier and self.earlier.comments)}.json"
        return Transcript.model_validate_json(path.read_bytes()) if self.earlier and path.exists() else None

    def read_up(self, search: Search) -> list[Source]:
        return read_up(self.team, search, task_analysis.queries(self.design.inputs.task, self.screen.profile))

    def analyse(self, sources: list[Source]) -> TaskAnalysis:
        """A statement that is still at fault at the bound is withheld, so that no plan rests on it."""
        team, analysts = self.team, task_analysis.Analysts(self.team, self.screen.profile, self.splits[0], sources)
        log.info("Analysing the task with %s", team.model("dataset_analyst"))
        jobs = [Job(role.replace("_", " "), role, partial(analysts.draft, role)) for role in task_analysis.STATEMENTS]
        drafts = every_reply(team, "analyse", jobs, self.key)
        cited = {label for draft in drafts for label in draft.pop("citations", ())}
        report, corrected = {name: text for draft in drafts for name, text in draft.items()}, list[str]()
        for turn in range((most := self.design.settings.debate.max_refinements) + 1):
            faults = analysts.faults(report)
            if team.capable("report_refiner") and turn < most:
                job = Job("refinement agent", report, partial(analysts.audit, report))
                faults = every_reply(team, "audit", [job], self.key)[0] | faults
            if not faults or turn == most:
                break
            corrected += [f"{name}: {fault}" for name, fault in faults.items()]
            job = Job("refinement agent", [report, turn], partial(analysts.refine, report, faults, turn))
            report = report | every_reply(team, "refine", [job], self.key)[0]
        withheld = analysts.faults(report)
        statements = {name: text for name, text in report.items() if name not in withheld}
        cited.update(cited_in(statements.values(), sources, analysts.task))
        analysis = TaskAnalysis(
            task=self.design.inputs.task,
            profile=self.screen.profile.model_dump(),
            facts=analysts.facts,
            statements=statements,
            corrected=corrected,
            withheld=withheld,
            sources=[source for source in sources if source.label in cited],
            grounded=bool(sources),
        )
        write_analysis(self.design.folder, analysis)
        return analysis

    def panel(self, analysis: TaskAnalysis, sources: list[Source]) -> Panel:
        """What the pilots are about to see is noted first, since a run that is killed has seen it too."""
        settings = self.design.settings
        note_seen(self.design, self.splits[0].known("test"))
        pilots = Pilots(self.screen, self.splits[0], self.design.cache, settings.debate.pilot_seconds, settings.seed)
        comments = list(self.comments)
        if (plan := self.standing) and plan.debate and plan.debate.chosen.choices["recipe"] != plan.recipe:
            comments.append(f"I changed the recipe to the {Recipe.model_validate(plan.recipe).describe()}.")
        return Panel(self.team, ModelDebate(analysis, self.screen.profile, sources, pilots), comments)

    def write_plan(self, analysis: TaskAnalysis, panel: Panel, transcript: Transcript) -> None:
        design, subject = self.design, panel.subject
        assert isinstance(subject, ModelDebate)
        at, chosen, why = subject.best(transcript, trust_scores=self.team.capable("critic"))
        tried = {
            Recipe.model_validate(each.choices["recipe"]): subject.pilot(each.choices)
            for held in transcript.rounds
            for each in held.proposals
        }
        trials = [
            Trial(
                name=recipe.describe(),
                mse=pilot.mse,
                note=pilot.error or "chosen" * (recipe.model_dump() == chosen.choices["recipe"]),
            )
            for recipe, pilot in tried.items()
        ]
        resolution = resolve(transcript, at, chosen, subject.sources, why)
        resolution.sources = [each for each in subject.sources if each in (*resolution.sources, *analysis.sources)]
        plan = Plan(
            task=design.inputs.task,
            **chosen.choices,
            data=design.settings.data.model_dump(mode="json", exclude={"embedding"}),
            data_fingerprint=self.screen.fingerprint,
            splits=[split.model_dump() for split in self.splits],
            piloted=seen_before(design),
            inputs=self.key,
            comments=self.comments,
            analysis=analysis,
            debate=resolution,
            pilots=sorted(trials, key=lambda trial: (trial.mse is None, trial.mse or 0)),
            baselines=[
                Trial(name=name.replace("_", " "), mse=mse, note="baseline")
                for name, mse in subject.pilot(chosen.choices).baselines.items()
            ],
            models=sorted({call.model for call in self.team.calls}),
        )
        write_text(design.cache / "debates" / f"{digest(self.key, self.comments)}.json", transcript.model_dump_json())
        for path in design.folder.glob("plan.*") if self.earlier else ():  # a person may have edited it
            (kept := design.folder / "earlier-plans" / (hash_of(design, "plan") or "unfinished")[:12]).mkdir(
                parents=True, exist_ok=True
            )
            log.info("The earlier %s is kept as %s", path.name, shutil.copy2(path, kept))
        gating.write_plan(design, plan)


def show_gate(design: Design) -> Gate:
    """Puts what awaits approval among the run's artifacts."""
    if not (waiting := current(design)):
        raise InputError(f"result.py was changed while it was being verified. Run {design.go_on}.")
    if waiting.name == "plan":
        artifacts.document(f"plan {design.folder.name}", plan_text(read_plan(design)), design.folder)
    else:
        artifacts.document(
            f"script {design.folder.name}", textwrap.indent(read_text(design.script), "    "), design.folder
        )
    return waiting

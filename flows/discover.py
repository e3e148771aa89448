"""The biomarker track, from ideas to a report."""

from prefect import flow

from ..agents.estimate import Line
from ..study.records import Idea, Run
from ..study.results import Patients
from ..tasks import coding, results, slides
from ..tasks.ideas import IdeaStages, best_ideas
from ..tasks.workers import Workers
from ..wsi.measuring import Bench, open_sandbox
from ..wsi.trial import Trials
from . import preflight


@flow(name="discover", persist_result=False)
def discover(study: str, ideas: str | None = None, closed_loop: bool = False) -> results.Results:
    """Turns ideas into biomarkers, and tests them against the study's outcome.

    Args:
        study: The folder that holds `study.toml`.
        ideas: A person's ideas, as a list, loose text or SPARK's JSON. Without it, the agents propose their own.
        closed_loop: Whether each cycle of the agents' ideas is told which earlier ones scored well.
    """
    opened, written = preflight.for_discovery(study, ideas, closed_loop)
    looped = opened.settings.generation.closed_loop
    with opened.writing(), Workers(opened.settings) as workers, open_sandbox() as box:
        cohort = slides.import_cohort(opened, workers)
        results.check_patients(opened, cohort, closed_loop=looped)
        bench, trials = Bench(opened, cohort.vocabulary), Trials(box, opened.settings.limits, opened.cache / "trials")
        agents = IdeaStages(opened, cohort.vocabulary)

        def explore(proposed: list[Idea]) -> tuple[Run, Patients]:
            reviewed = agents.review(proposed)
            distinct = agents.deduplicate(reviewed)
            refined = agents.refine(distinct)
            coded = coding.code(agents, trials, refined)
            vetted, saved = coding.vet(agents, coded)
            measures, failures = slides.try_out(bench, trials, saved)
            slides.measure_cohort(bench, cohort, measures, workers)
            log = {"ideas": vetted, "calls": agents.team.calls, "stage_seconds": dict(agents.seconds)}
            return results.verify(bench, cohort, Run(**log, measures=measures, failures=failures))

        run, table = explore(agents.format(written) if written else agents.generate(last_cycle=1 if looped else None))
        for cycle in agents.cycles_left() if looped else ():
            best = best_ideas(run, results.associate(opened, run, table))
            run, table = explore(agents.generate(last_cycle=cycle, best=best))

        analysis = None
        if opened.settings.outcome:
            analysis = results.predict(opened, results.associate(opened, run, table), run, table, workers)
        return results.report(opened, run, table, analysis)


@flow(name="estimate", persist_result=False)
def estimate(study: str, ideas: str | None = None, closed_loop: bool = False) -> list[Line]:
    """What `discover` would cost. It imports the slides, to learn their names, and calls no model."""
    opened, written = preflight.for_discovery(study, ideas, closed_loop, models=False)
    with opened.writing(), Workers(opened.settings) as workers:
        return IdeaStages(opened, slides.import_cohort(opened, workers).vocabulary).estimate(written)

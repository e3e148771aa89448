"""The biomarker track, from ideas to a report."""

from prefect import flow

from ..agents.estimate import Line
from ..study.records import Run
from ..tasks import coding, results, slides
from ..tasks.ideas import IdeaStages
from ..tasks.workers import Workers
from ..wsi.measuring import Bench, open_sandbox
from ..wsi.trial import Trials
from . import preflight


@flow(name="discover", persist_result=False)
def discover(study: str, ideas: str | None = None) -> results.Results:
    """Turns ideas into biomarkers, and tests them against the study's outcome.

    Args:
        study: The folder that holds `study.toml`.
        ideas: A person's ideas, as a list, loose text or SPARK's JSON. Without it, the agents propose their own.
    """
    opened, written = preflight.for_discovery(study, ideas)
    with opened.writing(), Workers(opened.settings) as workers, open_sandbox() as box:
        cohort = slides.import_cohort(opened, workers)
        results.check_patients(opened, cohort)
        bench, trials = Bench(opened, cohort.vocabulary), Trials(box, opened.settings.limits, opened.cache / "trials")

        agents = IdeaStages(opened, cohort.vocabulary)
        proposed = agents.format(written) if written else agents.generate()
        reviewed = agents.review(proposed)
        distinct = agents.deduplicate(reviewed)
        refined = agents.refine(distinct)
        coded = coding.code(agents, trials, refined)
        vetted, saved = coding.vet(agents, coded)

        measures, failures = slides.try_out(bench, trials, saved)
        slides.measure_cohort(bench, cohort, measures, workers)
        log = Run(
            ideas=vetted,
            calls=agents.team.calls,
            stage_seconds=dict(agents.seconds),
            measures=measures,
            failures=failures,
        )
        run, table = results.verify(bench, cohort, log)
        analysis = results.associate(opened, run, table) if opened.settings.outcome else None
        return results.report(opened, run, table, analysis)


@flow(name="estimate", persist_result=False)
def estimate(study: str, ideas: str | None = None) -> list[Line]:
    """What `discover` would cost. It imports the slides, to learn their names, and calls no model."""
    opened, written = preflight.for_discovery(study, ideas, models=False)
    with opened.writing(), Workers(opened.settings) as workers:
        return IdeaStages(opened, slides.import_cohort(opened, workers).vocabulary).estimate(written)

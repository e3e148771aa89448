"""The biomarker track, from ideas to a report."""

from prefect import flow

from ..study.records import Run
from ..tasks import results, slides
from ..tasks.ideas import IdeaStages
from ..tasks.workers import Workers
from ..wsi.measuring import Bench, open_sandbox
from . import preflight


@flow(name="discover", persist_result=False)
def discover(study: str, ideas: str | None = None) -> results.Results:
    """Turns ideas into biomarkers, and tests them against the study's outcome.

    Args:
        study: The folder that holds `study.toml`.
        ideas: A person's numbered list of ideas. Without it, the agents propose their own.
    """
    opened, wordings = preflight.for_discovery(study, ideas)
    with opened.writing(), Workers(opened.settings) as workers, open_sandbox() as box:
        cohort = slides.import_cohort(opened, workers)
        results.check_patients(opened, cohort)
        bench = Bench(opened, cohort.vocabulary)

        agents = IdeaStages(bench, box)
        proposed = agents.format(wordings) if wordings else agents.generate()
        reviewed = agents.review(proposed)
        distinct = agents.deduplicate(reviewed)
        refined = agents.refine(distinct)
        coded, measures = agents.code(refined)

        slides.measure_cohort(bench, cohort, measures, workers)
        run, table = results.verify(bench, cohort, Run(ideas=coded, calls=agents.team.calls, measures=measures))
        analysis = results.associate(opened, run, table) if opened.settings.outcome else None
        return results.report(opened, run, table, analysis)

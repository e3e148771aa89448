"""The biomarker track, from ideas to a report."""

from ..agents.estimate import Line
from ..study.records import Idea, Run
from ..study.results import Patients
from ..tasks import coding, results, slides
from ..tasks.debating import literature
from ..tasks.ideas import IdeaStages, best_ideas
from ..tasks.workers import Workers
from ..wsi.measuring import Bench, open_sandbox
from ..wsi.trial import Trials
from . import preflight
from .debate import debate as hold_debate
from .naming import flow_of


@flow_of("discover", "study")
def discover(study: str, ideas: str | None = None, closed_loop: bool = False, debate: bool = False) -> results.Results:
    """Turns ideas into biomarkers, and tests them against the study's outcome.

    Args:
        study: The folder that holds `study.toml`.
        ideas: A person's ideas, as a list, loose text or SPARK's JSON. Without it, the agents propose their own.
        closed_loop: Whether each cycle of the agents' ideas is told which earlier ones scored well.
        debate: Whether experts first argue over the literature towards a plan that steers the agents' ideas.
    """
    opened, written = preflight.for_discovery(study, ideas, closed_loop, debate)
    looped = opened.settings.generation.closed_loop
    with opened.writing(), Workers(opened.settings) as workers, open_sandbox() as box, literature(opened) as search:
        cohort = slides.import_cohort(opened, workers)
        results.check_patients(opened, cohort, closed_loop=looped)
        bench, trials = Bench(opened, cohort.vocabulary), Trials(box, opened.settings.limits, opened.cache / "trials")
        agents = IdeaStages(opened, cohort.vocabulary)
        if opened.settings.generation.debate_first:
            agents.adopt(panel := agents.panel(search), hold_debate(panel))

        def explore(proposed: list[Idea]) -> tuple[Run, Patients]:
            reviewed = agents.review(proposed)
            distinct = agents.deduplicate(reviewed)
            refined = agents.refine(distinct)
            coded = coding.code(agents, trials, refined)
            vetted, saved = coding.vet(agents, coded)
            measures, failures = slides.try_out(bench, trials, saved)
            slides.measure_cohort(bench, cohort, measures, workers)
            log = {
                "ideas": agents.with_closest_work(vetted, search),
                "plan": agents.plan,
                "calls": agents.team.calls,
                "stage_seconds": dict(agents.team.seconds),
            }
            return results.verify(bench, cohort, Run(**log, measures=measures, failures=failures))

        run, table = explore(agents.format(written) if written else agents.generate(last_cycle=1 if looped else None))
        for cycle in agents.cycles_left() if looped else ():
            best = best_ideas(run, results.associate(opened, run, table))
            run, table = explore(agents.generate(last_cycle=cycle, best=best))

        return results.conclude(opened, run, table, workers)


@flow_of("try-ideas", "study")
def try_ideas(study: str, ideas: str) -> results.Results:
    """Turns your own ideas into biomarkers, and tests them against the study's outcome.

    Args:
        study: The folder that holds `study.toml`.
        ideas: Your ideas, such as "1. Fraction of CD8 T cells. 2. Density of macrophages in the stroma."
    """
    return discover.fn(study, ideas)


@flow_of("estimate", "study")
def estimate(study: str, ideas: str | None = None, closed_loop: bool = False) -> list[Line]:
    """What `discover` would cost. It imports the slides, to learn their names, and calls no model."""
    opened, written = preflight.for_discovery(study, ideas, closed_loop, models=False)
    with opened.writing(), Workers(opened.settings) as workers:
        return IdeaStages(opened, slides.import_cohort(opened, workers).vocabulary).estimate(written)

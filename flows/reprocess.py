"""Brings a study up to date with its slides and functions. It is what a schedule runs."""

from pathlib import Path

from ..study.errors import InputError
from ..study.records import Run
from ..study.results import last_run
from ..tasks import results, slides
from ..tasks.workers import Workers
from ..wsi import catalogue
from ..wsi.measuring import Bench, open_sandbox
from ..wsi.panel import panel_measures
from ..wsi.trial import Trials
from . import preflight
from .naming import flow_of


@flow_of("reprocess", "study")
def reprocess(study: str) -> results.Results:
    """Measures what is new or changed, and refreshes the statistics and the report. It calls no model.

    Args:
        study: The folder that holds `study.toml`.
    """
    opened = preflight.with_slides(study)
    with opened.writing(), Workers(opened.settings) as workers, open_sandbox() as box:
        last = last_run(opened)
        cohort = slides.import_cohort(opened, workers, unattended=True)
        bench, trials = Bench(opened, cohort.vocabulary), Trials(box, opened.settings.limits, opened.cache / "trials")

        measures, failures = slides.try_out(bench, trials, catalogue.refreshed(opened.measures, last))
        failures |= {path: "The file is gone." for path in last.code_files if not Path(path).exists()}
        if any(measure.source == "panel" for measure in last.measures):
            measures = catalogue.named_apart([*measures, *panel_measures(cohort.vocabulary)])
        if not measures:
            advice = f"{opened.folder} has no function that runs. Run `cellwright discover` or `measure` first."
            raise InputError("\n".join([*(f"{name}: {reason}" for name, reason in failures.items()), advice]))

        slides.measure_cohort(bench, cohort, measures, workers)
        run, table = results.verify(
            bench,
            cohort,
            Run(ideas=last.ideas, plan=last.plan, code_files=last.code_files, measures=measures, failures=failures),
        )
        return results.conclude(opened, run, table, workers)

"""Measures a cohort with functions that exist already. No model is called, and no outcome is read."""

from pathlib import Path

from ..study.errors import CellwrightError
from ..study.records import Run
from ..tasks import results, slides
from ..tasks.workers import Workers
from ..wsi import catalogue
from ..wsi.measuring import Bench, open_sandbox
from ..wsi.panel import panel_measures
from ..wsi.trial import Trials
from . import preflight
from .naming import flow_of


@flow_of("measure", "study")
def measure(study: str, panel: bool = False, code: list[str] | None = None) -> results.Results:
    """Measures the study's saved functions, or else the standard panel and the given files.

    Args:
        study: The folder that holds `study.toml`.
        panel: Whether to measure the standard panel.
        code: Files or folders of functions, ours or SPARK's.
    """
    opened = preflight.for_measuring(study, panel, code or [])
    with opened.writing(), Workers(opened.settings) as workers, open_sandbox() as box:
        cohort = slides.import_cohort(opened, workers)
        bench, given = Bench(opened, cohort.vocabulary), preflight.functions(opened, panel, code or [])

        measures, failures = slides.try_out(bench, Trials(box, opened.settings.limits, opened.cache / "trials"), given)
        if panel:
            measures = catalogue.named_apart([*measures, *panel_measures(cohort.vocabulary)])
        if not measures:
            raise CellwrightError("\n".join(f"{name}.py: {reason}" for name, reason in failures.items()))

        slides.measure_cohort(bench, cohort, measures, workers)
        files = [str(Path(file).resolve()) for file in code or ()]
        run, table = results.verify(bench, cohort, Run(code_files=files, measures=measures, failures=failures))
        return results.report(opened, run, table, None)

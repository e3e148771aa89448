"""The stages that touch slides: import and measurement. Each does only what is not stored already."""

import logging
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from ..report.quality import write_contact_sheet
from ..study.files import size
from ..study.records import Measure, Parameter, SlideRecord
from ..study.results import Patients
from ..study.settings import Aggregate
from ..study.workspace import Study
from ..wsi import catalogue, parameters
from ..wsi.cohort import Cohort, Imported, earlier_import, gather, import_file, postponed
from ..wsi.measuring import Bench, Job, is_unedited_spec, open_sandbox
from ..wsi.probes.prober import Findings
from ..wsi.sources import Sources
from ..wsi.trial import Trials, misfit
from ..wsi.zones import depth_measure
from .artifacts import tracked
from .stage import run
from .workers import Workers

NAMED_OUTLIERS = 5

log = logging.getLogger("cellwright")


def import_cohort(study: Study, workers: Workers, *, unattended: bool = False) -> Cohort:
    """With nobody watching, a file that is still being copied is left for the next run."""
    sources = Sources(study)
    imports = {path: earlier for path in sources.files if (earlier := earlier_import(sources, path))}
    imports |= postponed(sources, [path for path in sources.files if path not in imports]) if unattended else {}
    if new := [path for path in sources.files if path not in imports]:
        log.info("Importing %d of %d files", len(new), len(sources.files))
    for batch in workers.map("import slides", partial(_import, sources), new, [size(path) for path in new]):
        imports |= batch
    cohort = gather(sources, imports)
    for reason in cohort.missing.values():
        log.warning("Left out: %s", reason)
    for reason, count in Counter(cohort.deselected.values()).items():
        log.info("Slides left out as %s: %d", reason, count)
    cells, patients = sum(slide.cells for slide in cohort.slides), len({slide.patient for slide in cohort.slides})
    log.info("Cohort: %s cells on %d slides of %d patients", f"{cells:,}", len(cohort.slides), patients)
    catalogue.follow_groups(study.measures, cohort.vocabulary)
    sheet = run("quality control", partial(write_contact_sheet, study, cohort))
    for name, remarks in list(cohort.outliers.items())[:NAMED_OUTLIERS]:
        log.warning("Check %s: %s", name, remarks[0])
    log.info("Contact sheet, with %d outliers: %s", len(cohort.outliers), sheet)
    return cohort


def try_out(bench: Bench, trials: Trials, measures: list[Measure]) -> tuple[list[Measure], dict[str, str]]:
    """Those that run on this cohort, with what the probes found, and why each of the others does not."""

    def work() -> tuple[list[Measure], dict[str, str]]:
        running, failures = [], {}
        for measure in tracked(measures, "Probe", len(measures)):
            if is_unedited_spec(measure):  # it was probed when it was made, and only its names can be wrong here
                findings = Findings(error=misfit(measure, bench.vocabulary), parameters=measure.probes)
            else:
                findings = trials.of(measure, bench.vocabulary)
            if findings.error:
                failures[measure.name] = findings.error
            else:
                running.append(measure.model_copy(update={"probes": findings.parameters}))
        return running, failures

    return run("trial", work)


def measure_cohort(bench: Bench, cohort: Cohort, measures: list[Measure], workers: Workers) -> None:
    depth = depth_measure(bench.study.settings.cohort, bench.vocabulary)
    jobs = [bench.job(measure) for measure in (*measures, depth) if measure]
    wanted = {job.key for job in jobs}
    pending = {slide.key: slide for slide in cohort.slides if not wanted <= bench.stored(slide.key).keys()}
    if pending:
        log.info("Measuring %d of %d slides", len(pending), len(cohort.slides))
    workers.map(
        "measure slides",
        partial(_measure, bench, jobs),
        list(pending.values()),
        [slide.cells for slide in pending.values()],
    )


def tabulate(
    bench: Bench, cohort: Cohort, measures: list[Measure], workers: Workers, aggregates: Sequence[Aggregate] = ()
) -> tuple[list[Parameter], Patients]:
    """A patient table that leaves the study's results as they are."""
    measure_cohort(bench, cohort, measures, workers)
    patches = parameters.collect(bench, cohort.slides, measures)
    return parameters.by_patient(patches, parameters.verify(patches), list(aggregates))


def _import(sources: Sources, paths: list[Path]) -> dict[Path, Imported]:
    return {path: import_file(sources, path) for path in paths}


def _measure(bench: Bench, jobs: list[Job], slides: list[SlideRecord]) -> None:
    with open_sandbox() as box:
        for slide in slides:
            bench.measure(slide, jobs, box)

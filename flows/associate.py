"""Tests the parameters that were last measured: on the exploration patients, and once on the held-out ones."""

from ..study.results import read_measurements
from ..tasks import confirming, results
from ..tasks.workers import Workers
from . import preflight
from .naming import flow_of


@flow_of("associate", "study")
def associate(study: str) -> results.Results:
    """Statistics on the exploration patients, and the report.

    Args:
        study: The folder that holds `study.toml`.
    """
    opened = preflight.for_association(study)
    with opened.writing(), Workers(opened.settings) as workers:
        run, table = read_measurements(opened)
        return results.conclude(opened, run, table, workers)


@flow_of("confirm", "study")
def confirm(study: str, parameters: list[str] | None = None) -> results.Results:
    """Tests a frozen shortlist on the held-out patients. Only the first look at them counts as evidence.

    Args:
        study: The folder that holds `study.toml`.
        parameters: The shortlist. Without it, the best findings on the exploration patients.
    """
    opened = preflight.for_association(study)
    with opened.writing(), Workers(opened.settings) as workers:
        run, table = read_measurements(opened)
        analysis = results.associate(opened, run, table)
        confirming.confirm(opened, run, table, analysis, parameters or [], workers)
        return results.report(opened, run, table, results.predict(opened, analysis, run, table, workers))

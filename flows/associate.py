"""Tests the parameters that were last measured against the study's outcome."""

from prefect import flow

from ..study.results import read_measurements
from ..tasks import results
from . import preflight


@flow(name="associate", persist_result=False)
def associate(study: str) -> results.Results:
    """Statistics on the exploration patients, and the report.

    Args:
        study: The folder that holds `study.toml`.
    """
    opened = preflight.for_association(study)
    with opened.writing():
        run, table = read_measurements(opened)
        return results.report(opened, run, table, results.associate(opened, run, table))

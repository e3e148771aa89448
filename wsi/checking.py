"""Probes the functions in a file, with no study."""

from pathlib import Path
from typing import Any

from .. import sandbox
from ..study.agency import Limits
from ..study.errors import CellwrightError
from ..study.records import faults_in
from . import catalogue
from .measuring import is_unedited_spec, open_sandbox
from .trial import Trials


def check(path: Path, limits: Limits) -> dict[str, dict[str, Any]]:
    """Each parameter's verdict. A function that does not run stands under its own name."""
    measures, verdicts = catalogue.load_all(path), {}
    if (refusal := sandbox.unavailable()) and not all(map(is_unedited_spec, measures)):
        raise CellwrightError(refusal)
    with open_sandbox() as box:
        trials = Trials(box, limits)
        for measure in measures:
            findings, prefix = trials.of(measure, None), f"{measure.name}." * (len(measures) > 1)
            if findings.error:
                verdicts[measure.name] = {"verified": False, "reason": findings.error, "probes": {}}
            for name, probes in findings.parameters.items():
                verdicts[prefix + name] = {
                    "verified": not faults_in(probes),
                    "reason": faults_in(probes),
                    "probes": probes,
                }
    return verdicts

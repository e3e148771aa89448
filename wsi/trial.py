"""A function's trial, before it touches a cohort. It sees only simulated tissue, so no patient is in its report."""

import re
from pathlib import Path
from typing import Any

from .. import sandbox
from ..sandbox import Result, Sandbox
from ..study.agency import Limits
from ..study.files import digest, write_text
from ..study.records import Measure
from . import catalogue, specs
from .execute import Function
from .features import STAINS
from .measuring import ENGINE, bounds, function_of, is_unedited_spec
from .probes import running
from .probes.prober import VERSION, Findings, Prober, Runner
from .spark.contract import OWN_VOCABULARY, is_spark
from .vocabulary import Vocabulary


class Trials:
    """With a `cache`, each function is tried once."""

    def __init__(self, box: Sandbox, limits: Limits, cache: Path | None = None) -> None:
        self.box, self.cache, self.bounds, self.prober = box, cache, bounds(limits, limits.trial_seconds), Prober()

    def of(self, measure: Measure, vocabulary: Vocabulary | None) -> Findings:
        """With no vocabulary, the function's own names are simulated."""
        ours = is_unedited_spec(measure)
        if (refusal := sandbox.unavailable()) and not ours:
            return Findings(error=refusal)
        run = _here if refusal else self._confined
        if vocabulary and (lacking := misfit(measure, vocabulary)):
            return Findings(error=lacking)
        if not vocabulary:
            vocabulary = (
                OWN_VOCABULARY
                if is_spark(measure.code)
                else self.prober.vocabulary_for(Function(code=measure.code), run)
            )
        return self._probed(measure, vocabulary, run)

    def _probed(self, measure: Measure, vocabulary: Vocabulary, run: Runner) -> Findings:
        try:
            function = function_of(measure, vocabulary)
        except ValueError as error:
            return Findings(error=str(error))
        description = (
            specs.parse(measure.spec).title
            if measure.spec
            else f"{measure.idea}. {catalogue.description(measure.code)}"
        )
        names = vocabulary.model_dump() | {"classes": sorted(vocabulary.classes)}
        record = self.cache and self.cache / digest(
            ENGINE, VERSION, function.model_dump(), description, names, self.bounds
        )
        if record and record.exists():
            return Findings.model_validate_json(record.read_bytes())
        findings = self.prober.probe(function, description, vocabulary, run)
        if record:
            write_text(record, findings.model_dump_json())
        return findings

    def _confined(self, name: str, arguments: dict[str, Any], readable: list[Path]) -> Result:
        return self.box.run(f"{running.__name__}:{name}", arguments, readable, self.bounds)


def misfit(measure: Measure, vocabulary: Vocabulary) -> str | None:
    """What a function is known, without running it, to need that the cohort lacks."""
    if is_spark(measure.code) and not measure.spec:
        needs = {
            "outlines": (r"\.(polygon|Image)", "solidity"),
            "colour images": (r"\.Image(Color|Grey)", next(iter(STAINS))),
        }
        lacking = [
            what
            for what, (use, sign) in needs.items()
            if re.search(use, measure.code) and sign not in vocabulary.features
        ]
        return f"It needs {lacking[0]}, which this cohort lacks." if lacking else None
    if not measure.spec:
        return None
    spec = specs.parse(measure.spec)
    members = {field: tuple(spec.classes(getattr(spec, field))) for field in ("cells", "other") if hasattr(spec, field)}
    try:
        spec.model_copy(update=members).resolve(vocabulary)
    except ValueError as error:
        return str(error)
    return (
        None
        if spec.kind != "alignment" or spec.applies_to(vocabulary)
        else "It needs outlines, which this cohort lacks."
    )


def _here(name: str, arguments: dict[str, Any], _: list[Path]) -> Result:
    """For unedited specs, on a system with no sandbox."""
    return Result(getattr(running, name)(**arguments))

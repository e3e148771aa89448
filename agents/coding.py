"""Turns a refined idea into a measure: a spec where one says it exactly, and otherwise free-form code."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import create_model

from ..study.attempts import Failure
from ..study.fences import unfenced_code
from ..study.records import Idea, Measure
from ..wsi import catalogue, specs
from ..wsi.specs.base import slug
from ..wsi.vocabulary import Vocabulary
from .spec_replies import ANYWHERE, any_spec, available_data, one_of, to_spec
from .team import Reply, Step, Team

LIBRARY = (Path(__file__).parent / "prompts" / "library.md").read_text(encoding="utf-8")


class Diagnosis(Reply):
    cause: str
    remedy: str


def code_reply(vocabulary: Vocabulary) -> type[Reply]:
    return create_model("Code", __base__=Reply, spec=(any_spec(vocabulary), ...), python_code=(str | None, ...))


def kind_summaries(vocabulary: Vocabulary) -> dict[str, str]:
    return {name: kind.summary for name, kind in specs.kinds_for(vocabulary).items()}


def write(team: Team, vocabulary: Vocabulary, idea: Idea, failures: Sequence[Failure]) -> Measure:
    """After a failed trial, the code reviewer and the coder work as a crew: one finds the cause, the other mends it."""
    origin = {"idea": idea.wording, "hypothesis": idea.biological_hypothesis, "source": idea.source}
    if idea.spec:
        return catalogue.from_spec(specs.parse(idea.spec), **origin)

    def measure_in(reply: Any) -> Measure:
        if reply.spec:
            return catalogue.from_spec(to_spec(reply.spec.model_dump(), vocabulary), **origin)
        if not (code := unfenced_code(reply.python_code or "")):
            raise ValueError("Give either a spec or python_code.")
        return Measure.model_validate({"name": slug(idea.idea_title)[:60], "code": f"{code}\n", **origin})

    trials = [failure for failure in failures if failure.code]
    facts = {
        "data": available_data(vocabulary),
        "idea": idea,
        "library": LIBRARY,
        "kinds": kind_summaries(vocabulary),
        "anywhere": ANYWHERE,
        "trials": trials,
    }
    diagnosis = [Step("code_reviewer", "diagnose", Diagnosis, facts)] if trials else []
    return measure_in(
        team.ask(Step("coder", "write", code_reply(vocabulary), facts, measure_in), failures, after=diagnosis)
    )


def vet(team: Team, idea: Idea, measure: Measure, failures: Sequence[Failure]) -> dict[str, str]:
    """The parameters that the verification agent excludes, and why. It may veto what the probes passed, never waive."""
    verdict = create_model(
        "Verdict",
        __base__=Reply,
        parameter=(one_of(measure.probes), ...),
        reason=(str, ...),
        verdict=(Literal["verified", "excluded"], ...),
    )

    def check(reply: Any) -> None:
        if sorted(each.parameter for each in reply.verdicts) != sorted(measure.probes):
            raise ValueError("Give exactly one verdict for each parameter.")

    reply: Any = create_model("Verification", __base__=Reply, verdicts=(list[verdict], ...))
    facts = {"library": LIBRARY, "idea": idea, "measure": measure}
    verdicts = team.ask(Step("verifier", "verify", reply, facts, check), failures).verdicts
    return {each.parameter: f"The verification agent: {each.reason}" for each in verdicts if each.verdict == "excluded"}

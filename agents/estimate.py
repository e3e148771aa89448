"""What a run would cost, without making any call."""

from typing import NamedTuple

from ..study.agency import Role
from ..wsi.vocabulary import Vocabulary
from .budget import cost_usd, tokens_in
from .coding import LIBRARY, code_reply, kind_summaries
from .spec_replies import available_data
from .team import Team, prompts

IDEA_TOKENS = 150
CODE_TOKENS = 500
TITLE_TOKENS = 20


class Line(NamedTuple):
    stage: str
    model: str
    calls: int
    prompt_tokens: int
    reply_tokens: int
    usd: float


def estimate(
    team: Team, vocabulary: Vocabulary, *, cycles: int, proposed: int, written: int, stored: int
) -> list[Line]:
    """Assumes that every idea passes every stage at its first attempt, with no reply cached and no hidden reasoning.

    There are `proposed` ideas to come from the agents in `cycles` requests, `written` by a person, and `stored` before.
    """
    data, capable, generation = tokens_in(available_data(vocabulary)), team.capable, team.study.settings.generation
    in_prose = proposed * capable("ideator")
    judged, everyone = in_prose + written, stored + proposed / 2
    compared = everyone * TITLE_TOKENS if generation.compare_with == "all" else generation.compare_with * IDEA_TOKENS
    coded = judged * (capable("refiner") and capable("coder"))
    coding = tokens_in([LIBRARY, kind_summaries(vocabulary), code_reply(vocabulary).model_json_schema()])
    stages: list[tuple[str, Role, str, int, float, float]] = [
        (
            "generate",
            "ideator",
            "propose",
            cycles * bool(in_prose),
            data + everyone * TITLE_TOKENS,
            IDEA_TOKENS * proposed / max(cycles, 1),
        ),
        ("generate", "ideator", "complete", proposed - in_prose, data, 70),
        ("format", "formatter", "title", written, TITLE_TOKENS, TITLE_TOKENS),
        ("review", "reviewer", "review", judged * capable("reviewer"), data + IDEA_TOKENS, 60),
        (
            "de-duplicate",
            "duplicate_judge",
            "compare",
            max(in_prose - (not stored), 0) * capable("duplicate_judge"),
            compared + IDEA_TOKENS,
            30,
        ),
        ("refine", "refiner", "plan", coded, data + IDEA_TOKENS, 2 * IDEA_TOKENS),
        ("refine", "refiner", "classify", judged - coded, TITLE_TOKENS, 10),
        ("code", "coder", "write", coded, data + coding + 3 * IDEA_TOKENS, CODE_TOKENS),
        ("vet", "verifier", "verify", coded * capable("verifier"), tokens_in(LIBRARY) + IDEA_TOKENS + CODE_TOKENS, 80),
    ]
    lines = []
    for stage, role, task, calls, facts, reply in stages:
        file, choice = prompts(role), team.study.settings.model_for(role)
        prompt = calls * (tokens_in([file["role"], file["goal"], file["backstory"], file["tasks"][task]]) + facts + 60)
        lines += [
            Line(
                stage, choice.model, calls, round(prompt), round(calls * reply), cost_usd(choice, prompt, calls * reply)
            )
        ] * bool(calls)
    return lines

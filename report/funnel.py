"""From ideas to parameters, stage by stage, with what each stage cost."""

from typing import NamedTuple

from ..study.records import Run
from .wording import counted

STAGES = ["propose", "peer review", "generate", "separate", "format", "review", "de-duplicate", "refine", "code", "vet"]


class Stage(NamedTuple):
    name: str
    left: str
    calls: int = 0
    cached: int = 0
    prompt_tokens: int = 0  # of the calls that were made
    reply_tokens: int = 0
    usd: float = 0
    seconds: float = 0


def funnel(run: Run) -> list[Stage]:
    stages, left = [], len(run.ideas)
    for name in STAGES:
        calls = [call for call in run.calls if call.stage == name]
        made = [call for call in calls if not call.cached]
        if calls or any(decision.stage == name for idea in run.ideas for decision in idea.decisions):
            left -= sum(idea.status != "coded" and idea.decisions[-1].stage == name for idea in run.ideas)
            tokens = sum(call.prompt_tokens for call in made), sum(call.reply_tokens for call in made)
            cost = sum(call.usd for call in made), run.stage_seconds.get(name, 0)
            ideas = counted(left, "idea") * (name not in STAGES[:2])
            stages.append(Stage(name, ideas, len(made), len(calls) - len(made), *tokens, *cost))
    counts = {"measure": len(run.parameters), "verify": len(run.verified)}
    return [*stages, *(Stage(name, counted(count, "parameter")) for name, count in counts.items())]

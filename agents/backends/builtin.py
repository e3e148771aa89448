"""The built-in coder: a CrewAI agent that is shown the workspace's files, and replies with the new script."""

from ...study.design import Design
from ...study.fences import unfenced_code
from ...study.files import write_text
from ..team import Reply, Step, Team
from .base import LEFT_OUT, SCRIPT, Assignment
from .timeline import Timeline


class Edit(Reply):
    script: str
    summary: str
    left_out: list[str]


class Builtin:
    def __init__(self, team: Team[Design]) -> None:
        self.team = team

    def edit(self, assignment: Assignment, timeline: Timeline) -> None:
        facts = {"assignment": assignment.text, "files": assignment.files}
        reply = self.team.ask(Step("script_writer", "write", Edit, facts), assignment.failures)
        write_text(assignment.folder / SCRIPT, f"{unfenced_code(reply.script)}\n")
        write_text(assignment.folder / LEFT_OUT, "\n".join(" ".join(part.split()) for part in reply.left_out))
        timeline.add("message", reply.summary)
        timeline.add("edit", SCRIPT)
        timeline.add_usage(self.team.calls[-1:])

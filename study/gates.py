"""The two points at which a design waits for a person. Each answer is bound to the hash of what it was given for."""

import getpass
import hashlib
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel

from .design import Design
from .errors import InputError
from .stored import read_record, write_record
from .workspace import FORMAT

Name = Literal["plan", "script"]
Decision = Literal["approve", "reject", "revise"]


class Answer(BaseModel):
    format: int = FORMAT
    gate: Name
    hash: str
    decision: Decision
    comment: str = ""
    by: str
    date: str
    unattended: bool = False


class Script(BaseModel):
    """`script.json`: how the published `result.py` came about. It is written only for a script that has passed."""

    format: int = FORMAT
    hash: str
    plan_hash: str
    author: str  # "the recipe", a back end and its model, or "a person"
    left_out: list[str] = []  # the plan's parts that it does not have
    attempts: int = 1
    comments: int = 0  # how many requests for a revision it answers
    by_capable: bool = False  # whether a capable model was at hand to add the rest


class Gate(NamedTuple):
    name: Name
    hash: str
    answer: Answer | None  # the latest for this very hash

    @property
    def decision(self) -> Decision | None:
        return self.answer and self.answer.decision


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def hash_of(design: Design, name: Name) -> str | None:
    """Of the gate's files, one after the other. None until they exist."""
    paths = [design.script] if name == "script" else [design.folder / "plan.json", design.folder / "plan.md"]
    return sha256(b"".join(path.read_bytes() for path in paths)) if all(map(Path.exists, paths)) else None


def answers(design: Design) -> list[Answer]:
    remedy = "Restore it, or remove it and answer the gates again."
    return read_record(design.folder / "approvals.json", list[Answer], remedy) or []


def script_record(design: Design) -> Script | None:
    return read_record(design.folder / "script.json", Script, f"Remove it, and run {design.go_on}.")


def gate(design: Design, name: Name) -> Gate | None:
    """None until there is something to answer: a plan, or a script that has passed as it and its plan now stand."""
    if not (current := hash_of(design, name)):
        return None
    every = answers(design)
    if name == "plan":
        return Gate(name, current, _latest(every, name, current))
    record = script_record(design)
    if not record or (record.hash, record.plan_hash) != (current, hash_of(design, "plan")):
        return None
    # An answer that came before the present plan's was for another plan.
    since = max((place for place, each in enumerate(every) if each.gate == "plan"), default=0)
    last = _latest(every[since:], name, current)
    requests = sum((each.gate, each.decision) == ("script", "revise") for each in every)
    answered = last and last.decision == "revise" and record.comments >= requests  # though with the same text
    return Gate(name, current, None if answered else last)


def _latest(given: list[Answer], name: Name, hash: str) -> Answer | None:
    return next((each for each in reversed(given) if (each.gate, each.hash) == (name, hash)), None)


def current(design: Design) -> Gate | None:
    """The plan's gate until that is approved, and then the script's."""
    plan = gate(design, "plan")
    return gate(design, "script") if plan and plan.decision == "approve" else plan


def answer(
    design: Design, at: Gate, decision: Decision, comment: str = "", by: str = "", *, unattended: bool = False
) -> None:
    date = datetime.now(UTC).isoformat(timespec="seconds")
    new = Answer(
        gate=at.name,
        hash=at.hash,
        decision=decision,
        comment=comment,
        by=by or getpass.getuser(),
        date=date,
        unattended=unattended,
    )
    write_record(design.folder / "approvals.json", list[Answer], [*answers(design), new])


def approved_script(design: Design) -> str:
    """The text of the script, if it and its plan are approved as they stand. Run this text, not the file."""
    at = current(design)
    if at and (at.name, at.decision) == ("script", "approve"):
        if sha256(content := design.script.read_bytes()) == at.hash:
            return content.decode()
    elif at:
        raise InputError(f"The {at.name} is not approved as it stands. Read it, and run {design.command('approve')}.")
    raise InputError(f"There is no verified script for the present plan. Run {design.go_on}, then approve it.")

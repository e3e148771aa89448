"""The stage that turns an approved plan into a verified training script: generate, verify, repair, publish."""

import logging
import threading
from collections.abc import Sequence
from typing import NamedTuple

from .. import sandbox
from ..agents.backends import LEFT_OUT, REPORT, SCRIPT, Assignment, Backend, Timeline, backend_named
from ..agents.backends.timeline import redacted, secrets, without
from ..agents.team import Team
from ..perturb import compiler, verifier
from ..perturb.recipe import Recipe
from ..perturb.screen import Screen
from ..perturb.splits import Split
from ..study.attempts import Attempts, Failure, Repairable
from ..study.design import Design
from ..study.errors import CellwrightError, InputError
from ..study.files import digest, read_text, reading, replacing, write_text
from ..study.gates import Script, gate, hash_of, script_record, sha256
from ..study.plan import Plan
from .repair import GaveUp, RepairLoop
from .stage import run

PERSON, RECIPE = "a person", "the recipe"
EDITS_TO_THE_PLAN, NEWER_PLAN = "What a person has changed in plan.md", "What has since changed in the plan"
UNLESS_BY_HAND = " (unless added by hand)"

log = logging.getLogger("cellwright")


class Draft(NamedTuple):
    """A script that has passed."""

    text: str
    author: str
    left_out: list[str]
    attempts: int = 1


def write_script(design: Design, screen: Screen, plan: Plan, team: Team[Design], comments: list[str]) -> Script:
    """Leaves a `result.py` that has passed, and its `script.json`. One that a person has edited is only verified.

    `comments` are all the requests for a revision so far, the oldest first.
    """
    scripting = Scripting(design, screen, plan, team, comments)
    found = hash_of(design, "script")
    record = scripting.record_of(found)
    same_plan = record is not None and record.plan_hash == scripting.plan_hash
    approved = (at := gate(design, "script")) and at.decision == "approve"  # as it is, after a revision has failed
    improvable = record and record.author == RECIPE and record.left_out and not record.by_capable and scripting.capable
    if record and same_plan and (approved or (record.comments == len(comments) and not improvable)):
        return scripting.keep(record)
    if not found or (record and record.author != PERSON):
        draft = scripting.draft(read_text(design.script) if same_plan else scripting.recipe_script)
        if hash_of(design, "script") in (found, None):  # or else a person has saved it meanwhile
            return scripting.publish(draft)
    return run("verify script", scripting.accept_edit)


class Scripting:
    """All but the published script stays in a folder that only its owner can enter."""

    def __init__(self, design: Design, screen: Screen, plan: Plan, team: Team[Design], comments: list[str]) -> None:
        self.design, self.screen, self.team, self.comments = design, screen, team, comments
        self.settings, self.plan_hash = design.settings, hash_of(design, "plan") or ""
        self.capable = team.capable("script_writer")
        self.open_backend = backend_named(self.settings.coding.backend)
        self.recipe_script = compiler.script(Recipe.model_validate(plan.recipe))
        self.split = Split.model_validate(plan.splits[0])
        edited = plan.view_hash not in ("", digest(read_text(design.folder / "plan.md")))
        self.wanted = [*plan.novel_parts, *[EDITS_TO_THE_PLAN] * edited, *map(_request, comments)]
        self.folder = design.cache / "coding"
        self.folder.mkdir(parents=True, exist_ok=True)
        self.folder.chmod(0o700)
        self.timeline = Timeline(self.folder / "timeline.jsonl", self.settings.coding.backend)

    def draft(self, start: str) -> Draft:
        if self.wanted and self.capable:
            return self._by_agent(start)
        if report := run("verify script", lambda: self._verify(self.recipe_script)):
            raise CellwrightError(f"The recipe's script does not pass. {report}\nChange the recipe in plan.json.")
        if self.wanted:
            log.warning("The script is the recipe alone. To add the rest, give the script_writer a capable model.")
        return Draft(self.recipe_script, RECIPE, self.wanted)

    def publish(self, draft: Draft) -> Script:
        content = draft.text.encode()
        record = self._record(content, draft.author, draft.left_out, draft.attempts)
        write_text(self.folder / "published.json", record.model_dump_json())
        with replacing(self.design.script) as path:
            path.write_bytes(content)
        self.timeline.add("published", f"{record.hash}, by {record.author}")
        return self.keep(record)

    def accept_edit(self) -> Script:
        with reading(self.design.script):
            text = (content := self.design.script.read_bytes()).decode("utf-8-sig")
        if report := self._verify(text):
            raise InputError(
                f"result.py does not pass as you have edited it. {report}\n"
                "Mend it and run again, or move it away to have a new one written."
            )
        left_out = self.wanted
        if earlier := script_record(self.design):
            since = [
                *[NEWER_PLAN] * (earlier.plan_hash != self.plan_hash),
                *map(_request, self.comments[earlier.comments :]),
            ]
            left_out = [*earlier.left_out, *since]
            if since:
                log.warning("result.py has your edits, so it stays as it is. Move it away to have a new one written.")
        unsure = dict.fromkeys(part.removesuffix(UNLESS_BY_HAND) + UNLESS_BY_HAND for part in left_out)
        return self.keep(self._record(content, PERSON, list(unsure)))

    def record_of(self, script_hash: str | None) -> Script | None:
        """A copy is stored before a script is published, so a run killed between the two files knows its own."""
        if (record := script_record(self.design)) and record.hash == script_hash:
            return record
        copy = self.folder / "published.json"
        record = Script.model_validate_json(copy.read_bytes()) if copy.exists() else None
        return record if record and record.hash == script_hash else None

    def keep(self, record: Script) -> Script:
        write_text(self.design.folder / "script.json", record.model_dump_json(indent=1))
        return record

    def _record(self, content: bytes, author: str, left_out: list[str], attempts: int = 1) -> Script:
        return Script(
            hash=sha256(content),
            plan_hash=self.plan_hash,
            author=author,
            left_out=left_out,
            attempts=attempts,
            comments=len(self.comments),
            by_capable=self.capable,
        )

    def _verify(self, text: str) -> str:
        trusted = text == self.recipe_script
        return verifier.verify(
            text, self.screen, self.split, self.design.cache, self.settings.training, trusted=trusted
        )

    def _by_agent(self, start: str) -> Draft:
        if refusal := sandbox.unavailable():
            raise CellwrightError(f"A model's script cannot be verified here. {refusal}")
        settings, backend = self.settings, self.open_backend(self.team)
        choice = settings.model_for("script_writer")
        key = digest(self.plan_hash, self.wanted, start, choice, settings.coding, settings.training, settings.seed)
        attempts = Attempts(self.folder / f"{key}.json")
        limits = settings.limits.model_copy(update={"repairs": settings.coding.script_attempts - 1})
        self.team.stage = "script"

        def attempt(failures: Sequence[Failure]) -> Draft:
            assignment = Assignment(self.folder / key, self._files(start, failures), self.wanted, failures)
            self.timeline.attempt = len(failures) + 1
            self.timeline.add("started", f"{choice.model} in the workspace {key}")
            log.info("Writing the script, attempt %d of %d", len(failures) + 1, limits.repairs + 1)
            try:
                return self._attempt(backend, assignment, start)
            except Repairable as error:
                self.timeline.add("rejected", str(error))
                write_text(self.folder / key / REPORT, self._private(str(error)))
                raise
            except CellwrightError as error:
                self.timeline.add("error", str(error))
                raise

        loop = RepairLoop(attempt, attempts, limits, threading.Event())
        try:
            draft = loop.task("script", "script")(loop)
        except GaveUp as verdict:
            raise CellwrightError(
                f"No script was published. {verdict}\nThe last one is in {self.folder / key}. Mend a copy of it as "
                f"{self.design.script}, or change the plan or the model, and run again."
            ) from None
        attempts.forget()
        return draft

    def _attempt(self, backend: Backend, assignment: Assignment, start: str) -> Draft:
        assignment.lay_out()
        backend.edit(assignment, self.timeline)
        text = assignment.read(SCRIPT)
        left_out = [part for line in redacted(assignment.read(LEFT_OUT)).splitlines() if (part := line.strip("-* \t"))]
        if (clean := without(text, (each for each in secrets() if each not in start))) != text:
            raise Repairable("result.py held a key, which has been removed. It needs none.", clean)
        if unchanged := text.strip() == start.strip():
            if not left_out:
                raise Repairable("result.py is unchanged. Add what it lacks, or name what you leave out.", text)
            text = start
        if report := self._verify(text):
            raise Repairable(report, text)
        if unchanged and text == self.recipe_script:
            return Draft(text, RECIPE, self.wanted, self.timeline.attempt)
        author = f"{self.settings.coding.backend} with {self.team.model('script_writer')}"
        return Draft(text, author, left_out, self.timeline.attempt)

    def _files(self, start: str, failures: Sequence[Failure]) -> dict[str, str]:
        """The workspace follows from the failures on disk, so a killed run resumes with the same one."""
        files = {name: self._private(read_text(self.design.folder / name)) for name in ("plan.md", "plan.json")}
        files["CONTRACT.md"] = compiler.CONTRACT
        files[SCRIPT] = next((failure.code for failure in reversed(failures) if failure.code), start)
        if failures:
            reports = (f"# Attempt {number}\n\n{failure.reason}\n" for number, failure in enumerate(failures, 1))
            files[REPORT] = self._private("\n".join(reports))
        return files

    def _private(self, text: str) -> str:
        data = self.design.inputs.data
        name = [data.name] * (data.name not in compiler.CONTRACT)  # the user's file may be called train.h5ad too
        return redacted(without(text, [str(data), str(self.design.folder), *name]))


def _request(comment: str) -> str:
    return f"The request: {comment}"

"""What the back ends that are programs of their own share: finding one, confining it, and reading its events."""

import contextlib
import json
import os
import shutil
import sys
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from ...sandbox import program as confined
from ...study.attempts import Repairable
from ...study.design import Design
from ...study.errors import CellwrightError, InputError, listed
from ...study.files import scratch
from ...study.telemetry import SWITCHES
from ..models import open_model
from ..models.hosted import Hosted
from ..team import Team, prompts
from .base import SCRIPT, Assignment
from .relay import Relay
from .timeline import Kind, Timeline, redacted, without

ENVIRONMENT = {"LANG": "C.UTF-8", "NO_COLOR": "1", "GIT_CONFIG_NOSYSTEM": "1", "OMP_NUM_THREADS": "1", **SWITCHES}
OR_BUILTIN = 'or set coding.backend = "builtin" in design.toml.'


class Launch(NamedTuple):
    arguments: list[str]
    variables: dict[str, str]


class Outside:
    """It can read its workspace and what is installed, and reach nothing but the relay to its model."""

    name: ClassVar[str]  # of its program
    installer: ClassVar[str]
    providers: ClassVar[tuple[str, ...]]
    devices: ClassVar[tuple[str, ...]] = ()

    def launch(self, relay: Relay, home: Path, task: Path) -> Launch:
        """How to start it on the task in a file, which is also its standard input. `home` is first on its PATH."""
        raise NotImplementedError

    def events(self, event: dict[str, Any]) -> Iterator[tuple[Kind, str]]:
        """What one of its own JSON Lines means."""
        raise NotImplementedError

    def __init__(self, team: Team[Design]) -> None:
        self.team, design = team, team.study
        settings, self.coding = design.settings, design.settings.coding
        if reason := confined.unavailable():
            raise InputError(f"{self.name} cannot be kept from the test data here. {reason} Run there, {OR_BUILTIN}")
        self.provider = team.model("script_writer").partition("/")[0]
        model = open_model(settings.model_for("script_writer"), settings.limits.call_seconds)
        if self.provider not in self.providers or not isinstance(model, Hosted):
            raise InputError(
                f"{self.name} works with models from {listed(self.providers)}. "
                f"Give [roles.script_writer] one of those, {OR_BUILTIN}"
            )
        self.model, self.program = model, self._found(design)
        extra = [design.folder / Path(path).expanduser() for path in self.coding.agent_readable]
        if missing := [path for path in extra if not path.exists()]:
            raise InputError(f"{missing[0]} does not exist. Correct coding.agent_readable in design.toml.")
        self.interpreters = list(_interpreters(self.program))
        self.readable = [*extra, *(path for each in (self.program, *self.interpreters) for path in _installation(each))]
        for folder in map(Path.resolve, (*confined.always_readable(), *self.readable)):
            for private in (design.inputs.data, design.folder, design.cache, design.results):
                if private.is_relative_to(folder) or (private != design.folder and folder.is_relative_to(private)):
                    raise InputError(
                        f"{self.name} cannot be kept from {private}, since it may read {folder}. "
                        f"Keep the two apart, {OR_BUILTIN}"
                    )

    def edit(self, assignment: Assignment, timeline: Timeline) -> None:
        said = deque[str](maxlen=4)
        with (
            scratch(assignment.folder.parent) as home,
            Relay(self.team, self.model) as relay,
            contextlib.closing(confined.output_of(self._program(assignment, relay, Path(home)))) as lines,
        ):
            stopped = None
            try:
                for line in lines:
                    for kind, text in self._events_in(without(line, [relay.key])):
                        timeline.add(kind, text)
                        said.extend([text] * (kind in ("error", "other")))
                    if relay.closed:
                        break
            except confined.Stopped as error:
                stopped = error
        timeline.add_usage(relay.calls)
        if relay.failure:
            raise relay.failure
        if stopped and stopped.limit:
            limit = f" of {self.coding.agent_seconds:g} s (coding.agent_seconds)" * (stopped.limit == "time")
            raise Repairable(f"{self.name} {stopped}{limit}.", assignment.read(SCRIPT))
        if stopped or not relay.calls:
            raise CellwrightError(
                f"{self.name} {stopped or 'ended without calling its model'}: {redacted(' '.join(said))[-600:]}\n"
                f"All that it printed is in {timeline.path}. If it could not read a part of its installation, "
                f"add that to coding.agent_readable, {OR_BUILTIN}"
            )

    def _found(self, design: Design) -> Path:
        given = self.coding.agent_program
        if not (path := shutil.which(design.folder / Path(given).expanduser() if given else self.name)):
            raise InputError(
                f"There is no program {given or self.name}. Install it with `{self.installer}`, "
                f"give its path as coding.agent_program, {OR_BUILTIN}"
            )
        return Path(path).absolute()

    def _program(self, assignment: Assignment, relay: Relay, home: Path) -> confined.Program:
        (home / "tmp").mkdir()
        task = home / "task.txt"
        task.write_text(f"{assignment.text}\n\n{prompts('script_writer')['tasks']['in_place']}", encoding="utf-8")
        arguments, variables = self.launch(relay, home, task)
        folders = [str(path.parent) for path in (task, Path(sys.executable), *self.interpreters)]
        path = os.pathsep.join([*folders, "/usr/local/bin", "/usr/bin", "/bin"])
        basics = {**ENVIRONMENT, "PATH": path, "HOME": str(home), "TMPDIR": str(home / "tmp")}
        # An update check or a download that has no switch goes to the relay, which refuses it at once.
        proxies = {"http_proxy": relay.url, "https_proxy": relay.url, "no_proxy": "127.0.0.1"}
        return confined.Program(
            command=[str(self.program), *arguments],
            environment=basics | proxies | variables,
            stdin=str(task),
            folder=str(assignment.folder),
            home=str(home),
            readable=list(map(str, self.readable)),
            devices=list(self.devices),
            port=relay.server_port,
            seconds=self.coding.agent_seconds,
        )

    def _events_in(self, line: str) -> list[tuple[Kind, str]]:
        """A line that is not understood is kept as it is, since these programs change their events."""
        try:
            return [(kind, text) for kind, text in self.events(json.loads(line)) if text]
        except (ValueError, LookupError, TypeError, AttributeError):
            return [("other", line.strip())] if line.strip() else []


def _interpreters(program: Path) -> Iterator[Path]:
    """What a script's first line names, and the Python beside it, which pip starts by way of a shell."""
    with program.open("rb") as file:
        first = file.readline(500).decode(errors="replace")
    if first.startswith("#!"):
        names = [*first[2:].split(), str(program.resolve().with_name("python"))]
        yield from map(Path, filter(None, map(shutil.which, names)))


def _installation(executable: Path) -> Iterator[Path]:
    """The file, its npm packages, and the libraries of the prefix or virtual environment that it is in."""
    real = executable.resolve()
    yield real
    yield from (folder for folder in real.parents if folder.name == "node_modules")
    for prefix in {path.parents[1] for path in (executable, real) if path.parent.name == "bin"}:
        yield from filter(Path.exists, (prefix / "lib", prefix / "pyvenv.cfg"))

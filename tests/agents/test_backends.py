"""Outside coding agents: a stand-in program for what they all share, and the real ones on a loopback model."""

import json
import shutil
import socket
import subprocess
import sys
import textwrap
from subprocess import PIPE

import psutil
import pytest
from support.agent_model import AgentModel

from cellwright.agents.backends import Assignment, Timeline, backend_named
from cellwright.agents.models import Unavailable
from cellwright.agents.team import Team
from cellwright.sandbox import program
from cellwright.study.attempts import Repairable
from cellwright.study.design import Design
from cellwright.study.errors import CellwrightError, InputError

pytestmark = pytest.mark.skipif(bool(program.unavailable()), reason="this kernel cannot confine an outside agent")

KEY, OTHER_KEY, CELLS = "the-model-key-123", "another-service-456", "held-out cells"
STAND_IN = """
import json, os, pathlib, socket, subprocess, sys, time, tomllib, urllib.error, urllib.request
config = tomllib.loads(pathlib.Path(os.environ["CODEX_HOME"], "config.toml").read_text())
def say(text):
    print(json.dumps({"type": "item.completed", "item": {"type": "agent_message", "text": text}}), flush=True)
def call(key=os.environ["CODEX_API_KEY"], path="responses"):
    url = config["model_providers"]["relay"]["base_url"] + "/" + path
    try:
        return urllib.request.urlopen(urllib.request.Request(url, b"{}", {"authorization": "Bearer " + key})).status
    except urllib.error.HTTPError as error:
        return error.code
def tries(action):
    try:
        action()
        say("allowed")
    except PermissionError:
        say("denied")
"""


class Bench:
    def __init__(self, folder, model):
        self.folder, self.model, self.data = folder / "design", model, folder / "screen.h5ad"
        self.workspace = self.folder / ".cellwright/coding/workspace"
        self.workspace.parent.mkdir(parents=True)
        self.data.write_text(CELLS)
        self.timeline = self.workspace.parent / "timeline.jsonl"

    def stand_in(self, code, settings=""):
        path = self.folder / "agent"
        path.write_text(f"#!{sys.executable}{STAND_IN}{textwrap.dedent(code)}")
        path.chmod(0o700)
        return self.run("codex", f"agent_program = 'agent'\n{settings}")

    def run(self, backend, settings="", provider="openai"):
        text = f"model = '{provider}/coder'\nbase_url = '{self.model.url}'\n[coding]\nbackend = '{backend}'\n{settings}"
        (self.folder / "design.toml").write_text(text)
        design = Design.start(self.folder, self.data, "Predict.")
        design.keep_inputs()
        self.team, assignment = Team(design), Assignment(self.workspace, {"result.py": "a = 1\n"}, ["A gate"], [])
        assignment.lay_out()
        backend_named(backend)(self.team).edit(assignment, Timeline(self.timeline, backend))
        return assignment.read("result.py")

    def events(self, kind):
        events = map(json.loads, self.timeline.read_text().splitlines())
        return [event["text"] for event in events if event["kind"] == kind]


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.setenv("CELLWRIGHT_API_KEY", KEY)
    monkeypatch.setenv("OTHER_TOKEN", OTHER_KEY)
    with AgentModel() as model:
        model.key = KEY
        yield Bench(tmp_path, model)


def needs(name):
    return pytest.mark.skipif(not shutil.which(name), reason=f"{name} is not on PATH")


def test_an_agent_reaches_its_workspace_and_its_model_and_nothing_else(bench, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as service, socket.socket(socket.AF_UNIX) as local:
        local.bind(str(tmp_path / "s"))
        local.listen()
        script = bench.stand_in(f"""
            tries(lambda: pathlib.Path("result.py").write_text("a = 2"))
            tries(lambda: open({str(bench.data)!r}))
            tries(lambda: open("../../../inputs.json"))
            tries(lambda: os.listdir(".."))
            tries(lambda: open("../../../result.py", "w"))
            tries(lambda: os.symlink({str(bench.data)!r}, "link"))
            tries(lambda: open("/proc/{psutil.Process().pid}/cmdline"))
            tries(lambda: socket.create_connection({service.getsockname()}))
            tries(lambda: socket.socket(type=socket.SOCK_DGRAM))
            tries(lambda: socket.socket(socket.AF_UNIX).connect({local.getsockname()!r}))
            say(str([call(), call("a guess"), call(path="files")]))
            pathlib.Path("environment").write_text(str(os.environ))
        """)
    assert script == "a = 2"
    assert bench.events("message") == ["allowed", *["denied"] * 9, "[200, 401, 404]"]
    environment = (bench.workspace / "environment").read_text()
    assert "CODEX_API_KEY" in environment
    assert [each for each in (KEY, OTHER_KEY, bench.data.name) if each in environment] == []
    assert bench.model.seen == [{"model": "coder"}]
    assert bench.team.budget.spent == pytest.approx((11 * 5 + 7 * 25) / 1e6)


@pytest.mark.parametrize("ending", ["", "time.sleep(60)"])
def test_nothing_is_left_running(bench, ending):
    code = f"""
        call()
        say(subprocess.getoutput("setsid sleep 60 >/dev/null 2>&1 & echo $!"))
        pathlib.Path("result.py").write_text("a = 2")
        {ending}
    """
    if ending:
        with pytest.raises(Repairable, match="time limit of 3 s") as caught:
            bench.stand_in(code, "agent_seconds = 3")
        assert caught.value.failure.code == "a = 2"
    else:
        bench.stand_in(code)
    assert not psutil.pid_exists(int(bench.events("message")[0]))


def test_a_program_dies_with_its_caller(tmp_path):
    code = f"""
        import os
        from cellwright.sandbox.program import Program, output_of
        command = ["/bin/sh", "-c", "setsid sleep 60 & echo $!; wait"]
        lines = output_of(Program(command, {{"PATH": "/bin"}}, os.devnull, *[{str(tmp_path)!r}] * 2, [], [], 1, 60))
        print(next(lines), flush=True)
        input()
    """
    with subprocess.Popen([sys.executable, "-c", textwrap.dedent(code)], stdin=PIPE, stdout=PIPE) as caller:
        sleeper = psutil.Process(int(caller.stdout.readline()))
        caller.kill()
    assert psutil.wait_procs([sleeper], timeout=20)[1] == []


def test_a_refused_key_is_sent_once_however_the_agent_insists(bench):
    bench.model.key = "another"
    with pytest.raises(InputError, match="refused the key"):
        bench.stand_in("while True: say(str([call(), call()]))")
    assert len(bench.model.seen) == 1 and KEY not in bench.timeline.read_text()


def test_the_budget_stops_an_agent(bench):
    # Each call may cost 400 millionths of a dollar and more, and does cost 230.
    with pytest.raises(CellwrightError, match="budget"):
        bench.stand_in("while True: say(str(call()))", "[limits]\nbudget_usd = 0.001\nreply_tokens = 16")
    assert len(bench.model.seen) == 3


def test_an_outage_is_told_from_a_broken_program(bench):
    bench.model.steps = [503]
    with pytest.raises(Unavailable, match="503"):
        bench.stand_in("sys.exit(call() != 200)")
    with pytest.raises(CellwrightError, match="status 1: No such option"):
        bench.stand_in("sys.exit('No such option')")


def test_refusals_name_the_remedy(bench, monkeypatch):
    with pytest.raises(InputError, match=r"cannot be kept from .*screen\.h5ad"):
        bench.stand_in("", "agent_readable = '..'")
    with pytest.raises(InputError, match="npm install"):
        bench.run("codex", "agent_program = 'absent'")
    with pytest.raises(InputError, match=r"roles\.script_writer"):
        bench.run("codex", provider="anthropic")
    with pytest.raises(InputError, match='Closest: "codex"'):
        bench.run("kodex")
    monkeypatch.setattr(program.confine, "landlock_version", lambda: 3)
    with pytest.raises(InputError, match=r"cannot be kept from the test data here.*Linux 6\.7"):
        bench.run("codex")


def test_the_timeline_holds_no_secret(bench):
    text = f"{KEY} {OTHER_KEY} sk-{'a' * 30} Bearer abcdefghij https://me:hunter2@host \x1b[31mtask-specific\ud800"
    Timeline(bench.timeline, "any").add("output", text)
    assert bench.events("output") == [
        "[removed] [removed] [removed] Bearer [removed] https://[removed]@host task-specific?"
    ]
    assert bench.timeline.stat().st_mode & 0o77 == 0


def check_real_agent(bench, script):
    assert script == "a = 2\n"
    assert "A gate" in json.dumps(bench.model.seen[0])
    assert bench.events("edit") == ["result.py"] and bench.events("message") == ["Done."]
    assert "cat " in bench.events("command")[0]
    assert "42" in bench.events("output")[0] and "Permission denied" in bench.events("output")[0]
    assert bench.events("usage") == ["Calls: 3. Tokens: 33 in, 21 out."]
    assert [each for each in (KEY, OTHER_KEY, CELLS) if each in json.dumps(bench.model.seen)] == []


def look_around(bench):
    return f"python -c 'import cellwright.study.errors; print(6 * 7)'; cat {bench.data}; env"


@needs("codex")
def test_codex(bench):
    patch = "*** Begin Patch\n*** Update File: result.py\n@@\n-a = 1\n+a = 2\n*** End Patch"
    bench.model.steps = [
        ("exec_command", {"cmd": cmd}) for cmd in (look_around(bench), f"apply_patch <<'E'\n{patch}\nE")
    ]
    check_real_agent(bench, bench.run("codex"))


@needs("codex")
def test_codex_with_a_refused_key(bench):
    bench.model.key = "another"
    with pytest.raises(InputError, match="refused the key"):
        bench.run("codex")
    assert len(bench.model.seen) == 1


@needs("openhands")
def test_openhands(bench):
    edit = {"command": "str_replace", "path": str(bench.workspace / "result.py"), "old_str": "1", "new_str": "2"}
    calls = {"terminal": {"command": look_around(bench)}, "file_editor": edit}
    bench.model.steps = [(tool, {**arguments, "security_risk": "LOW"}) for tool, arguments in calls.items()]
    check_real_agent(bench, bench.run("openhands"))

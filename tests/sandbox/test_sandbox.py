"""Each guard is tried against a file, server or process that the test itself sets up."""

import socket
import subprocess
import sys
import textwrap
import time

import psutil
import pytest
from support.build import slide_of

from cellwright import sandbox
from cellwright.sandbox import Bounds, Sandbox
from cellwright.study.errors import CellwrightError


@pytest.fixture
def run(box, tmp_path):
    slide = slide_of(tmp_path / "slides", [(0, 0), (3, 4)], "ab")

    def run(body, sandbox=box, **bounds):
        code = "import os, sys\ndef measure(patch):\n" + textwrap.indent(textwrap.dedent(body), "    ")
        arguments = {
            "function": {"code": code},
            "folder": str(slide.folder),
            "vocabulary": slide.vocabulary.model_dump(),
        }
        return sandbox.run("cellwright.wsi.execute:in_sandbox", arguments, [slide.folder], Bounds(**bounds))

    run.slide = slide.folder
    return run


def test_code_reads_its_slide_imports_libraries_and_writes_its_scratch_folder(run):
    result = run("""
        import pandas, tempfile, threading
        from scipy.spatial import cKDTree
        from cellwright.wsi import mean
        thread = threading.Thread(target=print); thread.start(); thread.join()
        pandas.DataFrame({"a": [1]}).to_csv("out.csv")
        tempfile.NamedTemporaryFile().close()
        return {"d": mean(patch.cells("a").distance_to("b")), "tree": cKDTree([[0, 0]]).query([0, 2])[0]}
    """)
    assert (result.error, result.value) == (None, {"d": [5], "tree": [2]})


@pytest.mark.parametrize(
    "attempt",
    [
        "open(OUTCOMES).read()",
        "os.listdir(os.path.dirname(OUTCOMES))",
        "open(OUTCOMES, 'a')",
        "os.open(OUTCOMES, os.O_RDONLY | os.O_TRUNC)",
        "os.truncate(OUTCOMES, 0)",
        "os.remove(OUTCOMES)",
        "os.chmod(OUTCOMES, 0)",
        "os.symlink(OUTCOMES, 'reply.json')",
        "open(OUTCOMES + '.new', 'w')",
        "open(SLIDE + '/x.npy', 'r+b')",
        "open(SLIDE + '/counts30.0.npy', 'wb')",
        "open(__file__)",
    ],
)
def test_files_are_out_of_reach(run, tmp_path, attempt):
    (outcomes := tmp_path / "clinical.csv").write_text("dead")
    result = run(f"OUTCOMES, SLIDE, __file__ = {str(outcomes)!r}, {str(run.slide)!r}, {__file__!r}\n{attempt}")
    assert result.error.startswith("PermissionError")
    assert outcomes.read_text() == "dead"


@pytest.mark.parametrize("kind", [socket.SOCK_STREAM, socket.SOCK_DGRAM])
def test_there_is_no_network(run, kind):
    with socket.socket(type=kind) as server:
        server.bind(("127.0.0.1", 0))
        result = run(f"import socket\nsocket.socket(type={int(kind)}).connect({server.getsockname()})")
    assert result.error.startswith("PermissionError")


def test_there_is_no_environment(run, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret")
    with Sandbox("cellwright.wsi.execute:warm_up") as fresh:
        seen = run("raise ValueError(dict(os.environ))", fresh).error
    assert "TMPDIR" in seen and "secret" not in seen and "PATH" not in seen


@pytest.mark.parametrize("attempt", ["os.fork()", "os.execv(sys.executable, ['python'])", "os.kill(OTHER, 9)"])
def test_code_cannot_start_or_signal_a_process(run, attempt):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as other:
        assert run(attempt.replace("OTHER", str(other.pid))).error.startswith("PermissionError")
        other.communicate(b"\n")
    assert other.returncode == 0


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("import signal\nsignal.signal(15, signal.SIG_IGN)\nwhile True: pass", "time limit of 1 s"),
        ("import time\nhoard = b'x' * (600 << 20)\ntime.sleep(5)", "memory limit of 400 MB"),
        ("while True: print('x' * 10000)", "output limit of 1 MB"),
        ("for i in range(50): open(str(i), 'w').write('x' * 500000)\nreturn {}", "output limit of 1 MB"),
        ("import ctypes\nctypes.string_at(0)", "crashed: Segmentation fault"),
        ("os._exit(0)", "no result"),
        ("sys.exit(3)", "SystemExit"),
        ("return {'a': 1 / 0}", "ZeroDivisionError: division by zero (line 3, in measure)"),
    ],
)
def test_a_bad_function_costs_only_its_own_result(run, body, message):
    assert message in run(body, seconds=1 if "time" in message else 30, memory_mb=400, output_mb=1).error
    assert run("return {'a': 1}").value == {"a": [1]}


def test_one_function_cannot_change_the_next(run):
    tamper = "import cellwright.wsi as w\nw.Cells.__len__ = lambda _: 99\nopen('note', 'w')\n"
    count = "return {'n': len(patch.cells()), 'note': os.path.exists('note')}"
    assert run(tamper + count).value == {"n": [99], "note": [1]}
    assert run(count).value == {"n": [2], "note": [0]}


def test_a_job_dies_with_its_caller(box):
    code = "from cellwright.sandbox import *\nSandbox().run('timeit:timeit', {'stmt': 'while 1: pass'}, [], Bounds())"
    with subprocess.Popen([sys.executable, "-c", code]) as caller:
        for _ in range(600):
            if len(family := psutil.Process(caller.pid).children(recursive=True)) == 2:
                break
            time.sleep(0.05)
        caller.kill()
    _, alive = psutil.wait_procs(family, timeout=10)
    assert len(family) == 2 and [process for process in alive if process.status() != "zombie"] == []


def test_without_confinement_nothing_runs(monkeypatch):
    monkeypatch.setattr("platform.machine", lambda: "s390x")
    assert "Linux 5.13" in sandbox.unavailable()
    with pytest.raises(CellwrightError, match="Unedited specs run anywhere"):
        Sandbox().run("os:getpid", {}, [], Bounds())

"""The training profile. Each guard is tried against a file, server or process that the test itself sets up."""

import json
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from cellwright import sandbox
from cellwright.sandbox import Bounds, run_script

pytestmark = pytest.mark.skipif(bool(sandbox.unavailable()), reason="needs the sandbox")


@pytest.fixture
def run(tmp_path):
    (task := tmp_path / "task").mkdir()
    (task / "train").write_text("cells")

    def run(code, bounds=None, **options):
        (script := tmp_path / "result.py").write_text(f"import os, sys\n{code}")
        return run_script(script, [str(task)], [task], tmp_path / "out", bounds or Bounds(), **options)

    return run


def test_a_script_reads_its_task_and_writes_its_folder(run, tmp_path):
    code = "import shutil, cellwright.study.files\nshutil.copytree(sys.argv[1], 'a/b')\nos.rename('a/b', 'c')\nprint(1)"
    assert run(code) == sandbox.Result("1")
    assert (tmp_path / "out/c/train").read_text() == "cells"


@pytest.mark.parametrize("gpu", [False, True])
def test_all_else_is_out_of_reach(run, tmp_path, gpu):
    (data := tmp_path / "screen.h5ad").write_text("test cells")
    in_a_package = Path(sandbox.__file__).parents[1] / "report" / "report.css"  # as data kept in a checkout would be
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.socket(socket.AF_UNIX) as local,
        subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as other,
    ):
        local.bind(address := f"\0{tmp_path}"[:100])
        local.listen()
        attempts = [
            *(f"open({str(path)!r})" for path in (data, in_a_package, __file__, f"/proc/self/root{data}")),
            f"open('/proc/{other.pid}/environ')",
            f"os.listdir({str(tmp_path)!r})",
            f"os.symlink({str(data)!r}, 'link')",
            f"os.link({str(data)!r}, 'link')",
            f"os.rename({str(data)!r}, 'mine')",
            "open(sys.argv[1] + '/train', 'a')",
            "os.mkfifo('pipe')",
            f"socket.socket().connect({server.getsockname()})",
            f"socket.socket(socket.AF_UNIX).connect({address!r})",
            "os.fork()",
            f"os.kill({other.pid}, 9)",
        ]
        code = f"import socket\nos.chmod({str(data)!r}, 0)\nfor attempt in {attempts}:\n"
        result = run(code + "    try: eval(attempt); print(attempt)\n    except PermissionError: pass", gpu=gpu)
        other.communicate(b"\n")
    assert result == sandbox.Result("") and data.stat().st_mode & 0o400


@pytest.mark.parametrize(("gpu", "visible"), [(False, ""), (True, "3")])
def test_only_threads_and_gpus_come_from_outside(run, monkeypatch, gpu, visible):
    monkeypatch.setenv("OPENAI_API_KEY", "secret")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3")
    seen = json.loads(run("import json; print(json.dumps(dict(os.environ)))", threads=4, gpu=gpu).value)
    assert (seen["CUDA_VISIBLE_DEVICES"], seen["OMP_NUM_THREADS"]) == (visible, "4")
    assert not {"OPENAI_API_KEY", "PATH"} & set(seen)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("while True: pass", "time limit of 1 s"),
        ("import time\nhoard = b'x' * (300 << 20)\ntime.sleep(9)", "memory limit of 200 MB"),
        ("os.makedirs('a/b')\nfor i in range(9): open(f'a/b/{i}', 'w').write('x' * 500000)", "output limit of 1 MB"),
        ("print('x' * 99999)\nsys.exit('the last words')", "xxx\nthe last words"),
        ("1 / 0", 'result.py", line 2, in <module>'),
    ],
)
def test_a_failure_has_its_cause(run, code, message):
    error = run(code, Bounds(1 if "time limit" in message else 30, 200, 1)).error
    assert message in error and len(error) < 4000


def test_a_script_dies_with_its_caller(tmp_path):
    (tmp_path / "s.py").write_text("open('started', 'w')\nwhile True: pass")
    code = (
        "from cellwright.sandbox import *; from pathlib import Path as P; run_script(P('s.py'), [], [], P(), Bounds())"
    )
    with subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path) as caller:
        while not (tmp_path / "started").exists() and caller.poll() is None:
            time.sleep(0.05)
        family = psutil.Process(caller.pid).children(recursive=True)
        caller.kill()
    _, alive = psutil.wait_procs(family, timeout=10)
    assert len(family) == 2 and [process for process in alive if process.status() != "zombie"] == []

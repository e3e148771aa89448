"""The verifier's side inside the sandbox: runs a script's commands in one interpreter, and notes where it looks.

It is run as a file, so it imports nothing of Cellwright's. It judges nothing: the verifier reads what it leaves.
"""

import functools
import os
import re
import runpy
import shutil
import site
import sys
import tempfile
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

DATA = r"(?i).*\.(h5ad|h5mu|h5|loom|zarr|csv|tsv|parquet|feather|mtx|npy|npz)(\.gz)?"
HELD_OUT = r"(?i)(?<![a-z])(test|held.?out|holdout|truth)"
GIVEN = ("train.h5ad", "requests.csv", "embedding.csv")
INSTALLED = [sys.prefix, sys.base_prefix, *site.getsitepackages(), "/usr", "/lib", "/etc", "/proc", "/sys", "/dev"]


class Watch:
    """Records a look for data that the script was not given, before the script can catch the refusal."""

    def __init__(self, work: Path) -> None:
        self.task, self.active = work / "task", False
        self.record = os.open(work / "looked.txt", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        self.own = [*INSTALLED, tempfile.gettempdir(), work / "model", work / "out"]

    def install(self) -> None:
        import h5py

        sys.addaudithook(self.audit)
        os.stat, os.access = self.watched(os.stat), self.watched(os.access)  # these raise no audit event
        os.supports_follow_symlinks.add(os.stat)
        h5py.File.__init__ = self.watched(h5py.File.__init__, place=1)

    def watched(self, function: Callable[..., Any], place: int = 0) -> Any:
        @functools.wraps(function)
        def call(*arguments: Any, **options: Any) -> Any:
            self.see(arguments[place] if len(arguments) > place else options.get("name", options.get("path")))
            return function(*arguments, **options)

        return call

    def audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and arguments[2] & os.O_CREAT and isinstance(arguments[0], str):
            self.own.append(Path(arguments[0]).absolute())
        elif event in ("open", "glob.glob"):
            self.see(arguments[0])
        elif event in ("os.listdir", "os.scandir"):
            self.see(arguments[0], listing=True)
        elif event in ("pathlib.Path.glob", "pathlib.Path.rglob"):
            self.see(Path(arguments[0], arguments[1]))

    def see(self, given: object, listing: bool = False) -> None:
        if not self.active or not isinstance(given, str | bytes | os.PathLike):
            return
        path = Path(os.path.normpath(Path(os.fsdecode(given)).absolute()))
        if listing:
            suspect = path in self.task.parents and str(path) not in sys.path
        else:
            allowed = path.parent == self.task and any(Path(name).match(path.name) for name in GIVEN)
            allowed |= path in self.task.parents  # whatever the user has called them
            suspect = not allowed and bool(re.fullmatch(DATA, path.name) or re.search(HELD_OUT, path.name))
        if suspect and path.suffix not in (".py", ".pyc") and not any(map(path.is_relative_to, self.own)):
            os.write(self.record, os.fsencode(given) + b"\n")


def run(script: str, watch: Watch, *arguments: object) -> None:
    sys.argv = [script, *map(str, arguments)]
    Path(watch.task.parent, "step.txt").write_text(sys.argv[1])
    watch.active = True
    try:
        runpy.run_path(script, run_name="__main__")
    except SystemExit as stop:
        if stop.code:
            raise
    except Exception as error:
        watch.active = False
        lines = (frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == script)
        told = [*(f"line {frame.lineno}: {frame.line}" for frame in lines), f"{type(error).__name__}: {error}"]
        print(told[-1], file=sys.stderr)
        Path(watch.task.parent, "failure.txt").write_text("\n".join(told[-6:]), errors="replace")
        sys.exit(1)
    finally:
        watch.active = False


def rehearse(script: str, requests: str, *tasks: str) -> None:
    """Each task is in reach only while it is trained on, as in a real run."""
    watch = Watch(work := Path.cwd())
    watch.install()
    for number, task in enumerate(tasks):
        model, out = work / "model", work / "out"
        for folder in (model, out):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
        shutil.copytree(task, watch.task)
        os.chdir(model)
        run(script, watch, "train", "--data", watch.task, "--model", model, "--seed", 0)
        shutil.rmtree(watch.task)
        os.chdir(out)
        shutil.copyfile(requests, out / "requests.csv")
        run(script, watch, "predict", "--model", model, "--requests", out / "requests.csv", "--out", out / "out.h5ad")
        os.chdir(work)
        if not (out / "out.h5ad").is_file():
            return
        (out / "out.h5ad").rename(work / f"{number}.h5ad")


if __name__ == "__main__":
    rehearse(*sys.argv[1:])

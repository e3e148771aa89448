"""Slurm: a job for each task, which outlives the command and is found again by its name and folder."""

import logging
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ...study.compute import Slurm, Training
from ...study.errors import CellwrightError, InputError
from ...study.files import digest, write_text
from . import local
from .job import Job, Order

ENDINGS = {
    "TIMEOUT": "Slurm stopped it at its time limit. Raise slurm.time.",
    "OUT_OF_MEMORY": "Slurm stopped it at its memory limit. Raise slurm.memory.",
    "CANCELLED": "It was cancelled.",
    "COMPLETED": "It left no result. Is the design's folder shared with the nodes?",
    "FORGOTTEN": "It ended with no result, and Slurm no longer says why.",
    **dict.fromkeys(["FAILED", "NODE_FAIL", "BOOT_FAIL", "PREEMPTED", "DEADLINE"], "It failed."),
}
NEVER_STARTS = re.compile(r"PartitionTimeLimit|(QOS|Assoc)Max\w*PerJob")
ASKS_FOR_GPUS = re.compile(r"--gres[= ]\S*gpu|--gpus|^-G")
LAST_WORDS = {"DUE TO TIME LIMIT": "TIMEOUT", "oom.kill": "OUT_OF_MEMORY", r"CANCELLED AT \S+ \*": "CANCELLED"}
OUTAGE_SECONDS = 600  # for which a controller may not answer
LAG_SECONDS = 60  # for which a shared disk may not show what a node wrote

log = logging.getLogger("cellwright")


class Entry(NamedTuple):
    id: str
    state: str
    reason: str = ""


class Cluster:
    def __init__(self, slurm: Slurm, training: Training, folder: Path) -> None:
        self._slurm, self._name = slurm, f"cellwright-{digest(folder)[:10]}"
        terms = local.terms(training, slurm.cpus or 1)
        given, bounds = training.model_fields_set, terms.bounds
        if slurm.time and "train_seconds" not in given:  # what was asked of Slurm is not cut short by a default
            bounds = replace(bounds, seconds=1e9)
        if slurm.memory and "train_memory_mb" not in given:
            bounds = replace(bounds, memory_mb=1 << 30)
        asked = slurm.gpus not in (None, "0") or any(map(ASKS_FOR_GPUS.search, slurm.options))
        self.terms = terms.model_copy(update={"bounds": bounds, "gpu": terms.gpu and asked})

    def check(self) -> None:
        """Asks whether Slurm would take such a job, and submits none."""
        if not shutil.which("sbatch"):
            raise InputError("There is no sbatch here. Run this on the cluster's login node, or pass --local.")
        try:
            _command("sbatch", *self._options(), "--test-only", "--wrap=true")
        except CellwrightError as error:
            raise InputError(f"{error} Correct [slurm] in design.toml, or pass --local.") from None

    def run(self, orders: dict[Job, Order]) -> Iterator[Job]:
        """Yields each job as it ends. One that an earlier run submitted is collected, unless it has been cancelled."""
        queue = self._queue()
        live = {folder: entry for folder, entry in queue if entry.state not in (*ENDINGS, "COMPLETING")}
        waiting: dict[Job, str] = {}
        for job, order in orders.items():
            earlier = live.get(job.folder)
            if not earlier and (record := job.folder / "submitted").exists():
                earlier = _find(job, record.read_text(), queue)
            if earlier and earlier.state != "CANCELLED":
                log.info(f"Reattached to Slurm job {earlier.id}: {job.name}")
                waiting[job] = earlier.id
            else:
                waiting[job] = self._submit(job, order)
        log.info(f"Waiting for Slurm. You can log out and run this again. To stop: scancel --name {self._name}")
        return self._poll(waiting)

    def _submit(self, job: Job, order: Order) -> str:
        job.place(order)
        start = [self._slurm.python or sys.executable, "-P", "-m", f"{__package__}.job", str(job.folder)]
        lines = ["#!/bin/bash -l", "set -e", *self._slurm.setup, f"exec {shlex.join(start)}", ""]
        write_text(script := job.folder / "job.sh", "\n".join(lines))
        (job.folder / "slurm.log").unlink(missing_ok=True)
        ours = [f"--job-name={self._name}", f"--chdir={job.folder}", "--output=slurm.log", "--parsable"]
        number = _command("sbatch", *self._options(), *ours, str(script)).split()[-1].partition(";")[0]
        write_text(job.folder / "submitted", number)
        log.info(f"Submitted Slurm job {number}: {job.name}")
        return number

    def _options(self) -> list[str]:
        slurm = self._slurm
        values = slurm.model_dump(include={"partition", "account", "qos", "time"})
        values |= {"mem": slurm.memory, "cpus-per-task": slurm.cpus or self.terms.threads}
        values |= {"gres": f"gpu:{slurm.gpus}" if slurm.gpus not in (None, "0") else None}
        values |= {"export": "NONE"}  # Slurm would keep a copy of the environment, keys and all
        extra = [word for option in slurm.options for word in shlex.split(option)]
        return [f"--{name}={value}" for name, value in values.items() if value] + extra

    def _queue(self) -> list[tuple[Path, Entry]]:
        whose = [f"--user={os.getuid()}", f"--name={self._name}"]
        lines = _command("squeue", "--noheader", "--all", "--states=all", *whose, "--format=%i|%T|%r|%Z").splitlines()
        return [(Path(folder), Entry(*entry)) for *entry, folder in (line.split("|", 3) for line in lines)]

    def _poll(self, waiting: dict[Job, str]) -> Iterator[Job]:
        answered, pause = time.monotonic(), 0.25
        seen: dict[Job, tuple[Entry, float]] = {}
        while waiting:
            time.sleep(pause := min(2 * pause, self._slurm.poll_seconds))
            try:
                queue = self._queue()
            except CellwrightError as error:
                if time.monotonic() - answered < OUTAGE_SECONDS:
                    continue
                raise CellwrightError(f"{error} The jobs are not lost: run this again to reattach.") from None
            answered = time.monotonic()
            for job, number in list(waiting.items()):
                entry = _find(job, number, queue)
                if job not in seen or seen[job][0] != entry:
                    seen[job] = entry, answered
                    if entry.state == "PENDING" and entry.reason != "None":
                        log.info(f"Slurm job {number} waits: {entry.reason}")
                if _settle(job, entry, answered - seen[job][1]):
                    (job.folder / "submitted").unlink(missing_ok=True)
                    del waiting[job]
                    yield job


def _settle(job: Job, entry: Entry, unchanged_seconds: float) -> bool:
    """Whether the job is over. If it could not say itself why it failed, this does."""
    if entry.state == "PENDING" and NEVER_STARTS.match(entry.reason):
        _command("scancel", entry.id)
        job.fail(f"Slurm job {entry.id} could never start ({entry.reason}), and was cancelled. Correct [slurm].")
        return True
    if entry.state not in ("PENDING", "RUNNING") and job.done.exists():  # a shared disk remembers an early no
        return True
    if entry.state not in ENDINGS or (entry.state == "COMPLETED" and unchanged_seconds < LAG_SECONDS):
        return False
    if not job.error or entry.state in ("TIMEOUT", "OUT_OF_MEMORY", "CANCELLED"):
        job.fail(f"Slurm job {entry.id} ({entry.state}): {ENDINGS[entry.state]}\n{_printed(job)}".strip())
    return True


def _find(job: Job, number: str, queue: list[tuple[Path, Entry]]) -> Entry:
    """The queue forgets a job minutes after its end, and not every cluster keeps accounts. That leaves the log."""
    if entry := next((entry for _, entry in queue if entry.id == number), None):
        return entry
    try:
        states = _command("sacct", "--noheader", "--allocations", "--parsable2", "--format=State", "-j", number).split()
    except CellwrightError:
        states = []
    states += [state for words, state in LAST_WORDS.items() if re.search(words, _printed(job))]
    unexplained = "FORGOTTEN" if (job.folder / "slurm.log").exists() else "CANCELLED"  # before it started
    return Entry(number, next((state for state in states if state in ENDINGS), unexplained))


def _printed(job: Job) -> str:
    return path.read_text(errors="replace")[-2000:] if (path := job.folder / "slurm.log").exists() else ""


def _command(*words: str) -> str:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("SQUEUE_")}  # its filters
    try:
        done = subprocess.run(
            words, stdin=subprocess.DEVNULL, capture_output=True, text=True, env=environment, timeout=120
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise CellwrightError(f"{words[0]} could not be run: {error}.") from None
    if done.returncode:
        raise CellwrightError(f"{words[0]} failed: {' '.join(done.stderr.split()).rstrip('.')}.")
    return done.stdout

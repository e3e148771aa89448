"""`literature index` killed, interrupted and out of disk: the installed command, as real processes."""

import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing

import pytest
from support.build import cellwright
from support.processes import alive, started, until

from cellwright.retrieval import Library, open_search, store
from cellwright.study.errors import CellwrightError
from cellwright.study.literature import Literature

FILES, EACH = 16, 6


@pytest.fixture
def papers(corpus):
    for file in range(FILES):
        texts = {f"{file}-{line}": ("Wheat", f"Plot {line} of field {file} grew tall. " * 6) for line in range(EACH)}
        path = corpus(file=f"papers/{file}.jsonl", **texts)
    return path.parent


def whole_files(folder):
    """How many are indexed, having checked that none is in part."""
    if not (folder / store.NAME).exists():
        return 0
    with store.opened(folder) as held:
        assert held.counts() == (EACH * len(held.stamps()),) * 2
        return len(held.stamps())


def finish(folder, papers, embedded):
    with closing(sqlite3.connect(folder / store.NAME)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        (kept,) = database.execute("SELECT count(*) FROM vectors").fetchone()
    finished = whole_files(folder)
    with Library(folder) as opened:
        assert 0 < finished == opened.index(papers).unchanged < FILES
        assert len(embedded) == FILES * EACH - kept <= (FILES - finished) * EACH
        assert len(opened.search("wheat", 999)) == FILES * EACH
    assert {path.name for path in folder.iterdir()} <= {store.NAME, "library.lock"}


@pytest.mark.parametrize(("how", "status", "lines"), [(signal.SIGKILL, -9, []), (signal.SIGINT, 130, ["Stopped"])])
def test_a_run_that_is_stopped_half_way_resumes(tmp_path, papers, embedded, how, status, lines):
    folder = tmp_path / "library"
    command = ["cellwright", "literature", "index", papers, "--library", folder]
    with started(command, stderr=subprocess.PIPE, text=True) as process:
        until(lambda: whole_files(folder) >= 2 or process.poll() is not None, pause=0.02)
        family = process.children(recursive=True)
        process.send_signal(how)
        said = process.communicate(timeout=60)[1]
    assert process.returncode == status and not any(map(alive, family))
    assert [line.partition(".")[0] for line in said.splitlines() if not line.startswith("Indexing")] == lines
    finish(folder, papers, embedded)


@pytest.fixture
def disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", disk], capture_output=True).returncode:
        pytest.skip("a small file system cannot be mounted")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def leave(disk, kib):
    (disk / "filler").write_bytes(b"")
    (disk / "filler").write_bytes(bytes(shutil.disk_usage(disk).free - 1024 * kib))


def test_a_full_disk_is_reported_and_spoils_nothing(disk, papers, embedded):
    folder = disk / "library"
    leave(disk, 8)
    with pytest.raises(CellwrightError, match="disk is full"):
        Library(folder).index(papers)
    leave(disk, 220)
    done = cellwright("literature", "index", papers, "--library", folder)
    (error,) = (line for line in done.stderr.splitlines() if not line.startswith("Indexing"))
    assert done.returncode == 1 and "disk is full" in error
    (disk / "filler").unlink()
    finish(folder, papers, embedded)


def test_a_full_disk_leaves_no_part_of_a_line_in_the_trace(disk):
    with open_search(Literature(), disk, disk, disk / "trace") as search:
        search.find("wheat", 1)
        before = (disk / "trace").read_text()
        leave(disk, 0)
        with pytest.raises(OSError, match="No space left"):
            search.find("wheat " * 20_000, 1)
    assert (disk / "trace").read_text() == before

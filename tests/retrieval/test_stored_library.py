"""A library that a released version stored still opens. The samples' papers are model-written."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from cellwright.retrieval import Library, store
from cellwright.study.errors import InputError

STORED = Path(__file__).parents[1] / "stored"


@pytest.mark.parametrize("version", range(1, store.FORMAT + 1))
def test_a_library_of_each_format_answers_and_keeps_its_vectors(tmp_path, embedded, version):
    folder = shutil.copytree(STORED / f"library-{version}", tmp_path / "library")
    with Library(folder) as opened:
        (best,) = opened.search("drug for heart attacks", 1)
        assert best.reference == "Doe et al. (2001), Aspirin after myocardial infarction, doi:10.0000/invented.1"
        assert opened.search("znf804a", 1)[0].document == "screen"
        assert (opened.index(folder / "papers.jsonl", alone=True).papers, embedded) == (3, [])
    with closing(sqlite3.connect(folder / store.NAME)) as database:
        database.execute(f"PRAGMA user_version = {store.FORMAT + 1}")
    with pytest.raises(InputError, match="newer Cellwright"):
        Library(folder).search("a")


def test_a_search_starts_without_pytorch():
    code = "import sys; from cellwright.retrieval import Library;"
    code += "print(Library(sys.argv[1]).search('crops')[0].document, 'torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code, STORED / "library-1"], text=True) == "soil False\n"

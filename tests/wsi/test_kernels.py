import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
CODE = """
import numpy
from cellwright.wsi import grid
grid.make_grid(numpy.zeros(1), numpy.zeros(1), 1, 1)
print(grid.__file__, len(grid._sort.stats.cache_hits))
"""


def test_kernels_compile_once_where_the_installation_cannot_be_written(tmp_path):
    for package in ("wsi", "study"):
        shutil.copytree(ROOT / package, tmp_path / "cellwright" / package, ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "cellwright" / "__init__.py").touch()
    (tmp_path / "cellwright" / "wsi" / "__pycache__").touch()  # a file in its place stops even root from writing there
    options = {"cwd": tmp_path, "env": {"HOME": str(tmp_path / "home")}, "text": True}
    runs = [subprocess.check_output([sys.executable, "-c", CODE], **options).split() for _ in range(2)]
    assert runs == [[str(tmp_path / "cellwright/wsi/grid.py"), hits] for hits in "01"]

import ast
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
ORDER = [
    "cli",
    "deployments",
    "flows",
    "tasks",
    "agents",
    "report",
    "wsi",
    "outcomes",
    "perturb",
    "retrieval",
    "sandbox",
    "study",
]
ORCHESTRATING = {"cli", "deployments", "flows", "tasks"}
CONFINED = dict.fromkeys(["prefect", "prefect_dask", "dask", "distributed"], ORCHESTRATING) | {"crewai": {"agents"}}


def imports():
    for package in ORDER:
        for path in (ROOT / package).rglob("*.py"):
            depth = len(path.relative_to(ROOT).parts)
            for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
                if isinstance(node, ast.Import):
                    yield from ((package, alias.name.split(".")[0]) for alias in node.names)
                elif isinstance(node, ast.ImportFrom) and node.level in (0, depth):
                    names = [node.module] if node.module else [alias.name for alias in node.names]
                    yield from ((package, name.split(".")[0]) for name in names)


def test_imports_point_down_the_layout():
    internal = {(package, name) for package, name in imports() if name in ORDER}
    assert ("flows", "tasks") in internal
    assert [(package, name) for package, name in internal if ORDER.index(name) < ORDER.index(package)] == []


def test_frameworks_stay_in_their_packages():
    used = {(package, name) for package, name in imports() if name in CONFINED}
    assert ("agents", "crewai") in used
    assert [(package, name) for package, name in used if package not in CONFINED[name]] == []


@pytest.mark.parametrize("package", ["agents", "tasks", "flows"])
def test_telemetry_is_off_before_any_framework_is_imported(package):
    code = f"import cellwright.{package}, os, sys;"
    code += "print(os.environ['DO_NOT_TRACK'], {'crewai', 'prefect'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], env={}, text=True) == "1 set()\n"


def test_the_command_loads_nothing_heavy_before_it_must():
    code = "import cellwright.cli.main, sys; print({'numpy', 'prefect', 'crewai', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_wheel_holds_every_source_file_under_the_one_package(tmp_path):
    ignored = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "tests", "cellwright-demo")
    source = shutil.copytree(ROOT, tmp_path / "source", ignore=ignored)
    wanted = {f"cellwright/{path.relative_to(source)}" for name in ORDER for path in (source / name).rglob("*.*")}
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, source], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == wanted

import json
import os
import re
import socket

import pytest
from support.build import cellwright, results, small_study
from support.processes import free_port
from support.screens import cells_of, saved


@pytest.fixture
def dead_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


@pytest.mark.parametrize(
    ("old", "new", "status", "message"),
    [
        ("cells.csv", "cels.csv", 2, 'No file matches "cels.csv"'),
        ("clinical.csv", "clinic.csv", 2, "Set cohort.clinical"),
        ('"os_event"', '"os_evnt"', 2, 'no column "os_evnt". Closest: "os_event"'),
        ("[outcome]", '[cohort.columns]\nx = "X_pos"\n[outcome]', 2, "Set cohort.columns.x"),
        ("um_per_px = 0.5", "", 2, "scale of cells.csv is unknown"),
        ("covariates", "covariate", 2, 'Closest: "covariates"'),
        ("[cohort]", 'model = "openai/m"\nbase_url = "http://127.0.0.1:PORT"\n[cohort]', 1, "Start its server"),
        ("[cohort]", 'scheduler = "127.0.0.1:PORT"\n[cohort]', 1, "Dask scheduler"),
    ],
)
def test_a_mistake_gets_one_line_before_any_work(tmp_path, dead_port, old, new, status, message):
    file = small_study(tmp_path) / "study.toml"
    file.write_text(file.read_text().replace(old, new.replace("PORT", str(dead_port))))
    done = cellwright("discover", tmp_path)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (status, "", 1)
    assert message in done.stderr and not (tmp_path / ".cellwright").exists()


def test_inspect_prints_json_alone(tmp_path):
    (tmp_path / "c.tsv").write_text("X\tY\tClass\n1\t2\tTumor\n3\t4\tTumor\n5\t6\t\n")
    facts = json.loads(cellwright("inspect", tmp_path / "c.tsv", "--json").stdout)
    assert (facts["cells"], facts["classes"], facts["mean_area_um2"]) == (3, {"Tumor": 2, "unclassified": 1}, None)
    assert "Tumor 2" in cellwright("inspect", tmp_path / "c.tsv").stdout
    assert cellwright("inspect", tmp_path / "absent.csv", "--json").returncode == 2


def test_check_names_the_fault_of_a_function_that_returns_a_bare_number(tmp_path, box):
    (tmp_path / "f.py").write_text("def measure(patch):\n    return patch.density('Goblet')\n")
    assert "must return a dict" in cellwright("check", tmp_path / "f.py").stdout


def test_measure_code_and_associate(tmp_path, stack, box):
    study = small_study(tmp_path / "study")
    assert "Run `cellwright discover` or `cellwright measure` first" in cellwright("associate", study).stderr
    (tmp_path / "good.py").write_text('def measure(patch):\n    return {"d": patch.density("Lymphocyte")}')
    (tmp_path / "nosy.py").write_text(f"def measure(patch):\n    open({str(study / 'clinical.csv')!r})")
    done = cellwright("measure", study, "--code", "nosy.py", "good.py", cwd=tmp_path)
    assert done.returncode == 0 and "nosy: PermissionError" in done.stdout
    assert list(results(study, "parameters").reset_index()) == [
        "parameter",
        "idea",
        "definition",
        "unit",
        "verified",
        "reason",
    ]
    assert "The one parameter is associated" in cellwright("associate", study).stdout
    assert list(results(study, "associations"))[:7] == ["n", "events", "effect", "ci_low", "ci_high", "p", "q"]
    assert cellwright("measure", study, "--code", "nosy.py", cwd=tmp_path).returncode == 1
    assert (study / "results" / "associations.csv").exists()


def test_doctor(tmp_path, provider, dead_port, box, monkeypatch):
    monkeypatch.setenv("CELLWRIGHT_MODEL", "openai/m")
    monkeypatch.setenv("CELLWRIGHT_BASE_URL", provider.url)
    done = cellwright("doctor", small_study(tmp_path))
    assert done.returncode == 0 and "refuses it the network" in done.stdout
    monkeypatch.setenv("CELLWRIGHT_BASE_URL", f"http://127.0.0.1:{dead_port}")
    done = cellwright("doctor")
    assert done.returncode == 1 and "FAILED  Model" in done.stdout


def test_the_demo_leaves_a_folder_in_use_alone(tmp_path):
    before = (small_study(tmp_path) / "clinical.csv").read_text()
    assert cellwright("demo", tmp_path).returncode == 2 and (tmp_path / "clinical.csv").read_text() == before


def test_a_prefect_server_that_is_set_must_answer(tmp_path):
    address = f"http://127.0.0.1:{free_port()}/api"
    (tmp_path / "profiles.toml").write_text(f'active = "lab"\n[profiles.lab]\nPREFECT_API_URL = "{address}"')
    done = cellwright(
        "measure", small_study(tmp_path / "study"), "--panel", env=os.environ | {"PREFECT_HOME": str(tmp_path)}
    )
    assert done.returncode == 1 and done.stderr.startswith(f"Error: The Prefect server at {address} does not answer")
    assert not (tmp_path / "prefect.db").exists()


def test_a_screen_is_inspected_without_the_slow_libraries(tmp_path):
    screen = saved(tmp_path / "s.h5ad", cells_of(["control", "A", "B"]))
    done = cellwright("inspect", screen, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert "18 cells by 8 genes" in done.stdout and not re.search(
        r"\| +(dask.array|numba|prefect|shapely)$", done.stderr, re.M
    )
    assert json.loads(cellwright("inspect", screen, "--json").stdout)["singles"] == ["A", "B"]

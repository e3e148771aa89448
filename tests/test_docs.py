"""The manual's examples work as written."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support.build import results, small_study, write_study
from support.panel import scripted
from support.provider import agreeable
from support.screens import cells_of, logged, saved

from cellwright.study.design import DesignSettings
from cellwright.study.workspace import Study
from cellwright.wsi import Slide, simulate, specs, store
from cellwright.wsi.execute import evaluate
from cellwright.wsi.vocabulary import Vocabulary
from cellwright.wsi.wording import Reader

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), ROOT / "agents/prompts/library.md"]
VOCABULARY = Vocabulary(
    classes=["Tumor", "Lymphocyte", "Macrophage"],
    groups={"Immune": ["Lymphocyte", "Macrophage"]},
    compartments=["Tumor", "Stroma"],
    features=["area_um2"],
)


def blocks(language):
    return [block for page in PAGES for block in re.findall(rf"(?s)```{language}\n(.*?)```", page.read_text("utf-8"))]


@pytest.mark.parametrize("text", blocks("toml"))
def test_study_files(tmp_path, text):
    if text.startswith("# design.toml"):
        (tmp_path / "design.toml").write_text(text, encoding="utf-8")
        assert DesignSettings.load(tmp_path / "design.toml") != DesignSettings()
        return
    whole = text if text.startswith("question") else f'question = "?"\n{text}\n[cohort]\ncells = "x"'
    assert Study.open(write_study(tmp_path, whole)).settings.cohort.cells


@pytest.mark.parametrize("code", [code for code in blocks("python") if "def measure" in code])
def test_measures(tmp_path, code):
    cells, regions = simulate.like(VOCABULARY)
    values = evaluate(code, Slide(store.write(tmp_path, cells, 1, 300, regions).folder))
    assert values and all(len(set(column)) == 4 for column in values.values())


def test_wordings_cover_every_kind():
    (ideas,) = blocks("text")
    assert {Reader(VOCABULARY).read(idea).spec.kind for idea in ideas.splitlines()} >= {
        kind.model_fields["kind"].default for kind in specs.BASIC
    }


def test_links():
    links = [page.parent / link for page in PAGES for link in re.findall(r"\]\(([^)#]+)", page.read_text("utf-8"))]
    assert len(links) > 10 and [link for link in links if not link.exists()] == []


def examples(folder, *pages):
    """Runs the pages' shell commands, but for those that go online, and then their Python programs."""
    text = "".join((ROOT / "docs" / f"{page}.md").read_text("utf-8") for page in pages)
    commands = re.sub(r".*goes online\n", "", "".join(re.findall(r"(?s)```sh\n(.*?)```", text)))
    for number, program in enumerate(re.findall(r"(?s)```python\n(.*?)```", text)):
        (folder / f"example_{number}.py").write_text(program)
        commands += f"python example_{number}.py\n"
    path = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    done = subprocess.run(["sh", "-ec", commands], cwd=folder, env=os.environ | path, capture_output=True, text=True)
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
    return done.stdout


@pytest.fixture
def model(provider, stack, box, monkeypatch):
    """A scripted one in place of the default, which takes minutes."""
    monkeypatch.setenv("CELLWRIGHT_MODEL", "openai/m")
    monkeypatch.setenv("CELLWRIGHT_BASE_URL", provider.url)
    return provider


def test_the_biomarker_tutorial(tmp_path, model):
    spec = {"kind": "fraction", "cells": ["Lymphocyte"], "other": [], "compartment": "Tumor"}
    model.script = agreeable(lambda _: {"spec": spec, "python_code": None})
    best = examples(tmp_path, "discover").splitlines()[-3].split()[0]
    assert best == results(tmp_path / "study", "associations").index[0]


def test_the_design_tutorial(tmp_path, model):
    model.script = scripted()
    assert "Conditions predicted: 1" in examples(tmp_path, "design", "autorun")
    assert "<svg" in (tmp_path / "model" / "results" / "report.html").read_text()


def test_the_commands_that_need_no_model(tmp_path):
    cells = cells_of(["control", "KLF1", "MAPK1", "TGFBR2", "CEBPA", "MAPK1+TGFBR2"])
    (tmp_path / "screen").mkdir()
    for folder in (tmp_path, tmp_path / "screen"):
        saved(folder / "cells.h5ad", cells)
    logged(cells).groupby(cells.obs["perturbation"], observed=True).mean().loc[["KLF1"]].to_csv(tmp_path / "mine.csv")
    (small_study(tmp_path / "my-study") / "study.toml").unlink()
    assert "100% lower" in examples(tmp_path, "perturbation-data", "scoring", "cell-formats")
    assert Study.open(tmp_path / "my-study").settings.outcome and (tmp_path / "screen" / "design.toml").exists()


@pytest.mark.real_model
def test_the_library_commands(tmp_path):
    (tmp_path / "papers").mkdir()
    (tmp_path / "papers" / "a.jsonl").write_text('{"_id": "a", "title": "Linear baselines", "text": "They do well."}')
    assert "1. Linear baselines" in examples(tmp_path, "literature")

"""The manual's examples work as written."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support.build import write_study
from support.panel import scripted
from support.provider import agreeable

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


@pytest.mark.parametrize(("page", "report"), [("discover", "study"), ("design", "model")])
def test_tutorials(tmp_path, provider, stack, box, page, report):
    """With a scripted model in place of the default one, which takes minutes."""
    spec = {"kind": "fraction", "cells": ["Lymphocyte"], "other": [], "compartment": "Tumor"}
    provider.script = scripted() if page == "design" else agreeable(lambda _: {"spec": spec, "python_code": None})
    (commands,) = re.findall(r"(?s)```sh\n(.*?)```", (ROOT / "docs" / f"{page}.md").read_text("utf-8"))
    given = {"CELLWRIGHT_MODEL": "openai/m", "CELLWRIGHT_BASE_URL": provider.url}
    given["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    done = subprocess.run(["sh", "-ec", commands], cwd=tmp_path, env=os.environ | given, capture_output=True, text=True)
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
    assert "<svg" in (tmp_path / report / "results" / "report.html").read_text()

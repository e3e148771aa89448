"""The manual's examples work as written."""

import re
from pathlib import Path

import pytest
from support.build import write_study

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
    whole = text if text.startswith("question") else f'question = "?"\n{text}\n[cohort]\ncells = "x"'
    assert Study.open(write_study(tmp_path, whole)).settings.cohort.cells


@pytest.mark.parametrize("code", blocks("python"))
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

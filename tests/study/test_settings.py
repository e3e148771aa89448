import pytest
from support.build import write_study

from cellwright.study.errors import InputError
from cellwright.study.files import replacing
from cellwright.study.workspace import Study

LEAST = 'question = "Why?"\n{}\n[cohort]\ncells = "cells.csv"\n{}'


@pytest.mark.parametrize(
    ("top", "rest", "message"),
    [
        ("", "um_per_pix = 1", 'in cohort, unknown key "um_per_pix". Closest: "um_per_px"'),
        ("modle = 'x'", "", 'unknown key "modle". Closest: "model"'),
        ("", "[cohort.columns]\nclas = 'k'", 'Closest: "class"'),
        ("", "um_per_px = 0", "in cohort.um_per_px, Input should be greater than 0"),
        ("", "[outcome]\ntime = 't'", "give both time and event, or label alone"),
        ("", "patient_pattern = '('", "not a regular expression"),
        ("", "patient = ", "not valid TOML"),
    ],
)
def test_mistakes_are_named(tmp_path, top, rest, message):
    with pytest.raises(InputError) as error:
        Study.open(write_study(tmp_path, LEAST.format(top, rest)))
    assert message in str(error.value)


def test_the_environment_overrides_the_file_but_not_a_role(tmp_path, monkeypatch):
    top = 'model = "openai/a"\nbase_url = "http://localhost:1"'
    write_study(
        tmp_path,
        LEAST.format(top, '[generation]\ncycles = 3\n[limits]\nrepairs = 1\n[roles.coder]\nmodel = "openai/c"'),
    )
    monkeypatch.setenv("CELLWRIGHT_MODEL", "anthropic/b")
    monkeypatch.setenv("CELLWRIGHT_CYCLES", "7")
    settings = Study.open(tmp_path).settings
    assert (settings.generation.cycles, settings.limits.repairs) == (7, 1)
    assert (settings.model_for("ideator").model, settings.model_for("ideator").base_url) == ("anthropic/b", None)
    assert settings.model_for("coder").model == "openai/c"
    monkeypatch.setenv("CELLWRIGHT_CYCLES", "many")
    with pytest.raises(InputError, match="Correct CELLWRIGHT_CYCLES"):
        Study.open(tmp_path)


def test_a_study_from_a_later_format_is_refused(tmp_path):
    study = Study.open(write_study(tmp_path, LEAST.format("", "")))
    with study.writing():
        (study.cache / "format").write_text("99")
    with pytest.raises(InputError, match="newer Cellwright"):
        Study.open(tmp_path)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (path := tmp_path / "result").write_text("old")
    with pytest.raises(OSError, match="full"), replacing(path) as draft:
        draft.write_text("ha")
        raise OSError("full")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]

"""What a released version stored still opens, whole. The samples' data are simulated, and their models scripted."""

import shutil
from pathlib import Path

import pytest
from support.build import results

from cellwright.flows.associate import associate
from cellwright.flows.reprocess import reprocess
from cellwright.study.database import stored_ideas
from cellwright.study.errors import InputError
from cellwright.study.workspace import FORMAT, Study

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_study_of_each_format(tmp_path, stack, version):
    sample = STORED / f"study-{version}"
    study = shutil.copytree(sample, tmp_path / "study")
    assert [idea.status for idea in stored_ideas(Study.open(study))] == ["coded"]
    for flow in (associate, reprocess):
        assert len(flow(str(study)).analysis.held_out) == 3 and results(study, "patients").equals(
            results(sample, "patients")
        )
        assert results(study, "associations").effect.tolist() == pytest.approx(
            results(sample, "associations").effect.tolist()
        )
    assert (study / "split.csv").read_text() == (sample / "split.csv").read_text()
    (study / ".cellwright" / "format").write_text(str(FORMAT + 1))
    with pytest.raises(InputError, match="newer Cellwright"):
        Study.open(study)

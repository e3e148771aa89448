"""What a released version stored still opens, whole. The samples' data are simulated, and their models scripted."""

import shutil
from pathlib import Path

import anndata
import pytest
from support.build import results

from cellwright.flows.associate import associate
from cellwright.flows.autorun import predict
from cellwright.flows.reprocess import reprocess
from cellwright.study.database import stored_ideas
from cellwright.study.design import Design
from cellwright.study.errors import InputError
from cellwright.study.gates import approved_script
from cellwright.study.plan import read_plan
from cellwright.study.seen import seen_before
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


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_design_of_each_format_stays_approved_and_predicts_as_it_did(tmp_path, stack, box, version):
    design = Design.open(shutil.copytree(STORED / f"design-{version}", tmp_path / "design"))
    assert approved_script(design) == design.script.read_text() and read_plan(design).piloted
    assert set(read_plan(design).splits[0]["test"]) < set(seen_before(design))
    (tmp_path / "wanted.txt").write_text("GENE12+GENE9")
    predicted = anndata.read_h5ad(predict(str(design.folder), str(tmp_path / "wanted.txt")).path)
    assert predicted.X[0, :3] == pytest.approx(
        [5.42327, 4.3636, 2.81372], abs=1e-4
    )  # as the version that stored it predicted

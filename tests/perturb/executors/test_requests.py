import pandas as pd
import pytest

from cellwright.perturb.executors.requests import Vocabulary, read_requests
from cellwright.perturb.naming import Naming
from cellwright.study.errors import InputError

NAMING = Naming(frozenset({"ctrl"}), ("+", "_"))
GENES = Vocabulary(naming=NAMING, columns={"perturbation": "guide_call"}, targets=["CEBPA", "KLF1"], levels={})
DRUGS = GENES.model_copy(update={"levels": {"dose": [1.0, 10.0], "cell_type": ["A549", "K562"]}})


def read(tmp_path, text, vocabulary=GENES):
    (path := tmp_path / "wanted.csv").write_bytes(text.encode())
    return read_requests(path, vocabulary).values.tolist()


@pytest.mark.parametrize(
    "text",
    [
        "KLF1\nCEBPA+KLF1\nNEW",
        "\ufeffPerturbations:\r\n klf1 \r\n\r\nKLF1 + CEBPA\r\nNEW\r\nKLF1\r\n",
        "# wanted\n- KLF1+ctrl\n- KLF1_CEBPA  # the pair\n- NEW\n",
        "KLF1, CEBPA+KLF1, NEW\n",
        "KLF1 CEBPA + klf1, NEW\n",
        '"KLF1",\n"CEBPA+KLF1",\n"NEW"',
        ',guide_call,why\n0,KLF1,"a, b"\n1,CEBPA+KLF1,\n2,NEW,\n,,\n',
        "Our list\n\nwhy\tGene\nx\tKLF1\ny\tCEBPA+KLF1\nz\tNEW\n",
    ],
)
def test_lists_as_people_write_them(tmp_path, text):
    assert read(tmp_path, text) == [["KLF1"], ["CEBPA+KLF1"], ["NEW"]]


def test_a_workbook(tmp_path):
    pd.DataFrame({"Perturbation": ["KLF1"], "dose": [2], "Cell type": ["k562"]}).to_excel(path := tmp_path / "a.xlsx")
    assert read_requests(path, DRUGS).values.tolist() == [["KLF1", 2, "K562"]]


def test_a_covariate_that_is_not_given_takes_every_level(tmp_path):
    assert read(tmp_path, "drug,dose,cell_line\nX,,A549\nctrl,,\n", DRUGS) == [
        ["X", 1, "A549"],
        ["X", 10, "A549"],
        ["control", 0, "A549"],
        ["control", 0, "K562"],
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "names no perturbation"),
        ("perturbation,dose\n", "names no perturbation"),
        ("X,1\n", 'Start it with "perturbation,dose,cell_type"'),
        ("KLF1 CEBPA\nCEBPA KLF1\n", "no known header"),
        ("what,where\nX,A549\n", "no known header"),
        ("perturbation,dose\nX,ten\n", "not a plain number"),
        ("perturbation,dose\nX,-1\n", "from 0 up"),
        ("perturbation,dose\n,1\n", "Entry 1"),
        ("perturbation,Dose (mM)\nX,1\n", "in the data's unit"),
        ("perturbation,dose_nM\nX,1\n", "in the data's unit"),
        ("perturbation,cell_type\nX,K563\n", 'Closest: "K562"'),
    ],
)
def test_what_is_unclear_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text, DRUGS)

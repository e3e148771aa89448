import pytest
from support.build import write_study

from cellwright.outcomes.clinical import Clinical
from cellwright.outcomes.split import held_out
from cellwright.study.errors import InputError
from cellwright.study.workspace import Study

SURVIVAL = 'time = "t"\nevent = "e"\n'


def read(tmp_path, text, patients, outcome=SURVIVAL):
    (tmp_path / "c.csv").write_text(text)
    write_study(tmp_path, f'question = "?"\n[cohort]\ncells = "x"\nclinical = "c.csv"\n[outcome]\n{outcome}')
    return Clinical(Study.open(tmp_path)).outcomes(patients)


@pytest.mark.parametrize(
    "coding", [("1", "0"), ("Dead", "alive"), ("1:DECEASED", "0:LIVING"), ("TRUE", "False"), ("1.0", "0.0")]
)
def test_event_codings(tmp_path, coding):
    outcomes = read(tmp_path, "Patient,T,E\na,5,{}\nb,6,{}\n".format(*coding), ["b", "A"])
    assert (outcomes.endpoint.time.tolist(), outcomes.endpoint.event.tolist()) == ([6, 5], [False, True])


def test_an_ambiguous_coding_asks_which_is_the_event(tmp_path):
    text = "patient,t,e\na,5,1\nb,6,2\n"
    with pytest.raises(InputError, match=r"Which is the event\? Set outcome.event_value"):
        read(tmp_path, text, ["a", "b"])
    assert read(tmp_path, text, ["a", "b"], SURVIVAL + "event_value = 2").endpoint.event.tolist() == [False, True]


def test_everyone_left_out_has_a_reason_and_categories_become_columns(tmp_path):
    text = "patient,t,e,site\n7,1,1,x\n7,1,,x\nb,2,0,Y\nc,,1,x\nd,4,1,[Not Available]\ne,5,1,y\nheld,oops,9,z\n"
    outcomes = read(tmp_path, text, ["007", "b", "c", "d", "e", "f"], SURVIVAL + 'covariates = ["site"]')
    assert outcomes.patients == ["007", "b", "e"] and outcomes.covariates.tolist() == [[1], [0], [0]]
    assert outcomes.left_out == {"not in c.csv": ["f"], "no t": ["c"], "no site": ["d"]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("patient,t,e\na,5,1\na,6,1\n", 'gives patient a "5", "6" for "t"'),
        ("patient,t,e\na,-5,1\n", "negative time"),
        ("patient,t,e\nz,5,1\n", 'No patient of the slides ("a") is in c.csv ("z")'),
        ("patient,t,e2\na,5,1\n", 'c.csv has no column "e". Closest: "e2". Set outcome.event in study.toml.'),
    ],
)
def test_faults_are_named(tmp_path, text, message):
    with pytest.raises(InputError) as error:
        read(tmp_path, text, ["a"])
    assert message in str(error.value)


def test_nobody_explored_is_ever_held_out(tmp_path):
    path, patients = tmp_path / "split.csv", [f"P{i}" for i in range(40)]
    first = held_out(path, patients[:20], 0.3, seed=0)
    assert (
        len(first) == 6
        and held_out(path, patients[:20], 0.9, seed=1) == held_out(path, patients[:20], None, 0) == first
    )
    grown = held_out(path, patients, 0.3, seed=0)
    assert len(grown) == 12 and set(grown) & set(patients[:20]) == set(first)
    assert held_out(path, patients, 0, seed=0) == held_out(path, patients, 0.5, seed=0) == []


def test_sides_survive_the_loss_of_leading_zeros(tmp_path):
    first = held_out(tmp_path / "split.csv", [f"{i:03}" for i in range(24)], 0.3, 0)
    assert held_out(tmp_path / "split.csv", [str(i) for i in range(24)], 0.3, 0) == [str(int(each)) for each in first]


def test_a_third_value_is_not_taken_as_censored(tmp_path):
    text, patients = "patient,t,e\na,1,2\nb,1,2.0\nc,1,0\nd,1,9\ne,1,Unknown\n", list("abcde")
    with pytest.raises(InputError, match="censored_values"):
        read(tmp_path, text, patients, SURVIVAL + "event_value = 2")
    outcomes = read(tmp_path, text, patients, SURVIVAL + "event_value = 2\ncensored_values = [0, 9]")
    assert outcomes.endpoint.event.tolist() == [True, True, False, False] and outcomes.left_out == {"no e": ["e"]}


@pytest.mark.parametrize(("low", "high"), [("1", "2.0"), ("9", "10"), ("-", "+"), ("low", "high"), ("No", "Yes")])
def test_two_levels_come_in_their_natural_order(tmp_path, low, high):
    assert read(tmp_path, f"patient,g\na,{high}\nb,{low}\n", ["a", "b"], 'label = "g"').endpoint.values.tolist() == [
        1,
        0,
    ]

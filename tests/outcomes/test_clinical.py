import json

import numpy as np
import openpyxl
import pandas as pd
import pytest
from lifelines import KaplanMeierFitter
from support.build import write_study

from cellwright.outcomes.clinical import Clinical
from cellwright.outcomes.split import split
from cellwright.study.errors import InputError
from cellwright.study.workspace import Study

SURVIVAL = 'time = "t"\nevent = "e"\n'


def read(tmp_path, text, patients, outcome=SURVIVAL):
    (tmp_path / "c.csv").write_text(text)
    return Clinical(study_of(tmp_path, "c.csv", outcome)).outcomes(patients)


def study_of(folder, table, outcome=SURVIVAL, cohort=""):
    text = f"question = '?'\n[cohort]\ncells = 'x'\nclinical = '{table}'\n{cohort}\n[outcome]\n{outcome}"
    return Study.open(write_study(folder, text))


def held_out(folder, patients, share=None):
    (folder / "c.csv").write_text("patient,t,e\n" + "".join(f"{patient},5,1\n" for patient in patients))
    study = study_of(folder, "c.csv", SURVIVAL + f"holdout = {share}" * (share is not None))
    return split(study, Clinical(study), patients).held_out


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
    assert outcomes.patients == ["007", "b", "e"] and outcomes.covariates.tolist() == [[1, 0], [0, 1], [0, 1]]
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
    patients = [f"P{i}" for i in range(40)]
    first = held_out(tmp_path, patients[:20], 0.3)
    assert len(first) == 6 and held_out(tmp_path, patients[:20], 0.9) == held_out(tmp_path, patients[:20]) == first
    grown = held_out(tmp_path, patients, 0.3)
    assert len(grown) == 12 and set(grown) & set(patients[:20]) == set(first)
    assert held_out(tmp_path, patients, 0) == held_out(tmp_path, patients, 0.5) == []


def test_patients_are_held_out_by_default_once_there_are_enough_events(tmp_path):
    patients = [f"P{i}" for i in range(200)]
    assert held_out(tmp_path, patients[:119]) == held_out(tmp_path, patients[:120]) == []
    assert len(hidden := held_out(tmp_path, patients)) == 60 and set(hidden) <= set(patients[120:])
    with pytest.raises(InputError, match="If they were renamed"):
        held_out(tmp_path, [f"renamed {name}" for name in patients])


def test_sides_survive_the_loss_of_leading_zeros(tmp_path):
    first = held_out(tmp_path, [f"{i:03}" for i in range(24)], 0.3)
    assert {int(each) for each in held_out(tmp_path, [str(i) for i in range(24)], 0.3)} == set(map(int, first))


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


@pytest.mark.parametrize(
    ("column", "yes", "no"),
    [("censored", 1, 0), ("relapse_free", 1, 0), ("Survival", "yes", "no"), ("e", "1:Alive", "0:Dead")],
)
def test_a_coding_that_may_be_reversed_asks_which_is_the_event(tmp_path, column, yes, no):
    with pytest.raises(InputError, match="Which is the event"):
        read(tmp_path, f"patient,t,{column}\na,5,{yes}\nb,6,{no}\n", ["a", "b"], f'time = "t"\nevent = "{column}"')


def test_a_time_that_only_the_dead_have_is_refused(tmp_path):
    text = "patient,t,e,seen\na,5,1,\nb,,0,7\nb,,0,9\nc,,0,3\n"
    with pytest.raises(InputError, match=r"outcome\.follow_up"):
        read(tmp_path, text, list("abc"))
    assert read(tmp_path, text, list("abc"), SURVIVAL + 'follow_up = "seen"').endpoint.time.tolist() == [5, 9, 3]


def test_levels_are_regrouped_and_sparse_ones_named(tmp_path):
    stages = ["I", "ia", "II", "II", "I", "IV", "X"]
    text = "patient,t,e,stage\n" + "".join(f"{i},5,{int(i < 5)},{stage}\n" for i, stage in enumerate(stages))
    rest = 'covariates = ["stage"]\n[levels.stage]\nearly = ["I", "IA", "II"]\nmissing = ["X"]'
    outcomes = read(tmp_path, text, list("0123456"), SURVIVAL + rest)
    assert outcomes.covariates.sum(axis=0).tolist() == [5, 1] and outcomes.left_out == {"no stage": ["6"]}
    assert outcomes.sparse == ["stage = IV (n = 1, no events)"]


def test_a_workbook_with_a_title_and_two_like_sheets(tmp_path):
    book = openpyxl.Workbook()
    for sheet, time in ((book.create_sheet("2020"), 5.5), (book.create_sheet("2021"), 8)):
        for row in (
            ["Follow-up"],
            [],
            ["patient", "t", "e"],
            [7, time, True],
            [],
            ["0012", 2, False],
            ["x", "#N/A", 1],
        ):
            sheet.append(row)
    book.save(tmp_path / "c.xlsx")
    with pytest.raises(InputError, match=r'"2020", "2021"\? Set cohort.sheet'):
        Clinical(study_of(tmp_path, "c.xlsx"))
    outcomes = Clinical(study_of(tmp_path, "c.xlsx", cohort="sheet = 2020")).outcomes(["007", "0012", "x"])
    assert outcomes.endpoint.time.tolist() == [5.5, 2] and outcomes.left_out == {"no t": ["x"]}
    (tmp_path / "c.xlsx").write_bytes(b"PK not a workbook")
    with pytest.raises(InputError, match="cannot be read"):
        Clinical(study_of(tmp_path, "c.xlsx"))


@pytest.mark.parametrize(
    ("file", "patient", "time", "event", "where", "path"),
    [
        (
            "TCGA-CDR-SupplementalTableS1.xlsx",
            "bcr_patient_barcode",
            "OS.time",
            "OS",
            'type = "COAD"',
            ["os_days", "COAD"],
        ),
        ("cbioportal_data_clinical_patient.txt", "PATIENT_ID", "OS_MONTHS", "OS_STATUS", "", ["os_months"]),
        (
            "gdc_clinical_coad_2025.tsv",
            "cases.submitter_id",
            "demographic.days_to_death",
            "demographic.vital_status",
            "",
            ["os_days"],
        ),
    ],
)
def test_published_tables(tmp_path, data, file, patient, time, event, where, path):
    expected = json.loads((data / "clinical" / "expected.json").read_text())[file]
    for key in path:
        expected = expected[key]
    outcome, cohort = (
        f"time = '{time}'\nevent = '{event}'\nstrata = 'site'",
        f"patient = '{patient}'\nwhere = {{ {where} }}",
    )
    clinical = Clinical(study_of(tmp_path, data / "clinical" / file, outcome, cohort))
    outcomes = clinical.outcomes(everyone := sorted(set(clinical.identifiers)))
    times, events = outcomes.endpoint.time, outcomes.endpoint.event
    assert [len(times), events.sum(), np.sum(times <= 0)] == [expected[k] for k in ("n_usable", "events", "time_le_0")]
    assert KaplanMeierFitter().fit(times, events).median_survival_time_ == float(expected["km_median"])
    assert len(outcomes) + sum(map(len, outcomes.left_out.values())) == len(everyone)
    assert outcomes.strata.max() + 1 == pd.Series(outcomes.patients).str[5:7].nunique()

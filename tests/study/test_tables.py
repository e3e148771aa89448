import gzip

import numpy as np
import pytest

from cellwright.study.errors import InputError
from cellwright.study.spreadsheets import write_csv
from cellwright.study.table_files import read_table


def table(tmp_path, content, name="t.csv"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(tmp_path / name, ["id", "x"])


@pytest.mark.parametrize(
    "text",
    [
        "id,x\n007,1.5\nb,\n",
        "\ufeffid,x\r\n007,1.5\r\nb,NA\r\n",
        "id;x\n007;1,5\nb;#N/A\n",
        "sep=;\nid;x\n007;1,5\nb;\n",
        "ID\tX\n007\t1,5\nb\t[Not Available]\n",
        "Cells, by hand,\n\n,\nid,x\n\n007,1.5\n,\nb,\n\n",
        '#a,b\nid , "x",\n 007 ,"1.5",\nb,,\n',
        "id,x\r007,15e-1\rb,\r",
    ],
)
def test_a_table_as_people_save_it_reads_as_the_clean_one(tmp_path, text):
    read = table(tmp_path, text)
    assert read.text(read.find("id")) == ["007", "b"]
    np.testing.assert_array_equal(read.numbers(read.find("x")), [1.5, np.nan])


def test_gzip(tmp_path):
    assert table(tmp_path, gzip.compress(b"id,x\na,2\n"), "t.csv.gz").numbers("x").tolist() == [2]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('id,x\na,"1,234"\nb,987\n', '"1,234" in column "x" could have decimals or thousands'),
        ("id;x\na;1.234\nb;987\n", '"1.234" in column "x" could have decimals or thousands'),
        ("id,x\na,1\nb,>90\n", '">90" in column "x" is not a plain number'),
        ("id,x\na,1\nb", "1 of its rows do not"),
        ("id,X,X \na,1,2\n", '2 columns called "x"'),
        ("id,xs\na,1\n", 'no column "x". Closest: "xs". Set key'),
        ("", "is empty"),
        ("id,x\né,1\n".encode("latin-1"), "not UTF-8"),
    ],
)
def test_what_is_ambiguous_or_broken_is_named(tmp_path, content, message):
    with pytest.raises(InputError) as error:
        read = table(tmp_path, content)
        read.numbers(read.require("x", "key"))
    assert message in str(error.value)


def test_written_text_is_no_formula_and_reads_back(tmp_path):
    write_csv(tmp_path / "t.csv", ["id", "x"], [["=1+1", -0.1], ["#2, b", float("nan")], ["NA", 1 / 3]])
    assert (tmp_path / "t.csv").read_text().splitlines()[1] == "'=1+1,-0.1"
    read = read_table(tmp_path / "t.csv", ["id"])
    assert read.written("id") == ["=1+1", "#2, b", "NA"]
    np.testing.assert_array_equal(read.numbers("x"), [-0.1, np.nan, 1 / 3])


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("id\tx\tother\na\t1,234\t31,47\n", [1.234]),
        ("id\tx\tother\na\t1,234\t0,17 %\n", [1.234]),
        ("id;x;other\na;1.234;0.5\n", [1.234]),
        ("id\tx\na\t97,5 %\nb\t3%\n", [97.5, 3]),
        ("id\tx", []),
        ("id\tx\n\n", []),
    ],
)
def test_the_rest_of_a_table_shows_its_decimal_mark(tmp_path, text, numbers):
    assert table(tmp_path, text).numbers("x").tolist() == numbers


@pytest.mark.parametrize("text", ["id\tx\tother\na\t1.234\t0,5\n", "id\tx\ty\tz\na\t1,234\t0,5\t0.5\n", "x\n5%\n0.5\n"])
def test_mixed_ways_to_write_numbers_are_refused(tmp_path, text):
    with pytest.raises(InputError, match='column "x"'):
        table(tmp_path, text).numbers("x")


def test_a_very_wide_table_reads_back(tmp_path):
    names = [f"a_parameter_with_a_long_name_{i}__mean" for i in range(5000)]
    write_csv(tmp_path / "t.csv", ["patient", *names], [["a", *range(5000)]])
    assert read_table(tmp_path / "t.csv", ["patient"]).numbers(names[-1]).tolist() == [4999]

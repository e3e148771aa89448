import gzip
import os

import pytest

from cellwright.retrieval.chunks import WORDS, chunks
from cellwright.retrieval.corpus import read_papers, read_queries
from cellwright.retrieval.words import keywords
from cellwright.study.errors import InputError


def write_pdf(path, *pages):
    objects = ["<</Type/Catalog/Pages 2 0 R>>", "", "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>"]
    for lines in pages:
        text = "BT /F 10 Tf 14 TL 40 760 Td " + " ".join(f"({line}) '" for line in lines) + " ET"
        page = f"/Parent 2 0 R/MediaBox[0 0 600 800]/Resources<</Font<</F 3 0 R>>>>/Contents {len(objects) + 2} 0 R"
        objects += [f"<</Type/Page{page}>>", f"<</Length {len(text)}>>stream\n{text}\nendstream"]
    kids = " ".join(f"{number} 0 R" for number in range(4, len(objects), 2))
    objects[1] = f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]>>"
    body = "".join(f"{number} 0 obj\n{each}\nendobj\n" for number, each in enumerate(objects, 1))
    path.write_text(f"%PDF-1.4\n{body}trailer<</Root 1 0 R>>\n%%EOF")
    return path


@pytest.mark.parametrize(
    ("name", "doi", "page", "kept", "dropped"),
    [
        ("wolf2018_scanpy", "10.1186/s13059-017-1382-0", 3, "technological foundations", "Revealing the vectors"),
        ("kedzierska2025_zero_shot", "10.1186/s13059-025-03574-x", 3, "slightly underperforms", "Page 3 of 13"),
        ("yang2024_genecompass", "10.1038/s41422-024-01034-y", 13, "GRN inference. This task", "Almanzar"),
        (
            "gavriilidis2024_perturbation_minireview",
            "10.1016/j.csbj.2024.04.058",
            1,
            "technologies. Proj",
            "CellDrift:",
        ),
    ],
)
def test_a_published_paper_keeps_its_body_and_page_numbers(data, name, doi, page, kept, dropped):
    (paper,) = read_papers(data / f"literature/pdf/{name}.pdf", f"{name}.pdf")
    assert (paper.document, paper.doi) == (name, doi) and kept in dict(paper.pages)[page]
    whole = " ".join(text for _, text in paper.pages).lower()
    assert [
        each for each in (dropped, "creative commons", "competing interest", "@helmholtz") if each.lower() in whole
    ] == []


def test_text_after_the_references_is_kept(tmp_path):
    cited = ["1. Smith J, et al. On cells. Cell 2019.", "2. Jones K, et al. On genes. Gene 2020."]
    pages = [["Cells divide.", "References", *cited], [*cited, "Methods", "We counted.", "Funding", "None."], ["More."]]
    (paper,) = read_papers(write_pdf(tmp_path / "a.pdf", *pages), "a.pdf")
    assert paper.pages == [(1, "Cells divide."), (2, "Methods We counted."), (3, "More.")]


def test_a_scan_is_named(tmp_path):
    with pytest.raises(InputError, match=r"scan\.pdf holds no text.*OCR"):
        read_papers(write_pdf(tmp_path / "scan.pdf", []), "scan.pdf")


@pytest.mark.parametrize(
    "text", ["Cells divide by mitosis every day. " * 100, "word " * 999, "ACGT" * 9999, "One.", ""]
)
def test_passages_are_short_and_lose_nothing(text):
    assert "".join(chunks(text)).replace(" ", "") == text.replace(" ", "")
    assert all(0 < len(part.split()) <= 1.5 * WORDS and len(part) < 50 * WORDS for part in chunks(text))


def test_json_lines_as_people_save_them(tmp_path):
    text = '\ufeff{"_id": 7, "title": null, "text": "β cells"}\r\n\r\n{"id": "b", "abstract": "", "title": "T", "doi": '
    (path := tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(f'{text}"https://doi.org/10.1000/AB"}}'.encode()))
    papers = [(each.document, each.pages, each.doi) for each in read_papers(path, path.name)]
    assert papers == [("7", [(None, "β cells")], None), ("b", [(None, "T")], "10.1000/ab")]


@pytest.mark.parametrize("gap", ["NaN", "null", '"n/a"', '"0"'])
def test_gaps_in_a_column_of_numbers_do_not_join_papers(tmp_path, gap):
    rows = [f'{{"_id": {n}.0, "text": "a", "pmid": {pmid}, "year": NaN}}' for n, pmid in enumerate(["12.0", gap, gap])]
    (path := tmp_path / "a.jsonl").write_text("\n".join(rows))
    papers = read_papers(path, path.name)
    assert [(each.document, each.pmid) for each in papers] == [("0", "12"), ("1", None), ("2", None)]
    assert not papers[1].identities & papers[2].identities


def test_a_name_in_an_old_encoding_and_an_accent_in_two_parts(tmp_path):
    path = write_pdf(tmp_path / os.fsdecode(b"M\xfcller.pdf"), ["Cells divide."])
    assert read_papers(path, path.name)[0].title == "M?ller"
    assert keywords("nai\u0308ve cells") == ["naïve", "cells"]


def test_an_empty_file_of_queries_is_an_error(tmp_path):
    (tmp_path / "a.jsonl").write_text("\n")
    with pytest.raises(InputError, match="is empty"):
        read_queries(tmp_path / "a.jsonl")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", b'{"_id": 1, "text": "a"}\n{"_id": 2, "te', "line 2, is not a JSON object"),
        ("a.jsonl", b'{"text": "a"}', 'no "_id"'),
        ("a.jsonl", b'{"_id": 1, "body": "a"}', 'needs a "text"'),
        ("a.jsonl", b'{"_id": 1, "text": "a", "year": "soon"}', 'line 1, "year"'),
        ("a.jsonl", b"", "is empty"),
        ("a.jsonl.gz", gzip.compress(b"{}", mtime=0)[:10] + b"\xff" * 30, "cannot be read"),
        ("a.pdf", b"<html>Sign in</html>", "is no PDF"),
    ],
)
def test_a_wrong_file_is_named_with_its_fault(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_papers(tmp_path / name, name)

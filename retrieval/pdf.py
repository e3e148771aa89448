"""The body of a PDF, page by page, without its running heads, reference list and declarations."""

import re
import threading
import unicodedata
from collections import Counter
from contextlib import closing
from pathlib import Path

from ..study.errors import InputError
from .records import DOI, Paper

PDFIUM = threading.Lock()  # it may not be called from two threads at once, even on different files
EDGE = 3  # the lines at each end of a page that can be a running head or foot
OPENING = 12  # the lines at the top of a page that tell whether back matter goes on

NUMBER = r"(?:(?:\d{1,2}|[A-Z]|[IVX]+)\.? )?"
BACK_MATTER = re.compile(
    NUMBER + r"(?i:references( and notes| cited)?|bibliography|(literature|works) cited|acknowledge?ments?|funding"
    r"|authors?['’]?s?['’]? (contributions?|information|details)|credit authorship contribution statement"
    r"|declarations?( of .*interests?)?|(competing( financial)?|conflicts? of) interests?( statement)?"
    r"|publisher['’]s note|additional information|ethics declarations?):?"
)
BODY = re.compile(
    NUMBER + r"(?i:((online|star.?|supplementary|materials? and) )?methods|abstract|introduction|background|results"
    r"|discussion|figure legends|(appendix|appendices|extended data|supplementary (notes?|text|materials?))\b.{0,60})"
)
YEAR = re.compile(r"\b(?:19|20)\d\d[a-z]?\b")
CITED = re.compile(r"^\[?\d{1,3}[.\]] |\bet al\b|\bdoi\b|\b[A-Z][a-z]+,? [A-Z]{1,2}[.,]|\b[A-Z]\. [A-Z][a-z]")
BOILERPLATE = re.compile(
    r"(?i)©|creative ?commons|all rights reserved|open access article|e-?mail( address(es)?)?:|\w@[\w-]+\.\w"
    r"|^(received|accepted|published|available) (online|:? ?\d)|journal homepage|contents lists available"
    r"|copyright holder|permitted by statutory|permits unrestricted use|appropriate credit|^\W*correspond(ence|ing a)"
)
BYLINE = re.compile(  # names with the marks of their addresses, and the addresses
    r"([A-Z][a-z]+ [A-Z][a-z]+( ?\d{1,2}| [a-f])[,*].*){2}|^, [A-Z]"
    r"|\b(University|Institute|Department|Academy|Laboratory|Faculty|School) (of|for) .*,.*,"
)
DIVIDED = re.compile(r"\b(\w+)[\ufffe\u00ad\x02](?=(\w*))")
PLACEHOLDER = re.compile(r"(?i)untitled|microsoft word|\.(docx?|pdf|dvi|tex|indd|qxd)$|^\S*$")


def read_pdf(path: Path, name: str) -> Paper:
    """The paper's id is `name` without its ending. Pages are numbered by their place in the file, from 1."""
    details, texts = _extract(path)
    if not (body := _body(_without_running_heads(_lines(texts)))):
        raise InputError(f"{path.name} holds no text to index. If it is a scan, run OCR on it.")
    title = details.get("Title", "").strip()
    dois = set(DOI.findall(details.get("Subject", "")) or DOI.findall(texts[0]))
    return Paper(
        document=name.removesuffix(path.suffix),
        title=Path(name).stem if PLACEHOLDER.search(title) else title,
        source=name,
        doi=dois.pop() if len(dois) == 1 else None,
        pages=[(number, " ".join(lines)) for number, lines in body.items()],
    )


def _extract(path: Path) -> tuple[dict[str, str], list[str]]:
    import pypdfium2

    try:
        with PDFIUM, closing(pypdfium2.PdfDocument(path)) as file:
            texts = []
            for page in file:
                with closing(page):
                    texts.append(page.get_textpage().get_text_range())
            return file.get_metadata_dict(), texts
    except (pypdfium2.PdfiumError, OSError, UnicodeError) as error:
        if "password" in str(error).lower():
            raise InputError(f"{path.name} needs a password. Save a copy without one.") from None
        raise InputError(f"{path.name} is damaged, or is no PDF. Download it again.") from None


def _lines(texts: list[str]) -> list[list[str]]:
    """Ligatures become letters. A word that a line's end divided is joined, by a hyphen if it has one elsewhere."""
    texts = [unicodedata.normalize("NFKC", text).replace("\u2010", "-") for text in texts]
    hyphenated = {pair for text in texts for pair in re.findall(r"\b(\w+)-(?=(\w+))", text.lower())}

    def joined(parts: re.Match[str]) -> str:
        return parts[1] + "-" * ((parts[1].lower(), parts[2].lower()) in hyphenated)

    whole = (DIVIDED.sub(joined, text) for text in texts)
    return [[" ".join(line.split()) for line in text.splitlines() if line.strip()] for text in whole]


def _without_running_heads(pages: list[list[str]]) -> list[list[str]]:
    """Drops what stands at the edge of many pages, apart from its numbers."""

    def edges(lines: list[str]) -> dict[int, str]:
        places = [*range(len(lines))[:EDGE], *range(len(lines))[-EDGE:]] if len(lines) > 2 * EDGE else []
        return {place: re.sub(r"\d+", "0", lines[place]) for place in places}

    seen = Counter(line for lines in pages for line in set(edges(lines).values()))
    heads = [{place for place, line in edges(lines).items() if seen[line] >= max(3, len(pages) / 3)} for lines in pages]
    return [
        [line for place, line in enumerate(lines) if place not in own] for lines, own in zip(pages, heads, strict=True)
    ]


def _body(pages: list[list[str]]) -> dict[int, list[str]]:
    """Back matter lasts from its heading to one such as Methods, or else to a page that opens as prose."""
    kept: dict[int, list[str]] = {}
    skipping = False
    for number, lines in enumerate(pages, 1):
        skipping = skipping and _starts_with_back_matter(lines)
        for line in lines:
            if BACK_MATTER.fullmatch(line) and not line.islower():
                skipping = True
            elif BODY.fullmatch(line) and not line.islower():
                skipping = False
            if not (skipping or BOILERPLATE.search(line) or (number == 1 and BYLINE.search(line))):
                kept.setdefault(number, []).append(line)
    return kept


def _starts_with_back_matter(lines: list[str]) -> bool:
    opening = lines[:OPENING]
    references = sum(bool(YEAR.search(line) or CITED.search(line)) for line in opening)
    return references >= len(opening) / 3 or any(map(BACK_MATTER.fullmatch, opening))

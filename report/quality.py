"""Writes `quality.html`: a contact sheet of the cohort, with its outliers first."""

from pathlib import Path

from ..study.files import digest, write_text
from ..study.workspace import Study
from ..wsi.cohort import Cohort
from ..wsi.slide import Slide
from .templates import write_page
from .thumbnails import colour_of, thumbnail


def write_contact_sheet(study: Study, cohort: Cohort) -> Path:
    page, drawn_from = study.results / "quality.html", study.cache / "quality"
    key = digest([slide.model_dump_json() for slide in cohort.slides], cohort.missing)
    if page.exists() and drawn_from.exists() and drawn_from.read_text() == key:
        return page
    pictures = {
        slide.key: thumbnail(Slide(study.cache / "slides" / slide.key, cohort.vocabulary)) for slide in cohort.slides
    }
    slides = sorted(cohort.slides, key=lambda slide: slide.name not in cohort.outliers)
    write_page(page, "quality.html", cohort=cohort, slides=slides, pictures=pictures, colour_of=colour_of)
    write_text(drawn_from, key)
    return page

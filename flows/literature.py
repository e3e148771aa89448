"""Keeps a library up to date with folders of papers."""

import logging

from ..retrieval import Indexed, Library
from ..study.literature import Literature
from ..study.sections import from_environment_alone
from ..tasks.artifacts import tracked
from .naming import flow_of

log = logging.getLogger("cellwright")


@flow_of("index-literature", "library")
def index_literature(paths: list[str], library: str) -> Indexed:
    """Indexes new and changed papers, and forgets removed ones. A file that cannot be read is named and skipped.

    Args:
        paths: PDFs, JSON Lines files of `_id`, `title` and `text`, or folders of them.
        library: The library's folder. It is made if need be.
    """
    with Library(library, from_environment_alone(Literature)) as opened:
        done = opened.index(*paths, track=tracked)
    done.report_skipped()
    log.info(done.summary())
    return done

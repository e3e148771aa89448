"""`cellwright literature`: build a library of papers, and search it."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from ..study.errors import InputError

if TYPE_CHECKING:
    from ..retrieval import Indexed, Passage
    from ..study.literature import Literature

app = typer.Typer(help="Build a library of papers, and search it.", no_args_is_help=True)

Folder = Annotated[
    Path, typer.Option("--library", metavar="DIR", envvar="CELLWRIGHT_LIBRARY", help="The library's folder.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON alone.")]


@app.command()
def index(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH")], library: Folder, as_json: AsJson = False
) -> None:
    """Index PDFs, or JSON Lines of _id, title and text: files, or folders of them. Only what is new is read."""
    from ..retrieval import Library

    try:
        with Library(library, _settings()) as opened:
            _show(opened.index(*paths), as_json)
    except KeyboardInterrupt:
        print("Stopped. What was indexed is kept: run again to go on.", file=sys.stderr)
        raise


@app.command()
def search(
    library: Folder,
    query: Annotated[str | None, typer.Argument(metavar="[QUERY]")] = None,
    queries: Annotated[
        Path | None, typer.Option(metavar="FILE", help="JSON Lines of _id and text. Prints a line of JSON for each.")
    ] = None,
    most: Annotated[int, typer.Option(min=1, help="How many papers a query.")] = 10,
    trace: Annotated[
        Path | None, typer.Option(metavar="FILE", help="In place of provenance.jsonl in the library.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Find the best passage of each of the best papers."""
    if bool(query and query.strip()) == bool(queries):
        raise InputError("Give a QUERY or --queries FILE, and not both.")
    from ..retrieval import open_search
    from ..retrieval.corpus import TRACE, read_queries, storable
    from .output import printable

    asked = read_queries(queries) if queries else [(str(query), storable(str(query)))]
    library = library.expanduser()
    with open_search(_settings(library=str(library)), Path(), library / ".cache", trace or library / TRACE) as opened:
        for name, text in asked:
            found = opened.find(text, most)
            if queries or as_json:
                print(json.dumps({"query": name, "hits": [_hit(passage) for passage in found]}))
                continue
            for rank, passage in enumerate(found, 1):
                print(printable(f"{rank}. {passage.reference}"), printable(f"   {passage.text}"), "", sep="\n")
            if not found:
                print("Nothing found.")


@app.command()
def fetch(
    library: Folder,
    track: Annotated[Literal["design", "discover"] | None, typer.Argument(help="Fetch this track's topics.")] = None,
    query: Annotated[list[str] | None, typer.Option(metavar="TEXT", help="A topic of your own. Repeat it.")] = None,
    most: Annotated[int, typer.Option(min=1, help="How many papers a topic, from each service.")] = 20,
    as_json: AsJson = False,
) -> None:
    """Build a starter library of abstracts from PubMed, Crossref and Semantic Scholar. This goes online."""
    if not (track or query):
        raise InputError("Name a track, design or discover, or give topics with --query.")
    from ..retrieval import Library, starter

    settings, topics = _settings(), [*(starter.TOPICS[track] if track else []), *(query or [])]
    with Library(library, settings) as opened:
        _show(starter.fetch(opened, settings, topics, most), as_json)


def _settings(**given: Any) -> "Literature":
    """From the variables. A command reads only the papers that it is given."""
    from ..study.literature import Literature
    from ..study.sections import from_environment_alone
    from . import output  # noqa: F401  # shows the progress messages

    return from_environment_alone(Literature).model_copy(update={"sources": [], **given})


def _hit(passage: "Passage") -> dict[str, Any]:
    details = passage.model_dump(exclude={"id", "document"})
    return {"id": passage.document, "passage": passage.id, **details, "reference": passage.reference}


def _show(done: "Indexed", as_json: bool) -> None:
    done.report_skipped()
    print(json.dumps(vars(done)) if as_json else done.summary())

"""Checks that take a moment and come before any long work, Prefect's start included."""

import shlex
import socket
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from ..agents.lists import read_ideas
from ..agents.models import open_model
from ..outcomes.clinical import Clinical
from ..study.errors import CellwrightError, InputError
from ..study.records import Idea, Measure
from ..study.results import read_run
from ..study.workspace import Study
from ..wsi import catalogue
from ..wsi.sources import Sources
from ..wsi.wording.picks import read_choices


def for_discovery(
    folder: str | Path, ideas: str | None, closed_loop: bool = False, debate: bool = False, *, models: bool = True
) -> tuple[Study, list[Idea] | None]:
    study = with_slides(folder)
    if (closed_loop or debate) and ideas is not None:
        raise InputError("A closed loop or a debate steers the agents' own ideas, so it cannot go with --ideas.")
    generation = study.settings.generation
    looped = ideas is None and (closed_loop or generation.closed_loop)
    generation = generation.model_copy(
        update={
            "debate_first": ideas is None and (debate or generation.debate_first),
            "closed_loop": looped,
            "cycles": max(generation.cycles, 1 + looped),
        }
    )
    study = replace(study, settings=study.settings.model_copy(update={"generation": generation}))
    written = None if ideas is None else read_ideas(ideas)
    read_choices(study.folder)
    if study.settings.outcome:
        Clinical(study)
    for choice in study.settings.models if models else ():
        open_model(choice, study.settings.limits.call_seconds).check()
    return study, written


def for_measuring(folder: str | Path, panel: bool, code: list[str]) -> Study:
    functions(study := with_slides(folder), panel, code)
    return study


def functions(study: Study, panel: bool, code: list[str]) -> list[Measure]:
    """Those to measure, apart from the panel's."""
    paths = list(map(Path, code)) if code or panel or not study.measures.exists() else [study.measures]
    measures = [each for path in paths for each in catalogue.load_all(path)]
    if not measures and not panel:
        raise InputError(f"{study.measures} holds no functions. Run `cellwright discover`, or pass --panel or --code.")
    if len({measure.name for measure in measures}) < len(measures):
        raise InputError("Two of the functions' files have the same name. Rename one.")
    return measures


def for_association(folder: str | Path) -> Study:
    study = Study.open(folder)
    Clinical(study)
    if (run := read_run(study)).measuring_key not in ("", Sources(study).measuring_key(run.slides)):
        raise InputError(
            "What is measured has changed: [cohort], [classes], [compartments] or [groups] in study.toml, or a "
            f"slide's patient or scale in a table. Run `cellwright reprocess {shlex.quote(str(study.folder))}` first."
        )
    return study


def check_scheduler(address: str) -> str:
    try:
        url = urlsplit(address if "://" in address else f"tcp://{address}")
        socket.create_connection((url.hostname, url.port or 8786), timeout=5).close()
    except (OSError, ValueError) as error:
        raise CellwrightError(
            f"The Dask scheduler at {address} does not answer ({error}). "
            "Start it, or remove CELLWRIGHT_SCHEDULER or scheduler to use a local cluster."
        ) from None
    return f"answers at {address}"


def with_slides(folder: str | Path) -> Study:
    study = Study.open(folder)
    Sources(study).check()
    if study.settings.scheduler:
        check_scheduler(study.settings.scheduler)
    return study

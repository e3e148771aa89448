"""What the columns of a clinical table mean: events, labels and categories."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np

from ..study.errors import InputError, listed
from ..study.kernel import Array
from ..study.settings import Endpoint
from ..study.tables import Table
from .endpoints import Label

SAYS_EVENT, SAYS_NONE = {"dead", "deceased", "died", "event"}, {"alive", "living", "censored"}
EVENT = {"1", "true", "yes", "y", *SAYS_EVENT}
NO_EVENT = {"0", "false", "no", "n", *SAYS_NONE}
# In a column with such a name, 1 or yes may mean that there was no event.
REVERSING_NAME = re.compile(r"cens|alive|living|survived|^(?!.*(event|status)).*free", re.IGNORECASE)
MOST_LEVELS = 30


def canonical(text: object) -> str:
    """One spelling for a value: 2 and 2.0 are one, and so are accents however they are stored."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", unicodedata.normalize("NFKC", str(text)))


def folded(text: object) -> str:
    return canonical(text).casefold()


def finite(table: Table, column: str) -> Array:
    if not np.isfinite(numbers := table.numbers(column)).all():
        raise InputError(f'{table.name} has an infinite value in "{column}". Correct it, or leave it empty.')
    return numbers


def events(table: Table, column: str, endpoint: Endpoint) -> Array:
    texts = list(map(folded, table.text(column)))
    found = f'{table.name} has {listed(sorted(set(texts)))} in "{column}".'
    if endpoint.event_value is None:
        codes = [text.partition(":")[0] for text in texts]
        if not all(_is_plain(text, column) for text in set(texts)):
            raise InputError(f"{found} Which is the event? Set outcome.event_value in study.toml.")
        return np.array([code in EVENT for code in codes], bool)
    event, *censored = map(folded, (endpoint.event_value, *endpoint.censored_values))
    if event not in texts and len(set(texts)) > 1:
        raise InputError(f'{found} None is "{endpoint.event_value}". Correct outcome.event_value in study.toml.')
    if len(set(texts) - {event, *censored}) > (not censored):
        raise InputError(f"{found} List those that mean no event in outcome.censored_values, and blank any other.")
    return np.array([text == event for text in texts], bool)


def levels(table: Table, column: str, order: Iterable[str] = ()) -> tuple[list[str], Array]:
    texts = list(map(canonical, table.text(column)))
    found = {text.casefold(): text for text in reversed(texts)}
    if len(found) > MOST_LEVELS:
        raise InputError(
            f'"{column}" in {table.name} has {len(found)} distinct texts, such as {listed(found.values(), 3)}. '
            f"Make them plain numbers, or at most {MOST_LEVELS} categories."
        )
    ranked = {folded(level): level for level in order} or {key: found[key] for key in sorted(found, key=_rank)}
    if unranked := [found[key] for key in found if key not in ranked]:
        raise InputError(f'"{column}" also has {listed(unranked)}. Add it to outcome.order in study.toml.')
    return list(ranked.values()), np.array([list(ranked).index(text.casefold()) for text in texts])


def label(table: Table, column: str, order: list[str], *, category: bool) -> Label:
    if not (order or category) and table.is_numeric(column) and len(np.unique(numbers := finite(table, column))) > 2:
        return Label(column, numbers, [], ordered=True)
    names, codes = levels(table, column, order)
    return Label(column, codes.astype(float), names, ordered=bool(order) or len(names) == 2)


def _is_plain(text: str, column: str) -> bool:
    """Whether a value says beyond doubt if there was an event."""
    code, _, words = text.partition(":")
    if words:  # cBioPortal writes 1:DECEASED
        return code in EVENT | NO_EVENT and words.strip() not in (SAYS_NONE if code in EVENT else SAYS_EVENT)
    doubtful = REVERSING_NAME.search(column) or ("surviv" in column.casefold() and not code.isdigit())
    return code in (SAYS_EVENT | SAYS_NONE if doubtful else EVENT | NO_EVENT)


def _rank(level: str) -> tuple[float, str]:
    """Numbers by size, and a yes after its no."""
    number = re.fullmatch(r"-?\d+([.,]\d+)?", level)
    return float(level.replace(",", ".")) if number else level in (*EVENT, "+", "high", "positive"), level

"""Literature: a local library, online services, and the search over both."""

from ..study import telemetry
from .library import Indexed, Library
from .records import Paper, Passage
from .search import Search, open_search

telemetry.switch_off()  # in time, since the modules above import their dependencies only when they need them

__all__ = ["Indexed", "Library", "Paper", "Passage", "Search", "open_search"]

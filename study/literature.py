"""The `[literature]` table of a study or design file."""

import re
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, Field

from .sections import Name, Positive, Section, Share, Texts

ServiceName = Literal["pubmed", "crossref", "semantic_scholar"]


def _url(given: str) -> str:
    if not re.fullmatch(r"https?://(\S+@)?(\[\S+\]|[^\s/:]+)(:\d+)?(/\S*)?", given):
        raise ValueError("A URL must start with http:// or https://, hold no space, and have a number for any port")
    return given


Url = Annotated[str, AfterValidator(_url)]


def _listed(given: Any) -> Any:
    """A variable gives a list with commas."""
    return given.replace(",", " ").split() if isinstance(given, str) else given


class Literature(Section):
    library: Name | None = None
    sources: Texts = []
    embedding_model: Name | None = None
    least_cosine: Share | None = None
    qdrant_url: Url | None = None
    search_passes: Annotated[int, Field(gt=0, le=20)] = 6

    online: bool = False
    online_services: Annotated[list[ServiceName], BeforeValidator(_listed), Field(min_length=1)] = list(
        get_args(ServiceName)
    )
    online_seconds: Positive = 20
    online_retries: Annotated[int, Field(ge=0, le=10)] = 3
    online_cache_days: Annotated[float, Field(ge=0)] = 30
    contact_email: Name | None = None
    pubmed_url: Url = "https://eutils.ncbi.nlm.nih.gov/entrez/eutils"
    crossref_url: Url = "https://api.crossref.org"
    semantic_scholar_url: Url = "https://api.semanticscholar.org/graph/v1"

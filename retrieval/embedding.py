"""Turns passages and queries into unit vectors, with a sentence-transformers model."""

import functools
import re
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

from ..study import hub
from ..study.errors import InputError

if TYPE_CHECKING:
    import numpy as np

    from .bert import Bert

DEFAULT_MODEL = "intfloat/e5-small-v2"
SMALLER_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
PLAIN_BERTS = (DEFAULT_MODEL, SMALLER_MODEL)
LEAST_COSINE = {DEFAULT_MODEL: 0.835, SMALLER_MODEL: 0.41}  # of a relevant passage, from benchmarks/retrieval.py
E5_PROMPTS = {"query": "query: ", "document": "passage: "}  # that family needs these, and its files do not say so

ONE_AT_A_TIME = threading.Lock()  # a tokenizer is not safe in threads, and the model already uses every core


def embed(model: str, texts: Sequence[str], kind: Literal["query", "document"]) -> "np.ndarray":
    import numpy as np

    with ONE_AT_A_TIME:
        if kind == "query" and model in PLAIN_BERTS:
            vectors = np.array([_load_bert(model)(_prompts(model).get(kind, "") + text) for text in texts])
        else:
            loaded = _load(model)
            encode = loaded.encode_query if kind == "query" else loaded.encode_document
            vectors = encode(list(texts), batch_size=8 if loaded.device.type == "cpu" else 64, show_progress_bar=False)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def _prompts(model: str) -> dict[str, str]:
    return E5_PROMPTS if re.search(r"\be5-(small|base|large)(?!-instruct)", model) else {}


@functools.cache
def _load_bert(model: str) -> "Bert":
    from .bert import Bert

    return Bert(hub.fetch(model))


@functools.cache
def _load(model: str) -> Any:
    folder = hub.fetch(model)

    import transformers
    from sentence_transformers import SentenceTransformer

    transformers.logging.disable_progress_bar()
    device, dtype = hub.hardware()
    prompts = _prompts(model) or None
    try:
        return SentenceTransformer(
            str(folder), device=device, prompts=prompts, local_files_only=True, model_kwargs={"dtype": dtype}
        )
    except (OSError, ValueError) as error:
        raise InputError(
            f"{model} is no sentence-transformers model with safetensors weights ({str(error).splitlines()[0][:200]})."
            " Correct literature.embedding_model."
        ) from None

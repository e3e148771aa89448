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

DEFAULT_MODEL = "intfloat/e5-small-v2"
E5_PROMPTS = {"query": "query: ", "document": "passage: "}  # that family needs these, and its files do not say so

ONE_AT_A_TIME = threading.Lock()  # a tokenizer is not safe in threads, and the model already uses every core


def embed(model: str, texts: Sequence[str], kind: Literal["query", "document"]) -> "np.ndarray":
    with ONE_AT_A_TIME:
        loaded = _load(model)
        encode = loaded.encode_query if kind == "query" else loaded.encode_document
        batch = 8 if loaded.device.type == "cpu" else 64
        vectors = encode(list(texts), batch_size=batch, convert_to_tensor=True, show_progress_bar=False).float()
    return (vectors / vectors.norm(dim=1, keepdim=True)).cpu().numpy()


@functools.cache
def _load(model: str) -> Any:
    folder = hub.fetch(model)

    import transformers
    from sentence_transformers import SentenceTransformer

    transformers.logging.disable_progress_bar()
    device, dtype = hub.hardware()
    prompts = E5_PROMPTS if re.search(r"\be5-(small|base|large)(?!-instruct)", model) else None
    try:
        return SentenceTransformer(
            str(folder), device=device, prompts=prompts, local_files_only=True, model_kwargs={"dtype": dtype}
        )
    except (OSError, ValueError) as error:
        raise InputError(
            f"{model} is no sentence-transformers model with safetensors weights ({str(error).splitlines()[0][:200]})."
            " Correct literature.embedding_model."
        ) from None

"""Model providers, chosen here by the first part of a model's name."""

import functools

from ...study.agency import ModelChoice
from ...study.errors import InputError, closest
from .base import Completion, Model, Request, Unavailable
from .hosted import Anthropic, OpenAI
from .local import Local

__all__ = ["Completion", "Model", "Request", "Unavailable", "is_capable", "open_model"]

# Provider: its protocol, its address, and the variable that holds its key.
HOSTED = {
    "openai": (OpenAI, "https://api.openai.com/v1", "OPENAI_API_KEY"),
    "anthropic": (Anthropic, "https://api.anthropic.com/v1", "ANTHROPIC_API_KEY"),
    "ollama": (OpenAI, "http://localhost:11434/v1", None),
}


@functools.cache
def _local(name: str) -> Local:
    return Local(name)


def open_model(choice: ModelChoice, call_seconds: float) -> Model:
    """A provider's own key goes to that provider alone. Any other address gets `CELLWRIGHT_API_KEY`, if that is set."""
    provider, _, name = choice.model.partition("/")
    if provider not in (providers := ["local", *HOSTED]) or not name:
        raise InputError(
            f'The model "{choice.model}" must be provider/name. {closest(provider, providers)} '
            "For any OpenAI-compatible server, use openai/NAME and set CELLWRIGHT_BASE_URL."
        )
    if provider == "local":
        if choice.base_url:
            raise InputError("A base URL is set, but the model is a local one. Set CELLWRIGHT_MODEL=openai/NAME.")
        return _local(name)
    protocol, address, key_variable = HOSTED[provider]
    if choice.base_url and choice.base_url.rstrip("/") not in (address, address.removesuffix("/v1")):
        address, key_variable = choice.base_url, None
    return protocol(name, address, key_variable, call_seconds)


def is_capable(choice: ModelChoice) -> bool:
    """Whether a model is trusted to judge ideas and write code. Unless the study says, a local one is not."""
    return not choice.model.startswith("local/") if choice.capable is None else choice.capable

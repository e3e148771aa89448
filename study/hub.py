"""Finds a Hugging Face model on this machine, or downloads it, and says where it runs."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING

from .errors import CellwrightError, InputError

if TYPE_CHECKING:
    import torch

FILES = ["*.json", "*.safetensors", "*.txt", "*.model", "*.jinja"]

log = logging.getLogger("cellwright")


def on_disk(name: str) -> Path | None:
    """A model that is here is used without asking the network for a newer one."""
    if (folder := Path(name).expanduser()).is_dir():
        return folder
    from huggingface_hub import snapshot_download

    try:
        folder = Path(snapshot_download(name, allow_patterns=FILES, local_files_only=True))
    except (OSError, ValueError):
        return None
    return folder if any(folder.glob("*.safetensors")) else None


def fetch(name: str) -> Path:
    if folder := on_disk(name):
        return folder
    log.info("Downloading %s, once", name)
    return download(name, FILES)


def download(name: str, files: list[str]) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import HFValidationError, RepositoryNotFoundError

    try:
        return Path(snapshot_download(name, allow_patterns=files))
    except (HFValidationError, RepositoryNotFoundError):
        raise InputError(
            f'"{name}" is neither a folder nor a Hugging Face model open to you. Correct its name.'
        ) from None
    except Exception as error:  # the client's transport, and so its errors, differ between releases
        cause = (str(error).splitlines() or [type(error).__name__])[0][:200]
        raise CellwrightError(f"{name} could not be downloaded ({cause}). Check the name and the network.") from None


def hardware() -> tuple[str, "torch.dtype"]:
    """bfloat16 halves the memory, but is slower than float32 on a processor that lacks instructions for it."""
    import torch

    if torch.cuda.is_available():
        return "cuda", torch.bfloat16 if torch.cuda.is_bf16_supported() else torch.float32
    abilities = torch.cpu.get_capabilities()
    halves = any(abilities.get(name) for name in ("avx512_bf16", "amx_bf16", "bf16"))
    return "cpu", torch.bfloat16 if halves else torch.float32

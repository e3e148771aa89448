"""The `[training]` and `[slurm]` tables of a design file."""

import shlex
from typing import Annotated

from pydantic import Field, field_validator

from .sections import Count, Name, Positive, Section, Texts

# With any of these, a task's job would not be one job that can be found again.
RESERVED = ("--array", "-a", "--clusters", "-M", "--wait", "-W", "--wrap", "--test-only")


class Training(Section):
    train_seconds: Positive = 3600
    train_memory_mb: Count = 16_384
    train_output_mb: Count = 4096
    train_threads: Count | None = None
    parallel_tasks: Count | None = None
    use_gpu: bool = True
    seeds: Annotated[int, Field(gt=0, le=100)] = 1
    variants: Texts = []
    refit: bool = False


class Slurm(Section):
    """What is unset is left to the cluster."""

    partition: Name | None = None
    account: Name | None = None
    qos: Name | None = None
    time: Name | None = None
    memory: Name | None = None
    cpus: Count | None = None
    gpus: Name | None = None
    setup: Texts = []
    options: Texts = []
    python: Name | None = None
    poll_seconds: Positive = 15

    @field_validator("time", mode="before")
    @classmethod
    def _as_text(cls, given: object) -> str | None:
        """TOML reads 02:00:00 without quotes as a time of day."""
        return None if given is None else str(given)

    @field_validator("options")
    @classmethod
    def _check_options(cls, options: list[str]) -> list[str]:
        for option in options:
            if not option.startswith("-"):
                raise ValueError(f'"{option}" is not an option of sbatch, such as "--constraint=avx2"')
            if reserved := [word for word in shlex.split(option) if word.partition("=")[0] in RESERVED]:
                raise ValueError(f'"{reserved[0]}" cannot be used, as each task is one job that is polled')
        return options

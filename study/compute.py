"""The `[training]` and `[slurm]` tables of a design file."""

from .sections import Count, Positive, Section


class Training(Section):
    train_seconds: Positive = 3600
    train_memory_mb: Count = 16_384


class Slurm(Section):
    partition: str | None = None

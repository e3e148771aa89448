"""The `[data]` and `[split]` tables of a design file."""

from .sections import Section


class Data(Section):
    perturbation: str | None = None


class Splitting(Section):
    ood_ratio: float = 0.2

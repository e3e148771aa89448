"""The `[data]` and `[split]` tables of a design file."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from .sections import Count, Name, Section, Texts

Modality = Literal["rna", "protein", "accessibility"]
Ratio = Annotated[float, Field(gt=0, lt=1)]


class Data(Section):
    """What is unset is read from the file. The empty text says that there is no such column or separator."""

    perturbation: Name | None = None
    control: Texts = []
    separator: str | None = None
    guides: bool | None = None
    dose: str | None = None
    time: str | None = None
    cell_type: str | None = None
    batch: str | None = None
    layer: Name | None = None
    values: Literal["counts", "log"] | None = None
    modality: Modality | None = None
    genes: Annotated[int, Field(ge=2)] = 2000
    min_cells: Annotated[int, Field(ge=2)] = 5
    embedding: Path | None = None


class Splitting(Section):
    ood_ratio: Ratio = 0.2
    val_ratio: Ratio = 0.2
    seed: Annotated[int, Field(ge=0)] = 0
    folds: Count = 1
    hold_out: Literal["combinations", "targets"] | None = None
    test: Texts = []
    validation: Texts = []

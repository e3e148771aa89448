"""What a screen holds, as a record and in sentences."""

from typing import Literal

from pydantic import BaseModel

from ..study.errors import listed
from ..study.screen import Modality
from ..study.workspace import FORMAT

ASSAYS = {"rna": "RNA", "protein": "protein", "accessibility": "chromatin accessibility"}
FEATURES = {"rna": "genes", "protein": "proteins", "accessibility": "peaks"}


class Profile(BaseModel):
    format: int = FORMAT
    modality: Modality
    values: Literal["counts", "log"]
    layer: str
    cells: int
    features: int
    other_features: int  # of another assay, in the same matrix
    modelled_features: int
    sparsity: float
    columns: dict[str, str]  # the file's column for each role
    control: list[str]  # as the file spells it
    control_cells: int
    guides_merged: bool
    singles: list[str]
    combinations: list[str]
    combinations_with_singles: int  # every part is also there alone
    conditions: int
    median_cells: int  # of a condition
    doses: list[float]
    times: list[float]
    cell_types: list[str]
    batches: int
    unassigned: int
    too_few_cells: dict[str, int]
    without_control: int
    targets: int
    measured_targets: int
    embedding: bool

    @property
    def perturbations(self) -> list[str]:
        return sorted(self.singles + self.combinations)

    def facts(self) -> list[str]:
        features = FEATURES[self.modality]
        stated = [
            (True, f"The assay is {ASSAYS[self.modality]}: {self.cells:,} cells by {self.features:,} {features}."),
            (self.other_features, f"{self.other_features:,} features of other kinds are left out."),
            (
                True,
                f"The values are {'counts' if self.values == 'counts' else 'log-normalised'}, "
                f"and {self.sparsity:.0%} of them are zero.",
            ),
            (
                self.modelled_features < self.features,
                f"{self.modelled_features:,} {features}, chosen on training cells, are modelled.",
            ),
            (
                True,
                f"There are {len(self.perturbations):,} perturbations: {len(self.singles):,} singles and "
                f"{len(self.combinations):,} combinations.",
            ),
            (self.combinations, f"{self.combinations_with_singles:,} combinations have every part also as a single."),
            (self.guides_merged, "The labels name guides, which are merged by target."),
            (True, f"The control is {listed(self.control, 3)}, with {self.control_cells:,} cells."),
            (True, f"The median condition has {self.median_cells:,} cells."),
            (self.doses, f"There are {_amounts(self.doses, 'doses')}."),
            (self.times, f"There are {_amounts(self.times, 'times')}."),
            (self.cell_types, f"There are {len(self.cell_types):,} cell types: {listed(self.cell_types)}."),
            (self.batches > 1, f"There are {self.batches:,} batches."),
            (self.unassigned, f"{self.unassigned:,} cells lack a perturbation or a covariate, and are left out."),
            (self.too_few_cells, f"{len(self.too_few_cells):,} conditions have too few cells, and are left out."),
            (self.without_control, f"{self.without_control:,} cells have no control of their type, and are left out."),
            (True, f"{self.measured_targets:,} of the {self.targets:,} targets are among the measured {features}."),
            (self.embedding, "An embedding of the targets is given."),
        ]
        return [sentence for holds, sentence in stated if holds]


def _amounts(values: list[float], noun: str) -> str:
    return f"{len(values):,} {noun}, from {min(values, default=0):g} to {max(values, default=0):g}"

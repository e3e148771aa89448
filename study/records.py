"""What a run leaves behind, as types. Reports are views of these."""

from typing import Any, Literal, Self

from pydantic import BaseModel

from .workspace import FORMAT

RULES = "rules"

Status = Literal["open", "rejected", "duplicate", "declined", "failed", "coded"]


class Decision(BaseModel):
    stage: str
    by: str  # a model's name, or RULES
    note: str = ""


class Idea(BaseModel):
    """A hypothesis on its way to a measure. The first fields have SPARK's names."""

    idea_number: int
    idea_title: str
    biological_hypothesis: str = ""
    cell_type_code: str = ""
    analytical_methodological_implementation: str = ""  # for a person's idea, their own words
    parameter_type: str = ""
    implementation_steps: dict[str, str] = {}

    source: Literal["agent", "person"]
    spec: dict[str, Any] | None = None
    status: Status = "open"
    reason: str = ""
    measure: str | None = None
    decisions: list[Decision] = []

    @property
    def wording(self) -> str:
        return self.analytical_methodological_implementation if self.source == "person" else self.idea_title

    def after(self, stage: str, by: str, note: str = "", **changes: Any) -> Self:
        """The idea once a stage has passed it."""
        return self.model_copy(
            update={"decisions": [*self.decisions, Decision(stage=stage, by=by, note=note)]} | changes
        )

    def stopped(self, stage: str, by: str, status: Status, reason: str) -> Self:
        return self.after(stage, by, reason, status=status, reason=reason)


class Measure(BaseModel):
    """A function, and where it came from. With a spec, the code is what that spec compiles to."""

    name: str
    code: str
    spec: dict[str, Any] | None = None
    idea: str = ""
    hypothesis: str = ""
    source: Literal["agent", "person", "panel"]


class Call(BaseModel):
    """One request to a model, or one reply taken from the cache with what it cost at first."""

    role: str
    model: str
    prompt_tokens: int = 0
    reply_tokens: int = 0
    seconds: float = 0
    cached: bool = False
    error: str = ""


class SlideRecord(BaseModel):
    name: str
    patient: str | None = None
    key: str
    classes: dict[str, int]
    compartments: list[str]
    features: list[str]
    masked: bool
    patches: int
    area_mm2: float
    um_per_px: float | None
    nucleus_um2: float | None  # the median
    named: list[str]  # its classes and compartments before they were renamed
    notes: dict[str, int]

    @property
    def cells(self) -> int:
        return sum(self.classes.values())


class Parameter(BaseModel):
    """A column of the patient table."""

    parameter: str
    idea: str
    definition: str
    unit: str
    verified: bool
    reason: str
    measure: str
    title: str


class Run(BaseModel):
    """The log of the run that wrote `results/`."""

    format: int = FORMAT
    ideas: list[Idea] = []
    calls: list[Call] = []
    measures: list[Measure] = []
    parameters: list[Parameter] = []
    slides: list[SlideRecord] = []
    missing: dict[str, str] = {}  # files and slides that could not be imported, and why
    outliers: dict[str, list[str]] = {}  # slides that stand out from the cohort, and how
    failures: dict[str, str] = {}  # measures that gave no result, and why

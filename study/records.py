"""What a run leaves behind, as types. Reports are views of these."""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict

from .debate import Resolution, Source
from .workspace import FORMAT

RULES = "rules"
FILE = "its file"
PASSED, NOT_TESTED = "passed", "not tested"

Status = Literal["open", "rejected", "duplicate", "declined", "failed", "coded"]


class Decision(BaseModel):
    stage: str
    by: str  # a model's name, or RULES
    note: str = ""


class Idea(BaseModel):
    """A hypothesis on its way to a measure. The first group of fields is SPARK's, and any other of SPARK's is kept."""

    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)

    idea_number: int
    idea_uid: str = ""
    idea_title: str
    cancer_type: str = "not stated"
    cell_type_code: str = ""
    biological_hypothesis: str = ""
    analytical_methodological_implementation: str = ""  # for a person's idea, their own words
    estimated_complexity: int | str = 1
    parameter_type: str = ""
    analysis_principle: str = ""
    idea_quality: str = ""  # the level of creativity that was asked for
    cycle: int = 0
    global_cycle_counter: int = 0
    METADATA_FILE_NAME: str = ""
    rejection: str = ""
    rejection_reason: str = ""
    similarity_scores: list[float] = []
    most_similar_idea: int | None = None
    decision_refinement: str = ""
    decision_refinement_clarification: str = ""
    implementation_steps: dict[str, str] = {}

    format: int = FORMAT
    source: Literal["agent", "person"] = "person"
    batch: str = ""  # the request that an agent's idea answered
    frame: list[str] = []  # the kind and classes that rules set for a small model
    informed: list[str] = []  # in a closed loop, the earlier ideas that its author was told had scored well
    classes: list[str] = []  # that it is about
    closest_work: Source | None = None  # in the literature that was searched
    compared_with: list[int] = []  # the ideas that `similarity_scores` are of
    spec: dict[str, Any] | None = None
    closest: list[dict[str, Any]] = []  # specs to pick from, if it was declined
    status: Status = "open"
    reason: str = ""
    measure: str | None = None
    decisions: list[Decision] = []

    @property
    def wording(self) -> str:
        return self.statement if self.source == "person" else self.idea_title

    @property
    def statement(self) -> str:
        """All that its author asked for. A title may name what the rest leaves out, unless the formatter wrote it."""
        body = self.analytical_methodological_implementation
        titled = self.source == "agent" or any((each.stage, each.by) == ("format", FILE) for each in self.decisions)
        return f"{self.idea_title.rstrip('.')}. {body}" if titled and self.idea_title not in body else body

    def awaits(self, stage: str) -> bool:
        return self.status == "open" and all(decision.stage != stage for decision in self.decisions)

    def reopened(self) -> Self:
        """As it was before its last stage."""
        return self.model_copy(
            update={"status": "open", "reason": "", "measure": None, "decisions": self.decisions[:-1]}
        )

    def after(self, stage: str, by: str, note: str = "", **changes: Any) -> Self:
        """The idea once a stage has passed it."""
        return self.model_copy(
            update={"decisions": [*self.decisions, Decision(stage=stage, by=by, note=note)]} | changes
        )

    def stopped(self, stage: str, by: str, status: Status, reason: str, **changes: Any) -> Self:
        return self.after(stage, by, reason, status=status, reason=reason, **changes)


class Measure(BaseModel):
    """A function, and where it came from. With a spec, the code is what that spec compiles to."""

    format: int = FORMAT
    name: str
    code: str
    spec: dict[str, Any] | None = None
    idea: str = ""
    hypothesis: str = ""
    source: Literal["agent", "person", "panel"]
    cell_type_code: str = ""  # for a SPARK function, the classes that its patches list
    probes: dict[str, dict[str, str]] = {}  # each probe's verdict on each parameter
    vetoes: dict[str, str] = {}  # the parameters that the verification agent excluded, and why

    def objection(self, parameter: str) -> str:
        """Why a parameter was ruled out before it was measured, or the empty text."""
        return faults_in(self.probes.get(parameter, {})) or self.vetoes.get(parameter, "")


def faults_in(verdicts: dict[str, str]) -> str:
    return " ".join(verdict for verdict in verdicts.values() if verdict not in (PASSED, NOT_TESTED))


class Call(BaseModel):
    """One request to a model, or one reply taken from the cache with what it cost at first."""

    stage: str
    role: str
    model: str
    prompt_tokens: int = 0
    reply_tokens: int = 0
    seconds: float = 0
    usd: float = 0
    cached: bool = False
    error: str = ""


class SlideRecord(BaseModel):
    name: str
    patient: str | None = None
    key: str
    image: str | None = None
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
    probes: dict[str, str] = {}


class Contrast(BaseModel):
    """A parameter at the invasive front against the same patients' cores."""

    parameter: str
    n: int
    front: float  # the median over patients
    core: float
    higher_at_front: int
    p: float
    q: float


class Precedence(BaseModel):
    events: list[str]  # parameters, the earliest first
    timing: list[str]
    tumours: int
    expected: float | None = None  # tumours, under the null model
    q: float


class Ordering(BaseModel):
    tumours: int = 0  # with enough patches
    by_rule: int = 0  # pairs that pass SPARK's rule, before the null model
    pairs: list[Precedence] = []
    chains: list[Precedence] = []


class Run(BaseModel):
    """The log of the run that wrote `results/`."""

    format: int = FORMAT
    ideas: list[Idea] = []
    calls: list[Call] = []
    stage_seconds: dict[str, float] = {}
    measures: list[Measure] = []
    parameters: list[Parameter] = []
    slides: list[SlideRecord] = []
    missing: dict[str, str] = {}  # files and slides that could not be imported, and why
    outliers: dict[str, list[str]] = {}  # slides that stand out from the cohort, and how
    failures: dict[str, str] = {}  # measures that gave no result, and why
    deselected: dict[str, str] = {}  # slides that the study leaves out, and why
    code_files: list[str] = []  # that were measured from outside the study's own folder of measures
    plan: Resolution | None = None  # of the debate that steered the ideas
    contrasts: list[Contrast] = []
    ordering: Ordering = Ordering()
    measuring_key: str = ""  # of the settings that it was measured under

    @property
    def verified(self) -> list[str]:
        return [parameter.parameter for parameter in self.parameters if parameter.verified]

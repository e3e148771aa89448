"""The study file: what `study.toml` may say."""

import re
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, field_validator, model_validator

from .agency import Agency, IdeaRole
from .sections import Count, Name, Positive, Section, Share, Texts

Creativity = Literal["basic", "advanced", "creative", "visionary"]
Aggregate = Literal["mean", "sd", "min", "max", "q05", "q95", "front", "core"]
Selection = dict[str, Texts]  # the rows that have one of these values in each of these columns
SITE = "site"
OF_OUTCOMES = {"clinical", "patient", "sheet", "where", "site", "simulated"}  # in [cohort]


class Columns(Section):
    """Columns of a cell table, where their names are not the usual ones."""

    x: str | None = None
    y: str | None = None
    cell_class: str | None = Field(default=None, alias="class")
    slide: str | None = None
    patient: str | None = None
    compartment: str | None = None


class Mask(Section):
    """How compartment images lie on their slides."""

    um_per_px: Positive | None = None
    origin_px: tuple[float, float] = (0, 0)
    labels: dict[Annotated[int, Field(ge=0, le=255)], Name] = {}
    outside: Name | None = None


class Cohort(Section):
    cells: str
    regions: str | None = None
    images: str | None = None
    types: str | None = None
    exclude: str | None = None
    um_per_px: Positive | None = None
    patch_um: Annotated[float, Field(ge=50, allow_inf_nan=False)] | Literal["slide"] = 1000.0
    min_tissue: Share = 0.01
    min_tumour: Share = 0.0
    tumour_class: str | None = None
    tumour_compartment: str | None = None
    spark_cleaning: bool = False
    clinical: str | None = None
    patient: str = "patient"
    slides: str | None = None
    patient_pattern: str | None = None
    columns: Columns = Columns()
    mask: Mask = Mask()
    aggregates: list[Aggregate] = ["mean"]
    simulated: bool = False
    sheet: str | None = None
    where: Selection = {}
    site: str | None = None
    only: Texts = []
    leave_out: Texts = []
    normal_slides: bool = False
    benign_compartment: str | None = None
    front_um: Positive = 800

    @property
    def preparation(self) -> dict[str, Any]:
        """What decides how a slide is stored."""
        later = {"slides", "patient_pattern", "only", "leave_out", "normal_slides"}
        return self.model_dump(exclude=OF_OUTCOMES | later | {"aggregates", "benign_compartment", "front_um"})

    @field_validator("patch_um", mode="before")
    @classmethod
    def _number_or_slide(cls, given: Any) -> Any:
        if isinstance(given, str) and given != "slide" and not given.isdigit():
            raise ValueError('give a width in µm, or "slide" for cores and fields')
        return given

    @field_validator("patient_pattern")
    @classmethod
    def _compiles(cls, pattern: str) -> str:
        try:
            re.compile(pattern)
        except re.error as error:
            raise ValueError(f"not a regular expression ({error})") from None
        return pattern


class Endpoint(Section):
    time: str | None = None
    follow_up: str | None = None
    event: str | None = None
    event_value: str | None = None
    censored_values: Texts = []
    label: str | None = None
    order: Texts = []
    covariates: Texts | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        kinds = {(True, True, False), (False, False, True)} | (
            {(False,) * 3} if getattr(self, "endpoints", ()) else set()
        )
        if (bool(self.time), bool(self.event), bool(self.label)) not in kinds:
            raise ValueError("give both time and event, or label alone")
        return self

    @property
    def name(self) -> str:
        return self.time or self.label or ""


class Outcome(Endpoint):
    """The first endpoint, any further ones, and what they share."""

    endpoints: list[Endpoint] = []
    categories: Texts = []
    strata: Texts = []
    holdout: Annotated[float, Field(ge=0, lt=1)] | None = None
    second_cohort: str | Selection | None = None
    shortlist: Count = 10
    cuts: dict[str, Annotated[float, Field(allow_inf_nan=False)]] = {}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if len({each.name for each in self.all_endpoints}) < len(self.all_endpoints):
            raise ValueError("two endpoints have the same time or label column")
        if self.second_cohort and self.holdout is not None:
            raise ValueError("give holdout or second_cohort, not both")
        for each in self.all_endpoints:
            if both := {each.time, each.event, each.label} & {*self.covariates_of(each), *self.strata}:
                raise ValueError(f'"{both.pop()}" is an endpoint, and cannot also adjust itself')
        return self

    @property
    def all_endpoints(self) -> list[Endpoint]:
        return [each for each in (self, *self.endpoints) if each.name]

    def covariates_of(self, endpoint: Endpoint) -> list[str]:
        return (self.covariates or []) if endpoint.covariates is None else endpoint.covariates

    @property
    def columns(self) -> dict[str, str]:
        """Each column of the clinical table that is named here, and the key that names it."""
        named = {name: "strata" for name in self.strata if name != SITE} | dict.fromkeys(self.categories, "categories")
        for each in self.all_endpoints:
            named |= {name: key for key in ("time", "follow_up", "event", "label") if (name := getattr(each, key))}
            named |= dict.fromkeys(self.covariates_of(each), "covariates")
        return named


class Generation(Section):
    cycles: Annotated[int, Field(gt=0, le=100)] = 1
    ideas_per_cycle: Annotated[int, Field(gt=0, le=100)] = 10
    creativity: Annotated[list[Creativity], Field(min_length=1)] = list(get_args(Creativity))
    cell_types: Count | None = None
    closed_loop: bool = False
    debate_first: bool = False
    duplicate_threshold: Annotated[int, Field(ge=1, le=10)] = 8
    compare_with: Count | Literal["all"] = 5

    @field_validator("creativity", mode="before")
    @classmethod
    def _from_text(cls, levels: Any) -> Any:
        return [level.strip() for level in levels.split(",")] if isinstance(levels, str) else levels


class Settings(Agency):
    own_roles = get_args(IdeaRole)
    overridable = (*Agency.overridable, "generation")

    question: str
    cohort: Cohort
    outcome: Outcome | None = None
    classes: dict[str, Name] = {}
    compartments: dict[str, Name] = {}
    groups: dict[str, Annotated[list[str], Field(min_length=1)]] = {}
    synonyms: dict[str, str] = {}
    levels: dict[str, Selection] = {}
    generation: Generation = Generation()
    scheduler: str | None = None
    schedule: str | None = None
    timezone: str = "UTC"

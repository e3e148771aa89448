"""The four agents of the task analysis, and the checks that hold their report to the data's profile."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, get_args

from pydantic import create_model

from ..perturb.naming import parts
from ..perturb.profile import Profile
from ..perturb.splits import Split
from ..study.agency import Role
from ..study.attempts import Failure
from ..study.debate import Source
from ..study.design import Design
from ..study.screen import Modality
from .prose import cited_in, citing
from .spec_replies import one_of
from .team import Reply, Step, Team

# Each agent's statements: a choice that code can check, or None for what a capable model says in its own words.
STATEMENTS: dict[Role, dict[str, Any]] = {
    "dataset_analyst": {
        "assay": Modality,
        "values": Literal["counts", "log"],
        "perturbations": Literal["singles only", "with combinations"],
        "main_difficulty": None,
    },
    "problem_investigator": {
        "to_predict": Literal["unseen singles", "unseen combinations", "both"],
        "main_metric": Literal[
            "error on the top 20 features", "mean squared error", "Pearson of the change", "ROC-AUC"
        ],
        "learning_problem": None,
    },
    "baseline_assessor": {
        "baseline_to_beat": Literal["perturbed mean", "additive", "ridge"],
        "existing_methods": None,
    },
}
# In its own words a small model contradicts the data, so it picks from these. Each is given with when it is true.
MENUS: dict[str, dict[str, Callable[[Profile], object]]] = {
    "main_difficulty": {
        "There are few perturbations to learn from.": lambda profile: len(profile.perturbations) < 100,
        "Each condition has few cells, so its mean is noisy.": lambda profile: profile.median_cells < 200,
        "Most values are zero.": lambda profile: profile.sparsity > 0.5,
        "Most targets are not measured, so unseen ones are hard to tell apart.": (
            lambda profile: 2 * profile.measured_targets < profile.targets
        ),
        "A model must predict what it has never seen.": lambda _: True,
    },
    "learning_problem": {
        "From a perturbation to the mean profile of its cells.": lambda profile: not _has_covariates(profile),
        "From a perturbation with its dose, time or cell type to the mean profile.": lambda profile: _has_covariates(
            profile
        ),
    },
    "existing_methods": {
        "Linear models of the change from control apply.": lambda _: True,
        "Autoencoders that shift a latent space apply.": lambda _: True,
        "Compositional autoencoders with covariates apply.": lambda profile: _has_covariates(profile),
        "Models of interactions between targets apply.": lambda profile: profile.combinations,
    },
}
KINDS = {name: kind for own in STATEMENTS.values() for name, kind in own.items()}
FIGURE = re.compile(r"(?<![\w.-])\d[\d,]*(?:\.\d+)?(?<!,)")
SMALL_FIGURES = {*map(str, range(4)), "20"}  # as in "2 targets" or "the top 20", which claim nothing about the file


class Analysts:
    def __init__(self, team: Team[Design], profile: Profile, split: Split, sources: list[Source]) -> None:
        self.team, self.profile, self.sources, self.task = team, profile, sources, team.study.inputs.task
        combined = {len(parts(name)) > 1 for name in split.test}
        self.held_out = "both" if len(combined) > 1 else "unseen combinations" if True in combined else "unseen singles"
        self.facts = [
            *profile.facts(),
            f"{len(split.train)} perturbations are for training, {len(split.validation)} for validation, and "
            f"{len(split.test)} for the test: {self.held_out.replace('both', 'unseen singles and combinations')}.",
        ]

    def draft(self, role: Role, failures: Sequence[Failure]) -> dict[str, Any]:
        """Only the assessor reads the literature, unless the model is a capable one."""
        reads = role == "baseline_assessor" or self.team.capable(role)
        fields = self._fields(role, list(STATEMENTS[role])) | citing(self.sources * reads, self.team.capable(role))
        return self._ask(role, "analyse", fields, {"sources": self.sources * reads}, failures)

    def audit(self, report: dict[str, str], failures: Sequence[Failure]) -> dict[str, str]:
        """A capable model also reads the prose for contradictions."""
        fault = create_model("Fault", __base__=Reply, statement=(one_of(report), ...), fault=(str, ...))
        found = self._ask("report_refiner", "audit", {"faults": (list[fault], ...)}, {"report": report}, failures)
        return {each["statement"]: each["fault"] for each in found["faults"]}

    def refine(
        self, report: dict[str, str], faults: dict[str, str], turn: int, failures: Sequence[Failure]
    ) -> dict[str, str]:
        fields = self._fields("report_refiner", list(faults))
        for name, (kind, _) in fields.items():  # a small model would make the same choice again
            others = [choice for choice in get_args(kind) if choice != report[name]]
            fields[name] = (one_of(others) if others and not self.team.capable("report_refiner") else kind, ...)
        return self._ask("report_refiner", "refine", fields, {"report": report, "faults": faults}, failures, turn)

    def faults(self, report: dict[str, str]) -> dict[str, str]:
        return dict(self._faults(report))

    def _faults(self, report: dict[str, str]) -> Iterator[tuple[str, str]]:
        profile = self.profile
        true = {
            "assay": profile.modality,
            "values": profile.values,
            "perturbations": get_args(KINDS["perturbations"])[bool(profile.combinations)],
            "to_predict": self.held_out,
        }
        for name, truth in true.items():
            if report[name] != truth:
                yield name, f'It says "{report[name]}", but the data say "{truth}".'
        if report["main_metric"] == "ROC-AUC" and profile.modality != "accessibility":
            yield "main_metric", "ROC-AUC is for accessibility. Choose an error or a correlation."
        if report["baseline_to_beat"] == "additive" and "unseen singles" in (self.held_out, report["to_predict"]):
            yield "baseline_to_beat", "Adding singles predicts only combinations, and none is held out. Choose another."
        known = _figures(" ".join([self.task, *self.facts, *(f"{s.reference} {s.text}" for s in self.sources)]))
        for name, menu in MENUS.items():
            if report[name] in menu and not menu[report[name]](profile):
                yield name, "That is not true of these data. Choose another."
            if strays := sorted(_figures(report[name]) - known - SMALL_FIGURES):
                yield name, f"The figure {strays[0]} is in neither the profile nor a passage. Correct or drop it."
            try:
                cited_in([report[name]], self.sources, self.task)
            except ValueError as error:
                yield name, str(error)

    def _fields(self, role: Role, names: list[str]) -> dict[str, Any]:
        return {name: (KINDS[name] or (str if self.team.capable(role) else one_of(MENUS[name])), ...) for name in names}

    def _ask(
        self,
        role: Role,
        task: str,
        fields: dict[str, Any],
        more: dict[str, Any],
        failures: Sequence[Failure],
        turn: int = 0,
    ) -> dict[str, Any]:
        facts = {"task": self.task, "facts": self.facts, "sources": self.sources * self.team.capable(role)} | more
        step = Step(role, task, create_model("Report", __base__=Reply, **fields), facts, varied=turn > 0)
        return self.team.ask(step, failures, salt=turn).model_dump()


def queries(task: str, profile: Profile) -> list[str]:
    kinds = "drug dose" if profile.doses else "time course" if profile.times else "genetic"
    unseen = "combinations" if profile.combinations else "perturbations"
    return [
        task,
        f"predicting single-cell {profile.modality} responses to unseen {kinds} {unseen}",
        "simple baselines against deep learning models of perturbation response",
    ]


def _has_covariates(profile: Profile) -> bool:
    return bool(profile.doses or profile.times or profile.cell_types)


def _figures(text: str) -> set[str]:
    return {figure.replace(",", "") for figure in FIGURE.findall(text)}

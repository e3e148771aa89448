"""A study's statistics, from its patient table to `associations.csv`."""

from dataclasses import astuple, dataclass, fields

from ..study.records import Run
from ..study.results import Patients
from ..study.tables import write_csv
from ..study.workspace import Study
from .association import Association, associate, effect_name
from .clinical import Clinical, Outcomes
from .split import held_out


@dataclass(frozen=True)
class Analysis:
    associations: list[Association]  # the best first
    outcomes: Outcomes
    held_out: list[str]
    without_slides: int  # patients of the clinical table

    @property
    def effect(self) -> str:
        return effect_name(self.outcomes.endpoint)

    @property
    def findings(self) -> list[Association]:
        return [association for association in self.associations if association.found]


def analyse(study: Study, run: Run, table: Patients) -> Analysis:
    """Tests the verified parameters on the exploration patients."""
    clinical, seed = Clinical(study), study.settings.seed
    rows = clinical.rows_of(table.patients)
    hidden = held_out(study.folder / "split.csv", list(rows), clinical.outcome.holdout, seed)
    outcomes = clinical.outcomes(sorted(set(table.patients) - set(hidden)))
    names = [parameter.parameter for parameter in run.parameters if parameter.verified]
    associations = associate(names, table.select(outcomes.patients, names), outcomes, seed)
    columns = [field.name for field in fields(Association)]
    write_csv(study.results / "associations.csv", columns, [astuple(row) for row in associations])
    listed = len({identifier.casefold() for identifier in clinical.identifiers if identifier})
    return Analysis(associations, outcomes, hidden, listed - len(rows))

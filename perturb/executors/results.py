"""An autorun's scores as files: one for programs, and one for spreadsheets."""

from pathlib import Path

from pydantic import BaseModel

from ...study.files import write_text
from ...study.spreadsheets import write_csv
from ...study.workspace import FORMAT
from ..evaluation import Evaluation

OF_RUN = ("variant", "seed", "split", "stage")
OF_CONDITION = ("perturbation", "dose", "time", "cell_type", "kind", "cells", "de_genes")


class Scores(BaseModel):
    """`scores.json`. Validation scores stand apart, since only they may go back to the debate."""

    format: int = FORMAT
    script_hash: str
    plan_hash: str
    verdict: str
    notes: list[str]
    validation: list[Evaluation]
    test: list[Evaluation]

    def write(self, folder: Path) -> None:
        write_text(folder / "scores.json", self.model_dump_json(indent=1))
        runs = [*self.test, *self.validation]
        rows = [(run, each, *scored) for run in runs for each in run.conditions for scored in each.scores.items()]
        metrics = list(dict.fromkeys(metric for *_, scores in rows for metric in scores))
        write_csv(
            folder / "perturbations.csv",
            [*OF_RUN, *OF_CONDITION, "exploratory", "predictor", *metrics],
            (
                [
                    *(getattr(run, name) for name in OF_RUN),
                    *(getattr(each, name) for name in OF_CONDITION),
                    each.perturbation in run.exploratory,
                    predictor,
                    *map(scores.get, metrics),
                ]
                for run, each, predictor, scores in rows
            ),
        )

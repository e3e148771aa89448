"""Task analyses and plans as Markdown, in which models' and users' text stays text."""

from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING

import jinja2

from ..perturb.recipe import Recipe
from ..study import markdown
from ..study.debate import GOOD_ENOUGH, Resolution
from ..study.files import write_text
from ..study.plan import Plan, TaskAnalysis
from ..study.workspace import Study

if TYPE_CHECKING:
    from matplotlib.axes import Axes

DOCUMENTS = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__ or "", "."),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    finalize=markdown.escaped,
)


def write_analysis(folder: Path, analysis: TaskAnalysis) -> None:
    write_text(folder / "analysis.json", analysis.model_dump_json(indent=1))
    write_text(folder / "analysis.md", DOCUMENTS.get_template("analysis.md").render(analysis=analysis))


def plan_text(plan: Plan) -> str:
    recipe = Recipe.model_validate(plan.recipe)
    edited = bool(plan.debate) and plan.debate.chosen.choices.get("recipe") != plan.recipe
    return DOCUMENTS.get_template("plan.md").render(
        plan=plan, recipe=recipe, edited=edited, debate=plan.debate, analysis=plan.analysis
    )


def draw_plan(folder: Path, plan: Plan) -> None:
    from .drawing import drawn

    write_text(folder / "model.svg", drawn(8, 1.5, (0, 0, 1, 1))(_diagram)(plan))
    if plan.debate:
        _draw_scores(folder, plan.debate)


def write_study_plan(study: Study, plan: Resolution) -> None:
    _draw_scores(study.results, plan)
    write_text(
        study.results / "study-plan.md",
        DOCUMENTS.get_template("study_plan.md").render(question=study.settings.question, debate=plan),
    )


def _draw_scores(folder: Path, debate: Resolution) -> None:
    from .drawing import GREY, drawn

    @drawn(6.4, 2.8, (0.1, 0.17, 0.58, 0.78))
    def scores(axes: "Axes") -> None:
        for expert in dict.fromkeys(name for each in debate.scores for name in each):
            points = [(number, each[expert]) for number, each in enumerate(debate.scores, 1) if expert in each]
            axes.plot(*zip(*points, strict=True), "o-", markersize=4, label=expert)
        axes.axhline(GOOD_ENOUGH, color=GREY, linestyle=":", label="needed to converge")
        axes.set(xlabel="Round", ylabel="Coordination score", ylim=(0, 1.02), xticks=range(1, len(debate.scores) + 1))
        axes.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))

    write_text(folder / "debate.svg", scores())


def _diagram(axes: "Axes", plan: Plan) -> None:
    from .drawing import BLUE

    recipe = {field: str(choice).replace("_", " ") for field, choice in plan.recipe.items()}
    boxes = {
        f"Training cells:\n{recipe['preprocessing']}": (0.11, 0.75),
        f"Perturbation:\n{recipe['encoding']}": (0.11, 0.25),
        fill(f"{recipe['family'].capitalize()} model{', extended' * bool(plan.novel_parts)}", 16): (0.37, 0.5),
        "Predicted mean of\nevery feature": (0.62, 0.5),
        f"{recipe['loss']} loss,\n{recipe['training']} training": (0.87, 0.5),
    }
    frame = {"boxstyle": "round,pad=0.6", "facecolor": "#eef4f9", "edgecolor": BLUE}
    texts = [axes.text(x, y, words, ha="center", va="center", bbox=frame) for words, (x, y) in boxes.items()]
    for start, end in ((0, 2), (1, 2), (2, 3), (3, 4)):
        arrow = {"arrowstyle": "->", "patchA": texts[start].get_bbox_patch(), "patchB": texts[end].get_bbox_patch()}
        axes.annotate("", texts[end].get_position(), texts[start].get_position(), arrowprops=arrow)
    axes.set_axis_off()

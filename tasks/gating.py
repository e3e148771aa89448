"""What happens at a design's gates. It starts no Prefect, so that an answer from the shell is quick."""

import json

from pydantic import ValidationError

from ..perturb.evaluation import Evaluation, averaged
from ..perturb.recipe import Recipe
from ..perturb.splits import Split
from ..report.plan import draw_plan, plan_text
from ..study import gates
from ..study.design import Design
from ..study.errors import InputError
from ..study.files import digest, read_text, write_text
from ..study.plan import Plan, read_plan
from ..study.sections import explain
from ..study.seen import note_seen


def write_plan(design: Design, plan: Plan) -> None:
    draw_plan(design.folder, plan)
    write_text(design.folder / "plan.md", text := plan_text(plan))
    write_text(
        design.folder / "plan.json", plan.model_copy(update={"view_hash": digest(text)}).model_dump_json(indent=1)
    )


def follow_edits(design: Design) -> None:
    """Checks a person's edits to `plan.json`, and shows them in `plan.md`."""
    plan, view = read_plan(design), design.folder / "plan.md"
    try:
        Recipe.model_validate(plan.recipe)
        for split in plan.splits:
            Split.model_validate(split)
    except ValidationError as error:
        raise InputError(f"plan.json, in its {error.title.lower()}: {explain(error)}") from None
    if (gate := gates.gate(design, "plan")) and gate.answer:
        return
    if not view.exists() or plan.view_hash != digest(plan_text(plan)):
        if (
            view.exists()
            and plan.view_hash
            and digest(read_text(view)) not in (plan.view_hash, digest(plan_text(plan)))
        ):
            raise InputError(
                "plan.json and plan.md have both been edited, so the page no longer shows the plan. "
                "Move plan.md away and run this again to have it written anew. Then add your notes to it."
            )
        write_plan(design, plan)


def answer(design: Design, decision: gates.Decision, comment: str, name: gates.Name | None = None) -> None:
    before = gates.current(design)
    with design.writing():
        if gates.current(design) != before:
            raise InputError("Another run has just changed what waits at the gate. Read it, and then answer again.")
        follow_edits(design)
        if not (gate := gates.gate(design, name) if name else gates.current(design)):
            raise InputError(f"The plan is approved, and no script is verified as it stands. Run {design.go_on}.")
        gates.answer(design, gate, decision, comment.strip())


def comments(design: Design, name: gates.Name) -> list[str]:
    return [each.comment for each in gates.answers(design) if (each.gate, each.decision) == (name, "revise")]


def status(design: Design) -> list[str]:
    """Where the design stands, and what to run next."""
    if not (gate := gates.current(design)):
        return [f"The plan is approved. Run {design.go_on} for its script."]
    if gate.decision == "approve":
        return [f"The script is approved. Train and score it with {design.command('autorun')}."]
    if gate.decision == "revise":
        return [f"The {gate.name} is sent back. Run {design.go_on} for the next one."]
    of_plan = gate.name == "plan"
    if gate.decision == "reject":
        path = design.folder / "plan.json" if of_plan else design.script
        revise = design.command("revise", "--comment", "TEXT")
        return [f"The {gate.name} is rejected. To go on, edit {path} or run {revise}."]
    path = design.folder / "plan.md" if of_plan else design.script
    return [
        f"The {gate.name} awaits your approval: {path} (hash {gate.hash[:12]})",
        *(_about_plan(read_plan(design)) if of_plan else _about_script(design)),
        f"Read it, then run {design.command('approve')}, or `reject`, or `revise` with --comment.",
    ]


def _about_plan(plan: Plan) -> list[str]:
    tested = [name for split in plan.splits for name in split["test"]]
    combined = sum("+" in name for name in tested)
    stated = [
        (True, f"Its recipe is the {Recipe.model_validate(plan.recipe).describe()}."),
        (plan.comments, "Check that it follows your comments. If not, edit plan.json."),
        (True, f"Held out for the test: {len(tested) - combined} singles and {combined} combinations."),
        (combined == len(tested), 'To test on unseen targets instead, set split.hold_out = "targets" in design.toml.'),
        (plan.debate and not plan.debate.converged, "The debate did not converge, so it is the best so far."),
        (plan.debate and not plan.debate.grounded, "It is ungrounded: no literature was retrieved."),
    ]
    return [sentence for holds, sentence in stated if holds]


def _about_script(design: Design) -> list[str]:
    record = gates.script_record(design)
    return [f"Written by {record.author}.", *(f"Left out: {part}" for part in record.left_out)] if record else []


def validation_scores(design: Design) -> str:
    """All of an autorun that may go back to the debate."""
    stored = json.loads(read_text(path)) if (path := design.results / "scores.json").exists() else {}
    if stored.get("plan_hash", "") != gates.hash_of(design, "plan"):
        raise InputError("This plan has no validation scores yet. Run `cellwright autorun` first.")
    own = [each for each in map(Evaluation.model_validate, stored["validation"]) if each.variant == "script"]
    with design.writing():
        note_seen(design, [condition.perturbation for each in own for condition in each.conditions])
    errors = averaged(pair for each in own for pair in {"the model": each.model_mse, **each.baseline_mse}.items())
    worst = averaged(pair for each in own for pair in each.errors().items())
    figures = ", ".join(f"{name} {mse:.4g}" for name, mse in errors.items())
    return (
        f"After full training, the mean squared errors on validation were: {figures}. "
        f"The model did worst on {', '.join(sorted(worst, key=worst.__getitem__)[:-4:-1])}. Improve on it."
    )

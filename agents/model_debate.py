"""The debate over a model: proposals carry a recipe, and each recipe is piloted before it is reviewed."""

from typing import Any, get_args

from ..perturb.pilots import Pilot, Pilots
from ..perturb.profile import Profile
from ..perturb.recipe import GLOSSARY, Recipe
from ..study.debate import Proposal, Round, Source, Transcript
from ..study.errors import CellwrightError
from ..study.plan import TaskAnalysis


class ModelDebate:
    experts = {
        "data modelling expert": "normalisation, and how perturbations are encoded",
        "single-cell biologist": "whether the model respects what is known of the biology",
        "deep learning expert": "architecture, capacity, and what so few perturbations can train",
        "training expert": "the loss, regularisation and the cost in time",
    }

    def __init__(self, analysis: TaskAnalysis, profile: Profile, sources: list[Source], pilots: Pilots) -> None:
        self.sources, self.pilots, self.recipe = sources, pilots, Recipe.for_profile(profile)
        offered = {
            name: [f"{choice} ({GLOSSARY[name][choice]})" for choice in get_args(field.annotation)]
            for name, field in self.recipe.model_fields.items()
        }
        self.brief = "\n".join(
            [
                f"The task: {analysis.task}",
                " ".join(analysis.facts),
                *(f"{name.replace('_', ' ').capitalize()}: {text}" for name, text in analysis.statements.items()),
                "The panel must choose a model. A recipe makes one choice on each of these lines.",
                *(f"{field}: {'; '.join(meanings)}." for field, meanings in offered.items()),
                "A pilot tries a recipe alone, without any novel part that a proposal adds to it.",
            ]
        )

    def choices(self, capable: bool) -> dict[str, Any]:
        """What a small model offers as novel is noise, so it is not asked."""
        return {"recipe": (self.recipe, ...)} | ({"novel_parts": (list[str], ...)} if capable else {})

    def summary(self, choices: dict[str, Any]) -> str:
        novel = "".join(f" Novel part: {part}" for part in choices.get("novel_parts", ()))
        return f"The {Recipe.model_validate(choices['recipe']).describe()}.{novel}"

    def evidence(self, choices: dict[str, Any]) -> str:
        return self.pilot(choices).summary()

    def pilot(self, choices: dict[str, Any]) -> Pilot:
        return self.pilots.of(Recipe.model_validate(choices["recipe"]))

    def best(self, transcript: Transcript, *, trust_scores: bool) -> tuple[Round, Proposal, str]:
        """The highest score among the proposals that no pilot shows to be worse than another, and what to say of that.

        A small model's ratings say little, so then the pilots decide.
        """
        ranked = transcript.ranked()
        if not (running := [entry for entry in ranked if not self.pilot(entry[1].choices).error]):
            raise CellwrightError(f"No proposal could be piloted, so there is no plan. {ranked[0][1].evidence}")
        errors = {id(each): self.pilot(each.choices).mse or 0 for at in transcript.rounds for each in at.proposals}
        leader = min(running, key=lambda entry: errors[id(entry[1])])
        sound = (each for each in running if not self.pilot(each[1].choices).worse_than(self.pilot(leader[1].choices)))
        at, chosen = next(sound) if trust_scores else leader
        why = []
        if chosen.choices != (top := ranked[0][1]).choices:
            why.append(f"The {top.expert}'s proposal scored higher in the debate, but its pilot had more error.")
        every = (each for at in transcript.rounds for each in at.proposals if not self.pilot(each.choices).error)
        if errors[id(lowest := min(every, key=lambda each: errors[id(each)]))] < errors[id(chosen)]:
            worse = self.pilot(chosen.choices).worse_than(self.pilot(lowest.choices))
            why.append(f"Its pilot was {'clearly' if worse else 'slightly'} worse than that of: {lowest.summary}")
        baselines = self.pilot(chosen.choices).baselines
        if baselines[rival := min(baselines, key=baselines.__getitem__)] <= errors[id(chosen)]:
            why.append(f"Its pilot did not beat the {rival.replace('_', ' ')} baseline.")
        return at, chosen, " ".join(why)

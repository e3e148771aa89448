"""A debate's record, and CellForge's rules for scoring it."""

from typing import Any

from pydantic import BaseModel

from .workspace import FORMAT

CRITIC = "critic"
FIRST_SCORE = 0.5
HISTORY_WEIGHT, CRITIC_WEIGHT, PEER_WEIGHT = 0.3, 0.4, 0.3
GOOD_ENOUGH, WIDEST_GAP = 0.8, 0.03


class Source(BaseModel):
    """A retrieved passage, under the label by which agents cite it."""

    label: str
    reference: str
    text: str
    id: str


class Proposal(BaseModel):
    expert: str
    choices: dict[str, Any]  # its typed part
    summary: str  # those choices, in our words
    rationale: str
    citations: list[str] = []
    evidence: str = ""  # what our code found when it tried the choices


class Review(BaseModel):
    reviewer: str
    expert: str
    rating: float  # from 0 to 1
    comment: str


class Round(BaseModel):
    number: int
    proposals: list[Proposal]
    reviews: list[Review]
    scores: dict[str, float]

    @property
    def converged(self) -> bool:
        """Every expert's score is high, and they all agree."""
        scores = self.scores.values()
        return round(min(scores), 12) >= GOOD_ENOUGH and round(max(scores) - min(scores), 12) < WIDEST_GAP

    def reviews_of(self, expert: str) -> list[Review]:
        return [review for review in self.reviews if review.expert == expert]


class Transcript(BaseModel):
    format: int = FORMAT
    rounds: list[Round] = []
    first: int = 1  # of the rounds that answer the latest comments

    @property
    def converged(self) -> bool:
        return self.rounds[-1].converged

    def ranked(self) -> list[tuple[Round, Proposal]]:
        """What a plan may be made from, the best first: the round that converged, or else all the latest ones."""
        rounds = self.rounds[-1:] if self.converged else self.rounds[self.first - 1 :]
        entries = [(each, proposal) for each in reversed(rounds) for proposal in each.proposals]
        return sorted(entries, key=lambda entry: -entry[0].scores[entry[1].expert])


def coordination_scores(previous: dict[str, float], reviews: list[Review]) -> dict[str, float]:
    """A lone expert has no peers, so the critic has their weight too."""
    scores = {}
    for verdict in (review for review in reviews if review.reviewer == CRITIC):
        peers = [each.rating for each in reviews if each.expert == verdict.expert and each.reviewer != CRITIC]
        scores[verdict.expert] = (
            HISTORY_WEIGHT * previous.get(verdict.expert, FIRST_SCORE)
            + CRITIC_WEIGHT * verdict.rating
            + PEER_WEIGHT * (sum(peers) / len(peers) if peers else verdict.rating)
        )
    return scores


class Resolution(BaseModel):
    """What every plan keeps of its debate."""

    chosen: Proposal
    round: int
    converged: bool
    scores: list[dict[str, float]]  # by round
    why: str = ""  # it was chosen, if not for its score
    others: list[Proposal]  # of the same round
    objections: list[Review]  # to the chosen one
    sources: list[Source]
    grounded: bool


def resolve(transcript: Transcript, at: Round, chosen: Proposal, sources: list[Source], why: str = "") -> Resolution:
    cited = {label for proposal in at.proposals for label in proposal.citations}
    return Resolution(
        chosen=chosen,
        round=at.number,
        converged=transcript.converged,
        scores=[each.scores for each in transcript.rounds],
        why=why,
        others=[proposal for proposal in at.proposals if proposal.expert != chosen.expert],
        objections=[review for review in at.reviews_of(chosen.expert) if review.rating < GOOD_ENOUGH],
        sources=[source for source in sources if source.label in cited],
        grounded=bool(sources),
    )

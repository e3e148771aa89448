"""The debate that both tracks hold."""

from prefect import flow

from ..study.debate import Transcript
from ..study.files import write_text
from ..tasks.debating import Panel


@flow(name="debate", flow_run_name="debate of experts", persist_result=False, validate_parameters=False)
def debate(panel: Panel, earlier: Transcript | None = None) -> Transcript:
    """Rounds until the experts converge or the bound is reached. Replies and pilots are kept, so a rerun resumes."""
    workspace, rounds = panel.team.study, list(earlier.rounds) if earlier else []
    transcript = Transcript(rounds=rounds, first=len(rounds) + 1)
    for _ in range(workspace.settings.debate.max_rounds):
        transcript.rounds.append(panel.round(transcript.rounds))
        write_text(workspace.results / "debate.json", transcript.model_dump_json(indent=1))
        if transcript.converged:
            break
    return transcript

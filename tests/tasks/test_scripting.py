"""Generation, repair and publication. All but one test put a quick rule in the verifier's place."""

import hashlib
import json

import pytest
from support.provider import Raw

from cellwright import sandbox
from cellwright.agents.team import Team
from cellwright.perturb import compiler, verifier
from cellwright.perturb.recipe import Recipe
from cellwright.perturb.screen import Screen
from cellwright.perturb.simulate import write_screen
from cellwright.perturb.splits import make_splits
from cellwright.study import gates
from cellwright.study.design import Design
from cellwright.study.errors import CellwrightError, InputError
from cellwright.study.files import digest
from cellwright.study.plan import Plan, read_plan
from cellwright.tasks import scripting

pytestmark = pytest.mark.skipif(bool(sandbox.unavailable()), reason="a model's script needs the sandbox")

RECIPE = Recipe(preprocessing="log", encoding="one_hot", family="linear", loss="mse", training="balanced")
START = compiler.script(RECIPE)
VIEW = "# The plan\n"


def reply(script, *left_out):
    return {"script": script, "summary": "Changed.", "left_out": list(left_out)}


class Job:
    def __init__(self, folder, screen, provider):
        self.folder, self.screen, self.provider, self.script = folder, screen, provider, folder / "result.py"
        self.verified = []
        self.set(f"model = 'openai/coder'\nbase_url = '{provider.url}'")
        self.plan("A gate on each target")

    def set(self, settings):
        (self.folder / "design.toml").write_text(settings)
        self.design = Design.start(self.folder, self.screen.path, "Predict.")

    def plan(self, *novel_parts):
        plan = Plan(
            task=f"Predict the cells in {self.screen.path}.",
            recipe=RECIPE.model_dump(),
            novel_parts=list(novel_parts),
            splits=[split.model_dump() for split in make_splits(self.screen)],
            view_hash=digest(VIEW),
        )
        (self.folder / "plan.json").write_text(plan.model_dump_json())
        (self.folder / "plan.md").write_text(VIEW)

    def run(self, *replies, comments=()):
        replies = iter(replies)
        self.provider.script = lambda _: next(replies)
        return self.again(comments)

    def again(self, comments=()):
        record = scripting.write_script(
            self.design, self.screen, read_plan(self.design), Team(self.design), [*comments]
        )
        assert record == gates.script_record(self.design)
        assert gates.gate(self.design, "script").hash == hashlib.sha256(self.script.read_bytes()).hexdigest()
        return record

    def rule(self, text, *_, trusted):
        self.verified.append(trusted)
        return f"It cannot open {self.screen.path}." if "broken" in text else ""

    @property
    def prompts(self):
        return [seen.prompt for seen in self.provider.seen]


@pytest.fixture(scope="module")
def screen(tmp_path_factory):
    write_screen(path := tmp_path_factory.mktemp("data") / "private.h5ad", cells=1500, genes=60)
    return Screen.open(path)


@pytest.fixture
def real_job(tmp_path, screen, provider, prefect_server):
    from prefect.settings import PREFECT_API_URL, temporary_settings

    with temporary_settings({PREFECT_API_URL: prefect_server}):
        yield Job(tmp_path, screen, provider)


@pytest.fixture
def job(real_job, monkeypatch):
    monkeypatch.setattr(verifier, "verify", real_job.rule)
    return real_job


def test_the_real_verifier_sends_a_script_back(real_job):
    good = f"{START}\n\nGATED = True\n"
    record = real_job.run(reply("# Only a comment."), reply(f"```python\n{good}```", "A gate on each target"))
    assert real_job.script.read_text() == good
    assert (record.author, record.attempts) == ("builtin with openai/coder", 2)
    assert record.left_out == ["A gate on each target"]
    private = real_job.design.cache / "coding"
    events = [json.loads(line) for line in (private / "timeline.jsonl").read_text().splitlines()]
    attempt = ["started", "message", "edit", "usage"]
    assert [event["kind"] for event in events] == [*attempt, "rejected", *attempt, "published"]
    first, second = real_job.prompts
    assert all(text.strip() in first for text in (START, compiler.CONTRACT, VIEW))
    assert events[4]["text"] in second and "# Only a comment." in second
    (report,) = private.glob("*/REPORT.md")
    assert events[4]["text"] in report.read_text() and private.stat().st_mode & 0o77 == 0


def test_five_attempts_in_all_and_nothing_published(job):
    job.provider.script = lambda _: reply("broken")
    for _ in range(2):
        with pytest.raises(CellwrightError, match="5 attempts failed"):
            job.again()
    assert len(job.prompts) == 5 and not job.script.exists() and gates.script_record(job.design) is None
    assert "It cannot open" in job.prompts[1] and "private.h5ad" not in "".join(job.prompts)


def test_a_bad_key_is_not_retried_and_an_outage_costs_no_attempt(job):
    with pytest.raises(InputError, match="refused the key"):
        job.run(Raw(status=401))
    assert len(job.prompts) == 1
    assert job.run(Raw(status=503), reply("new")).attempts == 1


def test_doing_nothing_and_copying_a_key_are_sent_back(job, monkeypatch):
    monkeypatch.setenv("SOME_TOKEN", "not-for-scripts")
    record = job.run(reply(START), reply("key = 'not-for-scripts'"), reply(START, "All of it"))
    assert "is unchanged" in job.prompts[1] and "held a key" in job.prompts[2]
    assert "not-for-scripts" not in job.prompts[2]
    assert (record.author, record.attempts, record.left_out) == ("the recipe", 3, ["A gate on each target"])


def test_a_small_model_leaves_the_recipe_alone_and_says_so(job):
    job.set("")
    record = job.again(["Use dropout"])
    assert (job.script.read_text(), job.verified, record.author) == (START, [True], "the recipe")
    assert record.left_out == ["A gate on each target", "The request: Use dropout"]


def test_a_model_is_asked_only_for_what_the_recipe_lacks(job):
    job.plan()
    assert (job.again().author, job.again().left_out, job.verified, job.prompts) == ("the recipe", [], [True], [])
    (job.folder / "plan.md").write_text(f"{VIEW}Clip the predictions.")
    job.run(reply("clipped"))
    assert "Clip the predictions." in job.prompts[0] and job.verified == [True, False]


def test_a_revision_starts_from_the_published_script_and_a_new_plan_from_the_recipe(job):
    job.run(reply("version = 1"))
    assert job.run(reply("version = 2"), comments=["Use dropout"]).comments == 1
    assert "version = 1" in job.prompts[1] and "Use dropout" in job.prompts[1]
    job.plan("Attention")
    job.run(reply("version = 3"), comments=["Use dropout"])
    assert START.strip() in job.prompts[2] and job.script.read_text() == "version = 3\n"


def test_a_failed_revision_leaves_the_script_to_be_approved(job):
    first = job.run(reply("version = 1"))
    with pytest.raises(CellwrightError, match="No script was published"):
        job.run(*[reply("broken")] * 5, comments=["Do the impossible"])
    gates.answer(job.design, gates.gate(job.design, "script"), "approve")
    assert job.again(["Do the impossible"]) == first


def test_a_persons_edit_is_verified_and_never_overwritten(job):
    job.run(reply("version = 1"))
    job.script.write_bytes(b"broken")
    with pytest.raises(InputError, match="as you have edited it"):
        job.again()
    assert job.script.read_bytes() == b"broken" and gates.gate(job.design, "script") is None
    job.script.write_bytes(edit := b"\xef\xbb\xbfmine = 1\r\n")
    assert (job.again().author, job.again().left_out) == ("a person", [])
    job.plan("Attention")
    record = job.again(["Use dropout"])
    assert ["plan" in record.left_out[0], "Use dropout" in record.left_out[1]] == [True, True]
    (job.folder / "script.json").unlink()
    assert job.again().author == "a person"
    assert job.script.read_bytes() == edit and len(job.prompts) == 1 and not any(job.verified)


def test_an_edit_saved_while_the_agent_works_is_kept(job):
    job.provider.script = lambda _: job.script.write_text("mine = 1") and reply("theirs = 1")
    assert job.again().author == "a person" and job.script.read_text() == "mine = 1"


def test_a_run_killed_between_its_two_files_knows_its_own_script(job):
    first = job.run(reply("version = 1"))
    (job.folder / "script.json").unlink()
    assert job.again() == first and len(job.verified) == 1

import httpx
import pytest
from support.build import small_study
from support.provider import Raw, agreeable, check_schema

from cellwright.agents import coding, lists
from cellwright.agents.models import Request, Unavailable, open_model
from cellwright.agents.team import Team
from cellwright.study.agency import ModelChoice
from cellwright.study.attempts import Repairable
from cellwright.study.errors import CellwrightError, InputError
from cellwright.study.workspace import Study
from cellwright.wsi.vocabulary import Vocabulary

IDEA = lists.as_written(1, "Density of {lymphocytes} {{ 7 * 7 }}")


@pytest.fixture(params=["openai", "anthropic"])
def team(request, tmp_path, provider):
    return Team(Study.open(small_study(tmp_path, top=f'model = "{request.param}/m"\nbase_url = "{provider.url}"')))


def title(team):
    return lists.format_idea(team, IDEA, []).idea_title


def test_a_reply_is_typed_recorded_and_cached(team, provider):
    provider.script = agreeable(None)
    assert title(team) == title(team) == "A title"
    (seen,) = provider.seen
    assert "record keeper" in seen.prompt and IDEA.wording in seen.prompt
    assert [(call.prompt_tokens, call.reply_tokens, call.cached) for call in team.calls] == [
        (11, 7, False),
        (11, 7, True),
    ]
    assert team.calls[0].seconds > 0


def test_the_largest_schema_passes_the_providers_rules(team, provider):
    vocabulary = Vocabulary(classes=[f"c{i}" for i in range(255)], compartments=["a", "b"], features=["area_um2"])
    spec = {"kind": "mixing", "cells": ["c1"], "compartment": "anywhere", "other": ["c2", "c3"], "radius_um": 12.5}
    provider.script = lambda _: {"spec": spec, "python_code": None}
    assert coding.write(team, vocabulary, IDEA, []).name == "mixing_c1_with_c2_c3_12p5um"


@pytest.mark.parametrize("anthropic", [True, False])
def test_the_loopback_provider_does_refuse_a_loose_schema(anthropic):
    with pytest.raises(AssertionError, match="additionalProperties"):
        check_schema({"type": "object", "properties": {}}, anthropic=anthropic)


@pytest.mark.parametrize(
    ("reply", "error", "message"),
    [
        (Raw('{"idea_title": "A', cut_off=True), Repairable, "cut off at its length limit of 16000 tokens"),
        (Raw(""), Repairable, "empty"),
        (Raw("Gladly!"), Repairable, "does not fit its schema"),
        (Raw("Rate limit reached", status=429), Unavailable, "HTTP 429"),
        (Raw("maximum context length exceeded", status=500), Unavailable, "HTTP 500"),
        (Raw("No such model", status=404), CellwrightError, "No such model"),
    ],
)
def test_each_failure_is_one_request_and_is_not_cached(team, provider, reply, error, message):
    provider.script = lambda _: reply
    with pytest.raises(error, match=message):
        title(team)
    assert len(provider.seen) == 1 and not (team.study.cache / "replies").exists()


@pytest.mark.parametrize(
    "text", ['<think>{"x": 1}</think> {"idea_title": "T"}', 'Here:\n```json\n{"idea_title": "T"}\n```']
)
def test_a_reply_after_thinking_or_in_fences_is_read(team, provider, text):
    provider.script = lambda _: Raw(text)
    assert title(team) == "T"


def test_a_providers_key_goes_to_no_other_address(team, provider, monkeypatch):
    provider.script = agreeable(None)
    monkeypatch.setenv("OPENAI_API_KEY", "secret")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "secret")
    title(team)
    assert "secret" not in str(provider.seen[0].headers)


def test_a_refused_key_is_not_quoted(team, provider, monkeypatch):
    provider.script, provider.key = agreeable(None), "right"
    monkeypatch.setenv("CELLWRIGHT_API_KEY", "mistaken")
    with pytest.raises(InputError, match="Set CELLWRIGHT_API_KEY") as error:
        title(team)
    assert "mistaken" not in str(error.value)
    monkeypatch.setenv("CELLWRIGHT_API_KEY", "right")
    assert title(team) == "A title"


def test_openai_itself_gets_its_key_and_its_own_name_for_the_limit(monkeypatch):
    with pytest.raises(InputError, match="Set OPENAI_API_KEY"):
        open_model(ModelChoice(model="openai/m"), 1)
    monkeypatch.setenv("OPENAI_API_KEY", "k")
    model = open_model(ModelChoice(model="openai/m"), 1)
    _, body = model.body(Request([], {}, 0, False, 5))
    assert httpx.URL(model.address).host == "api.openai.com" and model.headers() == {"authorization": "Bearer k"}
    assert body["max_completion_tokens"] == 5 and not body.keys() & {"max_tokens", "temperature"}


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({"model": "gpt"}, "provider/name"),
        ({"base_url": "http://localhost:1"}, "model is a local one"),
        ({"model": "openai/m", "base_url": "localhost:8000"}, "must look like"),
    ],
)
def test_a_mistaken_choice_of_model_is_named(choice, message):
    with pytest.raises(InputError, match=message):
        open_model(ModelChoice(**choice), 1)

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from cellwright.agents.models import Request, open_model
from cellwright.study.agency import ModelChoice

pytestmark = pytest.mark.real_model

SCHEMA = {
    "type": "object",
    "properties": {
        "colour": {"enum": ["red", "green", "blue"]},
        "word": {"type": "string", "pattern": "^[a-z]{3,12}$"},
    },
    "required": ["colour", "word"],
    "additionalProperties": False,
}


@pytest.fixture(scope="module")
def model():
    """In float32, where packing changes no digit that matters."""
    model = open_model(ModelChoice(model="local/HuggingFaceTB/SmolLM2-135M-Instruct"), 1)
    model.complete(request("snow"))
    model._decoder.model.float()
    return model


def request(thing, most_tokens=50, seed=0):
    return Request(
        [{"role": "user", "content": f"Give the colour of {thing}, and a word."}], SCHEMA, seed, True, most_tokens
    )


def test_packed_requests_get_the_replies_that_they_would_get_alone(model):
    requests = [
        request(thing, seed=seed) for seed, thing in enumerate(["grass", "the deep sea at night", "blood", "grass"])
    ]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(model.complete, requests))
    assert together == [model.complete(each) for each in requests]
    assert len({reply.text for reply in together}) > 1
    assert all(json.loads(reply.text).keys() == {"colour", "word"} and not reply.cut_off for reply in together)


def test_a_reply_at_its_length_limit_is_marked(model):
    assert model.complete(request("grass", most_tokens=6)).cut_off

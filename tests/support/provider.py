"""A model provider on loopback, which refuses what OpenAI's and Anthropic's documents say that they refuse."""

import json
import re
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jsonschema

OPENAI_REFUSES = {"allOf", "oneOf", "not", "if", "then", "else", "dependentRequired", "dependentSchemas", "default"}
ANTHROPIC_REFUSES = {"oneOf", "not", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
ANTHROPIC_REFUSES |= {"minLength", "maxLength", "maxItems"}


@dataclass
class Raw:
    """A reply that the schema did not shape."""

    text: str = ""
    cut_off: bool = False
    status: int = 200


@dataclass
class Seen:
    path: str
    headers: dict
    body: dict
    schema: dict

    @property
    def prompt(self):
        return "\n".join([self.body.get("system", ""), *(message["content"] for message in self.body["messages"])])

    @property
    def asks_for(self):
        return next(iter(self.schema["properties"]))


def parts(schema, depth=1):
    yield schema, depth
    for key in ("properties", "$defs"):
        for part in schema.get(key, {}).values():
            yield from parts(part, depth + 1)
    for part in [*schema.get("anyOf", ()), *([schema["items"]] if "items" in schema else [])]:
        yield from parts(part, depth)


def check_schema(schema, *, anthropic):
    jsonschema.Draft202012Validator.check_schema(schema)
    assert schema.get("type") == "object" and "anyOf" not in schema, "the root must be an object"
    every = list(parts(schema))
    for part, depth in every:
        assert not part.keys() & (ANTHROPIC_REFUSES if anthropic else OPENAI_REFUSES), f"unsupported keyword in {part}"
        assert part.keys() & {"type", "anyOf", "$ref"}, f"no type in {part}"
        assert "$ref" not in part or len(part) == 1, "$ref cannot have other keywords"
        assert "anyOf" not in part or not part.keys() & {"type", "properties"}, "anyOf must stand alone"
        assert part.get("minItems", 0) <= 1 or not anthropic, "minItems must be 0 or 1"
        assert depth <= 10, "too deep"
        if part.get("type") == "object":
            assert part.get("additionalProperties") is False, "additionalProperties must be false"
            assert anthropic or set(part["required"]) == set(part["properties"]), "every field must be required"
    assert sum(len(part.get("enum", ())) for part, _ in every) <= 1000, "too many enum values"


class Provider(ThreadingHTTPServer):
    """`script` is given each request and returns the reply: a dict, which must fit the schema, or `Raw`."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.seen = []
        self.script = None
        self.key = None
        threading.Thread(target=self.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, status, body):
        content = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("content-length", str(len(content)))
        self.send_header("retry-after", "0")
        self.end_headers()
        self.wfile.write(content)

    def refuses_key(self):
        given = self.headers.get("x-api-key") or self.headers.get("authorization", "").removeprefix("Bearer ")
        if refused := self.server.key and given != self.server.key:
            self.answer(401, {"error": {"message": f"Incorrect API key provided: {given}"}})
        return refused

    def do_GET(self):
        if not self.refuses_key():
            self.answer(200, {"data": []})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.refuses_key():
            return None
        anthropic = self.path == "/v1/messages"
        try:
            schema = self.anthropic_schema(body) if anthropic else self.openai_schema(body)
            check_schema(schema, anthropic=anthropic)
            assert all(message.keys() == {"role", "content"} for message in body["messages"])
        except (AssertionError, KeyError) as error:
            return self.answer(400, {"error": {"message": f"Invalid request: {error!r}"}})
        seen = Seen(self.path, dict(self.headers), body, schema)
        self.server.seen.append(seen)
        reply = self.server.script(seen)
        if not isinstance(reply, Raw):
            jsonschema.validate(reply, schema)
            reply = Raw(json.dumps(reply))
        if reply.status != 200:
            return self.answer(reply.status, {"error": {"message": reply.text}})
        if anthropic:
            content = [{"type": "thinking", "thinking": "…"}, {"type": "text", "text": reply.text}]
            stop, usage = "max_tokens" if reply.cut_off else "end_turn", {"input_tokens": 11, "output_tokens": 7}
            return self.answer(200, {"content": content, "stop_reason": stop, "usage": usage})
        choice = {"message": {"content": reply.text}, "finish_reason": "length" if reply.cut_off else "stop"}
        return self.answer(200, {"choices": [choice], "usage": {"prompt_tokens": 11, "completion_tokens": 7}})

    def anthropic_schema(self, body):
        assert self.headers["anthropic-version"] and body["max_tokens"] > 0
        assert all(message["role"] in ("user", "assistant") for message in body["messages"])
        assert body["output_config"]["format"]["type"] == "json_schema"
        return body["output_config"]["format"]["schema"]

    def openai_schema(self, body):
        assert self.path == "/v1/chat/completions" and body["response_format"]["type"] == "json_schema"
        wrapper = body["response_format"]["json_schema"]
        assert wrapper["strict"] is True and wrapper["name"].isidentifier()
        return wrapper["schema"]


def agreeable(code):
    """A script for a model that passes every idea on, and whose coder is `code`."""
    replies = {
        "idea_title": {"idea_title": "A title"},
        "rejection_reason": {"rejection_reason": "", "rejection": "no", "classes": ["Lymphocyte"]},
        "decision_refinement": {
            "decision_refinement": "feasible",
            "decision_refinement_clarification": "",
            "implementation_steps": ["Count."],
        },
        "cause": {"cause": "The class is misspelt.", "remedy": "Spell it as the data do."},
    }

    def script(seen):
        if seen.asks_for == "similarity_scores":
            return {"similarity_scores": [2] * int(re.search(r"each of the (\d+) earlier", seen.prompt)[1])}
        if seen.asks_for == "verdicts":
            names = re.search(r"Its parameters are: (.*?)\. For", seen.prompt)[1].split(", ")
            return {"verdicts": [{"parameter": name, "reason": "Sound.", "verdict": "verified"} for name in names]}
        return replies.get(seen.asks_for) or code(seen)

    return script


def proposals(titles):
    same = {"biological_hypothesis": "<b>Immunity</b>", "parameter_type": "count", "cancer_type": "any"}
    same |= {"estimated_complexity": 2, "analysis_principle": "direct"}
    return {"ideas": [{"idea_title": t, "analytical_methodological_implementation": f"[{t}]", **same} for t in titles]}

"""A model on loopback that calls a coding agent's tools, through OpenAI's responses or chat completions."""

import json

from .provider import Handler, Provider


class AgentModel(Provider):
    """`steps` are its turns: a tool's name and arguments, a last message, or the status of an HTTP error."""

    def __init__(self):
        super().__init__()
        self.RequestHandlerClass = AgentHandler
        self.steps = []


class AgentHandler(Handler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.seen.append(body)
        if self.refuses_key():
            return
        step = self.server.steps.pop(0) if self.server.steps else "Done."
        if isinstance(step, int):
            self.answer(step, {"error": {"message": "Not now."}})
        elif self.path == "/v1/responses":
            self.stream(step, f"call_{len(self.server.seen)}")
        else:
            self.chat(step, f"call_{len(self.server.seen)}")

    def stream(self, step, call):
        if isinstance(step, str):
            item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": step}]}
        else:
            item = {"type": "function_call", "call_id": call, "name": step[0], "arguments": json.dumps(step[1])}
        usage = {"input_tokens": 11, "output_tokens": 7, "total_tokens": 18}
        events = [
            {"type": "response.created", "response": {"id": call}},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": call, "usage": usage}},
        ]
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        self.wfile.write("".join(f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in events).encode())

    def chat(self, step, call):
        message = {"role": "assistant", "content": step}
        if not isinstance(step, str):
            function = {"name": step[0], "arguments": json.dumps(step[1])}
            message |= {"content": None, "tool_calls": [{"id": call, "type": "function", "function": function}]}
        choice = {"index": 0, "message": message, "finish_reason": "stop" if isinstance(step, str) else "tool_calls"}
        usage = {"prompt_tokens": 11, "completion_tokens": 7, "total_tokens": 18}
        self.answer(200, {"id": call, "object": "chat.completion", "model": "m", "choices": [choice], "usage": usage})

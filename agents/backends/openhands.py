"""The OpenHands CLI, without its interface."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .outside import Launch, Outside
from .relay import Relay
from .timeline import Kind

ARGUMENTS = ["--headless", "--json", "--override-with-envs", "--file"]
QUIET = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "OPENHANDS_SUPPRESS_BANNER": "1", "COLUMNS": "200"}


class OpenHands(Outside):
    name = "openhands"
    installer = "uv tool install openhands --python 3.12"
    providers = ("openai", "anthropic", "ollama")
    devices = ("/dev/ptmx", "/dev/pts")  # it does not start without a terminal of its own

    def launch(self, relay: Relay, home: Path, task: Path) -> Launch:
        # tmux needs a Unix socket, which the confinement denies. Where tmux fails, OpenHands uses a plain shell.
        (home / "tmux").symlink_to("/bin/false")
        protocol, path = ("anthropic", "") if self.provider == "anthropic" else ("openai", "/v1")
        model = {"LLM_MODEL": f"{protocol}/{self.model.name}", "LLM_BASE_URL": relay.url + path}
        return Launch([*ARGUMENTS, str(task)], {**QUIET, **model, "LLM_API_KEY": relay.key})

    def events(self, event: dict[str, Any]) -> Iterator[tuple[Kind, str]]:
        match event:
            case {"kind": "MessageEvent", "source": "agent", "llm_message": {"content": content}}:
                yield "message", _text(content)
            case {"kind": "ActionEvent", "action": action}:
                yield "reasoning", event.get("reasoning_content") or _text(event["thought"])
                match action:
                    case {"kind": "TerminalAction", "command": command}:
                        yield "command", command
                    case {"kind": "FinishAction", "message": message}:
                        yield "message", message
            case {"kind": "ObservationEvent", "observation": observation}:
                match observation:
                    case {"is_error": True, "content": content}:
                        yield "error", _text(content)
                    case {"kind": "TerminalObservation", "content": content}:
                        yield "output", _text(content)
                    case {"kind": "FileEditorObservation", "command": command, "path": path} if command != "view":
                        yield "edit", Path(path).name
            case {"kind": "AgentErrorEvent", "error": message} | {"kind": "ConversationErrorEvent", "detail": message}:
                yield "error", message
            case {"kind": kind} if kind != "MessageEvent":
                yield "other", json.dumps(event)


def _text(content: list[dict[str, str]]) -> str:
    return "\n".join(part.get("text", "") for part in content)

"""OpenAI's Codex CLI."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .outside import Launch, Outside
from .relay import Relay
from .timeline import Kind

# Codex's own sandbox cannot start inside ours, and would let it read every file.
ARGUMENTS = ["exec", "--json", "--ephemeral", "--ignore-rules", "--skip-git-repo-check", "--sandbox=danger-full-access"]
SETTINGS = """
model = {model}
model_provider = "relay"
approval_policy = "never"
web_search = "disabled"
allow_login_shell = false
check_for_update_on_startup = false
project_root_markers = []
analytics.enabled = false
feedback.enabled = false
otel = {{ exporter = "none", trace_exporter = "none", metrics_exporter = "none" }}

[features]
apps = false
plugins = false
remote_plugin = false
daemon_auto_start = false
daemon_updates = false
shell_snapshot = false
unbounded_connection_retries = false

[model_providers.relay]
name = "Cellwright"
base_url = "{url}/v1"
env_key = "CODEX_API_KEY"
wire_api = "responses"
request_max_retries = 2
stream_max_retries = 0
"""


class Codex(Outside):
    name = "codex"
    installer = "npm install --global @openai/codex"
    providers = ("openai", "ollama")

    def launch(self, relay: Relay, home: Path, task: Path) -> Launch:
        (own := home / ".codex").mkdir()
        settings = SETTINGS.format(model=json.dumps(self.model.name), url=relay.url)
        (own / "config.toml").write_text(settings, encoding="utf-8")
        return Launch([*ARGUMENTS, "-"], {"CODEX_HOME": str(own), "CODEX_API_KEY": relay.key})

    def events(self, event: dict[str, Any]) -> Iterator[tuple[Kind, str]]:
        match event["type"], event.get("item"):
            case "error", _:
                yield "error", event["message"]
            case "turn.failed", _:
                yield "error", event["error"]["message"]
            case "item.completed", {"type": "agent_message", "text": text}:
                yield "message", text
            case "item.completed", {"type": "reasoning", "text": text}:
                yield "reasoning", text
            case "item.started", {"type": "command_execution", "command": command}:
                yield "command", command
            case "item.completed", {"type": "command_execution", "aggregated_output": output}:
                yield "output", output
            case "item.completed", {"type": "file_change", "changes": changes, "status": "completed"}:
                yield "edit", ", ".join(Path(change["path"]).name for change in changes)
            case "item.completed", {"type": "error", "message": message}:
                yield "error", message
            case "item.completed", item:
                yield "other", json.dumps(item)

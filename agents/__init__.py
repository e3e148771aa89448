"""CrewAI roles and crews, their prompts, and the models behind them."""

from ..study import telemetry

telemetry.switch_off()

"""Prefect tasks: one for each stage."""

import os

from ..study import telemetry

telemetry.switch_off()
os.environ.setdefault("PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS", "120")  # 20 is too few on a busy machine
os.environ.setdefault("PREFECT_LOGGING_EXTRA_LOGGERS", "cellwright")
os.environ.setdefault("PREFECT_LOGGING_TO_API_WHEN_MISSING_FLOW", "ignore")

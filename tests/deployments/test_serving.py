"""`cellwright serve`, driven as people drive it: from the UI in Chromium, from a shell, and by a schedule."""

import os
import shutil
import signal
import subprocess
from functools import partial

import httpx
import pytest
from playwright.sync_api import sync_playwright
from support.build import results, slide_files, small_study
from support.panel import scripted
from support.processes import alive, free_port, started, until
from support.provider import agreeable

from cellwright.perturb.simulate import write_screen
from cellwright.study import gates
from cellwright.study.design import Design

FORM_MILLISECONDS = 2000  # the UI takes in what is typed only after a pause
SPEC = {"spec": {"kind": "fraction", "cells": ["Lymphocyte"], "other": []}, "python_code": None}


def test_the_three_ways_in(tmp_path, provider, scheduler, box):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    panel, ideas = scripted(), agreeable(lambda _: SPEC)
    provider.script = lambda seen: (panel if "Predict pairs" in seen.prompt else ideas)(seen)
    study = slide_files(small_study(tmp_path / "colon", 'schedule = "* * * * *"'))
    arriving = (study / "slides" / "CASE023.csv").rename(tmp_path / "CASE023.csv")
    write_screen(tmp_path / "screen.h5ad", "genetic", cells=1500, genes=60)
    site = f"http://127.0.0.1:{(port := free_port())}"
    env = os.environ | {
        "PREFECT_HOME": str(tmp_path / "prefect"),
        "CELLWRIGHT_MODEL": "openai/m",
        "CELLWRIGHT_BASE_URL": provider.url,
    }

    def runs(name, state):
        found = httpx.post(f"{site}/api/flow_runs/filter", json={"flows": {"name": {"any_": [name]}}}).json()
        assert name == "reprocess" or not [
            run["state"]["message"] for run in found if run["state_type"] in ("FAILED", "CRASHED")
        ]
        return [run for run in found if run["state_name"] == state]

    def suspended_at(gate):
        return [run for run in runs("design", "Suspended") if gate in run["state"]["state_details"]["pause_key"]]

    with (
        started(["cellwright", "serve", study, "--port", port], env=env, stdout=subprocess.PIPE, text=True) as serving,
        sync_playwright() as playwright,
    ):
        assert site in serving.stdout.readline()
        assert (
            "access-control-allow-origin"
            not in httpx.get(f"{site}/api/health", headers={"origin": "https://page.example"}).headers
        )
        command = [
            "prefect",
            "deployment",
            "run",
            "try-ideas/cellwright",
            "-p",
            f"study={study}",
            "-p",
            "ideas=Fraction of lymphocytes",
            "--watch",
        ]
        with started(command, env=env | {"PREFECT_API_URL": f"{site}/api"}) as shell:
            page = playwright.chromium.launch(executable_path=chromium).new_page()
            page.route(lambda url: not url.startswith(site), lambda route: route.abort())
            page.set_default_timeout(120_000)
            deployment = httpx.get(f"{site}/api/deployments/name/design/cellwright").json()["id"]
            page.goto(f"{site}/v2/deployments/deployment/{deployment}/run")
            form = {"data": tmp_path / "screen.h5ad", "task": "Predict pairs.", "out": tmp_path / "model"}
            for name, value in form.items():
                page.get_by_role("textbox", name=name, exact=True).fill(str(value))
                page.wait_for_timeout(FORM_MILLISECONDS / 3)
            page.wait_for_timeout(FORM_MILLISECONDS)
            with page.expect_response("**/create_flow_run"):
                page.get_by_role("button", name="Submit").click()
            assert shell.wait(300) == 0
        assert len(results(study, "patients")) == 23
        imported = {path: path.stat().st_mtime_ns for path in study.glob(".cellwright/[iv]*/*")}
        arriving.rename(study / "slides" / arriving.name)

        for gate in ("plan", "script"):
            (waiting,) = until(partial(suspended_at, gate), pause=1)
            page.goto(f"{site}/v2/runs/flow-run/{waiting['id']}")
            page.get_by_role("button", name="Open menu").click()
            page.get_by_role("menuitem", name="Resume").click()
            page.get_by_role("button", name="Select Decision").click()
            page.get_by_role("option", name="approve").click()
            page.wait_for_timeout(FORM_MILLISECONDS)
            with page.expect_response("**/resume"):
                page.get_by_role("button", name="Resume").click()
        until(lambda: runs("design", "Completed"), pause=1)
        assert gates.approved_script(Design.open(tmp_path / "model"))
        assert {"plan-model", "script-model", "findings-colon"} <= {
            each["key"] for each in httpx.post(f"{site}/api/artifacts/filter").json()
        }

        until(lambda: "CASE023" in results(study, "patients").index and runs("reprocess", "Completed"), pause=1)
        now = {path: path.stat().st_mtime_ns for path in study.glob(".cellwright/[iv]*/*.[jm]s*")}
        assert imported.items() <= now.items() and len(now) == len(imported) + 2  # one import and one slide's values
        family = serving.children(recursive=True)
        serving.send_signal(signal.SIGINT)
        assert serving.wait(120) in (0, 130)
        until(lambda: not any(map(alive, family)), 60)

"""Summaries in a real MLflow server, read back through its own API."""

import json
import math
import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from dataclasses import fields
from pathlib import Path

import pytest
import requests

import acts_analysis
from acts_ray.results.folder import RunFolder
from acts_ray.results.status import read_status
from acts_ray.runs import tracking
from acts_ray.runs.plan import make_plan
from acts_ray.runs.run import run_plan
from acts_ray.runs.tracking_summary import key_part, summarize_run
from acts_ray.support.errors import InputError
from clusters.nodes import free_port, until
from running import SIM

PYTHON = Path(sys.prefix).with_name(".venv-mlflow") / "bin/python"
SWEEP = {
    "models": [
        {"id": "sim", "name": name, "options": {"think_length": length, "accuracy": 0.9, "n_c": 4}}
        for name, length in (("early", 10), ("late", 20))
    ],
    "tasks": {"name": "modarith", "depth": 2, "modulus": 7, "limit": 40},
    "prompts": {"demos": [1, 2, 4, 8, 16]},
    "methods": "baseline",
    "seeds": 1,
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    if not PYTHON.exists():
        pytest.skip("needs MLflow's server: `make setup-mlflow`")
    folder, url = tmp_path_factory.mktemp("mlflow"), f"http://127.0.0.1:{(port := free_port())}"
    command = [
        PYTHON,
        "-m",
        "mlflow",
        "server",
        "--backend-store-uri=sqlite:///runs.db",
        f"--port={port}",
        "--workers=1",
    ]
    quiet = os.environ | {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(command, cwd=folder, env=quiet, stdout=log, stderr=log, start_new_session=True)

    def is_up():
        assert process.poll() is None, (folder / "log").read_text()[-2000:]
        with suppress(requests.ConnectionError):
            return requests.get(f"{url}/health").ok

    try:
        until(is_up, "MLflow")
        yield url
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.fixture
def job(request, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return SIM | {"mlflow": {"experiment": request.node.name}}


def finished(job, out):
    """The arguments of `log_run`. The run itself logs nothing, so that each test says when that happens."""
    folder = RunFolder(out)
    status = run_plan(make_plan(job | {"mlflow": None}), folder, report=False, local=True)
    return make_plan(job), folder, status


def logged(server, job):
    """The experiment's runs, from the earliest."""
    api = f"{server}/api/2.0/mlflow"
    found = requests.get(f"{api}/experiments/get-by-name", {"experiment_name": job["mlflow"]["experiment"]}).json()
    query = {"experiment_ids": [found["experiment"]["experiment_id"]], "order_by": ["start_time"]}
    return [
        run["info"]
        | {
            kind: {each["key"]: each["value"] for each in run["data"].get(kind, [])}
            for kind in ("metrics", "tags", "params")
        }
        for run in requests.post(f"{api}/runs/search", json=query).json()["runs"]
    ]


def test_a_sweep_arrives_with_its_counts_accuracies_and_n_c(server, job, tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server.replace("//", "//me:hunter2@"))
    plan, folder = make_plan(job | SWEEP), RunFolder(tmp_path / "run")
    status = run_plan(plan, folder, report=False, local=True)
    whole, *models = logged(server, job)
    assert (whole["run_name"], whole["status"]) == ("job run (simulated)", "FINISHED")
    assert (whole["tags"]["acts.location"], whole["tags"]["acts.models"]) == (str(folder), "early, late")
    counts = {field.name: getattr(status, field.name) for field in fields(status) if field.type is int}
    assert counts.items() <= whole["metrics"].items() and counts["samples_done"] == 400
    summary, thresholds = acts_analysis.summarize(folder.path), acts_analysis.curves.thresholds(folder.path)
    for model, run in zip(plan.models, models, strict=True):
        assert (run["run_name"], run["params"]["identity"]) == (f"{model.name} (simulated)", model.identity)
        assert (run["tags"]["mlflow.parentRunId"], run["tags"]["acts.simulated"]) == (whole["run_id"], "true")
        (curve,) = thresholds.filter(model=model.name).to_dicts()
        prefix = f"{key_part(curve['task'])}/{key_part(curve['label'])}"
        assert run["tags"][f"acts.label.{key_part(curve['label'])}"] == curve["label"]
        assert run["metrics"][f"{prefix}/n_c"] == pytest.approx(curve["n_c"])
        for row in summary.filter(model=model.name).to_dicts():
            for name in "accuracy", "ci_low", "ci_high", "mean_tokens":
                assert run["metrics"][f"{prefix}/demos_{row['demos']}/{name}"] == pytest.approx(row[name])
    said = capfd.readouterr()
    assert f"logged to MLflow: {server}/#/experiments/" in said.err
    stored = b"".join(file.read_bytes() for file in folder.path.rglob("*") if file.is_file()).decode(errors="replace")
    assert "hunter2" not in said.out + said.err + stored + json.dumps([whole, models])


def test_a_run_that_goes_on_updates_its_entries_and_a_copy_gets_its_own(server, job, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server)
    labels = ["a=1", "a 1", "A=1", "../思考", "x" * 300, "x" * 301, "gone"]
    methods = [{"name": "n_spike", "n": n, "label": label} for n, label in enumerate(labels, 1)]
    leaving = {"id": "sim", "name": "leaving", "options": {"think_length": 5}}
    plan, folder, _ = finished(job | {"methods": methods, "models": [*job["models"], leaving]}, tmp_path / "run")
    manifest = json.loads((folder.path / "manifest.json").read_text())
    (folder.path / "manifest.json").write_text(json.dumps(manifest | {"samples_planned": 1000}))
    tracking.log_run(plan, folder, read_status(folder.path))
    before = logged(server, job)
    assert {(run["status"], run["tags"]["acts.complete"]) for run in before} == {("KILLED", "false")}
    assert before[1]["run_name"] == "sim (simulated, incomplete)"
    assert sum(key.endswith("/accuracy") for key in before[1]["metrics"]) == len(labels)

    plan, folder, status = finished(job | {"methods": methods[:-1], "seeds": 3}, tmp_path / "run")
    tracking.log_run(plan, folder, status)
    whole, model, left = after = logged(server, job)
    assert [run["run_id"] for run in after] == [run["run_id"] for run in before]
    assert (whole["status"], whole["metrics"]["samples_done"], model["run_name"]) == (
        "FINISHED",
        108,
        "sim (simulated)",
    )
    assert (model["tags"]["acts.current"], left["tags"]["acts.current"]) == ("true", "false")
    unknown = {key for key, value in model["metrics"].items() if math.isnan(float(value))}
    assert unknown and unknown == {key for key in model["metrics"] if "/gone" in key}

    tracking.log_run(plan, RunFolder(shutil.copytree(folder.path, tmp_path / "copy")), status)
    assert len(logged(server, job)) == 5


def test_a_run_with_no_verdict_has_no_accuracy(job, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("broken_for_tracking.py").write_text("async def fails(think):\n    raise ValueError('no')\n")
    summary = summarize_run(*finished(job | {"methods": "broken_for_tracking:fails"}, "run"), key="key")
    assert (summary["state"], summary["metrics"]["samples_failed"]) == ("FAILED", 12)
    assert summary["models"][0]["metrics"] == {}


@pytest.mark.parametrize("is_listening", [False, True], ids=["refuses", "never answers"])
def test_a_server_that_is_down_costs_one_warning(job, tmp_path, monkeypatch, capfd, is_listening):
    job["mlflow"]["timeout"] = 4 if is_listening else 120
    plan, folder, status = finished(job, tmp_path / "run")
    before = {file: file.read_bytes() for file in folder.path.rglob("*") if file.is_file()}
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if is_listening:
            port.listen()
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:hunter2@127.0.0.1:{port.getsockname()[1]}")
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        capfd.readouterr()
        tracking.check(plan)
        tracking.log_run(plan, folder, status)
    (warning,) = capfd.readouterr().err.splitlines()
    assert warning.startswith("warning: not logged to MLflow") and "hunter2" not in warning
    assert ("`mlflow.timeout`" if is_listening else "127.0.0.1") in warning
    assert {file: file.read_bytes() for file in before} == before


def test_the_client_has_mlflows_telemetry_off_whatever_the_environment_says(job, tmp_path, monkeypatch, capfd):
    arguments, run = finished(job, tmp_path / "run"), subprocess.run
    # MLflow's own answer, less its guess that it is under test.
    code = "from mlflow.telemetry import utils; utils._IS_IN_CI_ENV_OR_TESTING = False; "
    code += "print(f'off={utils.is_telemetry_disabled()}')"
    monkeypatch.setattr(subprocess, "run", lambda _, **options: run([sys.executable, "-c", code], **options))
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "false")
    tracking.log_run(*arguments)
    assert "off=True" in capfd.readouterr().err


@pytest.mark.parametrize(
    ("uri", "cause"),
    [
        ("", "set MLFLOW_TRACKING_URI"),
        ("localhost:5000", "should be like"),
        ("https://host.invalid?token=hunter2", "should be like"),
        ("https://me:hunter2/x@host.invalid", "should be like"),
    ],
)
def test_a_job_with_no_server_to_log_to_is_refused(job, tmp_path, monkeypatch, uri, cause):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    tracking.check(make_plan(SIM))
    with pytest.raises(InputError, match=f"mlflow: .*{cause}") as caught:
        run_plan(make_plan(job), RunFolder(tmp_path / "run"), report=False, local=True)
    assert "hunter2" not in str(caught.value)
    assert not (tmp_path / "run").exists()


def test_a_job_is_refused_without_the_extra(job, monkeypatch):
    monkeypatch.setitem(sys.modules, "mlflow", None)
    with pytest.raises(InputError, match=r"its \[mlflow\] extra"):
        tracking.check(make_plan(job))

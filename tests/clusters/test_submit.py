"""Getting a job onto a cluster: from a checkout, and from a wheel."""

import json
import re
import shutil
import sys
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hatchling.builders.wheel import WheelBuilder

from acts_analysis import load_samples
from acts_analysis.io.locations import locate
from acts_ray.job import package
from acts_ray.job.source import parse_overrides
from acts_ray.runs.plan import make_plan
from clusters.faults import ACTS
from clusters.nodes import free_port, until
from manual import readme_command, save_files
from running import SIM, acts, job_file

ROOT = Path(__file__).parents[2]
METHOD = """
import acts_ray, acts_analysis
from helpers.limits import MOST

async def mine(think):
    for package in (acts_ray, acts_analysis):
        assert "working_dir_files" in package.__file__, package.__file__
    assert MOST == 3
    await think.until()
    return await think.answer()
"""


@pytest.fixture
def project(tmp_path):
    """A job with data above it, beside it, at an absolute path and in a data folder, and with code of its own."""
    files = {
        "sweeps/own.py": METHOD,
        "sweeps/helpers/limits.py": "MOST = 3",
        "sweeps/.gitignore": "*.csv",
        "sweeps/private.txt": "not for the cluster",
        "my data/it's $HOME.csv": "question,answer\nOne?,1\nTwo?,2\n",
        "elsewhere/far.csv": "question,answer\nFar?,3\n",
        "benchmarks/gsm8k/test.jsonl": json.dumps({"question": "Half of 8?", "answer": "#### 4"}),
        "benchmarks/math500/test.jsonl": "not used",
    }
    for name, text in files.items():
        (path := tmp_path / "project" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    near = {"name": "near", "path": "../my data/it's $HOME.csv", "grader": "number"}
    far = {"name": "far", "path": str(tmp_path / "project/elsewhere/far.csv"), "grader": "number"}
    job_file(tmp_path / "project/sweeps", tasks=[near, far, "gsm8k"], methods=["baseline", "own:mine"], seeds=1)
    return tmp_path / "project"


def test_a_checkout_is_submitted_as_the_readme_says(cluster, s3):
    (line,) = (line for line in (ROOT / "README.md").read_text().splitlines() if line.startswith("ray job submit"))
    line = line.replace("http://127.0.0.1:8265", cluster.url).replace("s3://my-bucket/first", s3)
    line += " --set models=sim --limit 2 --no-report"
    code, log = cluster.run("sh", "-c", line, cwd=ROOT)
    assert code == 0, log
    assert load_samples(s3)["correct"].count() == 2 * 5  # instances, and configurations


@pytest.mark.slow
def test_the_readmes_job_is_gated_every_night(cluster, s3, tmp_path):
    save_files("README.md", tmp_path)
    ours = {"http://127.0.0.1:8265": cluster.url, "s3://my-bucket/nights": s3}
    submit, history = ([ours.get(word, word) for word in readme_command(name)] for name in ("submit", "history"))
    stand_ins = ["--set", "models=sim", "--set", "tasks=modarith", "--limit", "2", "--no-report"]
    code, log = cluster.run(*ACTS, *submit, *stand_ins, cwd=tmp_path)
    assert code == 0, log
    assert "passed" in acts(*history).out


def test_a_wheel_submits_the_jobs_files_and_code_and_nothing_else(cluster, s3, project, tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    arguments = ["sweeps/job.yaml", "--data-dir", "benchmarks", "--set", "budget={think: 50, answer: 40}"]
    code, log = cluster.run(
        *(*ACTS, "submit", *arguments, "--address", cluster.url, "--out", s3, "--no-wait", "--no-report"),
        cwd=project,
        environment={"PYTHONPATH": str(tmp_path / "site"), "RAY_ADDRESS": f"http://127.0.0.1:{free_port()}"},
    )
    assert code == 0, log
    shutil.rmtree(project)
    until(cluster.running_jobs, "the job to start")
    until(lambda: not cluster.running_jobs(), "the job to end")
    rows = load_samples(s3)
    assert (len(rows), rows["error"].drop_nulls().to_list(), set(rows["think_budget"])) == (8, [], {50})


def test_a_packed_job_is_the_same_job(project, tmp_path, monkeypatch):
    job, into, changes = str(project / "sweeps/job.yaml"), tmp_path / "packed", {"methods": "baseline"}
    here = make_plan(job, data_dir=project / "benchmarks", overrides=changes)
    file, *sets, data = package.pack_job(job, into, data_dir=project / "benchmarks", overrides=changes)
    shutil.rmtree(project)
    monkeypatch.chdir(into)
    overrides = parse_overrides([each.removeprefix("--set=") for each in sets])
    there = make_plan(file, data_dir=data.removeprefix("--data-dir="), overrides=overrides)
    assert [(g.id, g.dataset.hashes) for g in there.groups] == [(g.id, g.dataset.hashes) for g in here.groups]
    packed = {path.name for path in into.rglob("*") if path.is_file()}
    assert packed == {"job.yaml", "it's $HOME.csv", "far.csv", "test.jsonl"}


def test_a_run_that_would_vanish_is_refused_on_the_cluster(cluster, tmp_path):
    job_file(tmp_path)
    submit = ["ray", "job", "submit", "--address", cluster.url, "--working-dir", tmp_path]
    code, log = cluster.run(*submit, "--", sys.executable, "-m", "acts_ray", "run", "job.yaml")
    assert (code, "which Ray deletes when the job ends" in log) == (1, True), log


def test_a_night_is_named_in_the_dashboard_and_its_verdict_comes_back(cluster, s3, tmp_path):
    job = job_file(tmp_path, name="my nights (1)")
    files = ["--junit", tmp_path / "ci.xml", "--markdown", f"{s3}/ci.md"]
    command = [*ACTS, "submit", job, "--address", cluster.url, "--out", s3, "--nightly", "--no-report", *files]
    code, log = cluster.run(*command)
    assert (code, re.search("verdict-[0-9a-f]+:[^ ]", log)) == (0, None), log
    (told,) = (each for each in cluster._get("/api/jobs/") if (each["metadata"] or {}).get("out") == s3)
    assert (told["submission_id"].startswith("my-nights-1-20"), told["metadata"]["job_name"]) == (True, "my nights (1)")
    junit = ElementTree.parse(tmp_path / "ci.xml").getroot()
    assert (junit.get("tests"), junit.get("errors")) == ("3", "0")
    assert b": passed" in locate(f"{s3}/ci.md").read_bytes()

    code, log = cluster.run(*command, "--submission-id", told["submission_id"])
    assert (code, "already has a job" in log) == (2, True), log
    assert "already has a job" in (tmp_path / "ci.xml").read_text()

    code, log = cluster.run(*command, "--submission-id", "own-id", "--set", "methods=basline")
    assert (code, "submitted own-id" in log) == (2, True), log
    assert "did you mean 'baseline'" in (tmp_path / "ci.xml").read_text()


def test_a_wrong_token_is_refused(cluster, tmp_path):
    arguments = ["submit", job_file(tmp_path), "--address", cluster.url, "--out", tmp_path / "run"]
    code, log = cluster.run(*ACTS, *arguments, environment={"RAY_AUTH_TOKEN": "0" * 64})
    assert (code, "did not accept this machine's token" in log, "Traceback" in log) == (2, True, False), log


@pytest.mark.parametrize(
    ("changes", "arguments", "message"),
    [
        ({}, ["--out", "runs/here"], "which Ray deletes"),
        ({}, ["--address", "ray://127.0.0.1:1"], "the job server's URL"),
        ({}, ["--include", "absent"], "there is no absent"),
        ({}, ["--include", "large.bin"], "large.bin has 91"),
        ({}, ["--submission-id", "../a b"], "--submission-id starts with"),
        ({}, ["--junit", "ci.xml"], "needs --nightly"),
        ({}, ["--nightly", "--no-wait", "--junit", "ci.xml"], "nothing here could write --junit"),
        ({"seedz": 1}, [], "did you mean 'seeds'"),
        ({"tasks": {"name": "mine", "path": "absent.csv"}}, [], "tasks.path: there is no file"),
        ({"models": "weights"}, [], "weights are not packed"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_is_sent(tmp_path, monkeypatch, changes, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "weights").mkdir()
    with (tmp_path / "large.bin").open("wb") as file:
        file.truncate(91_000_000)
    nowhere = ["--address", f"http://127.0.0.1:{free_port()}", "--out", "/run"]
    result = acts("submit", job_file(tmp_path, **changes), *nowhere, *arguments)
    assert (result.code, message in result.err) == (2, True), result.err


@pytest.mark.slow
def test_doctor_looks_at_every_node(cluster, s3, tmp_path):
    job = job_file(tmp_path, models=[{"id": "sim", "gpus": 4}])
    code, log = cluster.run(*ACTS, "doctor", job, "--address", cluster.url, "--out", s3)
    assert code == 1, log
    assert log.count("the same as the driver's") == 3
    for said in (f"{s3} can be written", "3 GPUs now; it does not autoscale", "at most 2 on one node", "Ray offers 2"):
        assert said in log


def test_doctor_here_names_what_is_wrong(tmp_path, monkeypatch):
    def errors(*arguments):
        result = acts("doctor", *arguments, "--json")
        found = {each["subject"]: each["detail"] for each in json.loads(result.out) if each["state"] == "error"}
        assert result.code == bool(found)
        return found

    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    assert errors("quickstart") == {}
    assert list(tmp_path.iterdir()) == []
    assert "needs 64" in errors(job_file(tmp_path, models=SIM["models"][0] | {"gpus": 64}))["gpus"]
    assert errors(job_file(tmp_path, tasks="gsm9k"), "--out", "job.yaml/run").keys() == {"job", "storage"}
    monkeypatch.setattr("importlib.metadata.requires", lambda _: ["polars<1", "absent>1", "vllm; extra == 'vllm'"])
    assert "absent>1" in errors()["packages"]

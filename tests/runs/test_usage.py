"""A run counts what it spends, says how it is going, and stops at its limits with nothing lost."""

import json
import os
import subprocess
import sys

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from acts_ray.engines.sim import SimEngine
from acts_ray.runtime import replica
from clusters.nodes import until
from running import SIM, acts, job_file, run_locally, samples, trace_tokens

# No unit of these ends within its first 400 steps.
LONG = {"budget": {"think": 600, "answer": 48}, "methods": "baseline", "seeds": 1}


def model(name="long", gpus=2, **options):
    return {"id": "sim", "name": name, "gpus": gpus, "options": {"think_length": 500, "spread": 0.05} | options}


def run(folder, models, **changes):
    return acts("run", "--local", job_file(folder, models=models, **LONG | changes), "--out", folder / "run")


def status(folder):
    return json.loads(acts("status", folder / "run", "--json").out)


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    run_locally(SIM | LONG | {"models": model()}, out=folder, report=False)
    return folder


def assert_whole(folder, undisturbed):
    assert_frame_equal(samples(folder / "run"), samples(undisturbed))
    assert trace_tokens(folder / "run") == trace_tokens(undisturbed)


def test_gpu_hours_by_model_are_in_the_status_the_manifest_and_the_report(tmp_path):
    models = [model("slow", 4, load_time=1.5, step_time=0.002), model("cpu", 0, answer_length=3)]
    printed = run(tmp_path, models).out
    found = status(tmp_path)
    slow, cpu = found["models"]
    assert (found["state"], found["wasted_tokens"], slow["loads"], cpu["gpu_hours"]) == ("finished", 0, 1, 0)
    assert slow["gpu_hours"] == pytest.approx(4 * slow["replica_hours"]) == found["gpu_hours"]
    # Sleeps take at least their time, however slow the machine is.
    assert 3600 * slow["loading_gpu_hours"] > 4 * 1.0
    assert 3600 * (slow["gpu_hours"] - slow["loading_gpu_hours"]) > 4 * 0.8
    assert slow["replica_hours"] + cpu["replica_hours"] < found["hours"]
    assert slow["decoded_tokens"] + cpu["decoded_tokens"] == found["decoded_tokens"]
    assert json.loads((tmp_path / "run/manifest.json").read_text())["usage"]["gpu_hours"] == found["gpu_hours"]
    assert pl.read_csv(tmp_path / "run/report/gpu_hours.csv")["gpu_hours"].sum() == pytest.approx(found["gpu_hours"])
    assert "GPU hours, of which" in printed

    run(tmp_path, [models[0] | {"name": "renamed"}, models[1]])
    assert status(tmp_path)["models"] == [slow | {"name": "renamed"}, cpu]
    run(tmp_path, models, seeds=2)
    assert status(tmp_path)["models"][0]["loads"] == 2
    assert status(tmp_path)["gpu_hours"] > found["gpu_hours"]


@pytest.mark.parametrize(("key", "seconds"), [("gpu_hours", 2 * 4), ("hours", 4)])
def test_a_limit_stops_a_run_until_it_is_raised_and_wastes_nothing(undisturbed, tmp_path, key, seconds):
    limits = {key: seconds / 3600}
    first = run(tmp_path, model(step_time=0.02), limits=limits)
    stopped = status(tmp_path)
    assert (first.code, f"stopped before passing limits.{key}" in first.err) == (4, True), first.err
    assert (stopped["state"], stopped["samples_done"]) == ("stopped", 0)
    assert stopped["gpu_hours"] < 2 * 4 / 3600
    assert sum(map(len, trace_tokens(tmp_path / "run").values())) > 0

    assert run(tmp_path, model(step_time=0.02), limits=limits).code == 4
    assert status(tmp_path)["models"][0]["loads"] == 1
    assert run(tmp_path, model()).code == 0
    assert_whole(tmp_path, undisturbed)
    ended = status(tmp_path)
    assert ended["models"][0]["decoded_tokens"] == ended["decoded_tokens"] + ended["wasted_tokens"]
    assert ended["wasted_tokens"] < 6 * 10


def test_a_lost_replica_costs_only_what_came_after_its_last_save(undisturbed, tmp_path, monkeypatch):
    steps, step = iter(range(10**6)), SimEngine.step

    def faulty(engine, timeout):
        number = next(steps)
        monkeypatch.setattr(replica, "SAVE_S", 0 if number == 300 else 1e-9 if number < 300 else 1e9)
        if number == 350:
            raise RuntimeError("out of memory")
        return step(engine, timeout)

    monkeypatch.setattr(SimEngine, "step", faulty)
    result = run(tmp_path, model(), tasks=SIM["tasks"][0])
    assert (result.code, "out of memory" in result.err) == (0, True)
    assert_whole(tmp_path, undisturbed)
    ended = status(tmp_path)
    assert 0 < ended["wasted_tokens"] <= 6 * 50
    assert ended["models"][0]["decoded_tokens"] == ended["decoded_tokens"] + ended["wasted_tokens"]


def test_status_tells_a_running_driver_from_a_killed_one_whose_traces_go_on(undisturbed, tmp_path):
    job = job_file(tmp_path, models=model(step_time=0.1), **LONG)
    program = "from acts_ray.runtime import replica; replica.SAVE_S = 1; from acts_ray.cli.app import main; main()"
    command = [sys.executable, "-c", program, "run", "--local", job, "--out", tmp_path / "run"]
    driver = subprocess.Popen(command, env=os.environ | {"TMPDIR": str(tmp_path)})
    try:
        until(lambda: list((tmp_path / "run/traces").glob("*.parquet")), "a saved trace")
        until(lambda: (status(tmp_path)["stage"] or {}).get("seconds_left"), "a forecast")
        running, printed = status(tmp_path), acts("status", tmp_path / "run").out
    finally:
        driver.kill()
        driver.wait()
    assert (running["state"], running["samples_done"], running["wasted_tokens"]) == ("running", 0, 0)
    assert running["stage"]["replicas"] == {"running": 1}
    assert running["stage"]["tokens_per_second"] > 0
    assert all(words in printed for words in ("; running", "tokens/s", " left"))

    killed = status(tmp_path)
    assert (killed["state"], killed["stage"]) == ("stopped", None)
    assert killed["gpu_hours"] >= running["gpu_hours"] > 0
    stored = sum(map(len, trace_tokens(tmp_path / "run").values()))
    assert run(tmp_path, model()).code == 0
    assert_whole(tmp_path, undisturbed)
    ended = status(tmp_path)
    assert ended["models"][0]["decoded_tokens"] - killed["models"][0]["decoded_tokens"] == (
        ended["decoded_tokens"] - stored
    )
    assert ended["gpu_hours"] > killed["gpu_hours"]
    assert not (tmp_path / "run/.progress").exists()


def test_a_run_that_was_not_measured_has_no_hours_and_never_gets_whole_ones(tmp_path):
    run(tmp_path, model())
    path = tmp_path / "run/manifest.json"
    path.write_text(json.dumps({key: value for key, value in json.loads(path.read_text()).items() if key != "usage"}))
    assert (status(tmp_path)["gpu_hours"], status(tmp_path)["wasted_tokens"]) == (None, None)
    assert "earlier work was not measured" in run(tmp_path, model(), seeds=2).out
    assert status(tmp_path)["usage_is_partial"]


def planned(folder, models, *arguments, **changes):
    return acts("plan", job_file(folder, models=models, **LONG | changes), *arguments)


def test_a_plan_scales_the_working_hours_of_an_earlier_run_and_not_its_loading(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run(tmp_path, model(load_time=0.3))
    spent, earlier = status(tmp_path), ["--out", tmp_path / "run"]
    assert json.loads(planned(tmp_path, model(), "--json").out)["estimate"] is None
    found = json.loads(planned(tmp_path, model(), *earlier, "--json", seeds=3).out)["estimate"]
    loading = spent["loading_gpu_hours"]
    assert found["gpu_hours"] == pytest.approx(3 * (spent["gpu_hours"] - loading) + loading)
    assert (found["loading_gpu_hours"], found["doubts"]) == (pytest.approx(loading), [])

    changed = {"budget": {"think": 9000}, "limits": {"gpu_hours": 1e-6}}
    printed = " ".join(planned(tmp_path, model("next", answer_length=9), *earlier, **changed).out.split())
    for words in ("next is taken to be as fast as long", "budgets were others", "over limits.gpu_hours"):
        assert words in printed
    assert "No estimate" in planned(tmp_path, model(gpus=8), *earlier).out


def test_a_plan_takes_its_rate_from_the_latest_night(tmp_path):
    for length in (3, 4):
        job = job_file(tmp_path, models=model(answer_length=length), **LONG)
        acts("run", "--local", "--nightly", "--no-report", job, "--out", tmp_path / "nights")
    found = json.loads(acts("plan", job, "--out", tmp_path / "nights", "--json").out)["estimate"]
    assert found["run"].endswith(".2")

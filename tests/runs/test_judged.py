"""AlpacaEval from the job file to the win rate, with a judge on loopback and with a model of the job."""

import json
import re
import subprocess
import sys

import polars as pl
import pytest

from judge_server import JudgeServer, Reply, completion, gpt5_rules
from running import acts, all_samples, job_file, samples

KEY = "sk-not-for-the-manifest"


def job(folder, judge, **changes):
    rows = [{"dataset": "koala", "instruction": f"Write note {n}.", "output": f"REFERENCE {n}"} for n in range(12)]
    (folder / "notes.json").write_text(json.dumps(rows))
    return job_file(folder, tasks={"name": "alpacaeval", "path": "notes.json", "judge": judge}, **changes)


def endpoint(server):
    return {"url": server.url, "model": "umpire", "key_env": "JUDGE_KEY", "requests_per_minute": 1e6}


def favours_the_reference(prompt):
    return 0.75 if re.search(r"<reply_A>\s*REFERENCE", prompt) else 0.25


def test_each_response_is_judged_once_in_a_random_order(tmp_path, monkeypatch):
    run = tmp_path / "run"
    with JudgeServer(favours_the_reference, key=KEY) as server:
        path = job(tmp_path, endpoint(server))
        missing = acts("run", "--local", path, "--out", run, "--no-report")
        assert (missing.code, "JUDGE_KEY" in missing.err, run.exists()) == (2, True, False)
        monkeypatch.setenv("JUDGE_KEY", KEY)
        result = acts("run", "--local", path, "--out", run)
        assert result.code == 0, result.err
        rows = samples(run)
        assert rows["score"].to_list() == pytest.approx([0.25] * 72)
        assert len(set(server.prompts)) == len(server.prompts) < 72
        assert 0.2 < sum(favours_the_reference(prompt) > 0.5 for prompt in server.prompts) / len(server.prompts) < 0.8

        # The same responses under a new configuration cost nothing.
        asked = len(server.prompts)
        assert acts("run", "--local", path, "--out", run, "--set", "timing=isolated", "--no-report").code == 0
        assert (len(all_samples(run)), len(server.prompts)) == (144, asked)
    rates = pl.read_csv(run / "report" / "win_rates.csv")
    assert (set(rates["judge"]), rates["win_rate"].to_list()) == ({"umpire"}, pytest.approx([0.25] * 3))
    assert not any(KEY.encode() in file.read_bytes() for file in run.rglob("*") if file.is_file())


def test_judgments_that_were_paid_for_survive_a_failing_endpoint(tmp_path, monkeypatch):
    monkeypatch.setenv("JUDGE_KEY", KEY)
    with JudgeServer(favours_the_reference, script=[None] * 5 + [Reply(401)]) as server:
        path = job(tmp_path, endpoint(server) | {"concurrency": 1}, methods="baseline", seeds=1)
        assert acts("run", "--local", path, "--out", tmp_path / "run", "--no-report").code == 4
        assert (len(samples(tmp_path / "run")), samples(tmp_path / "run")["score"].count()) == (12, 5)
        assert acts("run", "--local", path, "--out", tmp_path / "run", "--no-report").code == 0
        assert len(server.prompts) == 12 + 1


def test_identical_failures_stop_the_run_and_it_resumes(tmp_path, monkeypatch):
    monkeypatch.setenv("JUDGE_KEY", KEY)
    run = tmp_path / "run"
    with JudgeServer(favours_the_reference, script=[None] * 3 + [completion("**")] * 5) as server:
        path = job(tmp_path, endpoint(server) | {"concurrency": 1}, methods="baseline", seeds=1)
        stopped = acts("run", "--local", path, "--out", run, "--no-report")
        assert (stopped.code, "failed 5 prompts in the same way" in stopped.err) == (4, True)
        assert (len(server.requests), samples(run)["score"].count()) == (8, 3)
        assert acts("run", "--local", path, "--out", run, "--no-report").code == 0
    assert (len(server.requests), samples(run)["score"].to_list()) == (12 + 5, pytest.approx([0.25] * 12))


def test_prompts_that_always_fail_keep_no_others_from_being_judged(tmp_path, monkeypatch):
    monkeypatch.setenv("JUDGE_KEY", KEY)
    run = tmp_path / "run"

    def judge(prompt):
        return completion("I cannot say.") if prompt in server.prompts[:10] else 0.75

    with JudgeServer(judge) as server:
        path = job(tmp_path, endpoint(server) | {"concurrency": 1}, methods="baseline", seeds=1)
        assert [acts("run", "--local", path, "--out", run, "--no-report").code for _ in range(3)] == [4, 4, 3]
        assert (len(server.requests), samples(run)["score"].count()) == (5 + 5 + 12, 2)

        # What failed with one judge is news with another.
        server.judge = lambda prompt: completion("Both")
        path = job(tmp_path, endpoint(server) | {"concurrency": 1, "model": "other"}, methods="baseline", seeds=1)
        assert acts("run", "--local", path, "--out", run, "--no-report").code == 4
        assert len(server.requests) == 22 + 5


def test_a_judge_with_the_rules_of_gpt5_and_settings_of_its_own(tmp_path, monkeypatch):
    monkeypatch.setenv("JUDGE_KEY", KEY)
    run = tmp_path / "run"
    with JudgeServer(favours_the_reference, rules=gpt5_rules, style="hidden") as server:

        def run_with(**settings):
            path = job(tmp_path, endpoint(server) | settings, methods="baseline", seeds=1)
            return acts("run", "--local", path, "--out", run, "--no-report")

        leak = run_with(extra_body={"user": KEY})
        assert (leak.code, KEY in leak.err, run.exists()) == (2, False, False)
        assert (run_with().code, len(server.requests)) == (0, 3 + 12)
        assert run_with(extra_body={"reasoning_effort": "low"}, max_tokens=200).code == 0
    assert (len(server.requests), server.requests[-1].body["reasoning_effort"]) == (2 * (3 + 12), "low")
    assert samples(run)["score"].to_list() == [0.0] * 12


def test_planning_does_not_import_the_client(tmp_path):
    program = "import sys, acts_ray.runs.run as run; run.make_plan(sys.argv[1]); sys.exit('openai' in sys.modules)"
    path = job(tmp_path, {"url": "http://127.0.0.1/v1", "model": "umpire"})
    subprocess.run([sys.executable, "-c", program, path], check=True)


def test_a_model_of_the_job_judges_and_a_new_judge_replaces_its_verdicts(tmp_path):
    def run(judge):
        models = ["sim", *({"id": name, "engine": "sim", "evaluate": False} for name in ("first", "second"))]
        result = acts(
            "run", "--local", job(tmp_path, judge, models=models, methods="baseline"), "--out", tmp_path / "run"
        )
        assert result.code == 0, result.err
        assert f"{judge} (simulated)" in result.out
        return samples(tmp_path / "run")

    first, second = run("first"), run("second")
    assert (set(first["model"]), first["score"].n_unique()) == ({"sim"}, 24)
    assert first["response"].equals(second["response"])
    assert (first["score"] != second["score"]).all()
    assert run("first")["score"].equals(first["score"])
    assert len(pl.read_parquet(tmp_path / "run" / "judgments" / "*.parquet")) == 48

"""`acts tune`, from the command to the stored run."""

import json
import re
import signal
import subprocess
import sys

import polars as pl
import pytest

from acts_ray.results import revise
from clusters.nodes import until
from running import acts, samples
from shared_data import DATA, needs_data
from tuned_jobs import JOB, MODEL, tune, write_job, write_prompts


def contest(run):
    return json.loads((run / "manifest.json").read_text())["tuning"][0]


def test_it_certifies_the_cheapest_good_policy_and_stops_early(folder):
    write_prompts(folder, 3000)
    result = tune(folder)
    row = result.row
    assert (result.code, row["verdict"], row["budget"]["think"]) == (0, "certified", 30)
    assert row["loss_bound"] <= 0.1 and row["saving"] > 0.5 and row["ci_low"] is row["value_low"] is None
    assert [each["loss_bound"] > 0.5 for each in row["cheaper"]] == [True, False, False]
    assert "is certified" in result.err and "loses more than the tolerance" in result.err
    status = json.loads(acts("status", folder / "run", "--json").out)
    assert status["state"] == "finished" and status["samples_planned"] == status["samples_done"] < 4000


def test_every_command_gives_the_same_answer(folder):
    said = acts("tune", write_job(folder), "--out", folder / "run", "--local").out
    (line,) = (line for line in said.splitlines() if line.startswith("Deploy: "))
    assert line in acts("recommend", folder / "run").out
    reported = acts("report", folder / "run").out
    assert line in reported and "missing" not in reported.lower()
    page = (folder / "run/report/index.html").read_text()
    assert line.partition(". ")[2] in page
    bounds = re.findall(r"% +([\d.]+) points +[-+]", said)
    table = (folder / "run/report/tables/decision.md").read_text()
    assert len(bounds) == 3 and all(f"| {float(bound):.1f} |" in table for bound in bounds)


def test_too_few_instances_give_bounds_as_the_plan_foretold(folder):
    (forecast,) = json.loads(acts("plan", write_job(folder), "--limit", 20, "--json").out)["certifiable"]
    row = tune(folder, "--limit", 20).row
    assert (row["verdict"], row["label"], len(row["cheaper"])) == ("not certified", row["baseline"], 3)
    assert row["loss_bound"] == pytest.approx(forecast["loss"]) and row["loss_bound"] > 0.1


def test_ray_gives_the_same_answer(ray_cluster, folder):
    on_ray = acts("tune", write_job(folder), "--out", folder / "ray", "--no-report", "--json", "--set", "replicas=2")
    assert json.loads(on_ray.out)["recommendations"] == [tune(folder).row]


def test_it_resumes_after_a_kill_to_the_same_answer(folder):
    slow = MODEL | {"max_batch": 4, "options": MODEL["options"] | {"step_time": 0.01}}
    command = [
        sys.executable,
        "-m",
        "acts_ray",
        "tune",
        write_job(folder, models=slow),
        "--out",
        folder / "run",
        "--local",
    ]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        until(lambda: list(folder.glob("run/samples/*.parquet")), "a commit")
        process.send_signal(signal.SIGKILL)
    assert "stopped before its end" in acts("recommend", folder / "run").out
    assert tune(folder).row == tune(folder, out="undisturbed").row
    finished = samples(folder / "run")
    assert tune(folder).row["verdict"] == "certified" and samples(folder / "run").equals(finished)


def test_more_instances_go_after_the_old_ones(folder):
    assert tune(folder, "--limit", 20).row["verdict"] == "not certified"
    before = contest(folder / "run")["order"]
    assert tune(folder).row["verdict"] == "certified"
    assert contest(folder / "run")["order"][:20] == before != sorted(before)


def test_a_policy_added_later_meets_only_unseen_instances(folder):
    tune(folder, "--limit", 100)
    seen, more = set(samples(folder / "run")["instance_hash"]), JOB["budget"] | {"think": [200, 60, 30, 22, 2]}
    row = tune(folder, budget=more).row
    assert (row["verdict"], row["budget"]["think"]) == ("certified", 22)
    assert seen.isdisjoint(samples(folder / "run").filter(think_budget=22)["instance_hash"])
    assert [len(each["configs"]) for each in contest(folder / "run")["rounds"]] == [3, 1]


@pytest.mark.parametrize("header", ["question,answer,other", "question,answer,group"])
def test_repeats_and_clusters_count_once(folder, header):
    is_cluster = header.endswith("group")
    rows = [f"Number {index if is_cluster else index % 10}?,{index % 10},{index % 10}" for index in range(200)]
    (folder / "mine.csv").write_text("\n".join([header, *rows]))
    row = tune(folder, tasks=JOB["tasks"] | ({"cluster": "group"} if is_cluster else {})).row
    assert (row["verdict"], row["n"]) == ("not certified", 10)


@pytest.mark.parametrize(
    ("options", "changes", "cause"),
    [
        ([], {"seeds": 2}, "`seeds` has changed"),
        (["--seed", 1], {}, "`seed` has changed"),
        (["--no-labels"], {}, "`labels` has changed"),
        ([], {"budget": {"think": [300, 30], "answer": 32}}, "its baseline"),
        (["--set", "models.name=other"], {"budget": {"think": [300, 30], "answer": 32}}, "under another name"),
        ([], {"tasks": JOB["tasks"] | {"grader": "math"}}, "`grader` has changed"),
        ([], {"tasks": JOB["tasks"] | {"path": "corrected.csv"}}, "a gold answer has changed"),
        ([], {"tasks": JOB["tasks"] | {"path": "fewer.csv"}}, "an instance has left"),
    ],
)
def test_a_change_that_would_void_the_certificate_is_refused(folder, options, changes, cause):
    write_prompts(folder, 12)
    write_prompts(folder, 12, gold=lambda index: index % 9, name="corrected.csv")
    write_prompts(folder, 11, name="fewer.csv")
    before = tune(folder).row
    result = tune(folder, *options, **changes)
    assert result.code == 2 and cause in result.err
    assert json.loads(acts("recommend", folder / "run", "--json").out)["recommendations"] == [before]


def test_a_run_and_a_tune_do_not_share_a_folder(folder):
    write_prompts(folder, 12)
    tune(folder)
    assert "holds a tune" in acts("run", folder / "job.yaml", "--out", folder / "run", "--local").err
    acts("run", folder / "job.yaml", "--out", folder / "seen", "--local", "--no-report")
    assert "nobody has seen" in tune(folder, out="seen").err


def test_a_passing_fault_is_retried_before_it_counts(folder):
    (folder / "flaky.py").write_text(
        "calls = []\n"
        "async def once(think):\n"
        "    calls.append(1)\n"
        "    assert len(calls) != 20\n"
        "    await think.until()\n"
        "    return await think.answer()\n"
    )
    result = tune(folder, methods=["baseline", {"name": "flaky:once", "budget": {"think": 25}}])
    assert (result.code, result.row["method"]["name"]) == (0, "flaky:once")
    assert samples(folder / "run")["error"].is_null().all()


def test_without_labels_it_bounds_how_often_answers_change(folder):
    model = MODEL | {"options": MODEL["options"] | {"accuracy": 1}}
    said = acts("tune", write_job(folder, models=model), "--out", folder / "run", "--local", "--no-labels").out
    assert "think=30" in said and "changes the answer on at most" in said


def test_a_judged_task_is_refused(folder):
    (folder / "notes.json").write_text('[{"dataset": "koala", "instruction": "Write.", "output": "A note."}]')
    judged = {"name": "alpacaeval", "path": "notes.json", "judge": "critic"}
    result = tune(folder, tasks=judged, models=[MODEL, {"id": "critic", "engine": "sim", "evaluate": False}])
    assert result.code == 2 and "is judged" in result.err


@pytest.mark.parametrize("columns", [["question", "answer"], ["question"]])
def test_with_no_job_file_it_writes_one(folder, columns):
    pl.read_csv(folder / "mine.csv", n_rows=6).select(columns).write_csv(folder / "own.csv")
    options = ["--out", folder / "run", "--local", "--no-report", "--json"]
    first = acts("tune", "--model", "sim", "--prompts", folder / "own.csv", "--grader", "number", *options)
    assert first.code == 0, first.err
    assert {"baseline", "no_thinking", "self_consistency"} <= set(samples(folder / "run")["method"])
    assert acts(
        "tune", "--model", "sim", "--prompts", folder / "own.csv", "--grader", "number", "--seed", 1, *options
    ).code
    assert acts("tune", folder / "run/job.yaml", *options).out == first.out


@needs_data
def test_a_pool_of_real_traces_gives_a_large_certified_saving(tmp_path):
    pool = {"path": str(DATA / "trace-pools/sampled/math500_Qwen3-30B-A3B-Thinking-2507.jsonl"), "grader": "exact"}
    methods = [{"name": "self_consistency", "samples": [2, 32]}, {"name": "adaptive_consistency", "samples": 32}]
    (tmp_path / "job.yaml").write_text(json.dumps({"pools": pool, "methods": methods}))
    options = ["--baseline", "self_consistency(samples=32)", "--out", tmp_path / "run", "--no-report", "--json"]
    (row,) = json.loads(acts("tune", tmp_path / "job.yaml", *options).out)["recommendations"]
    assert row["verdict"] == "certified" and row["saving"] > 0.8 and row["loss_bound"] <= 0.02


def test_another_seed_shuffles_a_pool_anew(tmp_path):
    rows = [f"{problem},1,{tokens},1" for problem in range(5) for tokens in range(1, 30)]
    (tmp_path / "pool.csv").write_text("\n".join(["instance_id,answer,tokens,gold", *rows]))
    job = {"pools": {"path": "pool.csv", "grader": "exact"}, "methods": ["baseline", {"name": "short_m", "samples": 4}]}
    (tmp_path / "job.yaml").write_text(json.dumps(job))
    for seed in "01":
        assert acts("tune", tmp_path / "job.yaml", "--out", tmp_path / seed, "--seed", seed, "--no-report").code == 0
    assert not samples(tmp_path / "0")["total_tokens"].equals(samples(tmp_path / "1")["total_tokens"])


def test_prompts_added_after_the_end_are_not_claimed(folder):
    tune(folder)
    policy = (folder / "run/policy.yaml").read_text()
    write_prompts(folder, 400)
    assert "before the 100 instances that were added later" in tune(folder).row["notes"][0]
    assert (folder / "run/policy.yaml").read_text() == policy


def test_changed_verdicts_withdraw_the_certificate(folder, monkeypatch):
    tune(folder)
    assert "0 verdicts changed" in acts("grade", folder / "run").out and (folder / "run/policy.yaml").exists()
    monkeypatch.setattr(revise, "_grade", lambda rows, *_: rows[0].update(correct=not rows[0]["correct"]))
    acts("grade", folder / "run")
    assert not (folder / "run/policy.yaml").exists()
    assert "Nothing can be certified, since verdicts have changed" in acts("recommend", folder / "run").out
    assert "loss_bound: null" in (folder / "run/policy.yaml").read_text()


def test_a_chosen_count_of_demonstrations_races_on_the_same_replica_and_resumes(folder):
    auto = {"tasks": {"name": "modarith", "size": 200}, "prompts": {"style": "cot", "demos": "auto"}}
    auto |= {"development": {"demos": [1, 2, 4], "limit": 10}, "tune": {"max_loss": 0.1, "cost": "tokens"}}
    first = tune(folder, **auto).row
    (usage,) = json.loads((folder / "run/manifest.json").read_text())["usage"]["models"].values()
    assert (first["verdict"], usage["loads"]) == ("certified", 1)
    assert tune(folder, **auto).row == first

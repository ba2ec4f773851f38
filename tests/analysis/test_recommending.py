import json

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from acts_analysis import answers, recommend
from acts_analysis.results.reader import as_results
from acts_ray.results import manifest
from acts_ray.results.folder import RunFolder
from acts_ray.runs.plan import make_plan
from analysis.made_samples import cell, first, stack
from running import acts, job_file
from simulated_sweeps import policies, with_truth


def policy(label, right, tokens, n=1000, **columns):
    return cell(first(right, n), label, total_tokens=tokens, **columns)


def one(samples, **options):
    return recommend(samples, **options).row(0, named=True)


LADDER = stack(
    policy("baseline", 900, 500), policy("same", 900, 300), policy("less", 850, 200), policy("poor", 500, 100)
)


@pytest.mark.parametrize(
    ("goal", "label", "value", "verdict"),
    [
        ({}, "same", 0.9, "clear"),
        ({"max_loss": 0.1}, "less", 0.85, "clear"),
        ({"max_loss": 0.1, "baseline": "poor"}, "poor", 0.5, "only one"),
        ({"max_tokens": 10_000}, "same", 0.9, "clear"),
        ({"max_tokens": 200}, "less", 0.85, "clear"),
        ({"max_tokens": 199}, "poor", 0.5, "only one"),
    ],
)
def test_a_plain_choice_costs_no_accuracy(goal, label, value, verdict):
    row = one(LADDER, **goal)
    assert (row["label"], row["verdict"], row["agreement"], row["more_instances"]) == (label, verdict, 1, None)
    assert row["value_low"] < row["value"] == row["naive_value"] == pytest.approx(value)


@pytest.mark.parametrize("goal", [{"max_tokens": 600}, {}])
def test_the_best_of_fifty_is_not_inflated_and_its_intervals_cover(goal):
    truth = np.full(50, 0.7)
    found = with_truth(recommend(policies(truth, 24, 40), **goal), truth)
    assert found["naive_value"].mean() > 0.78
    assert found["value"].mean() == pytest.approx(0.7, abs=0.04)
    assert found.select(pl.col("truth").is_between("value_low", "value_high").mean()).item() >= 0.9
    assert found.select(pl.col("true_delta").is_between("ci_low", "ci_high").mean()).item() >= 0.9


def test_sixteen_right_answers_prove_little_and_the_advised_count_would():
    def perfect(n):
        return stack(policy("baseline", n, 500, n), policy("early", n, 300, n))

    row = one(perfect(16))
    assert (row["label"], row["verdict"], row["value"], row["delta"]) == ("early", "cannot tell", 1, 0)
    assert row["value_low"] < 0.81 and row["ci_low"] < -0.15
    assert f"About {row['more_instances']:,} more" in row["reason"]
    assert one(perfect(16 + row["more_instances"]))["verdict"] == "clear"
    assert one(perfect(16), max_tokens=500)["verdict"] == "cannot tell"


def test_a_shown_policy_beats_a_cheaper_hope_which_is_named():
    hope = cell(np.roll(first(900, 1000), 90), "hope", total_tokens=150)
    row = one(stack(LADDER, hope))
    assert (row["label"], row["verdict"]) == ("same", "clear")
    assert "hope costs 50% less and may be too" in row["reason"]


def test_a_best_guess_names_what_is_cheaper_on_weaker_evidence():
    shifted = cell(np.roll(first(20, 24), 4), "cheap", total_tokens=250)
    close = [policy(f"close {i}", 20 + (i == 0), 499 - i, 24) for i in range(2)]
    row = one(stack(policy("baseline", 20, 500, 24), *close, shifted), max_loss=0.1)
    assert (row["label"], row["verdict"]) == ("close 0", "cannot tell")
    assert "cheap costs 50% less, on weaker evidence" in row["reason"]


@pytest.mark.parametrize(("n", "verdict"), [(10, "cannot tell"), (1000, "clear")])
def test_the_baseline_stays_if_all_else_loses(n, verdict):
    row = one(stack(policy("baseline", n, 500, n), policy("poor", 0.7 * n, 100, n)))
    assert (row["label"], row["verdict"], row["delta"]) == ("baseline", verdict, None)


def test_the_baseline_is_the_one_with_the_largest_budget():
    short, long = (
        policy(f"baseline think={think}", right, think, method="baseline", think_budget=think)
        for think, right in ((64, 500), (512, 900))
    )
    row = one(stack(short, long, policy("early", 500, 30, method="n_spike", think_budget=64)))
    assert row["label"] == row["baseline"] == "baseline think=512"
    assert row["method"] is None  # another harness's column of that name is no mapping to deploy


def test_the_report_names_the_same_policy_though_another_is_more_accurate(tmp_path):
    rows = stack(LADDER, policy("vote", 990, 2000), policy("half", 990, 1000).with_columns(correct=first(989, 1000)))
    rows.write_parquet(tmp_path / "in.parquet")
    assert (answers(rows)["best"][0], one(rows)["label"], one(rows)["notes"]) == ("vote", "same", [])
    assert "Deploy: same. " in acts("report", tmp_path / "in.parquet").out


def test_order_changes_nothing():
    rows = policies(np.full(9, 0.8), 20, 2, seeds=2)
    assert_frame_equal(recommend(rows), recommend(rows.sample(fraction=1, shuffle=True, seed=0)), check_exact=True)


def test_what_failed_or_is_too_incomplete_is_counted():
    failed = pl.when((pl.col("label") == "less") & (pl.col("instance_id") < 10)).then(pl.lit("died"))
    row = one(stack(LADDER, policy("begun", 20, 5, 20), policy("untimed", 1000, None)).with_columns(error=failed))
    assert (row["label"], row["n"], row["candidates"]) == ("same", 1000, 4)
    for words in ("10 samples failed", "1 configuration too incomplete", "no count of tokens"):
        assert any(words in note for note in row["notes"])


@pytest.mark.parametrize(
    ("rows", "goal", "verdict", "reason"),
    [
        (LADDER, {"max_tokens": 99}, "none fits", "The cheapest is poor, at 100"),
        (LADDER.filter(instance_id=0), {}, "no data", "share 1 instance"),
        (LADDER.with_columns(error=pl.lit("died")), {}, "no data", "No sample has a verdict"),
        (LADDER.drop("total_tokens"), {}, "no cost", "no token counts"),
        (LADDER.slice(900), {}, "no baseline", "too few results"),
    ],
)
def test_no_recommendation_has_a_reason(rows, goal, verdict, reason):
    row = one(rows, **goal)
    assert (row["label"], row["verdict"]) == (None, verdict)
    assert reason in row["reason"]


def test_demo_counts_are_candidates_and_their_prompts_count_as_cost():
    rows = as_results(stack(*(policy("baseline", 900, 100 - n, demos=n, prompt_tokens=50 * n + 10) for n in (0, 2, 8))))
    row = one(rows)
    assert (row["demos"], row["baseline_demos"], row["cost"], row["spent"]) == (0, 8, "tokens_with_prompt", 110)
    assert "The budget leaves out the prompt" in one(rows, max_tokens=100)["notes"][0]


def test_the_printed_mappings_plan_the_same_configuration(run):
    methods = ["baseline", {"name": "n_spike", "threshold": 0.01, "watch": "eos", "sampling": {"top_k": 5}}]
    prompts = {"style": "phasepilot", "demos": 2, "ablation": "no_state", "demo_seed": 3}
    plan = make_plan(str(job_file(run.path, methods=methods, prompts=prompts, seeds=1)))
    (run.path / "manifest.json").unlink()
    manifest.update(RunFolder(str(run.path)), plan)
    run.manifest = json.loads((run.path / "manifest.json").read_text()) | {"format_version": 1}
    run.save()
    (group,) = plan.groups
    run.write(
        [
            run.row(case.id, config_id=config.id, instance_hash=case.hash, total_tokens=tokens, demos=2)
            | {"simulated": True}
            for config, tokens in zip(group.configs, (50, 20), strict=True)
            for case in group.cases[:5]
        ]
    )
    (row,) = json.loads(acts("recommend", run.path, "--json").out)["recommendations"]
    changes = {"methods": row["method"], "prompts": row["prompt"], "budget": row["budget"], "sampling": row["sampling"]}
    (again,) = make_plan(str(job_file(run.path, **changes))).groups
    assert [config.id for config in again.configs] == [group.configs[1].id]
    text = acts("recommend", run.path).out
    for words in ("(simulated)", "Best guess: n_spike", f"method={row['method']}", "'demos': 2", "2 samples not run"):
        assert words in text


def test_a_vote_comes_with_its_grader(run):
    run.config |= {"method": "fork", "params": {"max_forks": 2}, "think_budget": 64, "answer_budget": 8}
    run.save()
    run.write(run.all_rows())
    text = acts("recommend", run.path, "--max-tokens", 10).out
    assert "method={'name': 'fork', 'max_forks': 2}\n  budget={'think': 64, 'answer': 8}\n  grader='number'" in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--max-loss", 2], "0.02 for 2 points"),
        (["--max-loss", "nan"], "0.02 for 2 points"),
        (["--max-tokens", 0], "above 0"),
        (["--max-tokens", 9, "--max-loss", 0], "not both"),
        (["--baseline", "typo"], "should name a label"),
    ],
)
def test_bad_arguments_exit_2(tmp_path, arguments, message):
    LADDER.write_csv(tmp_path / "theirs.csv")
    done = acts("recommend", tmp_path / "theirs.csv", "--json", *arguments)
    assert (done.code, done.out, len(done.err.splitlines())) == (2, "", 1)
    assert message in done.err

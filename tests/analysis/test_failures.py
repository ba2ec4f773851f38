"""A failure, a missing sample or a missing verdict never helps a policy."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from acts_analysis import AnalysisError, answers, frontiers, read_results, recommend, summarize
from acts_analysis.curves import choose_demos
from analysis.made_samples import cell, first, stack
from running import acts

INPUTS = Path(__file__).parents[1] / "inputs" / "results"
INSTANCE = pl.col("instance_id")


def policy(label, right, tokens, n=1000, **columns):
    return cell(first(right, n), label, total_tokens=tokens, **columns)


def failing(samples, where):
    return samples.with_columns(error=pl.when(where).then(pl.lit("died")))


def ungraded(samples, where):
    return samples.with_columns(correct=pl.when(~where).then("correct"))


def one(*cells, **options):
    return recommend(stack(*cells), **options).row(0, named=True)


def recommended(path, *options):
    done = acts("recommend", path, "--json", *options)
    assert done.code == 0, done.err
    (row,) = json.loads(done.out)["recommendations"]
    return row


BASELINE, CHEAP = policy("baseline", 800, 500), policy("cheap", 800, 300)


def test_a_policy_that_crashes_is_not_deployed():
    path = INPUTS / "policy-fails-10pct.csv"
    row = recommended(path)
    assert (row["label"], row["verdict"], row["n"]) == ("baseline", "clear", 300)
    assert summarize(read_results(path))["accuracy"].to_list() == pytest.approx([210 / 300, 181 / 300])


def test_a_policy_is_not_the_best_by_failing(tmp_path):
    acts("report", INPUTS / "best-by-failing.csv", "--out", tmp_path)
    assert pl.read_csv(tmp_path / "answer.csv")["best"].to_list() == ["baseline"]
    assert pl.read_csv(tmp_path / "summary.csv").select("label", "accuracy", "failed").rows() == [
        ("baseline", pytest.approx(0.7), 0),
        ("cheap", pytest.approx(0.68), 29),
    ]
    assert pl.read_csv(tmp_path / "frontier.csv").filter("on_frontier")["label"].to_list() == ["baseline"]


@pytest.mark.parametrize("goal", [[], ["--max-tokens", 2000]])
def test_nothing_is_recommended_where_nothing_is_right(goal):
    row = recommended(INPUTS / "all-wrong.csv", *goal)
    assert (row["label"], row["verdict"]) == (None, "none right")
    assert "No recommendation" in acts("recommend", INPUTS / "all-wrong.csv", *goal).out


def test_the_answer_names_nothing_where_nothing_is_right():
    row = answers(read_results(INPUTS / "all-wrong.csv")).row(0, named=True)
    assert (row["best"], row["cheapest"], row["verdict"]) == (None, None, "none right")


def test_a_baseline_within_the_tolerance_of_nothing_tolerates_no_loss():
    weak, useless = policy("baseline", 10, 500), policy("cheap", 0, 300)
    assert one(weak, useless)["label"] == "baseline"
    assert answers(stack(weak, useless))["cheapest"][0] is None
    assert one(weak, policy("cheap", 100, 300))["label"] == "cheap"


def test_nan_is_no_verdict(tmp_path):
    assert acts("report", INPUTS / "nan-verdict.csv", "--out", tmp_path).code == 0
    row = pl.read_csv(tmp_path / "summary.csv").select("accuracy", "samples", "ungraded").row(0)
    assert row == (pytest.approx(2 / 3), 3, 1)


@pytest.mark.parametrize("goal", [{}, {"max_tokens": 500}, {"max_tokens": 300}])
@pytest.mark.parametrize(
    ("cells", "words"),
    [
        ([BASELINE, CHEAP.filter(INSTANCE >= 30)], "30 instances that only some"),
        ([BASELINE, ungraded(CHEAP, INSTANCE < 1)], "1 sample with no verdict"),
        ([ungraded(BASELINE, INSTANCE < 5), ungraded(CHEAP, INSTANCE < 5)], "10 samples with no verdict"),
        ([BASELINE, CHEAP, policy("begun", 20, 5, 20)], "1 configuration too incomplete"),
        ([BASELINE, CHEAP, CHEAP.filter(INSTANCE >= 30).with_columns(seed=1)], "fewer samples of some instances"),
        ([BASELINE, CHEAP.with_columns(pl.when(INSTANCE > 1).then("total_tokens"))], "2 instances with no count"),
    ],
)
def test_nothing_is_deployed_on_incomplete_results(cells, words, goal):
    assert one(BASELINE, CHEAP, **goal)["verdict"] in ("clear", "only one")
    row = one(*cells, **goal)
    assert (row["label"], row["verdict"], row["more_instances"]) == ("cheap", "cannot tell", None)
    assert words in row["reason"]


def test_nothing_is_deployed_until_the_run_is_finished(run):
    run.task["instances"] = [f"hash{index}" for index in range(400)]
    run.manifest["configs"].append(run.config | {"config_id": "cheap", "label": "cheap", "method": "n_spike"})
    run.save()

    def write(seed):
        rows = [run.row(i, seed, config_id=c, total_tokens=n) for i in range(400) for c, n in (("c", 9), ("cheap", 5))]
        run.write(rows, f"part-{seed}.parquet")

    write(0)
    assert recommended(run.path)["verdict"] == "cannot tell"
    assert "800 samples not run yet" in recommended(run.path)["reason"]
    write(1)
    assert recommended(run.path)["verdict"] == "clear"


@pytest.mark.parametrize("lose", [lambda rows, where: rows.filter(~where), ungraded], ids=["absent", "ungraded"])
def test_lacking_the_hard_instances_makes_no_policy_the_best_or_the_cheapest(lose):
    long = pl.col("total_tokens") + 1000 * (INSTANCE >= 910)
    baseline, other = (each.with_columns(long) for each in (policy("baseline", 800, 500), policy("other", 780, 520)))
    samples = stack(baseline, lose(other, INSTANCE >= 910))
    row = answers(samples).row(0, named=True)
    assert (row["best"], row["n"], row["best_value"]) == ("baseline", 910, pytest.approx(800 / 910))
    assert (row["verdict"], row["unshared"]) == ("cannot tell", 90)
    assert frontiers(samples).select("label", "value", "on_frontier").rows() == [
        ("baseline", 500, True),
        ("other", 520, False),
    ]


def test_a_cell_that_has_just_begun_is_not_on_the_frontier():
    assert frontiers(stack(BASELINE, policy("begun", 20, 5, 20))).filter("on_frontier")["label"].to_list() == [
        "baseline"
    ]


def test_cells_with_no_instance_in_common_are_not_ranked():
    samples = stack(BASELINE, CHEAP.with_columns(INSTANCE + 1000))
    assert (answers(samples)["best"][0], recommend(samples)["label"][0], len(frontiers(samples))) == (None, None, 0)


@pytest.mark.parametrize("recorded", [None, 0])
def test_a_crash_on_long_problems_saves_nothing(recorded):
    hard = INSTANCE >= 900
    baseline = BASELINE.with_columns(total_tokens=pl.when(hard).then(5000).otherwise(500))
    crashes = failing(CHEAP.with_columns(total_tokens=pl.when(hard).then(recorded).otherwise(510)), hard)
    assert one(baseline, crashes)["label"] == "baseline"
    assert one(baseline, crashes, max_tokens=600)["verdict"] == "none fits"
    assert frontiers(stack(baseline, crashes)).filter("on_frontier")["label"].to_list() == ["baseline"]


def test_a_crash_of_the_baseline_makes_no_other_look_cheaper():
    hard = INSTANCE == 999
    costly = policy("costly", 10, 500).with_columns(total_tokens=pl.when(hard).then(10**6).otherwise(500))
    cells = failing(BASELINE, hard), policy("dearer", 799, 510), costly
    assert one(*cells)["label"] == "baseline"
    assert answers(stack(*cells))["cheapest"][0] == "baseline"


@pytest.mark.parametrize(("failures", "verdict"), [(2, "clear"), (80, "cannot tell")])
def test_a_policy_is_not_cleared_by_the_failures_of_the_baseline(failures, verdict):
    lost = failures > INSTANCE
    row = one(failing(BASELINE, lost), CHEAP.with_columns(pl.col("correct") & ~lost))
    assert (row["label"], row["verdict"], row["delta"]) == ("cheap", verdict, 0)
    assert row["naive_value"] == pytest.approx(0.8 - failures / 1000)


def test_the_baseline_is_not_helped_by_its_own_failures():
    cells = failing(BASELINE, INSTANCE < 90), policy("cheap", 750, 300)
    row = one(*cells)
    assert (row["label"], row["verdict"], row["naive_value"]) == ("baseline", "cannot tell", pytest.approx(0.71))
    assert one(*cells, max_tokens=600)["label"] == "cheap"


@pytest.mark.parametrize("seed", range(8))
def test_failures_never_improve_a_policys_figures(seed):
    rng = np.random.default_rng(seed)
    labels = ["baseline", "a", "b"]
    cells = [cell(rng.random(60) < 0.7, label, total_tokens=rng.integers(1, 900, 60)) for label in labels]
    victim, where = rng.integers(3), pl.Series(rng.random(60) < rng.uniform(0.05, 0.5))
    spoilt = [failing(each, where & bool(index == victim)) for index, each in enumerate(cells)]
    before, after = (
        frontiers(stack(*each)).filter(label=labels[victim]).row(0, named=True) for each in (cells, spoilt)
    )
    assert after["accuracy"] <= before["accuracy"] and after["value"] >= before["value"]
    assert after["on_frontier"] <= before["on_frontier"]


@pytest.mark.parametrize("proxy", [None, "agreement", "format"])
def test_failures_never_choose_a_demonstration_count(proxy):
    right = {1: 10, 2: 50, 4: 90}
    rows = stack(*(cell(first(count, 100), demos=demos, model="m") for demos, count in right.items()))
    rows = rows.with_columns(answer=pl.when("correct").then(pl.lit("7")), format_score=pl.col("correct").cast(float))
    assert choose_demos(failing(rows, (pl.col("demos") == 2) & (INSTANCE >= 50)), proxy)["demos"][0] == 4


def test_missing_verdicts_never_choose_a_demonstration_count():
    rows = stack(*(cell(first(count, 100), demos=n, model="m") for n, count in {1: 10, 2: 50, 4: 70}.items()))
    assert choose_demos(ungraded(rows, (pl.col("demos") == 2) & (INSTANCE >= 80)))["demos"][0] == 4


@pytest.mark.parametrize("labels", [["a", "b"], ["greedy", "control"], ["baseline", "baseline v2"]])
def test_a_baseline_is_never_guessed(labels, tmp_path):
    stack(policy(labels[0], 500, 500), policy(labels[1], 800, 600), CHEAP).write_csv(path := tmp_path / "theirs.csv")
    done = acts("recommend", path)
    assert (done.code, done.out, len(done.err.splitlines())) == (2, "", 1)
    assert all(words in done.err for words in ("--baseline", *map(repr, labels)))
    assert recommended(path, "--baseline", labels[1])["baseline"] == labels[1]
    row = recommended(path, "--max-tokens", 600)
    assert (row["label"], row["baseline"], row["delta"]) == ("cheap", None, None)


@pytest.mark.parametrize("baseline", [None, "baseline"])
def test_baselines_that_differ_only_in_sampling_are_not_guessed_between(baseline):
    cells = [policy(f"baseline t={t}", 800, 500, method="baseline", think_budget=512) for t in (0, 0.7)]
    with pytest.raises(AnalysisError, match="2 labels could be the baseline"):
        one(*cells, CHEAP, baseline=baseline)

import json

import numpy as np
import polars as pl
import pytest
from scipy import stats

from acts_analysis import AnalysisError, answers, comparisons, suite_comparisons
from acts_analysis.stats.sign_flip import holm
from analysis.made_samples import cell, first, stack


def ours(label, method="baseline", prompt="cot", think=1024, answer=256, demos=0, params="{}", **settings):
    described = {"method": method, "prompt": prompt, "think_budget": think, "answer_budget": answer, "demos": demos}
    return cell([1, 0], label, **described, params=params, prompt_params=json.dumps(settings))


def baselines(*cells, baseline=None):
    return dict(comparisons(stack(*cells), baseline).select("label", "baseline").rows())


def test_a_difference_is_paired_on_the_shared_instances():
    rng = np.random.default_rng(0)
    chance = rng.beta(0.5, 0.5, (300, 1))
    base, other = rng.random((300, 3)) < chance, rng.random((300, 3)) < 0.9 * chance
    row = comparisons(stack(cell(base, "baseline")[90:], cell(other[:250])), resamples=20_000).row(0, named=True)
    differences = (other.mean(axis=1) - base.mean(axis=1))[30:250]
    theirs = stats.bootstrap([differences], np.mean, method="percentile", rng=0)
    flipped = stats.permutation_test([differences], np.mean, permutation_type="samples", rng=0)
    assert (row["label"], row["baseline"], row["n"], row["interval"]) == ("a", "baseline", 220, "bootstrap")
    assert row["delta"] == pytest.approx(differences.mean()) == pytest.approx(row["value"] - row["baseline_value"])
    assert (row["ci_low"], row["ci_high"]) == pytest.approx(tuple(theirs.confidence_interval), abs=0.002)
    assert row["p"] == pytest.approx(flipped.pvalue, abs=0.01)
    assert row["p_bootstrap"] == pytest.approx(2 * (theirs.bootstrap_distribution >= -1e-9).mean(), abs=0.01)


def test_corrections_hold_within_each_model_and_task():
    cells = [cell(first(50 + gain, 100), label) for gain, label in [(0, "baseline"), (7, "x"), (6, "y"), (2, "z")]]
    table = comparisons(stack(*cells, stack(cells[0], cells[2]).with_columns(task=pl.lit("u"))))
    assert table["p"].to_list() == pytest.approx([2 / 2**7, 2 / 2**6, 0.5, 2 / 2**6])
    assert table["p_holm"].to_list() == pytest.approx([*holm(table["p"][:3]), 2 / 2**6])
    assert table["p_bonferroni"].to_list() == pytest.approx([6 / 2**7, 6 / 2**6, 1, 2 / 2**6])
    assert (table["verdict"] == "better").to_list() == [True, False, False, True]


def test_with_no_true_difference_few_tables_reject():
    rng = np.random.default_rng(1)
    correct = rng.random((300, 11, 30, 3)) < rng.beta(0.6, 0.4, (300, 1, 30, 1))
    task, label, instance, _ = np.indices(correct.shape).reshape(4, -1)
    samples = pl.DataFrame({"task": task, "label": label, "instance_id": instance, "correct": correct.ravel()})
    table = comparisons(samples, "0", resamples=100)
    assert len(table) == 3000
    assert table.filter(pl.col("p_holm") <= 0.05)["task"].n_unique() <= 0.05 * 300
    assert 0.005 < (table["p"] <= 0.05).mean() <= 0.05


def test_no_worse_needs_the_interval_above_the_margin():
    base = first(500, 1000)
    noisy = np.roll(base, 200)
    samples = stack(cell(base, "baseline"), cell(base, "same"), cell(noisy, "noisy"), cell(first(400, 1000), "bad"))
    verdicts = comparisons(samples).select("label", "no_worse", "verdict").rows()
    assert verdicts == [("bad", False, "worse"), ("noisy", False, "cannot tell"), ("same", True, "no worse")]
    assert comparisons(samples, margin=0.05)["no_worse"].to_list() == [False, True, True]
    with pytest.raises(AnalysisError, match=r"such as 0\.02"):
        comparisons(samples, margin=2)


def test_win_rates_compare_on_the_score():
    judged = {"metric": "win_rate"}
    samples = stack(cell([1] * 40, "baseline", score=0.55, **judged), cell([1] * 40, score=0.8, **judged))
    assert comparisons(samples).select("delta", "verdict").row(0) == (0.25, "better")
    assert answers(samples).select("best", "best_value").row(0) == ("a", pytest.approx(0.8))


def test_what_cannot_be_compared_says_why():
    samples = stack(
        cell([1, 0], "baseline", metric="accuracy", score=1),
        cell([1, 0], "elsewhere", instance_id=[7, 8], metric="accuracy", score=1),
        cell([1, 0], "few", metric="accuracy", score=1),
        cell([1, 0], "judged", metric="win_rate", score=1),
    )
    table = comparisons(samples)
    assert table["p_bonferroni"].to_list() == [None, 1, None]
    assert set(table["verdict"]) == {"cannot tell"}
    for reason, words in zip(table["reason"], ["no instance", "too few", "win rate"], strict=True):
        assert words in reason


def test_a_policy_meets_the_baseline_of_its_own_budget_and_style():
    assert baselines(
        ours("long", think=4096),
        ours("short"),
        ours("cut", params='{"force_answer": false}'),
        ours("direct", prompt="direct"),
        ours("spike long", "n_spike", think=4096),
        ours("spike short", "n_spike"),
        ours("spike direct", "n_spike", "direct"),
        ours("spike other", "n_spike", think=2048),
        ours("vote", "self_consistency", answer=64),
    ) == {
        "spike long": "long",
        "spike short": "short",
        "spike direct": "direct",
        "spike other": "long",
        "vote": "short",
        "short": "long",
        "cut": "short",
        "direct": "short",
    }


def test_a_prompt_meets_the_next_plainer_one():
    sweep = [ours(style, prompt=style, demos=n) for style in ("cot", "phasepilot") for n in (2, 8)]
    ablated = [ours(name, prompt="phasepilot", demos=7, ablation=name) for name in ("no_state", "free_form")]
    table = comparisons(stack(*sweep, *ablated))
    assert table.select("label", "demos", "baseline", "baseline_demos").rows() == [
        ("free_form", 7, "phasepilot", 8),
        ("no_state", 7, "phasepilot", 8),
        ("phasepilot", 2, "cot", 2),
        ("phasepilot", 8, "cot", 8),
    ]


def test_the_baseline_of_another_harness():
    assert baselines(cell([1], "beam"), cell([1], "Greedy")) == {"beam": "Greedy"}
    assert baselines(cell([1], "y"), cell([1], "x"), cell([1], "z")) == {"y": "x", "z": "x"}
    assert baselines(cell([1])) == {}


def test_a_named_baseline():
    cells = [ours("plain"), ours("wait(n=1) 1k", "wait"), ours("wait(n=1) 4k", "wait", think=4096)]
    cells.append(ours("waiting", "fork", think=4096))
    assert set(baselines(*cells, baseline="waiting").values()) == {"waiting"}
    assert baselines(*cells, baseline="wait") == {"plain": "wait(n=1) 1k", "waiting": "wait(n=1) 4k"}
    with pytest.raises(AnalysisError, match="'plian'; try 'plain'"):
        baselines(*cells, baseline="plian")


def test_a_suite_is_compared_on_the_mean_of_its_tasks():
    sizes = {"small": 40, "large": 400}
    cells = [
        cell(first(n // 2 + gain, n), label, task=task, suite="s")
        for task, n in sizes.items()
        for label, gain in (("baseline", 0), ("a", 8))
    ]
    (row,) = suite_comparisons(stack(*cells), resamples=5000).rows(named=True)
    assert (row["task"], row["tasks"], row["n"], row["verdict"]) == ("s", 2, 440, "better")
    assert (row["delta"], row["baseline_value"], row["p"]) == pytest.approx((0.11, 0.5, 2 / 2**16))
    groups = [first(8, n).astype(float) for n in sizes.values()]
    theirs = stats.bootstrap(groups, lambda a, b, axis: (a.mean(axis) + b.mean(axis)) / 2, method="percentile", rng=0)
    assert (row["ci_low"], row["ci_high"]) == pytest.approx(tuple(theirs.confidence_interval), abs=0.006)

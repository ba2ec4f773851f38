import json
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from scipy import stats

from acts_analysis import error_classes, pass_at_k, spread, strata, strictness, suite_summary, token_use, variance_split
from analysis.made_samples import cell, first, stack


def test_pass_at_k_is_the_mean_over_all_sets_of_k_seeds():
    correct = np.random.default_rng(0).random((20, 2, 5)) < 0.3
    table = pass_at_k(stack(cell(correct), cell([1, 0], "one seed")))
    assert table.select("label", "k", "n").rows() == [("a", k, 20) for k in (1, 2, 4, 5)]
    for k, value in table.select("k", "pass_at_k").rows():
        assert value == pytest.approx(np.mean([correct[..., seeds].any(axis=2) for seeds in combinations(range(5), k)]))


def test_pass_at_k_leaves_out_instances_with_fewer_seeds():
    assert pass_at_k(cell([[1, 0], [0, 0]])[:3]).select("k", "n", "pass_at_k").rows() == [(1, 2, 0.25), (2, 1, 1)]


def test_spread_over_each_axis():
    correct = np.random.default_rng(1).random((2, 40, 3, 4)) < 0.5
    table = spread(stack(cell(correct[0], demo_seed=0), cell(correct[1], demo_seed=7)))
    levels = [correct.mean(axis=(1, 2, 3)), correct.mean(axis=(1, 3)).ravel(), correct.mean(axis=(0, 1, 2))]
    assert table["over"].to_list() == ["demo_seed", "ordering", "seed"]
    for row, means in zip(table.select("levels", "mean", "sd", "min", "max").rows(), levels, strict=True):
        assert row == pytest.approx((len(means), means.mean(), means.std(ddof=1), means.min(), means.max()))
    draws_only = stack(cell([1, 0], demo_seed=0), cell([1, 1], demo_seed=1))
    assert spread(draws_only)["over"].to_list() == ["demo_seed"]


@pytest.mark.parametrize("kept", [1, 0.6])
def test_the_variance_split_recovers_its_parts(kept):
    rng = np.random.default_rng(2)
    chance = 0.5 + rng.choice([-0.25, 0.25], (3000, 1, 1)) + rng.choice([-0.2, 0.2], (3000, 3, 1))
    samples = cell(rng.random((3000, 3, 4)) < chance).sample(fraction=kept, seed=0)
    row = variance_split(samples).select("variance", "instances", "orderings", "seeds").row(0)
    assert row == pytest.approx((0.25, 0.25, 0.16, 0.59), abs=0.02)


def test_an_axis_that_did_not_vary_has_no_share():
    table = variance_split(stack(cell([[1, 1], [0, 0]]), cell([[1, 1], [1, 1]], "right"), cell([1, 0], "once")))
    assert table.select("label", "instances", "orderings", "seeds").rows() == [
        ("a", 1, None, 0),
        ("right", None, None, None),
    ]


def test_strict_against_lenient():
    table = strictness(stack(cell(first(150, 200), correct_strict=first(100, 200)), cell([1], "unknown")))
    (row,) = table.rows(named=True)
    assert (row["lenient"], row["strict"], row["gap"]) == (0.75, 0.5, 0.25)
    assert (row["gap_low"], row["gap_high"]) == pytest.approx((0.19, 0.31), abs=0.011)


def test_strata_are_the_keys_with_a_few_values():
    metas = [{"level": [10, 2][i % 2], "id": i, "same": 1, "tags": [i % 2]} for i in range(60)]
    metas[0] = {}
    samples = cell(np.arange(60) % 4 == 1, meta=[json.dumps(meta) for meta in metas])
    expected = [("level", "2", 30, 0.5), ("level", "10", 29, 0)]
    others = [samples.with_columns(task=pl.lit(task), meta=pl.lit(meta)) for task, meta in [("a", "{"), ("z", "[]")]]
    assert strata(stack(samples, *others)).select("key", "stratum", "n", "accuracy").rows() == expected
    as_struct = samples.with_columns(meta=pl.struct(level=pl.Series([meta.get("level") for meta in metas])))
    assert strata(as_struct).select("key", "stratum", "n", "accuracy").rows() == expected


def test_tokens_and_errors_count_a_failed_sample():
    tokens = np.arange(101) ** 2
    samples = cell(
        first(50, 101),
        total_tokens=tokens,
        verifier_calls=5,
        error=[None] * 100 + ["died"],
        error_class=["correct"] * 50 + ["wrong"] * 30 + ["format"] * 15 + ["truncated"] * 6,
        step_error=[None] * 50 + ["chain"] * 20 + [None] * 31,
        schema_adherent=first(80, 101),
    )
    used = token_use(samples).select("mean_tokens", "p95_tokens", "verifier_calls", "think_tokens").row(0)
    assert used == (tokens.mean(), np.quantile(tokens, 0.95), 5, None)
    unchecked = samples.with_columns(task=pl.lit("u"), step_error=None)
    classes = error_classes(stack(samples, unchecked))
    assert classes.select("samples", (pl.selectors.float() * 101).round(6)).rows() == [
        (101, 50, 30, 15, 5, 1, 20, 0, 0, 80),
        (101, 50, 30, 15, 5, 1, None, None, None, 80),
    ]


@pytest.mark.parametrize("interval", ["percentile", "bca"])
def test_a_suite_is_the_mean_of_task_means_resampled_within_tasks(interval):
    groups = [first(right, n) for right, n in [(20, 100), (50, 100), (270, 300)]]
    cells = [cell(group, task=f"t{index}", suite="s") for index, group in enumerate(groups)]
    samples = stack(*cells, cell([1], task="alone", suite="other"), cell([1], task="none"))
    (row,) = suite_summary(samples, 10_000, interval=interval).rows(named=True)
    theirs = stats.bootstrap(groups, lambda *x, axis: sum(g.mean(axis) for g in x) / 3, method=interval, rng=0)
    assert (row["task"], row["tasks"], row["n"], row["accuracy"]) == ("s", 3, 500, pytest.approx(1.6 / 3))
    assert (row["ci_low"], row["ci_high"]) == pytest.approx(tuple(theirs.confidence_interval), abs=0.003)


def test_a_suite_of_small_tasks_gets_the_wilson_interval():
    samples = stack(*(cell(first(task % 5, 4), task=str(task), suite="s") for task in range(30)))
    row = suite_summary(samples).select("interval", "ci_low", "ci_high").row(0)
    assert row[0] == "wilson"
    assert row[1:] == pytest.approx(tuple(stats.binomtest(60, 120).proportion_ci(method="wilson")))

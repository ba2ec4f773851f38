import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats

from acts_analysis import AnalysisError, summarize


def frame(correct, **columns):
    """Samples from an array of instances × seeds."""
    correct = np.array(correct, dtype=bool).reshape(len(correct), -1)
    instances = np.indices(correct.shape)[0].ravel()
    return pl.DataFrame({"task": "t", "label": "a", "instance_id": instances, "correct": correct.ravel()} | columns)


def only_row(samples, **options):
    return summarize(samples, **options).row(0, named=True)


def test_the_bootstrap_agrees_with_scipy():
    rng = np.random.default_rng(1)
    correct = rng.random((300, 5)) < rng.beta(0.4, 0.6, (300, 1))
    f1 = rng.random(correct.shape) * correct
    row = only_row(frame(correct, metric="f1", score=f1.ravel()), resamples=10_000)
    for values, names in [(correct, ["accuracy", "ci_low", "ci_high"]), (f1, ["score", "score_low", "score_high"])]:
        theirs = stats.bootstrap([values.mean(axis=1)], np.mean, method="percentile", rng=rng).confidence_interval
        assert row[names[0]] == pytest.approx(values.mean())
        assert (row[names[1]], row[names[2]]) == pytest.approx(tuple(theirs), abs=0.002)
    assert (row["n"], row["samples"], row["interval"], row["metric"]) == (300, 1500, "bootstrap", "f1")


@pytest.mark.parametrize(("right", "n"), [(0, 1), (1, 1), (15, 30), (50, 99), (9, 500), (491, 500), (500, 500)])
def test_wilson_agrees_with_scipy_and_counts_instances(right, n):
    row = only_row(frame([[i < right] * 3 for i in range(n)]))
    theirs = stats.binomtest(right, n).proportion_ci(method="wilson")
    assert row["interval"] == "wilson"
    assert (row["ci_low"], row["ci_high"]) == pytest.approx(tuple(theirs), abs=1e-12)
    assert 0 <= row["ci_low"] <= row["accuracy"] <= row["ci_high"] <= 1


@pytest.mark.parametrize("correct", [[1] * 10 + [0] * 90, [1] * 90 + [0] * 10, [[1, 0, 0]] * 30 + [[0, 0, 0]] * 70])
def test_the_bootstrap_starts_at_100_instances_and_10_of_each_outcome(correct):
    assert only_row(frame(correct))["interval"] == "bootstrap"


@pytest.mark.parametrize(("n", "accuracy", "most"), [(500, 0.6, 0.97), (30, 0.95, 1), (500, 0.995, 1)])
def test_intervals_cover_the_truth(n, accuracy, most):
    rng = np.random.default_rng(2)
    chance = rng.beta(accuracy, 1 - accuracy, (1000, n, 1))  # an instance's seeds tend to agree
    correct = rng.random((1000, n, 3)) < chance
    experiment, instance, _ = np.indices(correct.shape).reshape(3, -1)
    summary = summarize(frame(correct.ravel(), demos=experiment, instance_id=instance))
    assert 0.93 <= ((summary["ci_low"] <= accuracy) & (accuracy <= summary["ci_high"])).mean() <= most


def test_an_instance_weighs_the_same_however_many_samples_it_has():
    row = only_row(frame([1, 1, 1, 0], instance_id=["a", "a", "a", "b"], total_tokens=[10, 20, 30, 100]))
    assert (row["n"], row["accuracy"], row["mean_tokens"]) == (2, 0.5, 60)


def test_instances_are_told_apart_by_their_hash():
    assert only_row(frame([1, 0], instance_id="same", instance_hash=["a", "b"]))["n"] == 2


def test_what_failed_or_is_left_out_is_counted():
    samples = frame(
        [1, 0, 1, 1, 0, 0, 0, 0],
        metric="accuracy",
        score=[1, 0, 1, 1, 0, None, None, 0],
        error=[None] * 4 + ["died"] + [None] * 3,
        split=["test"] * 7 + ["dev"],
        stop_reason=["policy", "budget", "policy", "model"] + ["policy"] * 4,
        truncated=[False, True, False, False] + [True] * 4,
        total_tokens=[4] * 4 + [999] * 4,
    )
    expected = {"n": 5, "accuracy": 0.6, "samples": 4, "failed": 1, "ungraded": 2}
    expected |= {"truncated": 0.25, "stopped_by_policy": 0.5, "mean_tokens": (4 * 4 + 999) / 5}
    assert only_row(samples).items() >= expected.items()


def test_a_cell_where_all_failed_is_wrong_and_has_no_cost():
    row = only_row(frame([1, 0], error="died", total_tokens=1))
    assert (row["n"], row["samples"], row["failed"], row["accuracy"], row["score"]) == (2, 0, 2, 0, 0)
    assert {row[name] for name in ("mean_tokens", "p95_tokens", "truncated")} == {None}


def test_no_rows_give_the_usual_columns():
    empty = summarize(frame([1]).clear())
    assert empty.is_empty()
    assert empty.schema == summarize(frame([1])).schema


def test_a_cell_depends_on_the_seed_but_not_on_row_order_or_other_cells():
    rng = np.random.default_rng(3)
    samples = frame(rng.random((150, 7)) < 0.5, metric="f1", score=rng.random(1050), total_tokens=np.arange(1050))
    alone = summarize(samples)
    assert_frame_equal(summarize(samples[rng.permutation(1050)]), alone, check_exact=True)
    other = samples.head(900).with_columns(label=pl.lit("A"))
    assert_frame_equal(summarize(pl.concat([other, samples])).filter(label="a"), alone)
    assert only_row(samples, seed=1)["score_low"] != alone["score_low"].item()


def test_bad_input():
    with pytest.raises(AnalysisError, match=r"label 'a'.*different metrics"):
        summarize(frame([1, 0], metric=["f1", "accuracy"], score=0.5))
    with pytest.raises(AnalysisError, match="no column 'correct'"):
        summarize(frame([1]).drop("correct"))
    with pytest.raises(AnalysisError, match="from 100 to 100,000, got 1"):
        summarize(frame([1]), resamples=1)

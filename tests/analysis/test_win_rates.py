import json
import re

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import optimize, stats
from scipy.special import expit

from acts_analysis import win_rates
from shared_data import DATA, needs_data


def frame(preference, gap, difficulty=None, **columns):
    """Judged samples whose response has `gap` more characters than its reference, and many more bytes."""
    rows = {"task": "t", "label": "a", "instance_id": range(len(gap)), "correct": None, "metric": "win_rate"}
    rows |= {"score": np.array(preference, dtype=float), "gold": ["x" * (10 + max(0, -g)) for g in gap]}
    rows |= {"response": ["é" * (10 + max(0, g)) for g in gap]}
    if difficulty is not None:
        rows["meta"] = [json.dumps({"difficulty": d}) for d in difficulty]
    return pl.DataFrame(rows | columns)


def only_row(samples, resamples=200):
    return win_rates(samples, resamples).row(0, named=True)


def wordy(n, seed=0):
    """A model that writes too much, before a judge who likes that."""
    rng = np.random.default_rng(seed)
    gap, difficulty = rng.normal(150, 200, n).astype(int), rng.normal(size=n)
    return expit(-0.5 + 2 * np.tanh(gap / 200) + difficulty + rng.normal(size=n)), gap, difficulty


def scipy_fit(preference, gap, difficulty):
    x = np.stack([np.tanh(gap / gap.std(ddof=1)), difficulty, np.ones(len(gap))], axis=1)
    weights = optimize.root(lambda w: x.T @ (expit(x @ w) - preference), np.zeros(3)).x
    return expit(x[:, 1:] @ weights[1:]).mean()


@needs_data
def test_alpacaeval_figures():
    folder = DATA / "alpacaeval"
    published = dict(pl.read_csv(folder / "leaderboard.csv")[:, :2].rows())
    plain = dict(re.findall(r"^\| (\S+) \| [\d.]+ \| [\d.]+ \| ([\d.]+) \|$", (DATA / "README.md").read_text(), re.M))
    difficulty = pl.read_csv(folder / "instruction_difficulty_recovered.csv")["instruction_difficulty"]
    assert len(plain) == 5
    for model, controlled in plain.items():
        judged = pl.read_json(folder / "annotations" / f"{model}.json").sort("index")
        row = only_row(frame(judged["preference"] - 1, judged["len_2"] - judged["len_1"], difficulty))
        assert 100 * row["win_rate"] == pytest.approx(published[model], abs=0.001)
        assert 100 * row["lc_win_rate"] == pytest.approx(float(controlled), abs=0.0001)
        assert row["ci_low"] < row["win_rate"] < row["ci_high"]
        assert row["lc_low"] < row["lc_win_rate"] < row["lc_high"]


def test_the_fit_and_its_interval_agree_with_scipy():
    data = wordy(200)
    row = only_row(frame(*data), resamples=3000)
    theirs = stats.bootstrap(data, scipy_fit, paired=True, n_resamples=3000, method="percentile", rng=0)
    assert row["lc_win_rate"] == pytest.approx(scipy_fit(*data), abs=1e-8)
    assert (row["lc_low"], row["lc_high"]) == pytest.approx(tuple(theirs.confidence_interval), abs=0.004)
    assert row["lc_high"] < row["ci_low"]
    assert (row["lc_terms"], row["lc_reason"]) == ("length and difficulty", None)


def test_repeating_samples_or_reordering_them_changes_nothing():
    samples = frame(*wordy(120))
    once = win_rates(samples, 200)
    assert_frame_equal(win_rates(samples.reverse(), 200), once, check_exact=True)
    repeated = pl.concat([samples, samples, samples.head(50)])
    assert_frame_equal(win_rates(repeated, 200).drop("samples"), once.drop("samples"))


@pytest.mark.parametrize("difficulty", [None, [0.5] * 120, [None, *range(119)], ["hard"] * 120])
def test_without_a_usable_difficulty_the_fit_says_so(difficulty):
    gap = np.arange(-30, 90)
    row = only_row(frame(expit(-1 + np.tanh(gap / gap.std(ddof=1))), gap, difficulty))
    assert row["lc_terms"] == "length only"
    assert row["lc_win_rate"] == pytest.approx(expit(-1))


GAP = np.arange(-60, 60)
MIXED = np.arange(120) % 2


@pytest.mark.parametrize(
    ("samples", "reason"),
    [
        (frame([1], [5]), "10 instances' worth"),
        (frame([0] * 120, GAP), "10 instances' worth"),
        (frame(MIXED, [7] * 120), "does not vary"),
        (frame(MIXED, GAP - 100), "every output is shorter"),
        (frame(GAP > 5, GAP), "separate"),
        (frame(np.where(GAP > 5, 1 - 1e-7, 1e-7), GAP), "separate"),
        (frame(MIXED, GAP, MIXED.tolist()), "separate"),
        (frame(MIXED, GAP).drop("response"), "`response`"),
    ],
)
def test_a_reason_replaces_a_wild_number(samples, reason):
    row = only_row(samples)
    assert reason in row["lc_reason"]
    assert (row["lc_win_rate"], row["lc_low"], row["lc_high"]) == (None, None, None)
    assert row["win_rate"] == pytest.approx(samples["score"].mean())


@pytest.mark.parametrize(
    ("samples", "reason"),
    [(frame(*wordy(50)), "100 instances"), (frame((GAP > 5) | (GAP == -50), GAP), "resamples have no finite fit")],
)
def test_a_fit_can_have_no_interval(samples, reason):
    row = only_row(samples)
    assert reason in row["lc_reason"]
    assert 0 < row["lc_win_rate"] < 1
    assert (row["lc_low"], row["lc_high"]) == (None, None)


def test_only_judged_and_failed_test_rows_count():
    samples = frame(*wordy(120))
    extra = frame([1] * 120, GAP, MIXED.tolist())
    others = [
        extra.with_columns(split=pl.lit("dev")),
        extra.with_columns(error=pl.lit("died"), metric=None),
        extra.with_columns(task=pl.lit("sums"), metric=pl.lit("accuracy")),
        extra.with_columns(label=pl.lit("waiting"), score=None),
    ]
    mixed = pl.concat([samples, *others], how="diagonal_relaxed").with_columns(pl.col("split").fill_null("test"))
    judged, waiting = win_rates(mixed, 200).rows(named=True)
    # Each instance has one judged sample and one failed one, which is a loss.
    halved = {name: value / 2 for name, value in only_row(samples).items() if isinstance(value, float)}
    assert judged == pytest.approx(only_row(samples) | halved | {"failed": 120}, abs=1e-4)
    assert (waiting["n"], waiting["win_rate"], waiting["ungraded"]) == (0, None, 120)
    assert win_rates(others[2]).is_empty()

import numpy as np
import pytest
from scipy import stats

from acts_analysis.stats.intervals import estimate_means, resampled_means, weights
from acts_analysis.stats.sign_flip import holm, sign_flip
from acts_analysis.tables.differences import paired_differences


def all_flips(differences):
    signs = 1 - 2 * (np.arange(2 ** len(differences))[:, None] >> np.arange(len(differences)) & 1)
    return np.mean(np.abs(signs @ differences) >= abs(differences.sum()) - 1e-9)


def test_p_of_fractions_counts_every_flip():
    rng = np.random.default_rng(0)
    arrays = [rng.integers(-2, 4, n) / rng.choice([3, 5, 15], n) for n in rng.integers(1, 14, 200)]
    assert sign_flip(arrays, 1) == pytest.approx([all_flips(each) for each in arrays], abs=1e-12)


@pytest.mark.parametrize(("up", "down"), [(6, 0), (40, 20), (2600, 2400), (0, 35)])
def test_p_of_single_samples_is_mcnemars(up, down):
    (p,) = sign_flip([np.repeat([1.0, -1.0, 0.0], [up, down, 100])], 1)
    assert p == pytest.approx(stats.binomtest(up, up + down).pvalue, rel=1e-3)


def test_p_of_scores_comes_from_random_flips():
    rng = np.random.default_rng(1)
    arrays = [rng.uniform(-0.5, 0.8, n) for n in (1, 2, 5, 12, 12, 14)]
    assert sign_flip(arrays, 1) == pytest.approx([all_flips(each) for each in arrays], abs=0.015)


@pytest.mark.parametrize("differences", [np.ones(40), np.random.default_rng(2).random(40)])
def test_the_corrected_level_can_be_reached(differences):
    assert 0 < 2000 * sign_flip([differences], tests=2000)[0] < 0.01


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.005, 0.6, 0.6]) == pytest.approx([0.12, 0.05, 0.12, 0.03, 1, 1])


@pytest.mark.parametrize("interval", ["percentile", "bca"])
def test_intervals_agree_with_scipy(interval):
    # So skewed that the two kinds differ by much more than the tolerance.
    values = np.r_[np.random.default_rng(3).normal(0.1, 0.001, 116), 0.9, 1, 0.95, 0.7]
    theirs = stats.bootstrap([values], np.mean, n_resamples=40_000, method=interval, rng=0).confidence_interval
    (mean,) = estimate_means([values], 40_000, 0, interval)
    assert (mean.low, mean.high) == pytest.approx(tuple(theirs), abs=0.0012)
    difference = paired_differences([-values], 40_000, 0, interval).row(0, named=True)
    assert (-difference["ci_high"], -difference["ci_low"]) == pytest.approx(tuple(theirs), abs=0.0012)


def test_few_instances_that_agree_do_not_prove_equality():
    few, many = paired_differences([np.zeros(30), np.zeros(500)]).rows(named=True)
    assert (few["delta"], few["p"], few["p_bootstrap"], few["interval"]) == (0, 1, 1, "widened")
    assert few["ci_high"] == -few["ci_low"] == pytest.approx(1.96 * 2**0.5 / 32, abs=1e-4)
    assert -0.01 < many["ci_low"] < 0


def test_no_instances_give_no_figures():
    assert paired_differences([np.empty(0)]).row(0) == (0, *[None] * 6)
    assert paired_differences([]).is_empty()


@pytest.mark.parametrize(("n", "loss", "most"), [(500, 0.08, 0.97), (500, 0.002, 1), (30, 0.03, 1)])
def test_intervals_of_differences_cover_the_truth(n, loss, most):
    rng = np.random.default_rng(4)
    table = paired_differences(list(-rng.binomial(3, rng.beta(loss, 1 - loss, (1500, n))) / 3))
    assert 0.93 <= ((table["ci_low"] <= -loss) & (-loss <= table["ci_high"])).mean() <= most


def test_all_columns_see_the_same_resamples_whatever_the_blocks():
    matrix = np.random.default_rng(5).random((51, 1)) + np.array([0, 1])
    draws = resampled_means(matrix, 200)
    assert draws[:, 1] - draws[:, 0] == pytest.approx(1)
    counts = np.concatenate(list(weights(51, 200, 0, width=100_000)))
    assert draws == pytest.approx(counts @ matrix / 51)
    matrix[:20, 1] = np.nan
    assert resampled_means(matrix, 200)[:, 1] == pytest.approx(counts[:, 20:] @ matrix[20:, 1] / counts[:, 20:].sum(1))

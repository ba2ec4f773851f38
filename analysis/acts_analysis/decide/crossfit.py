"""Chooses a column of an instances × candidates matrix, and measures the choice on instances that had no part in it."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from acts_analysis.stats.basics import TAIL, TIE, Floats, Z
from acts_analysis.stats.clusters import Clusters, clustered, or_alone
from acts_analysis.stats.intervals import estimate_means, wilson, worth
from acts_analysis.stats.paired import Padding
from acts_analysis.tables.differences import difference_intervals

FOLDS = 5
SPLITS = 40  # one split into folds would add noise of its own
RESAMPLES = 1000

Choices = NDArray[np.intp]
# From rows of weights on the instances, each summing to 1, to the column that each row chooses.
Rule = Callable[[Floats], Choices]


@dataclass(frozen=True)
class Scores:
    """Matrices of instances × candidates."""

    values: Floats
    costs: Floats
    failed: Floats  # the share of the instance's samples
    cluster_numbers: NDArray[np.uint32]  # of each instance

    def __len__(self) -> int:
        return len(self.values)

    @property
    def clusters(self) -> Clusters | None:
        return clustered(self.cluster_numbers)

    def where(self, kept: NDArray[np.bool_]) -> "Scores":
        """Keep only these instances."""
        return Scores(self.values[kept], self.costs[kept], self.failed[kept], self.cluster_numbers[kept])

    def against(self, baseline: int) -> "Scores":
        """Without the instances where the baseline failed, which would count in the others' favour."""
        return self.where(self.failed[:, baseline] == 0)


class Fitted(NamedTuple):
    chosen: int  # on all instances
    optimism: float  # its mean, less the held-out mean of the folds' choices; never below 0
    agreement: float  # the share of folds that make the same choice

    @property
    def inflation(self) -> float:
        """Give the factor by which the held-out mean's variance is inflated.

        Each fold's choice depends on the other folds' verdicts, which about doubles it where the choices are arbitrary.
        """
        return 2 - self.agreement


def most_accurate(scores: Scores, allowed: NDArray[np.bool_]) -> Rule:
    """Ties go to the cheapest."""

    def rule(weights: Floats) -> Choices:
        means = np.where(allowed, weights @ scores.values, -np.inf)
        return _cheapest(weights @ scores.costs, means >= means.max(axis=1, keepdims=True) - TIE)

    return rule


def cheapest_within(scores: Scores, baseline: int, loss: float) -> Rule:
    """Of those that cost less than the baseline, the cheapest with the best evidence that it loses at most `loss`.

    That is a bound that holds for all at once; or else its own interval; or else its mean. Failing that, the baseline.
    """
    differences = scores.values - scores.values[:, [baseline]]
    cheaper, padding = cheaper_than(scores.costs, baseline), Padding(differences, scores.clusters)

    def rule(weights: Floats) -> Choices:
        means, spent = weights @ differences, weights @ scores.costs
        # With the whole run's count, so that a fold asks for as much evidence as the final choice does.
        centre, error = padding.weighted(weights)
        chosen = np.full(len(weights), baseline)
        for low in (means + TIE, centre - Z * error, centre - z_for(int(cheaper.sum())) * error):
            passed = cheaper & (low > -loss)
            chosen = np.where(passed.any(axis=1), _cheapest(spent, passed), chosen)
        return chosen

    return rule


def cross_fit(scores: Scores, rule: Rule, seed: int) -> Fitted:
    """Needs two instances, in different clusters. A cluster stays within one fold."""
    values, n, rng = scores.values, len(scores), np.random.default_rng(seed)
    clusters = or_alone(scores.clusters, n)
    chosen, folds = int(rule(np.full((1, n), 1 / n))[0]), min(FOLDS, len(clusters))
    held_out = agreement = 0.0
    for _ in range(SPLITS):
        fold = rng.permutation(len(clusters))[clusters.index] % folds
        training = fold != np.arange(folds)[:, None]
        choices = rule(training / training.sum(axis=1, keepdims=True))
        held_out += values[np.arange(n), choices[fold]].mean() / SPLITS
        agreement += (choices == chosen).mean() / SPLITS
    # A fold may fall back on a better and dearer candidate, whose accuracy the chosen one must not inherit.
    return Fitted(chosen, max(0.0, round(float(values[:, chosen].mean() - held_out), 11)), round(float(agreement), 11))


def held_out_mean(scores: Scores, fitted: Fitted, seed: int) -> tuple[float, float, float]:
    """The chosen column's mean less its optimism. The interval is its own, reaching further down."""
    values, clusters = scores.values[:, fitted.chosen], scores.clusters
    ((mean, low, high, method),) = estimate_means([values], RESAMPLES, seed, clusters=[clusters])
    assert mean is not None and low is not None and high is not None
    value = max(0.0, mean - fitted.optimism)
    if method == "wilson":
        return value, wilson(value, worth(values, clusters) / fitted.inflation).low or 0.0, high
    return value, max(0.0, value - (mean - low) * fitted.inflation**0.5), high


def held_out_difference(scores: Scores, baseline: int, fitted: Fitted, seed: int) -> tuple[float, float, float]:
    """The same for its differences from a baseline."""
    differences = scores.values[:, fitted.chosen] - scores.values[:, baseline]
    table = difference_intervals([differences], RESAMPLES, seed, clusters=[scores.clusters])
    mean, low, high = table.select("delta", "ci_low", "ci_high").row(0)
    delta = mean - fitted.optimism
    return delta, max(-1.0, delta - (mean - low) * fitted.inflation**0.5), high


def mean_cost(scores: Scores, fitted: Fitted) -> tuple[float, float, float]:
    """With Student's interval on the logarithm of the mean, since a few long traces skew it.

    A close choice favours what was cheap by luck, so the interval then reaches further up.
    """
    costs, clusters = scores.costs[:, fitted.chosen], or_alone(scores.clusters, len(scores))
    mean, degrees = float(costs.mean()), max(clusters.count - 1, 1)
    error = ((clusters.residuals(costs) ** 2).sum() * (degrees + 1) / degrees) ** 0.5 / len(costs)
    factor = float(np.exp(stdtrit(degrees, 1 - TAIL) * error / mean)) if mean else 1.0
    return mean, mean / factor, mean * factor ** (fitted.inflation**0.5)


def cheaper_than(costs: Floats, column: int) -> NDArray[np.bool_]:
    means = costs.mean(axis=0)
    return means < means[column] * (1 - TIE)


def z_for(candidates: int) -> float:
    """Give the z of one-sided bounds that hold for so many candidates at once."""
    return NormalDist().inv_cdf(1 - TAIL / max(1, candidates))


def _cheapest(costs: Floats, allowed: NDArray[np.bool_]) -> Choices:
    # Rounded, so that of two with the same samples the first is chosen.
    return np.where(allowed, costs.astype(np.float32), np.inf).argmin(axis=1)

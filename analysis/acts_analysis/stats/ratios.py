"""The ratio of two means on the same instances, for amounts that have no upper bound, such as tokens."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from acts_analysis.stats.basics import TAIL, Floats
from acts_analysis.stats.clusters import Clusters, or_alone

_WIDEST = 50.0  # in the logarithm, which keeps an end finite


class Ratio(NamedTuple):
    value: float | None = None
    low: float | None = None
    high: float | None = None


def ratio_of_means(ours: Floats, theirs: Floats, clusters: Clusters | None) -> Ratio:
    """The interval is Student's on the logarithm, by the delta method. It needs two instances or clusters."""
    if not theirs.sum():
        return Ratio()
    own, ratio = or_alone(clusters, len(ours)), float(ours.sum() / theirs.sum())
    if len(own) < 2 or not ratio:
        return Ratio(ratio)
    reach = min(stdtrit(_degrees(own), 1 - TAIL) * _error(ours - ratio * theirs, own) / ours.sum(), _WIDEST)
    return Ratio(ratio, ratio * float(np.exp(-reach)), ratio * float(np.exp(reach)))


def p_equal_means(ours: Floats, theirs: Floats, clusters: Clusters | None) -> float:
    """A paired t-test, two-sided. Its p is never less than flipping the signs of so few differences could give."""
    own, differences = or_alone(clusters, len(ours)), ours - theirs
    moved = np.count_nonzero(own.totals(differences))
    if moved < 2:
        return 1.0
    error = _error(differences, own)
    p = 2 * stdtr(_degrees(own), -abs(differences.sum()) / error) if error else 0.0
    return float(max(p, 2.0 ** (1 - moved)))


def _error(values: Floats, clusters: Clusters) -> float:
    """The standard error of the values' sum."""
    return float(np.sqrt(np.square(clusters.residuals(values)).sum() * clusters.count / _degrees(clusters)))


def _degrees(clusters: Clusters) -> float:
    return max(clusters.count - 1, 0.1)

"""Intervals for differences between two configurations on the same instances."""

import numpy as np

from acts_analysis.stats.basics import TIE, Floats, Z
from acts_analysis.stats.clusters import Clusters, or_alone
from acts_analysis.stats.intervals import MIN_INSTANCES, MIN_OUTCOMES, units


def padded(differences: Floats, clusters: Clusters | None = None) -> tuple[Floats, Floats]:
    """The mean along the first axis and its standard error, with one more instance or cluster at -1 and one at 1."""
    return Padding(differences, clusters).weighted(np.ones(len(differences)) / len(differences))


class Padding:
    """Gives `padded` for any weights on the instances, with as much evidence as all the instances hold."""

    def __init__(self, differences: Floats, clusters: Clusters | None) -> None:
        self._clusters = own = or_alone(clusters, len(differences))
        # Sums of these over instances are the sums over clusters of total, total² and total × size.
        totals, sizes = own.totals(differences)[own.index], own.sizes[own.index]
        self._terms = differences, differences * totals, (differences.T * sizes).T

    def weighted(self, weights: Floats) -> tuple[Floats, Floats]:
        """Each row of `weights` sums to 1, and is the same within a cluster."""
        n, pad = len(self._clusters.index), self._clusters.typical
        total, squares, products = (n * (weights @ term) for term in self._terms)
        centre = total / (n + 2 * pad)
        residuals = squares - 2 * centre * products + centre**2 * n * pad + 2 * pad**2 * (1 + centre**2)
        return centre, self._clusters.widening * np.sqrt(np.maximum(residuals, 0)) / (n + 2 * pad)


def describe(
    matrix: Floats,
    draws: Floats,
    ends: tuple[Floats, Floats],
    interval: str,
    thin: bool = False,
    clusters: Clusters | None = None,
) -> list[tuple[object, ...]]:
    """For each column of a matrix of differences: n, the mean, the interval's ends and name, and the bootstrap's p."""
    n, (low, high) = len(matrix), ends
    # If no instance of 30 differs, every resample says 0, though one in ten might. So a bootstrap of few differences
    # is widened to Bonett and Price's interval.
    moved = np.abs(matrix).sum(axis=0) * units(1, clusters)
    few = thin | (units(n, clusters) < MIN_INSTANCES) | (moved < MIN_OUTCOMES - 1e-6)
    centre, error = padded(matrix, clusters)
    low = np.where(few, np.minimum(low, np.maximum(centre - Z * error, -1)), low)
    high = np.where(few, np.maximum(high, np.minimum(centre + Z * error, 1)), high)
    p = (2 * np.minimum((draws <= TIE).mean(axis=0), (draws >= -TIE).mean(axis=0))).clip(max=1)
    names = np.where(few, "widened", "bca" if interval == "bca" else "bootstrap")
    # Rounded, so that what is 0 or the margin on paper is that here too.
    values = (np.round(each, 11) + 0.0 for each in (matrix.mean(axis=0), low, high))
    return [(n, *row) for row in zip(*(each.tolist() for each in (*values, names, p)), strict=True)]

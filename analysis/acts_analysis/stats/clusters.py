"""Instances that are not independent, such as the questions on one passage, and how much they are worth."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acts_analysis.stats.basics import TAIL, Floats, Z

_FEWEST_DEGREES = 0.1  # one cluster has none, and this few already stretch any interval over the whole range


class Clusters:
    """The cluster of each of an array's instances. Where each stands alone, functions take `None` in its place."""

    def __init__(self, numbers: NDArray[Any]) -> None:
        _, self.index, self.sizes = np.unique(numbers, return_inverse=True, return_counts=True)

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def typical(self) -> float:
        """The size of the average instance's cluster."""
        return float(self.sizes @ self.sizes / len(self.index)) if len(self) else 1.0

    @property
    def count(self) -> float:
        """The number of equal clusters that would be as precise. It is lower where a few hold most instances."""
        return len(self.index) / self.typical

    @cached_property
    def widening(self) -> float:
        """The factor on a standard error that allows for its being estimated from so few clusters."""
        from scipy.special import stdtrit  # not above: a run imports this module before it has results

        if len(self) == len(self.index):
            return 1.0
        degrees = max(self.count - 1, _FEWEST_DEGREES)
        return float(stdtrit(degrees, 1 - TAIL) / Z * (self.count / degrees) ** 0.5)

    def totals(self, values: NDArray[Any]) -> Floats:
        """The sums of each cluster's values, along the first axis."""
        sums = np.zeros((len(self), *values.shape[1:]))
        np.add.at(sums, self.index, values)
        return sums

    def residuals(self, values: Floats) -> Floats:
        """What each cluster adds to the total, beyond its share of the mean."""
        return self.totals(values - values.mean(axis=0))

    def worth(self, values: Floats) -> float:
        """The number of independent verdicts that would be as precise as these values from 0 to 1.

        It is measured with one more cluster all right and one all wrong, since a few may seem independent by luck.
        """
        totals = np.append(self.totals(values), [0, self.typical])
        sizes = np.append(self.sizes, [self.typical, self.typical])
        mean = totals.sum() / sizes.sum()
        design_effect = ((totals - mean * sizes) ** 2).sum() / (sizes.sum() * mean * (1 - mean))
        return float(len(values) / max(design_effect, 1) / self.widening**2)


Clusterings = Sequence[Clusters | None]  # one for each of several arrays


def clustered(numbers: NDArray[Any]) -> Clusters | None:
    """The clusters of instances with these cluster numbers, or `None` if no two share one."""
    if (numbers[1:] > numbers[:-1]).all():  # the usual case needs no sort
        return None
    clusters = Clusters(numbers)
    return clusters if len(clusters) < len(numbers) else None


def or_alone(clusters: Clusters | None, instances: int) -> Clusters:
    """These clusters, or else one for each instance."""
    return Clusters(np.arange(instances)) if clusters is None else clusters

"""95% intervals for means over instances."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from acts_analysis.errors import AnalysisError

Floats = NDArray[np.float64]

TAIL = 0.025
# Below either of these, the bootstrap's intervals cover too rarely.
MIN_INSTANCES = 100
MIN_OUTCOMES = 10

_BLOCK = 1_000_000  # weights in memory at once


class Estimate(NamedTuple):
    value: float | None = None
    low: float | None = None
    high: float | None = None
    method: str | None = None


def check_resampling(resamples: int, seed: int) -> None:
    if resamples < 100:
        raise AnalysisError(f"a 95% interval needs at least 100 resamples, got {resamples}")
    if seed < 0:
        raise AnalysisError(f"the seed should be 0 or more, got {seed}")


def estimate_means(cells: Sequence[Floats], resamples: int, seed: int) -> list[Estimate]:
    """The mean and interval of each array of instance means, which lie in [0, 1]."""
    # Sorted, a cell's result depends on its values alone, and not on their order or their ids.
    cells = [np.sort(means) for means in cells]
    estimates = [Estimate()] * len(cells)
    by_size = defaultdict(list)
    for index, means in enumerate(cells):
        if len(means) >= MIN_INSTANCES and has_both_outcomes(means):
            by_size[len(means)].append(index)
        elif len(means):
            estimates[index] = wilson(float(means.mean()), len(means))
    for n, indices in by_size.items():
        matrix = np.stack([cells[index] for index in indices], axis=1)
        resampled = np.concatenate([block @ matrix for block in weights(n, resamples, seed)]) / n
        for index, low, high in zip(indices, *np.quantile(resampled, [TAIL, 1 - TAIL], axis=0), strict=True):
            estimates[index] = Estimate(float(cells[index].mean()), float(low), float(high), "bootstrap")
    return estimates


def has_both_outcomes(means: Floats) -> bool:
    """Whether there are enough instances' worth of right answers, and of wrong ones."""
    right = float(means.sum())
    return min(right, len(means) - right) >= MIN_OUTCOMES - 1e-6  # thirds do not add up exactly


def weights(n: int, resamples: int, seed: int, width: int = 0) -> Iterator[Floats]:
    """How often each resample draws each of n instances: a resamples × n matrix, in blocks of rows.

    A caller that widens the rows to `width` gets shorter blocks of the same matrix.
    """
    rng = np.random.default_rng(seed)
    step = max(1, _BLOCK // max(n, width))
    for start in range(0, resamples, step):
        draws = rng.integers(0, n, (min(step, resamples - start), n))
        yield np.array([np.bincount(row, minlength=n) for row in draws], dtype=np.float64)


def wilson(mean: float, n: int) -> Estimate:
    z = NormalDist().inv_cdf(1 - TAIL)
    centre = (n * mean + z * z / 2) / (n + z * z)
    half = z * (n * mean * (1 - mean) + z * z / 4) ** 0.5 / (n + z * z)
    # At 0 and 1, rounding could leave the mean just outside.
    return Estimate(mean, 0.0 if mean == 0 else centre - half, 1.0 if mean == 1 else centre + half, "wilson")

"""95% intervals for means over instances."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from acts_analysis.stats.basics import TAIL, TIE, Floats, Z
from acts_analysis.stats.clusters import Clusterings, Clusters

# Below either of these, the bootstrap's intervals cover too rarely.
MIN_INSTANCES = 100
MIN_OUTCOMES = 10
MARGIN = 0.02  # the loss that still counts as no worse

_BLOCK = 1_000_000  # weights in memory at once
_KEPT = 16_000_000  # the largest matrix that is drawn once for all tables


class Estimate(NamedTuple):
    value: float | None = None
    low: float | None = None
    high: float | None = None
    method: str | None = None


def estimate_means(
    cells: Sequence[Floats], resamples: int, seed: int, interval: str = "percentile", clusters: Clusterings = ()
) -> list[Estimate]:
    """The mean and interval of each array of instance means, which lie in [0, 1]."""
    clusters = clusters or [None] * len(cells)
    large = [can_resample(means, own) for means, own in zip(cells, clusters, strict=True)]
    estimates = [
        wilson(float(np.sort(means).mean()), worth(means, own)) if len(means) and not resample else Estimate()
        for means, own, resample in zip(cells, clusters, large, strict=True)
    ]
    method = "bca" if interval == "bca" else "bootstrap"
    for indices, matrix, shared in stacked_by_clusters(cells, np.flatnonzero(large), clusters):
        draws = resampled_means(matrix, resamples, seed, shared)
        ends = bca(draws, matrix, shared) if interval == "bca" else percentile(draws)
        for index, mean, low, high in zip(indices, matrix.mean(axis=0), *ends, strict=True):
            estimates[index] = Estimate(float(mean), float(low), float(high), method)
    return estimates


def stacked(cells: Sequence[Floats], chosen: Iterable[int]) -> Iterator[tuple[list[int], Floats]]:
    """The chosen arrays as matrices with a column for each, so that one product resamples all of one length.

    Each column is sorted, so that its result depends on its values alone, and not on their order or their ids.
    """
    by_size = defaultdict(list)
    for index in chosen:
        by_size[len(cells[index])].append(index)
    for n, indices in by_size.items():
        step = max(1, _BLOCK // n)
        for start in range(0, len(indices), step):
            some = indices[start : start + step]
            yield some, np.sort(np.stack([cells[index] for index in some]), axis=1).T


def stacked_by_clusters(
    cells: Sequence[Floats], chosen: Iterable[int], clusters: Clusterings
) -> Iterator[tuple[list[int], Floats, Clusters | None]]:
    """As `stacked`, with each matrix's clusters. Arrays with clusters keep their order, and so their clusters."""
    alone, alike = [], defaultdict(list)
    for index in chosen:
        if (own := clusters[index]) is None:
            alone.append(index)
        else:
            alike[own.index.tobytes()].append(index)
    yield from ((indices, matrix, None) for indices, matrix in stacked(cells, alone))
    for indices in alike.values():
        yield indices, np.stack([cells[index] for index in indices], axis=1), clusters[indices[0]]


def resampled_means(matrix: Floats, resamples: int = 1000, seed: int = 0, clusters: Clusters | None = None) -> Floats:
    """The column means of an instances × cells matrix in each resample. All columns see the same resamples.

    A NaN marks an instance that a cell lacks. A resample with none of a cell's instances gives NaN. With
    `clusters`, whole clusters are drawn.
    """
    blocks = weights(len(matrix if clusters is None else clusters), resamples, seed)
    if not (absent := np.isnan(matrix)).any() and clusters is None:
        return np.concatenate([block @ matrix for block in blocks]) / len(matrix)
    filled, present = np.where(absent, 0.0, matrix), (~absent).astype(np.float64)
    if clusters is not None:
        filled, present = clusters.totals(filled), clusters.totals(present)
    with np.errstate(invalid="ignore"):
        return np.concatenate([(block @ filled) / (block @ present) for block in blocks])


def percentile(draws: Floats) -> tuple[Floats, Floats]:
    """The ends of each column's interval."""
    low, high = np.quantile(np.sort(draws.T), [TAIL, 1 - TAIL], axis=-1)  # sorting is quicker than selecting
    return low, high


def bca(draws: Floats, matrix: Floats, clusters: Clusters | None = None) -> tuple[Floats, Floats]:
    """The ends of the bias-corrected and accelerated interval for the mean of each column of `matrix`."""
    mean = matrix.mean(axis=0)
    centred = matrix - mean if clusters is None else clusters.residuals(matrix)
    return corrected_ends(draws, mean, (centred**2).sum(axis=0), (centred**3).sum(axis=0))


def corrected_ends(draws: Floats, value: Floats, squares: Floats, cubes: Floats) -> tuple[Floats, Floats]:
    """BCa ends, given the sums of the squares and of the cubes of the instances' influences."""
    from scipy.special import ndtr, ndtri  # not above: a run imports this module before it has results

    # Means of few distinct values often equal the estimate; such a tie counts as half below it.
    below = ((draws < value - TIE).mean(axis=0) + (draws <= value + TIE).mean(axis=0)) / 2
    bias = ndtri(below.clip(0.5 / len(draws), 1 - 0.5 / len(draws)))
    acceleration = cubes / (6 * np.maximum(squares, TIE**2) ** 1.5)
    z = bias + ndtri([[TAIL], [1 - TAIL]])
    places = ndtr(bias + z / (1 - acceleration * z)) * (len(draws) - 1)
    ordered = np.sort(draws, axis=0)
    under, over = (np.take_along_axis(ordered, near(places).astype(int), axis=0) for near in (np.floor, np.ceil))
    low, high = under + (over - under) * (places % 1)
    return low, high


def can_resample(means: Floats, clusters: Clusters | None) -> bool:
    """Whether the bootstrap covers the mean of these often enough."""
    return units(len(means), clusters) >= MIN_INSTANCES and has_both_outcomes(means, clusters)


def has_both_outcomes(means: Floats, clusters: Clusters | None = None) -> bool:
    """Whether there are enough instances' or clusters' worth of right answers, and of wrong ones."""
    right = float(means.sum())
    return units(min(right, len(means) - right), clusters) >= MIN_OUTCOMES - 1e-6  # thirds do not add up exactly


def units(instances: float, clusters: Clusters | None) -> float:
    """So many instances, counted in clusters where there are any."""
    return instances if clusters is None else instances / clusters.typical


def worth(means: Floats, clusters: Clusters | None) -> float:
    """The count that the Wilson interval of these instance means rests on."""
    return len(means) if clusters is None else clusters.worth(means)


def weights(n: int, resamples: int, seed: int, width: int = 0) -> Iterator[Floats]:
    """How often each resample draws each of n instances: a resamples × n matrix, in blocks of rows.

    A caller that widens the rows to `width` gets shorter blocks of the same matrix.
    """
    step = max(1, _BLOCK // max(n, width))
    if n * resamples <= _KEPT:
        counts = _kept_counts(n, resamples, seed)
        for start in range(0, resamples, step):
            yield counts[start : start + step].astype(np.float64)
        return
    rng = np.random.default_rng(seed)
    for start in range(0, resamples, step):
        yield _counts(rng, n, min(step, resamples - start)).astype(np.float64)


@lru_cache(maxsize=8)
def _kept_counts(n: int, resamples: int, seed: int) -> NDArray[np.uint8]:
    rng, step = np.random.default_rng(seed), max(1, _BLOCK // n)
    return np.concatenate([_counts(rng, n, min(step, resamples - start)) for start in range(0, resamples, step)])


def _counts(rng: np.random.Generator, n: int, rows: int) -> NDArray[np.uint8]:
    draws = rng.integers(0, n, (rows, n)) + n * np.arange(rows)[:, None]
    # A count has a mean of 1, and never comes near 255.
    return np.bincount(draws.ravel(), minlength=rows * n).reshape(rows, n).astype(np.uint8)


def wilson(mean: float, n: float) -> Estimate:
    centre = (n * mean + Z * Z / 2) / (n + Z * Z)
    half = Z * (n * mean * (1 - mean) + Z * Z / 4) ** 0.5 / (n + Z * Z)
    # At 0 and 1, rounding could leave the mean just outside.
    return Estimate(mean, 0.0 if mean == 0 else centre - half, 1.0 if mean == 1 else centre + half, "wilson")

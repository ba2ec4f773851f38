"""Intervals and tests for differences between two configurations on the same instances."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from acts_analysis.clusters import Clusterings, Clusters, or_alone
from acts_analysis.intervals import (
    MIN_INSTANCES,
    MIN_OUTCOMES,
    TIE,
    Floats,
    Z,
    bca,
    check_resampling,
    percentile,
    resampled_means,
    stacked_by_clusters,
    units,
)
from acts_analysis.sign_flip import holm, sign_flip

__all__ = ["SCHEMA", "Padding", "describe", "difference_intervals", "holm", "padded", "paired_differences"]

SCHEMA = pl.Schema(
    {"n": pl.Int64}
    | dict.fromkeys(["delta", "ci_low", "ci_high"], pl.Float64)
    | {"interval": pl.String, "p_bootstrap": pl.Float64}
)


def paired_differences(
    differences: Sequence[Floats],
    resamples: int = 1000,
    seed: int = 0,
    interval: str = "percentile",
    tests: int | None = None,
    clusters: Clusterings = (),
) -> pl.DataFrame:
    """A row for each array of the instances' differences, from -1 to 1: their mean, its interval, and p.

    `tests` is how many tests p will be corrected for; by default, all of these. `clusters` has each array's.
    """
    table = difference_intervals(differences, resamples, seed, interval, clusters)
    p = pl.Series("p", sign_flip(differences, tests or len(differences), seed, clusters))
    return table.insert_column(5, p).with_columns(pl.when(pl.col("n") > 0).then("p"))


def difference_intervals(
    differences: Sequence[Floats],
    resamples: int = 1000,
    seed: int = 0,
    interval: str = "percentile",
    clusters: Clusterings = (),
) -> pl.DataFrame:
    """The same without the sign-flip test."""
    check_resampling(resamples, seed, interval)
    rows: list[tuple[object, ...]] = [(0, None, None, None, None, None)] * len(differences)
    chosen = [index for index, each in enumerate(differences) if len(each)]
    for indices, matrix, shared in stacked_by_clusters(differences, chosen, clusters or [None] * len(differences)):
        draws = resampled_means(matrix, resamples, seed, shared)
        ends = bca(draws, matrix, shared) if interval == "bca" else percentile(draws)
        for index, row in zip(indices, describe(matrix, draws, ends, interval, clusters=shared), strict=True):
            rows[index] = row
    return pl.DataFrame(rows, SCHEMA, orient="row")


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
    """Rows of `SCHEMA` for the columns of a matrix of differences, given their resampled means and bootstrap ends."""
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

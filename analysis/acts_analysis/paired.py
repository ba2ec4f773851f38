"""Intervals and tests for differences between two configurations on the same instances."""

from collections.abc import Sequence

import numpy as np
import polars as pl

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
    stacked,
)
from acts_analysis.sign_flip import holm, sign_flip

__all__ = ["SCHEMA", "describe", "difference_intervals", "holm", "padded", "paired_differences"]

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
) -> pl.DataFrame:
    """A row for each array of the instances' differences, from -1 to 1: their mean, its interval, and p.

    `tests` is how many tests p will be corrected for; by default, all of these.
    """
    table = difference_intervals(differences, resamples, seed, interval)
    p = pl.Series("p", sign_flip(differences, tests or len(differences), seed))
    return table.insert_column(5, p).with_columns(pl.when(pl.col("n") > 0).then("p"))


def difference_intervals(
    differences: Sequence[Floats], resamples: int = 1000, seed: int = 0, interval: str = "percentile"
) -> pl.DataFrame:
    """The same without the sign-flip test."""
    check_resampling(resamples, seed, interval)
    rows: list[tuple[object, ...]] = [(0, None, None, None, None, None)] * len(differences)
    for indices, matrix in stacked(differences, [index for index, each in enumerate(differences) if len(each)]):
        draws = resampled_means(matrix, resamples, seed)
        ends = bca(draws, matrix) if interval == "bca" else percentile(draws)
        for index, row in zip(indices, describe(matrix, draws, ends, interval), strict=True):
            rows[index] = row
    return pl.DataFrame(rows, SCHEMA, orient="row")


def padded(differences: Floats) -> tuple[Floats, Floats]:
    """The mean along the first axis and its standard error, with one more instance at -1 and one at 1."""
    n = len(differences) + 2
    centre = differences.sum(axis=0) / n
    return centre, np.sqrt((((differences**2).sum(axis=0) + 2) / n - centre**2) / n)


def describe(
    matrix: Floats, draws: Floats, ends: tuple[Floats, Floats], interval: str, thin: bool = False
) -> list[tuple[object, ...]]:
    """Rows of `SCHEMA` for the columns of a matrix of differences, given their resampled means and bootstrap ends."""
    n, (low, high) = len(matrix), ends
    # If no instance of 30 differs, every resample says 0, though one in ten might. So a bootstrap of few differences
    # is widened to Bonett and Price's interval.
    few = thin | (n < MIN_INSTANCES) | (np.abs(matrix).sum(axis=0) < MIN_OUTCOMES - 1e-6)
    centre, error = padded(matrix)
    low = np.where(few, np.minimum(low, np.maximum(centre - Z * error, -1)), low)
    high = np.where(few, np.maximum(high, np.minimum(centre + Z * error, 1)), high)
    p = (2 * np.minimum((draws <= TIE).mean(axis=0), (draws >= -TIE).mean(axis=0))).clip(max=1)
    names = np.where(few, "widened", "bca" if interval == "bca" else "bootstrap")
    # Rounded, so that what is 0 or the margin on paper is that here too.
    values = (np.round(each, 11) + 0.0 for each in (matrix.mean(axis=0), low, high))
    return [(n, *row) for row in zip(*(each.tolist() for each in (*values, names, p)), strict=True)]

"""Tables of paired differences, with their intervals and tests."""

from collections.abc import Sequence

import polars as pl

from acts_analysis.stats.basics import Floats
from acts_analysis.stats.clusters import Clusterings
from acts_analysis.stats.intervals import (
    bca,
    percentile,
    resampled_means,
    stacked_by_clusters,
)
from acts_analysis.stats.paired import describe
from acts_analysis.stats.sign_flip import sign_flip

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
    """Give the intervals of paired differences, without the sign-flip test."""
    rows: list[tuple[object, ...]] = [(0, None, None, None, None, None)] * len(differences)
    chosen = [index for index, each in enumerate(differences) if len(each)]
    for indices, matrix, shared in stacked_by_clusters(differences, chosen, clusters or [None] * len(differences)):
        draws = resampled_means(matrix, resamples, seed, shared)
        ends = bca(draws, matrix, shared) if interval == "bca" else percentile(draws)
        for index, row in zip(indices, describe(matrix, draws, ends, interval, clusters=shared), strict=True):
            rows[index] = row
    return pl.DataFrame(rows, SCHEMA, orient="row")

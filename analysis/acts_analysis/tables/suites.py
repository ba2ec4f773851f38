"""Pooled rows for suites such as BBH: the mean of task means, resampled within tasks."""

import zlib
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from acts_analysis.io.columns import CELL
from acts_analysis.results.frames import Results
from acts_analysis.results.reader import Samples, as_results
from acts_analysis.stats.basics import Floats
from acts_analysis.stats.clusters import Clusters, clustered, or_alone
from acts_analysis.stats.intervals import (
    MIN_INSTANCES,
    MIN_OUTCOMES,
    Estimate,
    corrected_ends,
    percentile,
    resampled_means,
    stacked_by_clusters,
    units,
    wilson,
    worth,
)
from acts_analysis.stats.paired import describe
from acts_analysis.stats.sign_flip import sign_flip
from acts_analysis.support.argument_types import Interval, Resamples, Seed
from acts_analysis.support.arguments import checked
from acts_analysis.tables.differences import SCHEMA
from acts_analysis.tables.estimates import estimate_columns
from acts_analysis.tables.summary import ACCURACY, COLUMNS, SCORE, shown_cells

# A bootstrap within a task of n instances finds only (n - 1) / n of its variance, however many tasks there are.
MIN_TASK = 20

Pool = dict[str, Floats]  # a task's name, and its instances' values
PoolClusters = dict[str, Clusters | None]  # the clusters of those instances; a task that is absent has none


@checked
def suite_summary(
    samples: Samples, resamples: Resamples = 1000, seed: Seed = 0, *, interval: Interval = "percentile"
) -> pl.DataFrame:
    """The columns of `summarize`, with a suite's name as `task`, and `tasks`, the number of tasks pooled."""
    results = as_results(samples)
    members = suite_members(results)
    pooled = members.group_by("model", "suite", "label", "demos", maintain_order=True).agg(
        pl.col("n", "samples", "failed", "ungraded", "skipped", "overflowed").sum(),
        pl.col("mean_tokens", "truncated", "stopped_by_policy").mean(),
        pl.col("simulated").any(),
        metric=pl.when(pl.col("metric").drop_nulls().n_unique() == 1).then(pl.col("metric").min()),
        tasks=(pl.col("n") > 0).sum().cast(pl.Int64),
        clusters=pl.when(pl.col("clusters").count() > 0).then(pl.coalesce("clusters", "n").sum()),
        members=pl.struct("task", "start", "n"),
    )
    for column, names in (("correct", ACCURACY), ("score", SCORE)):
        groups = [cells.struct.unnest() for cells in pooled["members"]]
        pools = [_pool(results, cells, column) for cells in groups]
        clusters = [dict(zip(cells["task"], results.clusters(cells, column), strict=True)) for cells in groups]
        estimates = list(_estimates(pools, clusters, resamples, seed, interval))
        pooled = pooled.with_columns(estimate_columns(estimates, *names))
    return (
        pooled.with_columns(pl.when(pl.col("metric").is_not_null()).then(pl.col(SCORE)))  # F1 and accuracy do not pool
        .with_columns(task="suite", p95_tokens=pl.lit(None, pl.Float64))
        .select(*COLUMNS, "tasks")
        .sort(CELL)
    )


def suite_members(results: Results) -> pl.DataFrame:
    """The cells of suites of which a model ran several tasks."""
    cells = shown_cells(results).drop_nulls("suite")
    return cells.filter(pl.col("task").n_unique().over("model", "suite") > 1)


def pooled_differences(
    pools: Sequence[Pool], resamples: int, seed: int, interval: str, tests: int, clusters: Sequence[PoolClusters] = ()
) -> pl.DataFrame:
    """The table of `paired_differences`, for the mean of each pool's task means. `clusters` has each pool's."""
    clusters = clusters or [{} for _ in pools]
    draws, rows, weighted = _draws(pools, clusters, resamples, seed), [], []
    joined = [_joined(pool, own) for pool, own in zip(pools, clusters, strict=True)]
    for index, (pool, own) in enumerate(zip(pools, clusters, strict=True)):
        size = np.mean([len(values) for values in pool.values()])
        # Scaled so that their plain mean is the mean of the task means.
        weighted.append(np.concatenate([values * (size / len(values)) for values in pool.values()]))
        ordered = np.sort(weighted[-1]) if joined[index] is None else weighted[-1]
        drawn, thin = draws[:, [index]], _units(pool, own).min() < MIN_TASK
        rows += describe(ordered[:, None], drawn, _ends(pool, own, drawn, interval), interval, thin, joined[index])
    return pl.DataFrame(rows, SCHEMA, orient="row").with_columns(p=sign_flip(weighted, tests, seed, joined))


def _joined(pool: Pool, clusters: PoolClusters) -> Clusters | None:
    """The clusters of all the pool's values, one task after another."""
    numbers, first = [], 0
    for task, values in pool.items():
        numbers.append(first + or_alone(clusters.get(task), len(values)).index)
        first += len(values)
    return clustered(np.concatenate(numbers))


def _units(pool: Pool, clusters: PoolClusters) -> Floats:
    return np.array([units(len(values), clusters.get(task)) for task, values in pool.items()])


def _draws(pools: Sequence[Pool], clusters: Sequence[PoolClusters], resamples: int, seed: int) -> Floats:
    """Resamples × pools. Each task has resamples of its own, or tasks of one size would rise and fall together."""
    draws = np.zeros((resamples, len(pools)))
    for task in sorted({task for pool in pools for task in pool}):
        arrays = [pool.get(task, np.empty(0)) for pool in pools]
        chosen = [index for index, pool in enumerate(pools) if task in pool]
        for indices, matrix, shared in stacked_by_clusters(arrays, chosen, [own.get(task) for own in clusters]):
            draws[:, indices] += resampled_means(matrix, resamples, seed << 32 | zlib.crc32(task.encode()), shared)
    return draws / np.array([len(pool) or 1 for pool in pools])


def _ends(pool: Pool, clusters: PoolClusters, draws: Floats, interval: str) -> tuple[Floats, Floats]:
    """For one column of `_draws`, kept as a matrix."""
    if interval != "bca":
        return percentile(draws)
    influence = np.concatenate(
        [or_alone(clusters.get(task), len(values)).residuals(values) / len(values) for task, values in pool.items()]
    )[:, None]
    return corrected_ends(draws, np.array([pooled_mean(pool)]), (influence**2).sum(axis=0), (influence**3).sum(axis=0))


def pooled_mean(pool: Pool) -> float:
    return float(np.mean([np.sort(values).mean() for values in pool.values()]))


def _pool(results: Results, cells: pl.DataFrame, column: str) -> Pool:
    return {task: means for task, means in zip(cells["task"], results.means(cells, column), strict=True) if len(means)}


def _estimates(
    pools: Sequence[Pool], clusters: Sequence[PoolClusters], resamples: int, seed: int, interval: str
) -> Iterator[Estimate]:
    draws = _draws(pools, clusters, resamples, seed)
    for index, (pool, own) in enumerate(zip(pools, clusters, strict=True)):
        if not pool:
            yield Estimate()
            continue
        sizes, mean = _units(pool, own), pooled_mean(pool)
        n = _as_plain(sizes)
        if n < MIN_INSTANCES - 1e-6 or sizes.min() < MIN_TASK or n * min(mean, 1 - mean) < MIN_OUTCOMES - 1e-6:
            yield wilson(mean, _as_plain(np.array([worth(values, own.get(task)) for task, values in pool.items()])))
        else:
            (low,), (high,) = _ends(pool, own, draws[:, [index]], interval)
            yield Estimate(mean, float(low), float(high), "bca" if interval == "bca" else "bootstrap")


def _as_plain(sizes: Floats) -> float:
    """The size of a plain mean that is as precise as the mean of means of these sizes."""
    return float(len(sizes) ** 2 / (1 / sizes).sum())

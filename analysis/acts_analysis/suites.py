"""Pooled rows for suites such as BBH: the mean of task means, resampled within tasks."""

import zlib
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from acts_analysis.columns import CELL
from acts_analysis.intervals import (
    MIN_INSTANCES,
    MIN_OUTCOMES,
    Estimate,
    Floats,
    check_resampling,
    corrected_ends,
    estimate_columns,
    percentile,
    resampled_means,
    stacked,
    wilson,
)
from acts_analysis.paired import SCHEMA, describe
from acts_analysis.results import Results, Samples, as_results
from acts_analysis.sign_flip import sign_flip
from acts_analysis.summary import ACCURACY, COLUMNS, SCORE, shown_cells

# A bootstrap within a task of n instances finds only (n - 1) / n of its variance, however many tasks there are.
MIN_TASK = 20

Pool = dict[str, Floats]  # a task's name, and its instances' values


def suite_summary(
    samples: Samples, resamples: int = 1000, seed: int = 0, *, interval: str = "percentile"
) -> pl.DataFrame:
    """The columns of `summarize`, with a suite's name as `task`, and `tasks`, the number of tasks pooled."""
    check_resampling(resamples, seed, interval)
    results = as_results(samples)
    members = suite_members(results)
    pooled = members.group_by("model", "suite", "label", "demos", maintain_order=True).agg(
        pl.col("n", "samples", "failed", "ungraded", "skipped", "overflowed").sum(),
        pl.col("mean_tokens", "truncated", "stopped_by_policy").mean(),
        pl.col("simulated").any(),
        metric=pl.when(pl.col("metric").drop_nulls().n_unique() == 1).then(pl.col("metric").min()),
        tasks=(pl.col("n") > 0).sum().cast(pl.Int64),
        members=pl.struct("task", "start", "n"),
    )
    for column, names in (("correct", ACCURACY), ("score", SCORE)):
        pools = [_pool(results, cells.struct.unnest(), column) for cells in pooled["members"]]
        pooled = pooled.with_columns(estimate_columns(list(_estimates(pools, resamples, seed, interval)), *names))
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


def pooled_differences(pools: Sequence[Pool], resamples: int, seed: int, interval: str, tests: int) -> pl.DataFrame:
    """The table of `paired_differences`, for the mean of each pool's task means."""
    draws, rows, weighted = _draws(pools, resamples, seed), [], []
    for index, pool in enumerate(pools):
        sizes = [len(values) for values in pool.values()]
        # Scaled so that their plain mean is the mean of the task means.
        weighted.append(np.concatenate([values * (np.mean(sizes) / len(values)) for values in pool.values()]))
        own = draws[:, [index]]
        rows += describe(
            np.sort(weighted[-1])[:, None], own, _ends(pool, own, interval), interval, min(sizes) < MIN_TASK
        )
    return pl.DataFrame(rows, SCHEMA, orient="row").with_columns(p=sign_flip(weighted, tests, seed))


def _draws(pools: Sequence[Pool], resamples: int, seed: int) -> Floats:
    """Resamples × pools. Each task has resamples of its own, or tasks of one size would rise and fall together."""
    draws = np.zeros((resamples, len(pools)))
    for task in sorted({task for pool in pools for task in pool}):
        arrays = [pool.get(task, np.empty(0)) for pool in pools]
        for indices, matrix in stacked(arrays, [index for index, pool in enumerate(pools) if task in pool]):
            draws[:, indices] += resampled_means(matrix, resamples, seed << 32 | zlib.crc32(task.encode()))
    return draws / np.array([len(pool) or 1 for pool in pools])


def _ends(pool: Pool, draws: Floats, interval: str) -> tuple[Floats, Floats]:
    """For one column of `_draws`, kept as a matrix."""
    if interval != "bca":
        return percentile(draws)
    influence = np.concatenate([(values - values.mean()) / len(values) for values in pool.values()])[:, None]
    return corrected_ends(draws, np.array([pooled_mean(pool)]), (influence**2).sum(axis=0), (influence**3).sum(axis=0))


def pooled_mean(pool: Pool) -> float:
    return float(np.mean([np.sort(values).mean() for values in pool.values()]))


def _pool(results: Results, cells: pl.DataFrame, column: str) -> Pool:
    return {task: means for task, means in zip(cells["task"], results.means(cells, column), strict=True) if len(means)}


def _estimates(pools: Sequence[Pool], resamples: int, seed: int, interval: str) -> Iterator[Estimate]:
    draws = _draws(pools, resamples, seed)
    for index, pool in enumerate(pools):
        if not pool:
            yield Estimate()
            continue
        sizes, mean = np.array([len(values) for values in pool.values()]), pooled_mean(pool)
        n = float(len(sizes) ** 2 / (1 / sizes).sum())  # a plain mean of this many instances is as precise
        if n < MIN_INSTANCES - 1e-6 or sizes.min() < MIN_TASK or n * min(mean, 1 - mean) < MIN_OUTCOMES - 1e-6:
            yield wilson(mean, n)
        else:
            (low,), (high,) = _ends(pool, draws[:, [index]], interval)
            yield Estimate(mean, float(low), float(high), "bca" if interval == "bca" else "bootstrap")

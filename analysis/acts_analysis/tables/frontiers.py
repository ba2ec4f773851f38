"""Accuracy against cost: which configurations no other beats on both."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray

from acts_analysis.io.columns import CELL
from acts_analysis.results.frames import COSTS, Results
from acts_analysis.results.reader import Samples, as_results
from acts_analysis.stats.basics import Floats
from acts_analysis.stats.intervals import estimate_means, resampled_means
from acts_analysis.support.argument_types import Interval, Resamples, Seed
from acts_analysis.support.arguments import checked
from acts_analysis.tables.estimates import estimate_columns
from acts_analysis.tables.ranking import rankings

_SCHEMA = pl.Schema(
    dict.fromkeys(["model", "task", "label"], pl.String)
    | {"demos": pl.Int32, "cost": pl.String, "value": pl.Float64, "accuracy": pl.Float64, "on_frontier": pl.Boolean}
    | dict.fromkeys(["frontier_share", "ci_low", "ci_high"], pl.Float64)
    | {"default": pl.Boolean, "accuracy_per_second": pl.Float64, "n": pl.Int64}
)


@checked
def frontiers(
    samples: Samples, resamples: Resamples = 1000, seed: Seed = 0, *, interval: Interval = "percentile"
) -> pl.DataFrame:
    """A row for each ranked cell and each cost that it has, with its place on the frontier of its model and task.

    The figures are of the instances that all those cells have.
    """
    groups = (_frontiers(ranking.results, resamples, seed, interval) for _, ranking in rankings(as_results(samples)))
    tables = [table for group in groups for table in group]
    return pl.concat([pl.DataFrame(schema=_SCHEMA), *tables]).sort(CELL, maintain_order=True)


def default_cost(cells: pl.DataFrame) -> str | None:
    """For the cells of one model and task: price, or tokens, with the prompt's where prompts differ, or any other."""
    cells = cells.filter(pl.col("n") > 0)
    differ = cells.select("demos", "prompt", "prompt_params", "prompt_budget").n_unique() > 1
    if cells["prompt"].has_nulls():  # another harness's prompts are known by their length alone
        differ |= bool(cells.select(pl.col("prompt_tokens").max() > 1.01 * pl.col("prompt_tokens").min()).item())
    # In another harness's table, which has no budgets, a `price` may be part of the question.
    is_priced = not cells["answer_budget"].has_nulls() and cells["price"].sum() > 0
    costs = [cost for cost in ["price"] * is_priced + ["tokens_with_prompt"] * differ + COSTS if cells[cost].count()]
    return max(costs, key=lambda cost: cells[cost].count(), default=None)


def undominated(cost: Floats, accuracy: Floats) -> NDArray[np.bool_]:
    """Mark, in each row, the points that no other beats on one axis and matches on both. NaN is no point."""
    absent = np.isnan(cost) | np.isnan(accuracy)
    # Rounded, so that configurations with the same samples stay level.
    cost, accuracy = np.where(absent, np.inf, cost.astype(np.float32)), np.where(absent, -np.inf, accuracy.round(9))
    order = np.lexsort((-accuracy, cost))
    cost, accuracy = np.take_along_axis(cost, order, axis=1), np.take_along_axis(accuracy, order, axis=1)
    new, record = np.ones((2, *cost.shape), dtype=np.bool_)
    new[:, 1:] = (cost[:, 1:] != cost[:, :-1]) | (accuracy[:, 1:] != accuracy[:, :-1])
    record[:, 1:] = accuracy[:, 1:] > np.maximum.accumulate(accuracy, axis=1)[:, :-1]
    first_equal = np.maximum.accumulate(np.where(new, np.arange(cost.shape[1]), 0), axis=1)
    kept = np.empty_like(record)
    np.put_along_axis(kept, order, np.take_along_axis(record, first_equal, axis=1), axis=1)
    return kept & ~absent


def _frontiers(results: Results, resamples: int, seed: int, interval: str) -> Iterator[pl.DataFrame]:
    cells = results.cells.filter(pl.any_horizontal(pl.col(COSTS).is_not_null()))
    if cells.is_empty():
        return
    clusters = results.clusters_of(results.numbers(cells))
    estimates = estimate_means(results.means(cells), resamples, seed, interval, [clusters] * len(cells))
    cells = cells.with_columns(estimate_columns(estimates, "accuracy", "ci_low", "ci_high", "interval"))

    def draws(column: str) -> Floats:
        """The estimates, then a row for each resample."""
        resampled = resampled_means(results.matrix(cells, column, common=False), resamples, seed, clusters)
        return np.vstack([cells[column].to_numpy(), resampled])

    accuracy, default = draws("value"), default_cost(cells)
    for cost in COSTS:
        if cells[cost].count():
            kept, timed = undominated(draws(cost), accuracy), (pl.col(cost) > 0) & (cost == "latency")
            table = cells.with_columns(
                cost=pl.lit(cost),
                value=cost,
                on_frontier=kept[0],
                frontier_share=kept[1:].mean(axis=0),
                default=cost == default,
                accuracy_per_second=pl.when(timed).then(pl.col("accuracy") / pl.col(cost)),
            )
            yield table.select(_SCHEMA.names()).drop_nulls("value")

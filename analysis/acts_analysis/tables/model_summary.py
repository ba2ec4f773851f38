"""One row for each model, task and label, so that a label can be followed from model to model."""

import numpy as np
import polars as pl

from acts_analysis.results.frames import Results
from acts_analysis.results.reader import Samples, as_results
from acts_analysis.stats.intervals import estimate_means
from acts_analysis.stats.ratios import Ratio, ratio_of_means
from acts_analysis.support.argument_types import Interval, Label, Resamples, Seed
from acts_analysis.support.arguments import checked
from acts_analysis.tables.baselines import baseline_pairs
from acts_analysis.tables.differences import difference_intervals
from acts_analysis.tables.estimates import estimate_columns
from acts_analysis.tables.model_comparisons import LENGTHS
from acts_analysis.tables.models import COUNT, in_model_order
from acts_analysis.tables.pooling import pooled_sides

_KEY = ["model", "task", "label"]


@checked
def model_summary(
    samples: Samples,
    baseline: Label | None = None,
    *,
    resamples: Resamples = 1000,
    seed: Seed = 0,
    interval: Interval = "percentile",
) -> pl.DataFrame:
    """Each label's accuracy, tokens, and gain over its baseline label, in the order of the models.

    All are means over the demonstration counts that every model with that label ran. `baseline` is as in `comparisons`.
    """
    results = as_results(samples)
    cells = _common_counts(results.cells)
    groups = cells.partition_by(_KEY)
    clusters = [results.clusters_of(results.numbers(group)) for group in groups]
    values = [results.matrix(group).mean(axis=1) for group in groups]
    estimates = estimate_means(values, resamples, seed, interval, clusters)
    table = cells.group_by(_KEY, maintain_order=True).agg(
        pl.first("metric"), pl.col("demos").cast(pl.String).str.join(" "), pl.sum("failed", "missing", "ungraded")
    )
    table = table.with_columns(
        pl.Series("n", map(len, values), pl.Int64),
        *estimate_columns(estimates, "value", "ci_low", "ci_high", "interval"),
        *(column for name in LENGTHS for column in _lengths(results, groups, name)),
    )
    gains = _gains(results, cells, baseline, resamples=resamples, seed=seed, interval=interval)
    return in_model_order(table.join(gains, on=_KEY, how="left", maintain_order="left"), results)


def _common_counts(cells: pl.DataFrame) -> pl.DataFrame:
    """A count with skipped prompts has only the short ones, so it is used only where there is no other."""
    whole = pl.col("skipped") == 0
    cells = cells.with_columns(count=COUNT).filter(pl.col("n") > 0).filter(whole | ~whole.any().over(_KEY))
    return cells.filter(pl.len().over("task", "label", "count") == pl.n_unique("model").over("task", "label"))


def _lengths(results: Results, groups: list[pl.DataFrame], name: str) -> pl.DataFrame:
    rows = []
    for group in groups:
        means = results.matrix(group, name, common=False).mean(axis=1)
        known = ~np.isnan(means)
        clusters = results.clusters_of(results.numbers(group, common=False)[known])
        rows.append(ratio_of_means(means[known], np.ones(known.sum()), clusters) if known.any() else Ratio())
    return pl.DataFrame(rows, dict.fromkeys([name, f"{name}_low", f"{name}_high"], pl.Float64), orient="row")


def _gains(
    results: Results, cells: pl.DataFrame, baseline: str | None, *, resamples: int, seed: int, interval: str
) -> pl.DataFrame:
    """A label has a gain if all of its counts meet one other label."""
    pairs = (
        cells.select("cell", *_KEY)
        .join(baseline_pairs(results.cells, baseline), on="cell", how="left", maintain_order="left")
        .join(
            results.cells.select(baseline_cell="cell", baseline="label"),
            on="baseline_cell",
            how="left",
            maintain_order="left",
        )
        .filter(pl.n_unique("baseline").over(_KEY) == 1, pl.col("baseline").is_not_null())
    )
    table = pairs.with_row_index().group_by(*_KEY, "baseline", maintain_order=True).agg("index")
    sides = pooled_sides(results, pairs, table["index"].to_list(), "value")
    differences = [each.ours - each.theirs for each in sides]
    gains = difference_intervals(differences, resamples, seed, interval, [each.clusters for each in sides])
    return table.drop("index").with_columns(*gains.select(gain="delta", gain_low="ci_low", gain_high="ci_high"))

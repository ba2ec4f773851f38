"""Paired comparisons of cells, with p corrected for their number."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Literal, get_args

import numpy as np
import polars as pl
from numpy.typing import NDArray

from acts_analysis.io.columns import CELL
from acts_analysis.results.frames import Results
from acts_analysis.results.reader import Samples, as_results
from acts_analysis.stats.basics import TIE, Floats
from acts_analysis.stats.clusters import Clusters
from acts_analysis.stats.intervals import MARGIN
from acts_analysis.stats.sign_flip import ALPHA
from acts_analysis.support.argument_types import Interval, Label, Loss, Resamples, Seed
from acts_analysis.support.arguments import Wanted, checked
from acts_analysis.tables.baselines import baseline_pairs
from acts_analysis.tables.differences import paired_differences
from acts_analysis.tables.pairs import Pairs, numbered_pairs
from acts_analysis.tables.suites import pooled_differences, pooled_mean, suite_members

COLUMNS = [
    *CELL,
    *["baseline", "delta", "ci_low", "ci_high", "p", "p_holm", "p_bonferroni", "p_bootstrap", "n", "interval"],
    *["baseline_demos", "metric", "value", "baseline_value", "no_worse", "verdict", "reason"],
]
_VALUES = {"value": pl.Float64, "baseline_value": pl.Float64}
_Shared = Literal["model", "task", "label", "demos", "metric", "baseline", "baseline_demos"]
_Family = Annotated[
    _Shared | Sequence[_Shared] | None, Wanted(words=f"a list of columns among {', '.join(get_args(_Shared))}")
]

# For rows that are sorted by `p`, with the untested ones last.
HOLM = (pl.col("p") * (pl.col("p").count() - pl.int_range(pl.len()))).cum_max().clip(upper_bound=1)
_DIFFERS = pl.col("p_holm") <= ALPHA
VERDICT = (
    pl.when(_DIFFERS & (pl.col("delta") > 0))
    .then(pl.lit("better"))
    .when(_DIFFERS)
    .then(pl.lit("worse"))
    .when("no_worse")
    .then(pl.lit("no worse"))
    .otherwise(pl.lit("cannot tell"))
)


@checked
def comparisons(
    samples: Samples,
    baseline: Label | None = None,
    *,
    margin: Loss = MARGIN,
    resamples: Resamples = 1000,
    seed: Seed = 0,
    interval: Interval = "percentile",
) -> pl.DataFrame:
    """Each cell against its baseline, on the instances that both have, corrected within each model and task.

    `baseline` is a label, or the first words of several. By default it is the `baseline` method with the cell's own
    demonstration count, prompt and budgets.
    """
    results = as_results(samples)
    pairs = baseline_pairs(results.cells, baseline)
    return compare_cells(results, pairs, margin=margin, resamples=resamples, seed=seed, interval=interval)


@checked
def compare_cells(
    results: Samples,
    pairs: Pairs,
    margin: Loss = MARGIN,
    *,
    resamples: Resamples = 1000,
    seed: Seed = 0,
    interval: Interval = "percentile",
    family: _Family = ("model", "task"),
) -> pl.DataFrame:
    """The same for any pairs: a list of them, or a frame with the columns `cell` and `baseline_cell`.

    Each side is a label or its first words, if that names one cell, or else a cell's number in `results.cells`. Rows
    that agree on the columns of `family` are corrected together.
    """
    results = as_results(results)
    pairs, family = numbered_pairs(results.cells, pairs), [family] if isinstance(family, str) else family or ()
    cells, others = paired_cells(results, pairs)
    table = cells.select(*CELL, "metric").with_columns(
        baseline=others["label"], baseline_demos=others["demos"], baseline_metric=others["metric"]
    )
    common, clusters = shared_means(results, cells, others), shared_clusters(results, cells, others)
    return compare_means(
        table, common, clusters, margin=margin, family=family, resamples=resamples, seed=seed, interval=interval
    )


def compare_means(
    table: pl.DataFrame,
    common: Sequence[tuple[Floats, Floats]],
    clusters: Sequence[Clusters | None],
    *,
    margin: float,
    family: Sequence[str],
    resamples: int,
    seed: int,
    interval: str,
) -> pl.DataFrame:
    """Test each row's means against its baseline's. `table` names the two and their metrics, and may hold more."""
    more = [name for name in table.columns if name not in (*COLUMNS, "baseline_metric")]
    tests = table.select(pl.len().over(family or pl.lit(0)).max()).item()
    changes = [ours - theirs for ours, theirs in common]
    differences = paired_differences(changes, resamples, seed, interval, tests, clusters)
    means = [[np.sort(side).mean() if len(side) else None for side in pair] for pair in common]
    values = pl.DataFrame(means, _VALUES, orient="row")
    return _judge(table.with_columns(*differences, *values, _flips(common, clusters)), margin, family, *more)


@checked
def suite_comparisons(
    samples: Samples,
    baseline: Label | None = None,
    *,
    margin: Loss = MARGIN,
    resamples: Resamples = 1000,
    seed: Seed = 0,
    interval: Interval = "percentile",
) -> pl.DataFrame:
    """`comparisons` for the mean of a suite's task means, with its name as `task`, and `tasks`, the number pooled."""
    results = as_results(samples)
    pairs = baseline_pairs(results.cells, baseline).join(suite_members(results), on="cell", how="semi")
    cells, others = paired_cells(results, pairs)
    common, clusters = shared_means(results, cells, others), shared_clusters(results, cells, others)
    table = (
        cells.select("model", "suite", "label", "demos", "metric", member="task")
        .with_columns(baseline=others["label"], baseline_demos=others["demos"], flips=_flips(common, clusters))
        .with_row_index()
        .filter(pl.Series([len(ours) > 0 for ours, _ in common], dtype=pl.Boolean))
        .group_by("model", "label", "demos", "baseline", "baseline_demos", task="suite")
        .agg(
            "index",
            "member",
            pl.sum("flips"),
            metric=pl.when((pl.col("metric") == "win_rate").all())
            .then(pl.lit("win_rate"))
            .otherwise(pl.lit("accuracy")),
            tasks=pl.len().cast(pl.Int64),
        )
    )
    members = [sorted(zip(tasks, rows, strict=True)) for tasks, rows in table.select("member", "index").rows()]
    pools = [{task: common[row][0] - common[row][1] for task, row in each} for each in members]
    pooled_clusters = [{task: clusters[row] for task, row in each} for each in members]
    means = [[pooled_mean({task: common[row][side] for task, row in each}) for side in (0, 1)] for each in members]
    tests = table.select(pl.len().over("model", "task").max()).item()
    table = table.with_columns(
        *pooled_differences(pools, resamples, seed, interval, tests, pooled_clusters),
        *pl.DataFrame(means, _VALUES, orient="row"),
        baseline_metric="metric",
    )
    return _judge(table, margin, ("model", "task"), "tasks")


def shared_means(
    results: Results, cells: pl.DataFrame, others: pl.DataFrame, column: str = "value"
) -> list[tuple[Floats, Floats]]:
    """For each row of the two frames, both cells' means on the instances that they share.

    `others` are the baselines. An instance where a sample of the baseline failed is left out, since that would count
    in the cell's favour. A cost that an instance lacks is NaN.
    """
    sides = zip(results.keyed(cells, column), results.keyed(others, column), strict=True)
    places = _shared(results, cells, others)
    return [(a[here], b[there]) for ((_, a), (_, b)), (here, there) in zip(sides, places, strict=True)]


def shared_instances(results: Results, cells: pl.DataFrame, others: pl.DataFrame) -> list[NDArray[np.uint32]]:
    """The numbers of the instances that `shared_means` gives."""
    places = zip(results.keyed(cells), _shared(results, cells, others), strict=True)
    return [numbers[here] for (numbers, _), (here, _) in places]


def shared_clusters(results: Results, cells: pl.DataFrame, others: pl.DataFrame) -> list[Clusters | None]:
    """The clusters of the same instances."""
    return [results.clusters_of(numbers) for numbers in shared_instances(results, cells, others)]


def is_no_worse(margin: float) -> pl.Expr:
    """Whether `ci_low` shows a loss under the margin. Where that would hold at a score of 0, it must show a gain."""
    return pl.col("ci_low") > pl.when(pl.col("baseline_value") > margin + TIE).then(-margin).otherwise(0)


def _shared(
    results: Results, cells: pl.DataFrame, others: pl.DataFrame
) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp]]]:
    """The places of the shared instances among each cell's own, and among its baseline's."""
    judged = [side["metric"].eq_missing("win_rate") for side in (cells, others)]
    for (ours, _), (theirs, failed), alike in zip(
        results.keyed(cells), results.keyed(others, "failed"), judged[0] == judged[1], strict=True
    ):
        here = there = np.arange(len(ours))
        if not np.array_equal(ours, theirs):
            _, here, there = np.intersect1d(ours, theirs, assume_unique=True, return_indices=True)
        kept = (failed[there] == 0) & alike
        yield here[kept], there[kept]


def _flips(common: Sequence[tuple[Floats, Floats]], clusters: Sequence[Clusters | None]) -> pl.Series:
    """How many signs each test can flip."""
    counts = [len(ours if own is None else own) for (ours, _), own in zip(common, clusters, strict=True)]
    return pl.Series("flips", counts, pl.Int64)


def paired_cells(results: Results, pairs: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows of `results.cells` for each pair's `cell`, and for its `baseline_cell`."""
    cells, others = (
        pairs.select(cell=pl.col(side).cast(pl.UInt32)).join(results.cells, on="cell", maintain_order="left")
        for side in ("cell", "baseline_cell")
    )
    return cells, others


def _judge(table: pl.DataFrame, margin: float, family: Sequence[str], *more: str) -> pl.DataFrame:
    """Add the corrected p-values and the verdicts."""
    p, n, within = pl.col("p"), pl.col("n"), family or pl.lit(0)
    tests = p.count().over(within)
    table = table.sort("p", nulls_last=True).with_columns(
        p_holm=HOLM.over(within),
        p_bonferroni=(p * tests).clip(upper_bound=1),
        no_worse=is_no_worse(margin),
    )
    unit = pl.when(pl.col("flips") < n).then(pl.lit("clusters")).otherwise(pl.lit("instances"))
    metrics = [pl.col(name) == "win_rate" for name in ("metric", "baseline_metric")]
    table = table.with_columns(
        verdict=VERDICT,
        reason=pl.when(metrics[0] != metrics[1])
        .then(pl.lit("only one of the two is a win rate"))
        .when(n == 0)
        .then(pl.lit("no instance has a verdict in both"))
        .when(~_DIFFERS & (tests * pl.lit(2.0).pow(1 - pl.col("flips")) > ALPHA))
        .then(pl.format("too few {} for any difference to be significant", unit))
        .when(~_DIFFERS & ~pl.col("no_worse") & (pl.col("ci_low") > -margin))
        .then(pl.lit("the baseline scores so little that losing it all is within the margin")),
    )
    return table.select(*COLUMNS, *more).sort(*CELL, "baseline", "baseline_demos")

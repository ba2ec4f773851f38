"""One row for each model, task, label and demonstration count: accuracy, its interval, and cost."""

import polars as pl

from acts_analysis.columns import CELL, standardize
from acts_analysis.errors import AnalysisError
from acts_analysis.intervals import check_resampling, estimate_means

IS_TEST = pl.col("split") == "test"
FAILED = pl.col("error").is_not_null()
# A judge's preference is a verdict in itself; every other metric comes with `correct`.
COUNTED = (
    ~FAILED
    & pl.col("score").is_not_null()
    & (pl.col("correct").is_not_null() | pl.col("metric").eq_missing("win_rate"))
)

COLUMNS = [
    *CELL,
    *["n", "accuracy", "ci_low", "ci_high", "mean_tokens", "interval"],
    *["metric", "score", "score_low", "score_high", "score_interval"],
    *["samples", "failed", "ungraded", "truncated", "stopped_early", "simulated"],
]

_UNIT = 2.0**40


def summarize(samples: pl.DataFrame, resamples: int = 1000, seed: int = 0) -> pl.DataFrame:
    """Average each test instance over its samples, then give each cell's mean over instances with a 95% interval."""
    check_resampling(resamples, seed)
    rows = standardize(samples).lazy().filter(IS_TEST)
    cells = _count(rows).join(_instance_means(rows), on=CELL, how="left").collect()
    cells = cells.with_columns(pl.col("model", "task", "label").cast(pl.String)).sort(CELL)
    if len(mixed := cells.filter(pl.col("metrics") > 1)):
        raise AnalysisError(f"{name_cell(mixed)} mixes scores of different metrics; grade it again")
    return cells.with_columns(
        *_estimates(cells["correct"], ["accuracy", "ci_low", "ci_high", "interval"], resamples, seed),
        *_estimates(cells["score"], ["score", "score_low", "score_high", "score_interval"], resamples, seed),
        pl.col("n").fill_null(0),
    ).select(COLUMNS)


def instance_key(samples: pl.LazyFrame) -> pl.Expr:
    """What tells instances apart. Ours carry a hash of their content, which holds when a user's file is reordered."""
    names = [name for name in ("instance_hash", "instance_id") if name in samples.collect_schema()]
    return pl.coalesce(names).alias("instance")


def name_cell(cells: pl.DataFrame) -> str:
    """The first of these cells, for a message."""
    return "model {!r}, task {!r}, label {!r} with {} demos".format(*cells.select(CELL).row(0))


def _count(rows: pl.LazyFrame) -> pl.LazyFrame:
    def counted(value: pl.Expr) -> pl.Expr:
        return pl.when(COUNTED).then(value)

    totals = rows.group_by(CELL).agg(
        samples=COUNTED.sum().cast(pl.Int64),
        failed=FAILED.sum().cast(pl.Int64),
        ungraded=(~FAILED & ~COUNTED).sum().cast(pl.Int64),
        truncated=counted(pl.col("truncated")).mean(),
        stopped_early=counted(pl.col("stop_reason") == "policy").mean(),
        simulated=pl.col("simulated").any(),
    )
    metrics = (
        rows.select(*CELL, "metric", counted=COUNTED)
        .unique()
        .with_columns(pl.col("metric").cast(pl.String))
        .group_by(CELL)
        .agg(
            metrics=pl.col("counted").sum(),
            metric=pl.coalesce(pl.col("metric").filter("counted").min(), pl.col("metric").min()),
        )
    )
    return totals.join(metrics, on=CELL)


def _instance_means(rows: pl.LazyFrame) -> pl.LazyFrame:
    instances = (
        rows.filter(COUNTED)
        .group_by(*CELL, instance_key(rows))
        .agg(
            pl.col("correct", "total_tokens").mean(),
            # Summed as integers, since a sum of floats depends on the order of the rows.
            score=(pl.col("score") * _UNIT).round().cast(pl.Int64).sum() / pl.len() / _UNIT,
        )
    )
    return instances.group_by(CELL).agg(
        "correct", "score", n=pl.len().cast(pl.Int64), mean_tokens=pl.col("total_tokens").sort().mean()
    )


def _estimates(means: pl.Series, names: list[str], resamples: int, seed: int) -> list[pl.Series]:
    cells = [cell.drop_nulls().to_numpy() for cell in means.fill_null([])]
    schema = dict(zip(names, [pl.Float64, pl.Float64, pl.Float64, pl.String], strict=True))
    return pl.DataFrame(estimate_means(cells, resamples, seed), schema, orient="row").get_columns()

"""Each model against a baseline model, in accuracy and in tokens, on the same configurations and instances."""

from collections.abc import Sequence

import polars as pl

from acts_analysis.results.reader import Samples, as_results
from acts_analysis.stats.intervals import MARGIN
from acts_analysis.stats.ratios import p_equal_means, ratio_of_means
from acts_analysis.stats.sign_flip import ALPHA
from acts_analysis.support.argument_types import Interval, Loss, ModelName, Resamples, Seed
from acts_analysis.support.arguments import checked
from acts_analysis.tables.comparisons import HOLM, compare_means, paired_cells
from acts_analysis.tables.models import model_pairs
from acts_analysis.tables.pooling import Sides, pooled_sides

LENGTHS = ["tokens", "thinking"]
MOST_LACKING = 0.02  # the share of samples that may lack a verdict before a change could be due to that

_ACCURACY = ["n", "metric", "value", "baseline_value", "delta", "ci_low", "ci_high", "interval", "p", "p_holm"]
_CHANGE = dict.fromkeys(["mean", "baseline_mean", "change", "low", "high", "p"], pl.Float64)
_DOUBT = (
    pl.when("biased")
    .then(pl.lit("samples are missing or ungraded, and they may be the long ones"))
    .when(pl.col("failed") > 0)
    .then(pl.lit("failed samples count as wrong, and they may be the long ones"))
)


@checked
def model_comparisons(
    samples: Samples,
    baseline: ModelName | None = None,
    *,
    pooled: bool = False,
    margin: Loss = MARGIN,
    resamples: Resamples = 1000,
    seed: Seed = 0,
    interval: Interval = "percentile",
) -> pl.DataFrame:
    """Each cell against the same task, label and count of the model `baseline`, which by default is the first.

    With `pooled` there is one row for each model and task, in which an instance is averaged over those cells. Each
    measure's p is corrected over all the rows of a task, so more models raise no more false alarms.
    """
    results = as_results(samples)
    pairs = model_pairs(results, baseline)
    table = _rows(pairs, *paired_cells(results, pairs), pooled=pooled)
    groups = table.drop_in_place("pairs").to_list()
    values = pooled_sides(results, pairs, groups, "value")
    table = compare_means(
        table,
        [(each.ours, each.theirs) for each in values],
        [each.clusters for each in values],
        margin=margin,
        family=["task"],
        resamples=resamples,
        seed=seed,
        interval=interval,
    ).sort("row")
    lengths = []
    for name in LENGTHS:
        sides = pooled_sides(results, pairs, groups, name)
        worst = pooled_sides(results, pairs, groups, name, worst=True) if table["failed"].sum() else sides
        lengths.append(_changes(table, list(map(_change, sides, worst)), name))
    return table.select(
        *["model", "task", *(["configurations"] if pooled else ["label", "demos", "baseline_demos"])],
        *["baseline_model", *_ACCURACY, "verdict", *(column for each in lengths for column in each)],
        *["failed", "baseline_failed", "absent"],
        reason=pl.coalesce("reason", _DOUBT),
    )


def _rows(pairs: pl.DataFrame, cells: pl.DataFrame, others: pl.DataFrame, *, pooled: bool) -> pl.DataFrame:
    """What each row compares, and the numbers of its `pairs`."""
    absent = [side["missing"] + side["ungraded"] for side in (cells, others)]
    biased = [(side["missing"] > 0) | (side["ungraded"] > MOST_LACKING * side["samples"]) for side in (cells, others)]
    shared = (cells["n"] > 0) & (others["n"] > 0)
    table = cells.select("model", "task", "label", "demos", "metric", "failed").with_columns(
        baseline_model=pairs["baseline_model"],
        baseline=others["label"],
        baseline_demos=others["demos"],
        baseline_metric=others["metric"],
        baseline_failed=others["failed"],
        absent=absent[0] + absent[1],
        biased=shared & (biased[0] | biased[1]),
        configurations=shared.cast(pl.Int64),
    )
    counts = ["failed", "baseline_failed", "absent", "configurations"]
    return (
        table.with_row_index("pairs")
        .group_by("model", "task", *([] if pooled else ["label", "demos"]), maintain_order=True)
        .agg("pairs", pl.col(counts).sum(), pl.any("biased"), pl.exclude("pairs", "biased", *counts).first())
        .with_row_index("row")
    )


def _changes(table: pl.DataFrame, rows: Sequence[list[float | None]], name: str) -> pl.DataFrame:
    """The two means of one kind of token, the relative change with its interval, and the corrected test."""
    changes = pl.DataFrame(rows, _CHANGE, orient="row")
    changes = changes.with_columns(*table.select("row", "task", "biased"))
    changes = changes.sort("p", nulls_last=True).with_columns(p=HOLM.over("task")).sort("row")
    verdict = (
        pl.when(pl.col("biased") | (pl.col("p") > ALPHA))
        .then(pl.lit("cannot tell"))
        .when(pl.col("mean") < pl.col("baseline_mean"))
        .then(pl.lit("shorter"))
        .when(pl.col("mean") > pl.col("baseline_mean"))
        .then(pl.lit("longer"))
    )
    return changes.select(
        pl.col("mean").alias(name),
        pl.col("baseline_mean").alias(f"baseline_{name}"),
        pl.col("change", "low", "high").name.prefix(f"{name}_"),
        pl.col("p").alias(f"{name}_p_holm"),
        pl.when(pl.col("p").is_not_null()).then(verdict).alias(f"{name}_verdict"),
    )


def _change(sides: Sides, worst: Sides) -> list[float | None]:
    """A saving counts only if it would hold had every failed sample been as long as the longest."""
    if not (sides.ours.any() or sides.theirs.any()):  # as where neither model thinks
        return [None] * len(_CHANGE)
    change = [None if ratio is None else ratio - 1 for ratio in ratio_of_means(*sides)]
    p = p_equal_means(*sides)
    if sides.ours.mean() < sides.theirs.mean():
        p = max(p, p_equal_means(*worst)) if worst.ours.mean() < worst.theirs.mean() else 1.0
    return [sides.ours.mean(), sides.theirs.mean(), *change, p]

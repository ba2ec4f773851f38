"""Folds batches of samples into means, in little memory, and with the same result for any order of the rows."""

from collections import defaultdict
from typing import NamedTuple

import polars as pl

from acts_analysis.columns import CELL, COUNTED, FAILED, IS_JUDGED, OPTIONAL, REPEATS, SETTINGS, optional
from acts_analysis.results import COSTS

KEY = [*CELL, "split"]
ERROR_CLASSES = ["correct", "wrong", "format", "truncated"]
STEP_ERRORS = ["chain", "distractor", "computation"]

# Fractions are summed as whole multiples of one over this, since a sum of floats depends on the order of the rows.
_UNIT = 2.0**40
_TIME_UNIT = 1e9
_BUCKETS = 16  # of cells; each is reduced alone, which bounds the memory that grouping takes

_COUNTS = {
    "samples": COUNTED,
    "failed": FAILED,
    "ungraded": ~FAILED & ~COUNTED,
    "judged": COUNTED & IS_JUDGED,
    "shortened": pl.col("overflow") == "shorten",
    "dropped_demos": (pl.col("overflow") == "drop_demos") | (pl.col("demos_used") < pl.col("demos")),
}
_PARTS = ["prompt_tokens", "think_tokens", "answer_tokens", "probe_tokens", "verifier_calls", "verifier_tokens"]
# Means over a cell's counted samples.
_MEANS = {
    **{name: pl.col(name) for name in [*_PARTS, "demos_used", "truncated", "schema_adherent"]},
    "stopped_by_policy": pl.col("stop_reason") == "policy",
    **{f"class_{name}": pl.col("error_class") == name for name in ERROR_CLASSES},
    **{f"step_{name}": pl.col("step_error").eq_missing(name) for name in STEP_ERRORS},
}
# What is kept of each counted sample until all are read.
_KEPT = {
    "correct": pl.col("correct"),
    "strict": pl.col("correct_strict"),
    "score": (pl.col("score") * _UNIT).round().cast(pl.Int64),
    "format_score": (pl.col("format_score").clip(0, 1) * 2**15).round().cast(pl.UInt16),
    "tokens": pl.col("total_tokens").cast(pl.Int32),
    **{name: pl.col(name).cast(pl.Int32) for name in ("prompt_tokens", "calls", "steps")},
    "latency": (pl.col("latency_s") * _TIME_UNIT).round().cast(pl.Int64),
    "judged": IS_JUDGED,
}


class Reduced(NamedTuple):
    cells: pl.DataFrame
    instances: pl.DataFrame
    prompts: pl.DataFrame
    replicates: pl.DataFrame


class Reduction:
    """Takes standardized samples in batches. A cell has one source; the same names in another make another cell."""

    def __init__(self) -> None:
        self._cells: dict[tuple[object, ...], int] = {}
        self._totals: list[pl.DataFrame] = []
        self._rows: dict[int, list[pl.DataFrame]] = defaultdict(list)
        self._items: list[pl.DataFrame] = []

    def add(self, samples: pl.DataFrame, source: int) -> None:
        settings = [name for name in SETTINGS if name in samples.columns]
        samples = samples.with_columns(
            *(optional(samples, name, dtype) for name, dtype in OPTIONAL.items()),
            *(optional(samples, name, SETTINGS[name]) for name in settings),
            *(_level(samples, name) for name in REPEATS),
            pl.col("model", "task", "label", "split", "instance_id", "metric", "stop_reason").cast(pl.String),
        )
        samples = samples.with_columns(
            key=pl.coalesce("instance_hash", "instance_id").cast(pl.Categorical),
            group=pl.struct(KEY).hash(),
            **{name: value.fill_null(False) for name, value in _COUNTS.items()},
        )
        totals = samples.group_by("group").agg(
            pl.col(KEY).first(),
            pl.col(list(_COUNTS)).sum().cast(pl.Int64),
            pl.col("simulated").any(),
            *_ends(pl.when("samples").then("metric"), "metric"),
            pl.col("metric").min().alias("any_metric"),
            *(end for name in settings for end in _ends(pl.col(name), name)),
        )
        sums = samples.filter("samples").select("group", **_MEANS).group_by("group")
        names = pl.col(list(_MEANS))
        totals = totals.join(sums.agg(names.sum().cast(pl.Int64), names.count().name.suffix("_n")), "group", "left")
        numbers = [self._cells.setdefault((source, *key), len(self._cells)) for key in totals.select(KEY).rows()]
        totals = totals.with_columns(cell=pl.Series(numbers, dtype=pl.UInt32), source=pl.lit(source, pl.UInt32))
        self._totals.append(totals.drop("group"))

        items = samples.group_by("task", "key").agg(pl.col("instance_id", "instance_hash", "meta").min())
        self._items = [_merged([*self._items, items.with_columns(source=pl.lit(source, pl.UInt32))])]

        rows = samples.filter("samples").select("group", "key", *REPEATS, **_KEPT)
        rows = rows.join(totals.select("group", "cell", bucket=pl.col("cell") % _BUCKETS), on="group").drop("group")
        self._rows[0].append(rows.clear().drop("bucket"))
        for (bucket,), part in rows.partition_by("bucket", as_dict=True, include_key=False).items():
            self._rows[bucket].append(part.select(column for column in part if column.null_count() < len(part)))

    def items(self) -> pl.DataFrame:
        """source, task, key, instance_id, instance_hash, meta."""
        return self._items[0]

    def finish(self, numbers: pl.DataFrame) -> Reduced:
        """`numbers` has the `instance` number of each source, task and key."""
        cells = self._counted_cells()
        blank = self._rows[0][0]
        parts = []
        for bucket in sorted(self._rows):
            rows = pl.concat([blank, *self._rows.pop(bucket)], how="diagonal")
            keys = rows.select("cell").unique().join(cells.select("cell", "source", "task"), on="cell")
            keys = keys.join(numbers, on=["source", "task"]).select("cell", "key", "instance")
            parts.append(_reduce(rows.join(keys, on=["cell", "key"])))
        means, instances, prompts, replicates = (pl.concat(frames) for frames in zip(*parts, strict=True))
        means = means.with_columns(start=pl.col("n").cum_sum() - pl.col("n"))
        cells = cells.join(means, on="cell", how="left")
        return Reduced(cells, instances, prompts, replicates.sort("cell", *REPEATS))

    def _counted_cells(self) -> pl.DataFrame:
        totals = pl.concat(self._totals, how="diagonal")
        settings = [name for name in SETTINGS if f"{name}_min" in totals.columns]
        low, high = pl.col("metric_min").min(), pl.col("metric_max").max()
        return (
            totals.group_by("cell")
            .agg(
                pl.col("source", *KEY).first(),
                pl.col(list(_COUNTS)).sum(),
                pl.col("simulated").any(),
                *((pl.col(name).sum() / pl.col(f"{name}_n").sum()).fill_nan(None) for name in _MEANS),
                *(_if_constant(name) for name in settings),
                metric=pl.coalesce(low, pl.col("any_metric").min()),
                mixed=low != high,
            )
            .with_columns(pl.lit(None, dtype).alias(name) for name, dtype in SETTINGS.items() if name not in settings)
        )


def exact_mean(values: pl.Expr) -> pl.Expr:
    """The mean of values from 0 to 1 in a group, whatever their order."""
    return (values * _UNIT).round().cast(pl.Int64).sum() / values.count() / _UNIT


def _reduce(rows: pl.DataFrame) -> Reduced:
    value = pl.when("judged").then("score").otherwise(pl.col("correct").cast(pl.Int64) * int(_UNIT))
    with_prompt = pl.col("tokens").cast(pl.Int64) + pl.col("prompt_tokens")
    rows = rows.with_columns(value=value, tokens_with_prompt=with_prompt)
    # Floats hold whole numbers exactly up to 2**53, so these means do not depend on the order either.
    instances = (
        rows.group_by("cell", "instance")
        .agg(pl.col("value", "score", "correct", "strict", "format_score", *COSTS).mean())
        .with_columns(pl.col("value", "score") / _UNIT, pl.col("format_score") / 2**15, pl.col("latency") / _TIME_UNIT)
        .sort("cell", "instance")
    )
    means = instances.group_by("cell", maintain_order=True).agg(
        pl.col("value", *COSTS).sort().mean(), n=pl.len().cast(pl.Int64)
    )
    rows = rows.select("cell", "instance", *REPEATS, "correct", "tokens", pl.col("value") / _UNIT)
    spreads = rows.group_by("cell").agg(
        p95_tokens=pl.col("tokens").quantile(0.95, "linear"),
        mean_square=exact_mean(pl.col("value") ** 2),
    )
    prompts = (
        rows.group_by("cell", "instance", "demo_seed", "ordering")
        .agg(seeds=pl.len(), right=pl.col("correct").sum(), value=exact_mean(pl.col("value")))
        .drop("demo_seed", "ordering")
    )
    repeated = rows.group_by("cell").len().join(means, on="cell").filter(pl.col("len") > pl.col("n"))
    replicates = rows.group_by("cell", *REPEATS).agg(n=pl.len().cast(pl.Int64), value=exact_mean(pl.col("value")))
    return Reduced(
        means.join(spreads, on="cell", maintain_order="left"),
        instances.with_columns(pl.col("format_score", *COSTS).cast(pl.Float32)),
        prompts.join(repeated, on="cell", how="semi"),
        replicates,
    )


def _level(samples: pl.DataFrame, name: str) -> pl.Expr:
    """A seed or an ordering. Another harness's may be any text or number; they need only be told apart."""
    if name not in samples.columns or samples.schema[name].is_nested():
        return pl.lit(0, pl.Int32).alias(name)
    if samples.schema[name] == pl.Int32:
        return pl.col(name).fill_null(0)
    text = pl.col(name).cast(pl.String).fill_null("0")
    return pl.coalesce(text.cast(pl.Int32, strict=False), (text.hash() % 2**31).cast(pl.Int32))


def _ends(values: pl.Expr, name: str) -> tuple[pl.Expr, pl.Expr]:
    return values.min().alias(f"{name}_min"), values.max().alias(f"{name}_max")


def _if_constant(name: str) -> pl.Expr:
    """A column that varies within a cell is no setting: another harness's `prompt` may be the text itself."""
    low, high = pl.col(f"{name}_min").min(), pl.col(f"{name}_max").max()
    return pl.when(low == high).then(low).alias(name)


def _merged(items: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(items, how="diagonal").group_by("source", "task", "key").agg(pl.all().min())

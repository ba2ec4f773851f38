"""Folds batches of samples into means, in little memory, and with the same result for any order of the rows."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import polars as pl

from acts_analysis.io.columns import (
    ANSWERED,
    CELL,
    FAILED,
    GRADED,
    IS_JUDGED,
    IS_UNLABELLED,
    OPTIONAL,
    REPEATS,
    SETTINGS,
    level,
    optional,
)
from acts_analysis.results.exact_sums import UNIT, in_units, mean_of_units
from acts_analysis.results.failure_charges import charge_failures
from acts_analysis.results.frames import CHARGED

KEY = [*CELL, "split"]
ERROR_CLASSES = ["correct", "wrong", "format", "truncated"]
STEP_ERRORS = ["chain", "distractor", "computation"]

_TIME_UNIT, _PRICE_UNIT = 1e9, 1e12
_BUCKET = 32  # cells that are reduced together, which bounds the memory that grouping takes

_TEXTS = ["model", "task", "label", "split", "instance_id", "metric", "stop_reason"]
_COUNTS = {
    "samples": GRADED | ANSWERED,
    "failed": FAILED,
    "ungraded": ~FAILED & ~GRADED & ~ANSWERED,
    "judged": GRADED & IS_JUDGED,
    "shortened": pl.col("overflow") == "shorten",
    "dropped_demos": (pl.col("overflow") == "drop_demos") | (pl.col("demos_used") < pl.col("demos")),
}
_PARTS = ["prompt_tokens", "think_tokens", "answer_tokens", "probe_tokens", "verifier_calls", "verifier_tokens"]
# Means over a cell's graded samples.
_MEANS = {
    **{name: pl.col(name) for name in [*_PARTS, "demos_used", "truncated", "schema_adherent"]},
    "stopped_by_policy": pl.col("stop_reason") == "policy",
    **{f"class_{name}": pl.col("error_class") == name for name in ERROR_CLASSES},
    **{f"step_{name}": pl.col("step_error").eq_missing(name) for name in STEP_ERRORS},
}
# Those of them that a failed sample counts against.
_OUTCOMES = ["schema_adherent", *(name for name in _MEANS if name.startswith(("class_", "step_")))]
# What is kept of each graded or failed sample until all are read.
_KEPT = {
    "failed": FAILED,
    "correct": pl.col("correct"),
    "strict": pl.col("correct_strict"),
    "score": in_units(pl.col("score")),
    "format_score": (pl.col("format_score").clip(0, 1) * 2**15).round().cast(pl.UInt16),
    "tokens": pl.col("total_tokens").cast(pl.Int32),
    "thinking": pl.col("think_tokens").cast(pl.Int32, strict=False),
    **{name: pl.col(name).cast(pl.Int32) for name in ("prompt_tokens", "calls", "steps")},
    "latency": (pl.col("latency_s") * _TIME_UNIT).round().cast(pl.Int64),
    "price": (pl.col("price") * _PRICE_UNIT).round().cast(pl.Int64, strict=False),
    "judged": IS_JUDGED,
    "unlabelled": pl.when(IS_UNLABELLED).then(True),
    "reuses_traces": pl.when("reuses_traces").then(True),
    "answer": pl.when(pl.col("answer_group").is_not_null() & ~FAILED).then(pl.col("answer_group").hash()),
}
_BY_INSTANCE = ["value", "score", "correct", "strict", "format_score", "failed", *CHARGED]
_UNITS = {"value": UNIT, "score": UNIT, "format_score": 2**15, "latency": _TIME_UNIT, "price": _PRICE_UNIT}


class Reduced(NamedTuple):
    cells: pl.DataFrame
    instances: pl.DataFrame
    prompts: pl.DataFrame
    replicates: pl.DataFrame
    answers: pl.DataFrame


class _Bucket(NamedTuple):
    means: pl.DataFrame
    instances: pl.DataFrame
    prompts: pl.DataFrame
    replicates: pl.DataFrame
    answers: pl.DataFrame
    failures: pl.DataFrame  # the costs that failed samples recorded, for each cell and instance


class Reduction:
    """Takes standardized samples in batches. A cell has one source; the same names in another make another cell."""

    def __init__(self) -> None:
        self._cells: dict[tuple[object, ...], int] = {}
        self._totals: list[pl.DataFrame] = []
        self._rows: dict[int, list[pl.DataFrame]] = defaultdict(list)
        self._items: list[pl.DataFrame] = []

    def add(self, samples: pl.DataFrame, source: int) -> None:
        settings = [name for name in SETTINGS if name in samples.columns]
        samples = pl.DataFrame(
            [
                *samples.select("demos", "correct", "score", "total_tokens", "truncated", "simulated", "error"),
                *(samples[name].cast(pl.String) for name in _TEXTS),
                *(optional(samples, name, dtype) for name, dtype in OPTIONAL.items()),
                *(optional(samples, name, SETTINGS[name]) for name in settings),
                *(level(samples, name) for name in REPEATS),
            ]
        )
        derived = samples.lazy().select(
            key=pl.coalesce("instance_hash", "instance_id").cast(pl.Categorical),
            **{name: value.fill_null(False) for name, value in _COUNTS.items()},
            **{name: value for name, value in _MEANS.items() if name not in samples.columns},
        )
        samples = samples.hstack(derived.collect(engine="in-memory"))

        items = samples.select("task", "key", "instance_id", "instance_hash", "meta", "cluster").unique()
        items = items.with_columns(source=pl.lit(source, pl.UInt32), last_cluster="cluster")
        self._items = [_merged([*self._items, items])]

        cell = self._add_totals(samples, settings, source)
        rows = samples.lazy().select("key", *REPEATS, **_KEPT).collect(engine="in-memory")
        rows = rows.hstack([cell]).filter(~samples["ungraded"])
        self._rows[0].append(rows.clear())
        buckets = rows["cell"] // _BUCKET
        for bucket in buckets.unique():
            part = rows.filter(buckets == bucket)
            self._rows[bucket].append(pl.DataFrame([each for each in part if each.null_count() < len(part)]))

    def _add_totals(self, samples: pl.DataFrame, settings: list[str], source: int) -> pl.Series:
        """Count the batch's samples into their cells, and give each row's cell."""
        names = samples.select(KEY).unique(maintain_order=True)
        numbers = [self._cells.setdefault((source, *key), len(self._cells)) for key in names.rows()]
        names = names.with_columns(cell=pl.Series(numbers, dtype=pl.UInt32))
        cell = samples.select(KEY).join(names, KEY, maintain_order="left")["cell"]
        graded = [pl.when("samples").then(name).alias(name) for name in [*_MEANS, "metric"]]
        totals = (
            samples.lazy()
            .with_columns(*graded, cell, any_metric="metric")
            .group_by("cell")
            .agg(
                pl.col(KEY).first(),
                pl.col(*_COUNTS, *_MEANS).cast(pl.Int64).sum(),
                pl.col(*_MEANS).count().cast(pl.Int64).name.suffix("_n"),
                pl.col("simulated").any(),
                pl.col("any_metric").min(),
                *(end for name in ["metric", *settings] for end in _ends(name)),
            )
        )
        self._totals.append(totals.with_columns(source=pl.lit(source, pl.UInt32)).collect(engine="in-memory"))
        return cell

    def items(self) -> pl.DataFrame:
        """Gives source, task, key, instance_id, instance_hash, meta, and the first and last `cluster` of its rows."""
        return self._items[0]

    def finish(self, numbers: pl.DataFrame) -> Reduced:
        """`numbers` has the `instance` number and the `cluster` number of each source, task and key."""
        cells = self._counted_cells()
        blank = self._rows[0][0]
        places = cells.select("cell", "source", "task")

        def reduce(bucket: int) -> _Bucket:
            rows = pl.concat([blank, *self._rows.pop(bucket)], how="diagonal", rechunk=True)
            keys = rows.select("cell", "key").unique().join(places, on="cell")
            keys = keys.join(numbers, on=["source", "task", "key"]).select("cell", "key", "instance", "cluster")
            return _reduce(rows.join(keys, on=["cell", "key"]))

        with ThreadPoolExecutor(2) as pool:
            parts = list(pool.map(reduce, sorted(self._rows)))
        means, instances, prompts, replicates, answers, failures = (
            pl.concat(frames) for frames in zip(*parts, strict=True)
        )
        means = means.with_columns(start=pl.col("n").cum_sum() - pl.col("n"))
        cells, instances = charge_failures(cells.join(means, on="cell", how="left"), instances, failures)
        return Reduced(cells, instances, prompts, replicates.sort("cell", *REPEATS), answers)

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
            .with_columns(pl.col(_OUTCOMES) * (pl.col("samples") / (pl.col("samples") + pl.col("failed"))))
            .with_columns(pl.lit(None, dtype).alias(name) for name, dtype in SETTINGS.items() if name not in settings)
        )


def _with_failures(rows: pl.DataFrame) -> pl.DataFrame:
    """Marks failed samples wrong by every measure that their cell has, and clears their costs."""
    if not rows["failed"].any():
        return rows
    failed = pl.col("failed")

    def wrong(name: str, where: pl.Expr) -> pl.Expr:
        return pl.when(where).then(pl.lit(0).cast(rows.schema[name])).otherwise(name).alias(name)

    return rows.with_columns(
        *(wrong(name, failed) for name in ("correct", "score")),
        *(wrong(name, failed & (pl.col(name).count().over("cell") > 0)) for name in ("strict", "format_score")),
        pl.when(~failed).then(pl.col(CHARGED)),
    )


def _reduce(rows: pl.DataFrame) -> _Bucket:
    rows = rows.with_columns(tokens_with_prompt=pl.col("tokens").cast(pl.Int64) + pl.col("prompt_tokens"))
    failures = (
        rows.filter("failed").group_by("cell", "instance").agg(pl.max(name) / _UNITS.get(name, 1) for name in CHARGED)
    )
    rows = _with_failures(rows)
    value = pl.when("judged").then("score").otherwise(pl.col("correct").cast(pl.Int64) * int(UNIT))
    more = rows.lazy().select(value=value, square=in_units((value / UNIT) ** 2))
    rows = rows.hstack(more.collect(engine="in-memory"))

    def mean(name: str) -> pl.Expr:
        return mean_of_units(pl.col(name), _UNITS.get(name, 1))

    instances = (
        rows.group_by("cell", "instance").agg(pl.first("cluster"), *map(mean, _BY_INSTANCE)).sort("cell", "instance")
    )
    means = instances.group_by("cell", maintain_order=True).agg(
        pl.col("value", *CHARGED).sort().mean(), n=pl.len().cast(pl.Int64)
    )
    tokens = pl.when("failed").then(pl.max("tokens")).otherwise("tokens") if len(failures) else pl.col("tokens")
    by_cell = rows.group_by("cell").agg(
        mean_square=mean_of_units(pl.col("square")), p95_tokens=tokens.quantile(0.95, "linear"), rows=pl.len()
    )
    means = means.join(by_cell, on="cell", maintain_order="left")
    repeated = rows.join(means.filter(pl.col("rows") > pl.col("n")), on="cell", how="semi")
    prompt = ["cell", "instance", "demo_seed", "ordering"]
    is_draw = pl.col("reuses_traces").is_null()  # independent of the other seeds
    right = (pl.col("correct") & is_draw).sum().cast(pl.UInt32)
    prompts = repeated.group_by(prompt).agg(mean("value"), seeds=pl.len(), draws=is_draw.sum(), right=right)
    prompts = prompts.join(_tallies(repeated.filter(is_draw), prompt), on=prompt, how="left")
    return _Bucket(
        means=means.drop("rows"),
        instances=instances.with_columns(pl.col("format_score", "failed", *CHARGED).cast(pl.Float32)),
        prompts=prompts.sort(prompt).drop("demo_seed", "ordering"),
        replicates=rows.group_by("cell", *REPEATS).agg(mean("value"), n=pl.len().cast(pl.Int64)),
        answers=rows.filter("unlabelled").select("cell", "instance", *REPEATS, "answer"),
        failures=failures,
    )


def _tallies(rows: pl.DataFrame, prompt: list[str]) -> pl.DataFrame:
    """For each prompt, how often each answer was given and how often it was right, as in `1:0 3:3`."""
    groups = rows.drop_nulls("answer").group_by(*prompt, "answer").agg(count=pl.len(), right=pl.sum("correct"))
    tallies = groups.select(*prompt, tally=pl.format("{}:{}", "count", "right")).group_by(prompt).agg("tally")
    return tallies.with_columns(pl.col("tally").list.sort().list.join(" ").cast(pl.Categorical))


def _ends(name: str) -> tuple[pl.Expr, pl.Expr]:
    return pl.min(name).alias(f"{name}_min"), pl.max(name).alias(f"{name}_max")


def _if_constant(name: str) -> pl.Expr:
    """A column that varies within a cell is no setting: another harness's `prompt` may be the text itself."""
    low, high = pl.col(f"{name}_min").min(), pl.col(f"{name}_max").max()
    return pl.when(low == high).then(low).alias(name)


def _merged(items: list[pl.DataFrame]) -> pl.DataFrame:
    merged = pl.concat(items, how="diagonal").group_by("source", "task", "key")
    return merged.agg(pl.exclude("last_cluster").min(), pl.max("last_cluster"))

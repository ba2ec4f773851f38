"""Tells a table's repeated samples from its rows for different settings, which must not be averaged."""

import re
from collections.abc import Iterable
from itertools import chain

import polars as pl

from acts_analysis.io.columns import CELL, NO_ERROR, OPTIONAL, REPEATS
from acts_analysis.support.errors import AnalysisError

_KEYS = [*CELL, "split", *REPEATS]
# What a sample gave, which may differ between repeats in any pattern.
_OUTCOMES = {"correct", "score", "error", "truncated", "stop_reason", "finish_reason", "total_tokens", *OPTIONAL}
_OUTCOMES |= {"answer", "response", "output", "prediction", "completion", "grade_error"}
_COUNTER = re.compile(r"(^|[^a-z])(seed|sample|repeat|repetition|replicate|trial|attempt|rollout)([^a-z]|$)", re.I)
_INSTANCES = 200  # of each task, which are enough to see a pattern in
_NEARLY_ALL = 0.9


def refuse_variants(parts: Iterable[pl.LazyFrame]) -> None:
    """Refuse a table where instances repeat once for each value of a column that is no seed, such as a `filter`.

    An outcome that varies by chance, such as a reply, has no such pattern: instances have different values of it.
    """
    parts = iter(parts)
    first = next(parts)
    schema = first.collect_schema()
    keys = [name for name in _KEYS if name in schema]
    others = [
        name
        for name, dtype in schema.items()
        if name not in {*keys, "instance_id", *_OUTCOMES}
        and not (dtype.is_nested() or dtype in (pl.Object, pl.Binary) or _COUNTER.search(name))
    ]
    if not others:
        return
    columns = [*keys, "instance_id", *others]
    rows = pl.DataFrame(schema=dict.fromkeys(columns, pl.String))
    for part in chain([first], parts):
        if "error" in schema:  # a failed sample may lack any column
            part = part.filter(pl.col("error").cast(pl.String).fill_null("").str.to_lowercase().is_in(NO_ERROR))
        rows = _first_instances(pl.concat([rows.lazy(), part.select(pl.selectors.by_name(columns).cast(pl.String))]))
    rows = rows.filter(pl.len().over(*keys, "instance_id") > 1)
    for name in others:
        if values := _settings(rows.select(*keys, "instance_id", value=pl.col(name).fill_null("")), keys):
            found = " and ".join(f"{value!r:.40}" for value in values[:2])
            raise AnalysisError(
                f"rows that repeat an instance differ in {name!r:.80}, with {found}, so they are not averaged as "
                "seeds; put that value into 'label', or name the column 'seed' if they are repeats"
            )


def _first_instances(table: pl.LazyFrame) -> pl.DataFrame:
    some = table.select("task", "instance_id").unique().sort("instance_id").group_by("task").head(_INSTANCES)
    return table.join(some, on=["task", "instance_id"], how="semi").collect(engine="streaming")


def _settings(rows: pl.DataFrame, keys: list[str]) -> list[str]:
    """The values that most instances of some cell have alike, where nearly all have several."""
    patterns = rows.group_by(*keys, "instance_id").agg(pl.col("value").sort(), varies=pl.n_unique("value") > 1)
    varying = patterns.filter(pl.col("varies").mean().over(keys) >= _NEARLY_ALL)
    usual = varying.group_by(*keys, "value").len()
    usual = usual.filter(pl.col("len") > 1, 2 * pl.col("len") > pl.col("len").sum().over(keys))
    distinct = sorted(sorted(set(values)) for values in usual["value"].to_list())
    return next((values for values in distinct if not _count_up(values)), [])


def _count_up(values: list[str]) -> bool:
    """Whether these number the repeats, from 0 or from 1."""
    numbers = set(pl.Series(values).cast(pl.Float64, strict=False))
    return any(numbers == set(range(first, first + len(values))) for first in (0, 1))

"""What a curve plots for each instance: accuracy, or a proxy for it that needs no label."""

from typing import Annotated, NamedTuple

import polars as pl

from acts_analysis.io.columns import CELL, FAILED
from acts_analysis.support.arguments import Wanted, one_of

CURVE = ["model", "task", "label"]
# Each proxy, and the column that it reads.
PROXIES = {"agreement": "answer", "margin": "answer", "format": "format_score"}

Proxy = Annotated[str, one_of(PROXIES)]
Rows = Annotated[
    pl.DataFrame,
    Wanted(words="a Polars DataFrame of samples, as load_samples gives", columns=(*CELL, "instance_id")),
]

_UNIT = 2.0**40


class Key(NamedTuple):
    """The name of a curve."""

    model: str
    task: str
    label: str


def source_column(proxy: str | None) -> str:
    return PROXIES[proxy] if proxy else "correct"


def instance_values(rows: pl.DataFrame, proxy: str | None) -> pl.DataFrame:
    """Each cell's `instance` with its `value` from 0 to 1 and its count of `samples`.

    A failed sample scores 0 and casts no vote. A cell where all failed has no rows.
    """
    source = source_column(proxy)
    instance = pl.coalesce(name for name in ("instance_hash", "instance_id") if name in rows.columns)
    ran = rows.lazy().with_columns(instance=instance)
    if "error" in rows.columns:
        worst = pl.lit(None if source == "answer" else 0)
        given = pl.col(source).cast(pl.String if source == "answer" else pl.Float64)
        ran = ran.filter((~FAILED).any().over(CELL))
        # A column that no finished sample has is no signal, and failures must not make it one.
        ran = ran.with_columns(
            pl.when(FAILED & (given.count().over(CELL) > 0)).then(worst).otherwise(given).alias(source)
        )
    keys = [*CELL, "instance"]
    if source != "answer":
        # Summed as integers, since a sum of floats depends on the order of the rows.
        value = pl.col(source).cast(pl.Float64).fill_nan(None)
        mean = (value * _UNIT).round().cast(pl.Int64).sum() / value.count() / _UNIT
        means = ran.group_by(keys).agg(value=mean.fill_nan(None), samples=value.count())
        means = means.filter(pl.col("value").count().over(CELL) > 0)
        # An instance with no verdict at one count leaves them all, or that count would be spared a hard one.
        return means.filter(pl.col("value").null_count().over(*CURVE, "instance") == 0).collect()
    answered = pl.col("answer").cast(pl.String).str.strip_chars().ne("").fill_null(False)
    tallies = ran.group_by(*keys, "answer").agg(samples=pl.len()).with_columns(votes=pl.col("samples") * answered)
    top, top_two = pl.col("votes").max(), pl.col("votes").top_k(2).sum()
    lead = top if proxy == "agreement" else 2 * top - top_two
    return tallies.group_by(keys).agg(value=lead / pl.col("samples").sum(), samples=pl.col("samples").sum()).collect()

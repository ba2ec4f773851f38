"""What a curve plots for each instance: accuracy, or a proxy for it that needs no label."""

import polars as pl

from acts_analysis.columns import CELL, require
from acts_analysis.errors import AnalysisError

CURVE = ["model", "task", "label"]
# Each proxy, and the column that it reads.
PROXIES = {"agreement": "answer", "margin": "answer", "format": "format_score"}

_UNIT = 2.0**40


def source_column(proxy: str | None) -> str:
    if proxy is not None and proxy not in PROXIES:
        raise AnalysisError(f"the proxy should be one of {', '.join(PROXIES)}, got {proxy!r:.80}")
    return PROXIES[proxy] if proxy else "correct"


def instance_values(rows: pl.DataFrame, proxy: str | None) -> pl.DataFrame:
    """Each cell's `instance` with its `value` from 0 to 1 and its count of `samples`. Failed rows are left out."""
    source = source_column(proxy)
    require(rows.columns, [*CELL, "instance_id", source])
    instance = pl.coalesce(name for name in ("instance_hash", "instance_id") if name in rows.columns)
    ran = rows.lazy().with_columns(instance=instance)
    if "error" in rows.columns:
        ran = ran.filter(pl.col("error").is_null())
    keys = [*CELL, "instance"]
    if source != "answer":
        # Summed as integers, since a sum of floats depends on the order of the rows.
        value = pl.col(source).cast(pl.Float64).fill_nan(None)
        mean = (value * _UNIT).round().cast(pl.Int64).sum() / pl.len() / _UNIT
        return ran.filter(value.is_not_null()).group_by(keys).agg(value=mean, samples=pl.len()).collect()
    answered = pl.col("answer").cast(pl.String).str.strip_chars().ne("").fill_null(False)
    tallies = ran.group_by(*keys, "answer").agg(samples=pl.len()).with_columns(votes=pl.col("samples") * answered)
    top, top_two = pl.col("votes").max(), pl.col("votes").top_k(2).sum()
    lead = top if proxy == "agreement" else 2 * top - top_two
    return tallies.group_by(keys).agg(value=lead / pl.col("samples").sum(), samples=pl.col("samples").sum()).collect()

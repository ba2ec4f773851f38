"""Estimates as the columns of a table."""

from collections.abc import Sequence

import polars as pl

from acts_analysis.stats.intervals import Estimate


def estimate_columns(estimates: Sequence[Estimate], *names: str) -> list[pl.Series]:
    """The values, the two ends and the method, as columns with these names."""
    schema = dict(zip(names, [pl.Float64, pl.Float64, pl.Float64, pl.String], strict=True))
    return pl.DataFrame(list(estimates), schema, orient="row").get_columns()

"""Sums and means that do not depend on the order of the rows, as those of floats do."""

import polars as pl

UNIT = 2.0**40  # fractions are summed as whole multiples of one over this


def in_units(fractions: pl.Expr) -> pl.Expr:
    return (fractions * UNIT).round().cast(pl.Int64)


def mean_of_units(counts: pl.Expr, unit: float = UNIT) -> pl.Expr:
    """Give the mean of whole numbers of 1 / `unit`, or null if there are none."""
    return (counts.cast(pl.Int64).sum() / counts.count() / unit).fill_nan(None)


def exact_mean(fractions: pl.Expr) -> pl.Expr:
    """Give the mean of values from 0 to 1."""
    return mean_of_units(in_units(fractions))

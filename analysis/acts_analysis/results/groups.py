"""Exact sums by group. One grouping serves many columns, at a fraction of the cost of Polars' on several keys."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

Integers = NDArray[np.int64]

# Fractions are summed as whole multiples of one over this, since a sum of floats depends on the order of the rows.
UNIT = 2.0**40


class Groups:
    """The rows that agree on all of some integer keys, which have no nulls. Groups are in the keys' order."""

    def __init__(self, *keys: pl.Series | NDArray[Any]) -> None:
        self.index, size = np.zeros(len(keys[0]), np.int64), 1  # each row's group
        for key in keys:
            codes, width = _codes(np.asarray(key))
            if width > 1:
                self.index, size = _codes(self.index * width + codes) if size > 1 else (codes, width)
        counts = np.bincount(self.index)
        if not counts.all():
            self.index, counts = (np.cumsum(counts > 0) - 1)[self.index], counts[counts > 0]
        self.counts = counts
        self.rows = np.empty(len(counts), np.int64)  # one of each group's
        self.rows[self.index] = np.arange(len(self.index))

    @classmethod
    def alike(cls, columns: pl.DataFrame) -> "Groups":
        """The same for columns of any type, in no order."""
        hashes = np.zeros(len(columns), np.uint64)
        for seed, column in enumerate(columns):
            if column.null_count() < len(column):
                hashes = hashes * np.uint64(0x9E3779B97F4A7C15) + column.hash(seed).to_numpy()
        return cls(hashes)

    def count(self, values: pl.Series) -> Integers:
        """Of those that are not null."""
        if values.null_count() == len(values):
            return np.zeros_like(self.counts)
        return self.sum(values.is_not_null()) if values.has_nulls() else self.counts

    def sum(self, values: pl.Series | NDArray[Any]) -> Integers:
        """Of whole numbers or flags."""
        sums = np.zeros(len(self.counts), np.int64)
        if isinstance(values, pl.Series):
            if not (values.any() if values.dtype == pl.Boolean else values.count()):
                return sums
            values = values.cast(pl.Int64).fill_null(0).to_numpy()
        np.add.at(sums, self.index, values.astype(np.int64, copy=False))
        return sums

    def mean(self, values: pl.Series, unit: float = 1.0) -> pl.Series:
        """Of whole numbers of 1 / `unit`; null for a group that has none."""
        with np.errstate(invalid="ignore"):
            return pl.Series(values.name, self.sum(values) / self.count(values) / unit, nan_to_null=True)


def in_units(fractions: pl.Expr) -> pl.Expr:
    return (fractions * UNIT).round().cast(pl.Int64)


def _codes(key: NDArray[Any]) -> tuple[Integers, int]:
    """Numbers from 0 in the key's order, and a bound on them that is at most a few times the number of rows."""
    if not len(key):
        return key.astype(np.int64), 0
    low, high = key.min(), key.max()
    if (width := int(high) - int(low) + 1) <= 4 * len(key):
        return (key - low).astype(np.int64, copy=False), width
    distinct = pl.Series(key).unique().sort().to_numpy()
    if len(distinct) > 10_000:  # a search of so many is slower than a sort
        return np.unique(key, return_inverse=True)[1], len(distinct)
    return np.searchsorted(distinct, key), len(distinct)

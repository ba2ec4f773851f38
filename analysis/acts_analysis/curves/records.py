"""Builds the tables of this package from keyword records."""

from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl

Record = dict[str, Any]


def table(records: Iterable[Record], columns: Mapping[str, Any]) -> pl.DataFrame:
    """A column that a record lacks is null."""
    return pl.DataFrame([[record.get(name) for name in columns] for record in records], dict(columns), orient="row")

"""Checks the arguments of `Results.where`."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from acts_analysis.io.columns import CELL
from acts_analysis.support.arguments import plain, shown
from acts_analysis.support.errors import AnalysisError
from acts_analysis.support.names import no_such


def check_filter(cells: pl.DataFrame, conditions: Sequence[Any], equal: Mapping[str, object]) -> None:
    """Refuse what Polars would, and a name or a count of demonstrations that no cell has, which would leave none."""
    for condition in conditions:
        _check_condition(cells, condition)
    for name, value in equal.items():
        if name not in cells.columns:
            raise AnalysisError(no_such("a keyword", "a column of the cells", name, cells.columns))
        if isinstance(value, pl.Expr):
            _check_condition(cells, pl.col(name) == value)
        else:
            _check_value(cells, name, plain(value))


def _check_condition(cells: pl.DataFrame, condition: Any) -> None:
    names = condition.meta.root_names() if isinstance(condition, pl.Expr) else []
    if condition is not None and _can_filter(cells, condition):
        return
    if absent := [name for name in names if name not in cells.columns]:
        raise AnalysisError(no_such("a condition", "a column of the cells", absent[0], cells.columns))
    got = f"one on {' and '.join(map(repr, names))} that is not" if names else shown(condition)
    raise AnalysisError(
        "a condition should be a Polars expression that is true or false of each cell, such as "
        f"pl.col('demos') > 0, got {got}"
    )


def _check_value(cells: pl.DataFrame, name: str, value: object) -> None:
    if not isinstance(value, str | int | float):
        raise AnalysisError(f"`{name}` should be one value, got {shown(value)}; for others, give a Polars expression")
    known = cells[name].drop_nulls().unique().sort().to_list()
    is_absent = (name in CELL or isinstance(value, str)) and value not in known
    if is_absent or not _can_filter(cells, pl.col(name) == pl.lit(value)):
        raise AnalysisError(no_such(f"`{name}`", "a value that some cell has", value, known))


def _can_filter(cells: pl.DataFrame, condition: Any) -> bool:
    try:
        cells.filter(condition)
    except (pl.exceptions.PolarsError, TypeError, ValueError):
        return False
    return True

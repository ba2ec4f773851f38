"""Turns a table's values into the text that the page shows."""

from collections.abc import Collection
from typing import Any, NamedTuple

import polars as pl

from acts_analysis.report.blocks import Column, Table
from acts_analysis.support.labels import clip, money

_LONGEST = 300  # characters of text in a cell


class Cell(NamedTuple):
    text: str
    interval: str = ""
    order: float | None = None  # what a number sorts by


class Shown(NamedTuple):
    headers: list[tuple[str, bool]]  # and whether the column holds numbers
    rows: list[list[Cell]]


def show_table(table: Table, simulated: Collection[str]) -> Shown:
    rows = table.rows.head(table.most)
    columns = [c for c in table.columns if c.name in rows.columns and rows[c.name].is_not_null().any()]
    if simulated and "model" in rows.columns:
        model = pl.col("model").cast(pl.String)
        rows = rows.with_columns(pl.when(model.is_in(list(simulated))).then(model + " (simulated)").otherwise(model))
    return Shown(
        [(column.header, rows.schema[column.name].is_numeric()) for column in columns],
        [[_cell(row, column) for column in columns] for row in rows.iter_rows(named=True)],
    )


def show(value: Any, form: str = "") -> str:
    """A value in one of the forms of `Column`."""
    if value is None or value != value:
        return "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, int | float):
        return clip(str(value), _LONGEST)
    if form == "p":
        return "<0.001" if value < 0.001 else f"{value:.3f}"
    if form == "money":
        return money(value)
    if form.endswith("points"):
        value, form = 100 * value, f"{form.removesuffix('points')}z.1f"
    form = form or ("," if isinstance(value, int) else ",.0f" if abs(value) >= 1000 else ".3g")
    return format(value, form).replace("-", "−")


def _cell(row: dict[str, Any], column: Column) -> Cell:
    value = row[column.name]
    low, high = row.get(column.low or ""), row.get(column.high or "")
    interval = "" if low is None and high is None else f"[{show(low, column.form)}, {show(high, column.form)}]"
    return Cell(show(value, column.form), interval, value if type(value) in (int, float) else None)

"""Turns a table into the text that the page shows, with the values that it sorts by."""

from collections.abc import Collection
from typing import Any, TypedDict

import polars as pl

from acts_analysis.report.blocks import ROWS, Column, Table
from acts_analysis.report.figures import writable
from acts_analysis.support.labels import clip, money

_LONGEST = 300  # characters of text in a cell


class ShownColumn(TypedDict):
    key: str
    header: str
    meaning: str
    texts: list[str]
    intervals: list[str] | None  # without their brackets
    numbers: list[tuple[str, list[float | None]]] | None  # the values, and then any ends, under their names
    samples: str | list[str] | None


def show_columns(table: Table, simulated: Collection[str]) -> list[ShownColumn]:
    rows = table.rows.head(ROWS)
    if simulated and "model" in rows.columns:
        model = pl.col("model").cast(pl.String)
        rows = rows.with_columns(pl.when(model.is_in(list(simulated))).then(model + " (simulated)").otherwise(model))
    return [_shown(rows, each) for each in table.columns if each.name in rows.columns and rows[each.name].count()]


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


def _shown(rows: pl.DataFrame, column: Column) -> ShownColumn:
    values, form, samples = rows[column.name], column.form, column.samples
    ends = [name for name in (column.low, column.high) if name and name in rows.columns]
    intervals = None
    if ends and any(rows[name].count() for name in ends):
        pairs = rows[ends].rows()
        intervals = ["" if pair == (None, None) else ", ".join(show(end, form) for end in pair) for pair in pairs]
    numbers = rows.select(column.name, *(ends if intervals else ())) if values.dtype.is_numeric() else None
    return ShownColumn(
        key=column.name,
        header=column.header,
        meaning=column.meaning,
        texts=[show(value, form) for value in values],
        intervals=intervals,
        numbers=None if numbers is None else [(each.name, writable(each.to_list())) for each in numbers],
        samples=rows.select(samples).to_series().to_list() if isinstance(samples, pl.Expr) else samples,
    )

"""Tasks with no gold answers: what each configuration costs, and how often it answers as the baseline does."""

from collections.abc import Iterator

import altair as alt
import polars as pl

from acts_analysis.report import charts
from acts_analysis.report.blocks import Block, Column, Csv, Figure, Note, Table, Text, panels
from acts_analysis.report.data import Data
from acts_analysis.report.groups import NAME, ROWS
from acts_analysis.support.labels import short_labels

TITLE = "Agreement"

_COLUMNS = [
    *[NAME, Column("n", "instances"), Column("agreement", "agreement, %", "points", low="ci_low", high="ci_high")],
    *[Column("answered", "has an answer", ".0%"), Column("mean_tokens", "tokens", ",.0f")],
    *[Column("share", "of the baseline's", ",.0%"), Column("failed", "failed"), Column("missing", "not run yet")],
]


def blocks(data: Data) -> Iterator[Block]:
    if (table := data.agreement).is_empty():
        return
    yield Text(
        "These tasks have no gold answers. Agreement is how often a configuration gives the answer that the baseline "
        "gives on the same instance and seed, with a 95% interval. Accuracy can differ by no more than the answers do. "
        "Two missing answers differ."
    )
    yield from panels(table, _panel, most=24)
    yield Csv("agreement", table)


def _panel(rows: pl.DataFrame) -> Iterator[Block]:
    names, _ = short_labels(rows["label"].to_list())
    name = pl.Series(names, dtype=pl.String)
    rows = rows.with_columns(name=pl.format("{} · N={}", name, "demos") if rows["demos"].n_unique() > 1 else name)
    rows = rows.with_columns(pl.when(pl.col(each).sum() > 0).then(each) for each in ("failed", "missing"))
    rows = rows.with_columns(share=1 - pl.col("saving")).sort("mean_tokens", nulls_last=True)
    if len(known := rows.drop_nulls("agreement").head(ROWS)):
        axis = charts.percent(f"agreement with {rows['baseline'].drop_nulls()[0]}")
        chart = charts.forest(known, "name", "agreement", "ci_low", "ci_high", axis)
        saved = charts.beside(known.with_columns(pl.col("saving").clip(0)), "saving", "tokens saved")
        yield Figure("agreement", alt.hconcat(chart, saved), "Agreement and its 95% interval, cheapest first.")
    else:
        yield Note(
            f"No single configuration is the baseline of {rows['task'][0]}; name one with --baseline.", warning=True
        )
    yield Table(rows, _COLUMNS, most=150)

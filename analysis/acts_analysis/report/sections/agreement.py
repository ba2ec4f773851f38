"""Tasks with no gold answers: what each configuration costs, and how often it answers as the baseline does."""

from collections.abc import Iterator

import altair as alt
import polars as pl

from acts_analysis.report import charts
from acts_analysis.report.blocks import Block, Column, Csv, Figure, Note, Table, Text, panels
from acts_analysis.report.data import Data
from acts_analysis.report.groups import DRAWN, FAILED, MEAN_TOKENS, NAME

TITLE = "Agreement"

_COLUMNS = [
    *[NAME, Column("n", "instances")],
    Column("agreement", "agreement, %", "points", low="ci_low", high="ci_high", samples="counted"),
    Column("differs", "other answers", samples="differs"),
    *[Column("answered", "has an answer", ".0%"), MEAN_TOKENS],
    *[Column("share", "of the baseline's", ",.0%"), FAILED, Column("missing", "not run yet")],
]


def blocks(data: Data) -> Iterator[Block]:
    if (table := data.agreement).is_empty():
        return
    yield Text(
        "These tasks have no gold answers. Agreement is how often a configuration gives the answer that the baseline "
        "gives on the same instance and seed, with a 95% interval. Accuracy can differ by no more than the answers do. "
        "Two missing answers differ."
    )
    yield from panels(data.counted(data.named(table), "differs"), _panel)
    yield Csv("agreement", table)


def _panel(rows: pl.DataFrame) -> Iterator[Block]:
    rows = rows.with_columns(pl.when(pl.col(each).sum() > 0).then(each) for each in ("failed", "missing"))
    rows = rows.with_columns(share=1 - pl.col("saving")).sort("mean_tokens", nulls_last=True)
    if len(known := rows.drop_nulls("agreement")):
        axis = charts.percent(f"agreement with {rows['baseline'].drop_nulls()[0]}")
        chart = charts.forest(known, "name", "agreement", "ci_low", "ci_high", axis)
        saved = charts.beside(known.with_columns(pl.col("saving").clip(0)), "saving", "generated tokens saved")
        caption = "Agreement and its 95% interval, cheapest first."
        yield Figure("agreement", alt.hconcat(chart, saved), caption, cells=known, most=DRAWN)
    else:
        yield Note(
            f"No single configuration is the baseline of {rows['task'][0]}; name one with --baseline.", warning=True
        )
    yield Table(rows, _COLUMNS)

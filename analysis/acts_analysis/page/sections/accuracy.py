"""Each configuration's accuracy with its interval."""

from collections.abc import Iterator

import polars as pl

from acts_analysis.page import charts
from acts_analysis.page.blocks import Block, Column, Csv, Figure, Table, Text, panels
from acts_analysis.page.data import Data

TITLE = "Accuracy"


def blocks(data: Data) -> Iterator[Block]:
    yield Text("Each instance is averaged over its seeds and orderings. Intervals are 95%, over instances.")
    yield from panels(data.summary, _panel)
    yield Csv("summary", data.summary)


def _panel(rows: pl.DataFrame) -> Iterator[Block]:
    chart = charts.forest(rows.head(60), "label", "accuracy", "ci_low", "ci_high", charts.percent("accuracy"))
    yield Figure("accuracy", chart, "Accuracy with its 95% interval.")
    yield Table(
        rows, [Column("label", "configuration"), Column("accuracy", "accuracy, %", "points", "ci_low", "ci_high")]
    )

"""What was spent, as opposed to what the budgets allowed."""

from collections.abc import Iterator

import altair as alt
import polars as pl

from acts_analysis.report import charts
from acts_analysis.report.blocks import Block, Column, Csv, Figure, Text
from acts_analysis.report.data import Data
from acts_analysis.report.groups import MEAN_TOKENS, cell_panels
from acts_analysis.tables.breakdowns import token_use

TITLE = "Tokens"

_PARTS = {"think_tokens": "thinking", "answer_tokens": "answers", "probe_tokens": "probes and verifier"}
_COLUMNS = [
    *[MEAN_TOKENS, Column("p95_tokens", "their 95th percentile", ",.0f")],
    *[Column(name, f"in {title}", ",.0f") for name, title in _PARTS.items()],
    *[Column("prompt_tokens", "prompt tokens", ",.0f"), Column("calls", "calls", ",.1f")],
    *[Column("verifier_calls", "verifier calls", ",.1f"), Column("verifier_tokens", "verifier tokens", ",.0f")],
    Column("truncated", "cut off", ".0%", samples="cut"),
    Column("stopped_by_policy", "stopped by policy", ".0%", samples="stopped"),
]


def blocks(data: Data) -> Iterator[Block]:
    table = token_use(data.results)
    if table.is_empty():
        return
    yield Text(
        "What a sample really cost, without its prompt. A sample is cut off if a budget ended its thinking or its "
        "answer; where that is common, accuracy says as much about the budget as about the method."
    )
    optional = ("think_tokens", "probe_tokens", "verifier_calls", "verifier_tokens", "stopped_by_policy")
    used = table.with_columns(pl.when(pl.col(name).sum().over("model", "task") > 0).then(name) for name in optional)
    yield from cell_panels(data, used, _draw, _COLUMNS)
    yield Csv("tokens", table)


def _draw(rows: pl.DataFrame) -> Iterator[Block]:
    parts = {name: title for name, title in _PARTS.items() if rows[name].count()} or {"mean_tokens": "all"}
    axis = alt.Axis(title="generated tokens", tickCount=6)
    tail = alt.Chart(rows.select("name", value="p95_tokens")).mark_tick(color=charts.INK, thickness=1.5)
    bars = charts.stacked(rows, parts, axis, charts.PALETTE)
    chart: charts.Chart = (bars + tail.encode(alt.X("value:Q", axis=axis), charts.row_axis())).properties(width=400)
    if rows["truncated"].sum():
        chart = alt.hconcat(chart, charts.beside(rows, "truncated", "cut off"))
    yield Figure("tokens", chart, "Bars are means, and ticks the 95th percentile.")

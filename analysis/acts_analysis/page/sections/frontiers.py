"""Accuracy against each cost."""

from collections.abc import Iterator
from typing import Any

import altair as alt
import polars as pl

from acts_analysis.frontier import frontiers
from acts_analysis.notes import COSTS
from acts_analysis.page import charts
from acts_analysis.page.blocks import Block, Column, Csv, Figure, Note, Table, Text, panels
from acts_analysis.page.data import Data
from acts_analysis.page.groups import NAME, quantity

TITLE = "Frontiers"

_DRAWN, _ALL_COSTS, _LISTED = 6, 2, 24  # models and tasks
_NUMBERED = 15


def blocks(data: Data) -> Iterator[Block]:
    table = frontiers(data.results, **data.options.resampling)
    yield Csv("frontier", table)
    table = data.named(table).filter(pl.col("place").n_unique().over("model", "task") > 1)
    if table.is_empty():
        return
    yield Text(
        "A configuration is on the frontier if no other is at least as accurate for less. With few instances that is "
        "partly luck, so the table gives the share of resamples in which each stays there. Costs are what a "
        "configuration would spend alone on one sample."
    )
    groups = table.select("model", "task").unique(maintain_order=True).rows()

    def draw(rows: pl.DataFrame) -> Iterator[Block]:
        return _panel(rows, quantity(data, rows), groups.index((rows["model"][0], rows["task"][0])))

    yield from panels(table, draw, most=_LISTED)
    if len(groups) > _ALL_COSTS:
        main = f", and the main one for the first {_DRAWN}" if len(groups) > _DRAWN else ""
        yield Note(f"Every cost is drawn for the first {_ALL_COSTS} models and tasks{main}.")


def _panel(rows: pl.DataFrame, measure: str, index: int) -> Iterator[Block]:
    main = rows.filter("default").sort("value", "place")
    cost = main["cost"][0]
    # Configurations that wrote the same tokens share a point, and so a number.
    number = pl.when("on_frontier").then(pl.col("value").round(6)).rank("dense")
    main = main.with_columns(number=number)
    if index < _DRAWN:
        caption = "The frontier, with 95% intervals and the table's numbers. Grey points are beaten."
        yield Figure(f"frontier-{cost}", _scatter(main, measure, large=True), caption)
    columns = [
        *[Column("number", "#"), NAME, Column("value", COSTS[cost], ",.2f" if cost == "latency" else ",.0f")],
        *[Column("accuracy", f"{measure}, %", "points", "ci_low", "ci_high")],
        Column("frontier_share", "resamples on the frontier", ".0%"),
    ]
    yield Table(main.filter("on_frontier"), columns, "On the frontier")
    others = [part for part in rows.filter(~pl.col("default")).partition_by("cost") if part["value"].n_unique() > 1]
    if index < _ALL_COSTS and others:
        chart = alt.ConcatChart(concat=[_scatter(part, measure, large=False) for part in others], columns=3)
        yield Figure("frontier-others", chart, "The other costs. Steps are the longest chain of decode steps.")
    if len(timed := rows.drop_nulls("accuracy_per_second").sort("accuracy_per_second", descending=True)):
        per_second = [Column("value", "seconds", ",.2f"), Column("accuracy_per_second", "points a second", "points")]
        yield Table(timed, [NAME, *per_second], f"{measure.capitalize()} per second", folded=True)


def _scatter(rows: pl.DataFrame, measure: str, large: bool) -> alt.LayerChart:
    values = rows["value"].sort()
    wide = values[0] > 0 and values[-1] > 20 * values[0]
    scale = alt.Scale(type="log" if wide else "linear", zero=False, padding=16, nice=False)
    title = COSTS[rows["cost"][0]] + (" (log scale)" if wide else "")
    x = alt.X("value:Q", scale=scale, axis=alt.Axis(title=title, tickCount=6 if large else 4, format=",~r"))
    up: dict[str, Any] = {"axis": charts.percent(measure), "scale": alt.Scale(zero=False, padding=12)}
    y = alt.Y("accuracy:Q", **up)
    front = alt.Chart(
        rows.filter("on_frontier").select("value", "accuracy", "ci_low", "ci_high").unique().sort("value")
    )
    layers = [
        alt.Chart(rows.filter(~pl.col("on_frontier")).select("value", "accuracy").head(400))
        .mark_point(color=charts.GREY, opacity=0.7, size=30)
        .encode(x, y),
        front.mark_line(interpolate="step-after", opacity=0.5).encode(x, y),
        front.mark_point(size=60).encode(x, y),
    ]
    if large:
        layers.append(
            front.mark_rule(color=charts.BLUE, opacity=0.3).encode(x, alt.Y("ci_low:Q", **up), y2="ci_high:Q")
        )
        numbered = rows.drop_nulls("number").unique("number").sort("number")
        numbered = numbered.gather_every(-(-len(numbered) // _NUMBERED)).select("value", "accuracy", "number")
        text = alt.Chart(numbered).mark_text(dx=-5, dy=-9, align="right", fontWeight=600, color=charts.INK)
        layers.append(text.encode(x, y, text="number:N"))
    return alt.LayerChart(layer=layers, width=640 if large else 230, height=300 if large else 170)

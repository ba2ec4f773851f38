"""Accuracy against each cost."""

from collections.abc import Iterator
from typing import Any

import altair as alt
import polars as pl

from acts_analysis.decide.notes import COSTS
from acts_analysis.io.columns import CELL
from acts_analysis.report import charts
from acts_analysis.report.blocks import Block, Column, Csv, Figure, Note, Table, Text, panels
from acts_analysis.report.data import Data
from acts_analysis.report.groups import NAME, quantity
from acts_analysis.support.labels import clip
from acts_analysis.tables.frontiers import frontiers

TITLE = "Frontiers"

_DRAWN, _ALL_COSTS, _LISTED = 6, 2, 24  # models and tasks
_NUMBERED = 15
_FORMS = {"latency": ",.2f", "price": "money"}
_BASELINE: dict[str, Any] = {"shape": "diamond", "filled": False, "size": 170, "color": charts.RED, "strokeWidth": 1.5}


def blocks(data: Data) -> Iterator[Block]:
    table = frontiers(data.results, **data.options.resampling)
    yield Csv("frontier", table)
    table = data.named(table).filter(pl.col("place").n_unique().over("model", "task") > 1)
    plain = data.results.cells.select(*CELL, baseline=pl.col("method").eq_missing("baseline"))
    # Where every configuration is the baseline method, as in a sweep of prompts, none stands out.
    marked = pl.col("baseline") & ~pl.col("baseline").all().over("model", "task")
    table = table.join(plain, on=CELL, maintain_order="left").with_columns(marked)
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
    number = pl.when("on_frontier").then(pl.col("value").cast(pl.Float32)).rank("dense")
    main = main.with_columns(number=number)
    if index < _DRAWN:
        caption = "The frontier, with 95% intervals and the table's numbers. Grey points are beaten."
        chart = alt.hconcat(_scatter(main, measure, large=True), _key(main))
        yield Figure(f"frontier-{cost}", chart, caption)
    columns = [
        *[Column("number", "#"), NAME, Column("value", COSTS[cost], _FORMS.get(cost, ",.0f"))],
        *[Column("accuracy", f"{measure}, %", "points", low="ci_low", high="ci_high")],
        Column("frontier_share", "resamples on the frontier", ".0%"),
    ]
    yield Table(main.filter("on_frontier"), columns, "On the frontier")
    others = [part for part in rows.filter(~pl.col("default")).partition_by("cost") if part["value"].n_unique() > 1]
    if index < _ALL_COSTS and others:
        grid = alt.ConcatChart(concat=[_scatter(part, measure, large=False) for part in others], columns=3)
        yield Figure("frontier-others", grid, "The other costs. Steps are the longest chain of decode steps.")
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
        front.mark_line(interpolate="step-after", color=charts.GREY, strokeDash=[3, 3], strokeWidth=1).encode(x, y),
        front.mark_point(size=60).encode(x, y),
        alt.Chart(rows.filter("baseline").select("value", "accuracy")).mark_point(**_BASELINE).encode(x, y),
    ]
    if large:
        bars = front.mark_rule(color=charts.BLUE, opacity=0.6, strokeWidth=1.5)
        layers.append(bars.encode(x, alt.Y("ci_low:Q", **up), y2="ci_high:Q"))
        numbered = _numbered(rows).select("value", "accuracy", "number")
        text = alt.Chart(numbered).mark_text(dx=-5, dy=-9, align="right", fontWeight=600, color=charts.INK)
        layers.append(text.encode(x, y, text="number:N"))
    return alt.LayerChart(layer=layers, width=560 if large else 230, height=300 if large else 170)


def _numbered(rows: pl.DataFrame) -> pl.DataFrame:
    """The first configuration of each point that gets a number, and how many `more` share it."""
    points = rows.drop_nulls("number").with_columns(more=pl.len().over("number") - 1)
    points = points.unique("number", keep="first", maintain_order=True)
    return points.gather_every(-(-len(points) // _NUMBERED))


def _key(rows: pl.DataFrame) -> alt.LayerChart:
    """Draw the key to the numbered points, so that the figure can be read without the table."""
    entries = _numbered(rows).select("number", "name", "more").rows()
    lines = [(str(number), clip(name, 72) + (f" and {more} more" if more else "")) for number, name, more in entries]
    if rows["baseline"].any():
        lines.append(("", "baseline"))
    key = pl.DataFrame(lines, ["number", "name"], orient="row").with_columns(y=18 * pl.int_range(pl.len()) + 8)
    y = alt.Y("y:Q", scale=None)
    layers = [
        alt.Chart(key).mark_text(x=6, fontWeight=600, color=charts.INK).encode(y, text="number:N"),
        alt.Chart(key).mark_text(x=20, align="left", color=charts.INK).encode(y, text="name:N"),
        alt.Chart(key.filter(number="")).mark_point(x=6, **_BASELINE).encode(y),
    ]
    return alt.LayerChart(layer=layers, width=20, height=300)

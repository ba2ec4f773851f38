"""Accuracy against each cost."""

from collections.abc import Iterator
from typing import Any

import altair as alt
import polars as pl

from acts_analysis.decide.headline import SHOWN
from acts_analysis.io.columns import CELL
from acts_analysis.report import charts
from acts_analysis.report.blocks import Block, Column, Csv, Figure, Table, Text, panels
from acts_analysis.report.data import Data
from acts_analysis.report.groups import COSTS, GENERATED, NAME, quantity
from acts_analysis.support.labels import clip
from acts_analysis.tables.frontiers import frontiers

TITLE = "Frontiers"

_NUMBERED = 15
_FORMS = {"latency": ",.2f", "price": "money"}
_MARKS: dict[str, dict[str, Any]] = {
    "baseline": {"shape": "diamond", "size": 260, "color": charts.INK},
    "recommended": {"shape": "circle", "size": 300, "color": charts.GREEN},
}
_RING: dict[str, Any] = {"filled": False, "strokeWidth": 1.8}


def blocks(data: Data) -> Iterator[Block]:
    table = frontiers(data.results, **data.options.resampling)
    yield Csv("frontier", table)
    table = data.named(table).filter(pl.col("place").n_unique().over("model", "task") > 1)
    decided = data.recommendations.select(
        "model", "task", "verdict", "baseline", "baseline_demos", chosen="label", chosen_demos="demos"
    )
    is_baseline = (pl.col("label") == pl.col("baseline")) & (pl.col("demos") == pl.col("baseline_demos"))
    is_chosen = (pl.col("label") == pl.col("chosen")) & (pl.col("demos") == pl.col("chosen_demos"))
    table = table.join(decided, on=["model", "task"], how="left", maintain_order="left").with_columns(
        baseline=is_baseline.fill_null(False),
        recommended=(is_chosen & pl.col("verdict").is_in(SHOWN) & ~is_baseline).fill_null(False),
    )
    table = table.join(data.results.cells.select(*CELL, "method"), on=CELL, maintain_order="left")
    if table.is_empty():
        return
    yield Text(
        "A configuration is on the frontier if no other is at least as accurate for less. With few instances that is "
        "partly luck, so the table gives the share of resamples in which each stays there. Costs are what a "
        "configuration would spend alone on one sample."
    )
    yield from panels(table, lambda rows: _panel(rows, quantity(data, rows)))


def _panel(rows: pl.DataFrame, measure: str) -> Iterator[Block]:
    main = rows.filter("default").sort("value", "place")
    cost = main["cost"][0]
    # Configurations that wrote the same tokens share a point, and so a number.
    number = pl.when("on_frontier").then(pl.col("value").cast(pl.Float32)).rank("dense")
    main = main.with_columns(number=number)
    caption = "The frontier, with 95% intervals and the table's numbers. Small points are beaten."
    yield Figure(f"frontier-{cost}", alt.hconcat(_scatter(main, measure, large=True), _key(main)), caption, cells=main)
    columns = [
        *[NAME, Column("number", "point")],
        Column("value", COSTS[cost], _FORMS.get(cost, ",.0f"), meaning=GENERATED if "tokens" in cost else ""),
        Column("accuracy", f"{measure}, %", "points", low="ci_low", high="ci_high", samples="counted"),
        Column("frontier_share", "resamples on the frontier", ".0%"),
    ]
    yield Table(main.filter("on_frontier"), columns, "On the frontier")
    others = [part for part in rows.filter(~pl.col("default")).partition_by("cost") if part["value"].n_unique() > 1]
    if others:
        grid = alt.ConcatChart(concat=[_scatter(part, measure, large=False) for part in others], columns=3)
        caption = "The other costs. Steps are the longest chain of decode steps."
        yield Figure("frontier-others", grid, caption, cells=main)
    if len(timed := rows.drop_nulls("accuracy_per_second").sort("accuracy_per_second", descending=True)):
        per_second = [Column("value", "seconds", ",.2f"), Column("accuracy_per_second", "points a second", "points")]
        yield Table(timed, [NAME, *per_second], f"{measure.capitalize()} per second", folded=True)


def _scatter(rows: pl.DataFrame, measure: str, large: bool) -> alt.LayerChart:
    values = rows["value"].sort()
    wide = values[0] > 0 and values[-1] > 20 * values[0]
    scale = alt.Scale(type="log", padding=16, nice=False) if wide else alt.Scale(zero=False, padding=16, nice=False)
    title = COSTS[rows["cost"][0]] + (" (log scale)" if wide else "")
    x = alt.X("value:Q", scale=scale, axis=alt.Axis(title=title, tickCount=6 if large else 4, format=",~r"))
    up: dict[str, Any] = {"axis": charts.percent(measure), "scale": alt.Scale(zero=False, padding=16)}
    y, colour = alt.Y("accuracy:Q", **up), _colour(rows)
    points = rows.select("name", "method", "value", "accuracy", "on_frontier", low="ci_low", high="ci_high")
    front, beaten = (alt.Chart(points.filter(on_frontier=wanted)) for wanted in (True, False))
    # It has no names, so it stays whole when the reader hides some points.
    steps = alt.Chart(points.filter("on_frontier").select("value", "accuracy").unique().sort("value"))
    layers = [
        steps.mark_line(interpolate="step-after", color=charts.GREY, strokeDash=[3, 3], strokeWidth=1).encode(x, y),
        beaten.mark_point(opacity=0.75, size=32).encode(x, y, colour),
        front.mark_point(size=85 if large else 60).encode(x, y, colour),
        *(
            alt.Chart(points.filter(rows[role])).mark_point(**_RING, **look).encode(x, y)
            for role, look in _MARKS.items()
        ),
    ]
    if large:
        bars = front.mark_rule(color=charts.GREY, strokeWidth=1.2)
        layers.insert(0, bars.encode(x, alt.Y("low:Q", **up), y2="high:Q"))
        numbered = _numbered(rows).select("name", "value", "accuracy", "number")
        text = alt.Chart(numbered).mark_text(dx=-7, dy=-11, align="right", fontWeight=600, color=charts.INK)
        layers.append(text.encode(x, y, text="number:N"))
    return alt.LayerChart(layer=layers, width=560 if large else 250, height=320 if large else 170)


def _colour(rows: pl.DataFrame) -> alt.Color | alt.ColorValue:
    """Each method has a colour, if there are enough."""
    methods = rows.sort("place")["method"].unique(maintain_order=True).to_list()
    if None in methods or not 1 < len(methods) <= len(charts.PALETTE):
        return alt.ColorValue(charts.BLUE)
    legend = alt.Legend(title=None, orient="bottom", columns=5, symbolOpacity=1, symbolSize=70)
    return alt.Color("method:N", scale=alt.Scale(domain=methods), legend=legend)


def _numbered(rows: pl.DataFrame) -> pl.DataFrame:
    """The first configuration of each point that gets a number, and how many `more` share it."""
    points = rows.drop_nulls("number").with_columns(more=pl.len().over("number") - 1)
    points = points.unique("number", keep="first", maintain_order=True)
    return points.gather_every(-(-len(points) // _NUMBERED))


def _key(rows: pl.DataFrame) -> alt.LayerChart:
    """Draw the key to the numbered points, so that the figure can be read without the table."""
    entries = _numbered(rows).select("number", "name", "more").rows()
    lines = [(str(at), name, clip(name, 72) + (f" and {more} more" if more else "")) for at, name, more in entries]
    roles = {role: rows.filter(role)["name"][0] for role in _MARKS if rows[role].any()}
    lines += [("", name, f"the {role}: {clip(name, 60)}") for role, name in roles.items()]
    key = pl.DataFrame(lines, ["number", "name", "text"], orient="row").with_columns(y=20 * pl.int_range(pl.len()) + 8)
    y = alt.Y("y:Q", scale=None)
    small: dict[str, Any] = {**_RING, "x": 6, "size": 120}
    layers = [
        alt.Chart(key).mark_text(x=6, fontWeight=600, color=charts.INK).encode(y, text="number:N"),
        alt.Chart(key).mark_text(x=20, align="left", color=charts.INK).encode(y, text="text:N"),
        *(
            alt.Chart(key.filter(number="")[index]).mark_point(**_MARKS[role] | small).encode(y)
            for index, role in enumerate(roles)
        ),
    ]
    return alt.LayerChart(layer=layers, width=20, height=20 * len(lines))

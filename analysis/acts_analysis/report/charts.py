"""One look for every figure, and the charts that several sections draw.

Give Altair fixed column names only, since it parses them. Values are safe.
An axis's `style` tells the page how to write a mark's value (see scripts/chart_marks.js), or that it names `rows`.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import altair as alt
import polars as pl

from acts_analysis.support.labels import short_labels as short_labels

Chart = alt.Chart | alt.LayerChart | alt.FacetChart | alt.HConcatChart | alt.VConcatChart | alt.ConcatChart

WIDTH, HEIGHT = 460, 260
BLUE, ORANGE, GREEN, RED, GREY, INK = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#9aa3ad", "#1f2933"
# Okabe and Ito's colours, which stay apart under colour blindness, and three more.
PALETTE = [BLUE, ORANGE, GREEN, RED, "#cc79a7", "#56b4e9", "#6b4c9a", "#8c6d31", "#b5b000", "#444444"]

_LABEL = {"labelFontSize": 11, "labelColor": "#3e4c59", "titleFontSize": 12, "titleColor": INK, "titleFontWeight": 500}
_GRID = {"gridColor": INK, "gridOpacity": 0.1}
THEME: dict[str, Any] = {
    "font": "Helvetica, Arial, Liberation Sans, sans-serif",
    "background": "white",
    "padding": 8,
    "aria": False,
    "view": {"stroke": None, "continuousWidth": WIDTH, "continuousHeight": HEIGHT},
    "axis": {**_LABEL, **_GRID, "domainColor": GREY, "tickColor": GREY, "labelLimit": 420},
    "legend": {**_LABEL, "labelLimit": 360, "symbolLimit": 60},
    "header": {**_LABEL, "labelFontSize": 12, "labelLimit": 360},
    "title": {"anchor": "start", "fontSize": 12, "fontWeight": 500, "color": "#616e7c", "limit": 800, "offset": 10},
    "range": {"category": PALETTE},
    "mark": {"color": BLUE},
    "point": {"filled": True, "size": 45, "opacity": 1},
    "line": {"strokeWidth": 1.8},
}

ABOVE = alt.Legend(title=None, orient="top", offset=6)

LONGEST_NAME = 84  # characters beside a row
_ROW = 17  # pixels
_TALL = 25  # rows, beyond which an axis at the bottom is out of sight of the first ones


def percent(title: str, signed: bool = False) -> alt.Axis:
    """An axis for shares from 0 to 1."""
    return alt.Axis(title=title, format="+~%" if signed else "~%", tickCount=6, style="percent")


def points(title: str) -> alt.Axis:
    """An axis for differences of shares, in percentage points."""
    label = "datum.value ? format(100 * datum.value, '+~f') : '0'"
    return alt.Axis(title=title, labelExpr=label, tickCount=6, style="points")


def row_axis(field: str = "name", names: bool = True, grid: bool = True) -> alt.Y:
    """One row for each value, in the order of the data."""
    text: dict[str, Any] = {"labelExpr": f"truncate(datum.label, {LONGEST_NAME}, 'center')", "labelLimit": 0}
    text |= {"labels": names, "labelPadding": 8}
    axis = alt.Axis(title=None, ticks=False, domain=False, grid=grid, style="rows", **text)
    return alt.Y(f"{field}:N", sort=None, axis=axis)


def _in_sight(axis: alt.Axis, rows: int) -> alt.Axis:
    return alt.Axis(orient="top", **axis.to_dict()) if rows > _TALL else axis


def dotted(chart: alt.Chart) -> list[alt.Chart]:
    """Give a line and its points as two layers, since the page can name only the marks of a layer of their own."""
    return [chart.mark_line(), chart.mark_point(size=30)]


def forest(
    rows: pl.DataFrame,
    name: str,
    value: str,
    low: str,
    high: str,
    axis: alt.Axis,
    *,
    color: alt.Color | None = None,
    rules: Sequence[float] = (),
    names: bool = True,
) -> alt.LayerChart:
    """A dot and its interval on each row, in the order given. `rules` are dashed vertical lines.

    `color` may encode a column named `group`.
    """
    axis = _in_sight(axis, len(rows))
    columns = {"name": name, "value": value, "low": low, "high": high} | ({"group": "group"} if color else {})
    base = alt.Chart(rows.select(**columns)).encode(row_axis(names=names), *([color] if color else []))
    scale = alt.Scale(zero=False, padding=8, nice=False)
    bar = base.mark_rule(strokeWidth=1.8, opacity=0.6, color=BLUE)
    layers = [
        bar.encode(alt.X("low:Q", axis=axis, scale=scale), x2="high:Q"),
        base.mark_point().encode(alt.X("value:Q", axis=axis, scale=scale)),
    ]
    if rules:
        lines = alt.Chart(pl.DataFrame({"at": [float(at) for at in rules]}))
        layers.append(lines.mark_rule(color=INK, strokeDash=[4, 3]).encode(alt.X("at:Q", axis=axis, scale=scale)))
    return alt.LayerChart(layer=layers, width=WIDTH, height=alt.Step(_ROW))


def dots(rows: pl.DataFrame, series: Mapping[str, str], axis: alt.Axis, ordered: bool = False) -> alt.LayerChart:
    """On the row of each `name`, a dot for each of several columns, joined by a line. `series` has their titles."""
    base = alt.Chart(_long(rows, series)).encode(
        alt.X("value:Q", axis=_in_sight(axis, len(rows)), scale=alt.Scale(zero=False, padding=8, nice=False)),
        row_axis(),
    )
    shades = alt.SchemeParams(name="viridis", extent=[0.8, 0.0])
    titles = list(series.values())
    scale = alt.Scale(domain=titles, scheme=shades) if ordered else alt.Scale(domain=titles)
    # Later dots are smaller, so that equal values do not hide each other.
    size = alt.Size("order:Q", scale=alt.Scale(range=[95, 35], zero=False), legend=None)
    layers = [
        base.mark_line(color=GREY).encode(detail="name:N"),
        base.mark_point().encode(alt.Color("series:O" if ordered else "series:N", scale=scale, legend=ABOVE), size),
    ]
    return alt.LayerChart(layer=layers, width=WIDTH, height=alt.Step(_ROW))


def stacked(
    rows: pl.DataFrame, series: Mapping[str, str], axis: alt.Axis, colours: Sequence[str], end: float | None = None
) -> alt.Chart:
    """On the row of each `name`, a bar made of several columns."""
    colour = alt.Color("series:N", scale=alt.Scale(domain=list(series.values()), range=colours), legend=ABOVE)
    x = alt.X("value:Q", axis=_in_sight(axis, len(rows)), scale=alt.Scale(domain=[0, end]) if end else alt.Scale())
    chart = alt.Chart(_long(rows, series).fill_null(0), width=WIDTH, height=alt.Step(_ROW))
    return chart.mark_bar(height=_ROW - 5).encode(x, row_axis(), colour, order="order:Q")


def beside(rows: pl.DataFrame, share: str, title: str) -> alt.Chart:
    """Narrow bars of one share, to stand to the right of a chart with the same rows."""
    axis = _in_sight(alt.Axis(title=title, format="%", values=[0, 0.5, 1], style="percent"), len(rows))
    x = alt.X("value:Q", axis=axis, scale=alt.Scale(domain=[0, 1]))
    chart = alt.Chart(rows.select("name", value=pl.col(share).fill_null(0)), width=110, height=alt.Step(_ROW))
    return chart.mark_bar(height=_ROW - 5, color=GREY).encode(x, row_axis(names=False))


def _long(rows: pl.DataFrame, series: Mapping[str, str]) -> pl.DataFrame:
    return pl.concat(
        rows.select("name", series=pl.lit(title), order=pl.lit(order), value=pl.col(name).cast(pl.Float64))
        for order, (name, title) in enumerate(series.items())
    )

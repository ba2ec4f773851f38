"""One look for every figure, and the charts that several sections draw.

Give Altair fixed column names only, since it parses them. Values are safe.
"""

import re
from collections.abc import Sequence
from typing import Any

import altair as alt
import polars as pl

Chart = alt.Chart | alt.LayerChart | alt.FacetChart | alt.HConcatChart | alt.VConcatChart | alt.ConcatChart

WIDTH, HEIGHT = 460, 260
BLUE, ORANGE, GREEN, RED, GREY, INK = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#9aa3ad", "#1f2933"
# Okabe and Ito's colours, which stay apart under colour blindness, and three more.
PALETTE = [BLUE, ORANGE, GREEN, RED, "#cc79a7", "#56b4e9", "#6b4c9a", "#8c6d31", "#b5b000", "#444444"]

_LABEL = {"labelFontSize": 11, "labelColor": "#3e4c59", "titleFontSize": 12, "titleColor": INK, "titleFontWeight": 500}
THEME: dict[str, Any] = {
    "font": "Helvetica, Arial, Liberation Sans, sans-serif",
    "background": "white",
    "padding": 8,
    "aria": False,
    "view": {"stroke": None, "continuousWidth": WIDTH, "continuousHeight": HEIGHT},
    "axis": {**_LABEL, "gridColor": "#e9edf1", "domainColor": GREY, "tickColor": GREY, "labelLimit": 420},
    "legend": {**_LABEL, "labelLimit": 360, "symbolLimit": 60},
    "header": {**_LABEL, "labelFontSize": 12, "labelLimit": 360},
    "title": {"anchor": "start", "fontSize": 12, "fontWeight": 500, "color": "#616e7c", "limit": 800, "offset": 10},
    "range": {"category": PALETTE},
    "mark": {"color": BLUE},
    "point": {"filled": True, "size": 45, "opacity": 1},
    "line": {"strokeWidth": 1.8},
}

_ROW = 17  # pixels


def percent(title: str, signed: bool = False) -> alt.Axis:
    """An axis for shares from 0 to 1."""
    return alt.Axis(title=title, format="+~%" if signed else "~%", tickCount=6)


def short_labels(labels: Sequence[str]) -> tuple[list[str], str]:
    """Labels without the style and budgets that they all end with, and that ending."""
    words = [label.split(" ") for label in labels]
    shared = 0
    while words and all(len(own) > shared + 1 and own[-shared - 1] == words[0][-shared - 1] for own in words):
        if not re.fullmatch(r"cot|direct|phasepilot|\w+=[\d.]+", words[0][-shared - 1]):
            break
        shared += 1
    ending = " ".join(words[0][len(words[0]) - shared :]) if words else ""
    return [" ".join(own[: len(own) - shared]) for own in words], ending


def row_axis(field: str = "name") -> alt.Y:
    """One row for each value, in the order of the data."""
    return alt.Y(
        f"{field}:N", sort=None, axis=alt.Axis(title=None, ticks=False, domain=False, grid=True, labelPadding=8)
    )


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
) -> alt.LayerChart:
    """A dot and its interval on each row, in the order given. `rules` are dashed vertical lines.

    `color` may encode a column named `group`.
    """
    columns = {"name": name, "value": value, "low": low, "high": high} | ({"group": "group"} if color else {})
    base = alt.Chart(rows.select(**columns)).encode(y=row_axis(), **({"color": color} if color else {}))  # type: ignore[arg-type]
    scale = alt.Scale(zero=False, padding=8)
    layers = [
        base.mark_rule(strokeWidth=1.8, opacity=0.6, color=BLUE).encode(
            alt.X("low:Q", axis=axis, scale=scale), x2="high:Q"
        ),
        base.mark_point().encode(alt.X("value:Q", axis=axis, scale=scale)),
    ]
    if rules:
        lines = alt.Chart(pl.DataFrame({"at": [float(at) for at in rules]}))
        layers.append(lines.mark_rule(color=INK, strokeDash=[4, 3]).encode(alt.X("at:Q", axis=axis, scale=scale)))
    return alt.LayerChart(layer=layers, width=WIDTH, height=alt.Step(_ROW))

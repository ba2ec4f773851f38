"""The charts of the sections about demonstrations. This is no section itself."""

import json
from collections.abc import Sequence
from typing import Any

import altair as alt
import numpy as np
import polars as pl

from acts_analysis.report.charts import GREY, INK, PALETTE, dotted

SIDE = 350  # the width of each of two plots in a row
MOST_ROWS = 60


class Counts:
    """An axis of demonstration counts, even in log N, with a place for 0 before the rest."""

    def __init__(self, demos: Sequence[int]) -> None:
        counts = sorted(set(demos))
        self.zero = float(np.log2(next((count for count in counts if count), 1)) - 1)
        places = [float(np.log2(count)) if count else self.zero for count in counts]
        self.domain = [places[0] - 0.25, places[-1] + 0.25]
        self._ticks: dict[float, int] = {}
        for place, count in zip(places, counts, strict=True):
            if not self._ticks or place - max(self._ticks) >= (places[-1] - places[0]) / 16:
                self._ticks[place] = count

    def place(self, column: str) -> pl.Expr:
        return pl.when(pl.col(column) == 0).then(self.zero).otherwise(pl.col(column).log(2))

    def x(self, field: str = "x", title: str = "demonstrations, N", side: Any = "bottom") -> alt.X:
        names = f"{json.dumps(list(self._ticks.values()))}[indexof({json.dumps(list(self._ticks))}, datum.value)]"
        style = "log2-after-zero" if 0 in self._ticks.values() else "log2"
        axis = alt.Axis(
            title=title, values=list(self._ticks), labelExpr=names, labelOverlap=False, orient=side, style=style
        )
        return alt.X(f"{field}:Q", axis=axis, scale=alt.Scale(domain=self.domain, nice=False, zero=False))


def legend(names: Sequence[Any], title: str | None = None, colors: Sequence[str] = PALETTE) -> alt.Color:
    """Colours for the column `name`, listed under the plots."""
    domain = list(dict.fromkeys(names))
    columns = 1 if any(len(str(name)) > 50 for name in domain) else 2 if any(len(str(n)) > 16 for n in domain) else 8
    box = alt.Legend(
        title=title, orient="bottom", columns=columns, symbolType="circle", symbolOpacity=1, labelLimit=700
    )
    return alt.Color("name:N", scale=alt.Scale(domain=domain, range=list(colors)), legend=box)


def series(rows: pl.DataFrame, x: alt.X, y: alt.Axis, color: alt.Color, zero: bool = False) -> list[alt.Chart]:
    """Lines and points from the columns `name`, `x` and `y`, with bands from `low` to `high` if those are there."""
    base, scale = alt.Chart(rows).encode(x, color=color), alt.Scale(zero=zero)
    value = alt.Y("y:Q", axis=y, scale=scale)
    layers = dotted(base.encode(value))
    if "low" in rows.columns:
        layers.insert(0, base.mark_area(opacity=0.12).encode(alt.Y("low:Q", axis=y, scale=scale), y2="high:Q"))
    return layers


def plot(*layers: alt.Chart, width: int = SIDE, height: Any = 240) -> alt.LayerChart:
    return alt.LayerChart(layer=list(layers), width=width, height=height)


def differences(rows: pl.DataFrame, row_title: str | None, column_title: str | None) -> alt.LayerChart:
    """A heat map of `delta` in points by `row` and `column` (sorted by `order`), starred where `p_holm` ≤ 0.05."""
    star = pl.when(pl.col("p_holm") <= 0.05).then(pl.lit("*")).otherwise(pl.lit(""))
    shown = pl.col("delta").map_elements(lambda delta: f"{100 * delta:+z.1f}".replace("-", "−"), pl.String)
    columns = rows.sort("order")["column"].unique(maintain_order=True).to_list()
    rows = rows.drop_nulls("delta").select("row", "column", "delta", text=shown + star)
    reach = max([0.1, *rows["delta"].abs()])
    long = any(len(name) > 7 for name in rows["column"])
    plain: dict[str, Any] = {"ticks": False, "domain": False, "labelPadding": 6}
    base = alt.Chart(rows).encode(
        alt.X(
            "column:N",
            scale=alt.Scale(domain=columns),
            axis=alt.Axis(title=column_title, labelAngle=-30 if long else 0, **plain),
        ),
        alt.Y("row:N", sort=None, axis=alt.Axis(title=row_title, **plain)),
    )
    scale = alt.Scale(domain=[-reach, 0, reach], range=["#ee9d62", "#f7f7f7", "#6db3de"], interpolate="rgb")
    tiles = base.mark_rect(stroke="white").encode(alt.Color("delta:Q", scale=scale, legend=None))
    text = base.mark_text(color=INK, fontSize=11).encode(text="text:N")
    return alt.LayerChart(layer=[tiles, text], width=alt.Step(80 if len(columns) < 8 else 58), height=alt.Step(28))


def rule(y: float = 0) -> alt.Chart:
    return alt.Chart(pl.DataFrame({"at": [y]})).mark_rule(color=GREY).encode(y="at:Q")

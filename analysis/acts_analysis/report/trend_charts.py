"""Figures over nights. Every night has its place on the axis, also one without figures."""

from collections.abc import Sequence
from math import ceil

import altair as alt
import polars as pl

from acts_analysis.report import charts

WIDTH = 760
_TICKS = 16
_FEW = 60  # nights, beyond which dots and bars would hide the lines
_STATES = {
    "passed": (charts.GREEN, "circle"),
    "regressed": (charts.RED, "triangle-down"),
    "untested": (charts.ORANGE, "diamond"),
    "unjudged": (charts.GREY, "diamond"),
    "unfinished": (charts.GREY, "square"),
    "failed": (charts.INK, "square"),
    "damaged": (charts.INK, "cross"),
}
_LEGEND = alt.Legend(title=None, orient="right", symbolOpacity=1)


def overview(nights: pl.DataFrame, models: pl.DataFrame) -> alt.VConcatChart:
    """Stack the verdicts and each line's accuracy, change and tokens. `name` tells the lines apart."""
    rows = [
        _verdicts(nights),
        _accuracy(nights, models, intervals=True),
        _change(nights, models) if models["change"].count() else None,
        _lines(nights, models, "tokens", alt.Axis(title="Generated tokens", tickCount=4), 110, zero=True),
        _gpu_hours(nights) if nights["gpu_hours"].sum() else None,
    ]
    return _stacked(nights, [row for row in rows if row is not None])


def breakdown(nights: pl.DataFrame, means: pl.DataFrame) -> alt.VConcatChart:
    """Stack the accuracy and the tokens of each `name`, which is a task or a configuration."""
    tokens = _lines(nights, means, "tokens", alt.Axis(title="Generated tokens", tickCount=4), 110, zero=True)
    return _stacked(nights, [_accuracy(nights, means, intervals=means["name"].n_unique() <= 3), tokens])


def _stacked(nights: pl.DataFrame, rows: Sequence[alt.LayerChart]) -> alt.VConcatChart:
    names = nights["night"].to_list()
    ticks = names[:: -ceil(len(names) / _TICKS)][::-1]
    scale = alt.Scale(type="point", domain=names, padding=0.5 + len(names) / 100)
    placed = []
    for row in rows:
        axis = alt.Axis(title=None, values=ticks, labelAngle=-35, labels=row is rows[-1])
        placed.append(row.encode(alt.X("night:O", scale=scale, axis=axis)).properties(width=WIDTH))
    return alt.vconcat(*placed, spacing=14).resolve_scale(color="independent", shape="independent")


def _verdicts(nights: pl.DataFrame) -> alt.LayerChart:
    states = [state for state in _STATES if state in nights["state"]]
    colours, shapes = ([_STATES[state][part] for state in states] for part in (0, 1))
    legend = alt.Legend(title=None, orient="top", offset=6, symbolSize=80)
    rows = ["Verdict", "Reference"]
    y = alt.Y("row:N", scale=alt.Scale(domain=rows), axis=alt.Axis(title=None, ticks=False, domain=False))
    verdicts = alt.Chart(nights.select("night", "state", row=pl.lit(rows[0])))
    references = alt.Chart(_references(nights).select("night", row=pl.lit(rows[1])))
    layers = [
        verdicts.mark_point(size=90 if len(nights) <= _FEW else 24).encode(
            y,
            alt.Color("state:N", scale=alt.Scale(domain=states, range=colours), legend=legend),
            alt.Shape("state:N", scale=alt.Scale(domain=states, range=shapes), legend=legend),
        ),
        references.mark_point(shape="triangle-up", size=70, color=charts.INK).encode(y),
    ]
    return alt.LayerChart(layer=layers, height=40)


def _accuracy(nights: pl.DataFrame, means: pl.DataFrame, *, intervals: bool) -> alt.LayerChart:
    ends = ("ci_low", "ci_high") if intervals else None
    chart = _lines(nights, means, "accuracy", charts.percent("Accuracy"), 230, ends, legend=True)
    before = pl.col("basis").shift().over("name")
    changed = means.filter(pl.col("state") != "unjudged").drop_nulls("basis").filter(pl.col("basis") != before)
    if changed.is_empty():
        return chart
    return chart + alt.Chart(changed.select("night").unique()).mark_rule(color=charts.INK, strokeDash=[2, 3])


def _change(nights: pl.DataFrame, models: pl.DataFrame) -> alt.LayerChart:
    # Each reference starts a line of its own, at zero.
    used = models.drop_nulls("change").select("name", night="against")
    zeros = models.join(used, on=["name", "night"], how="semi").with_columns(
        against="night", change=0.0, change_low=0.0, change_high=0.0
    )
    rows = pl.concat([models, zeros]).with_columns(basis=pl.format("{} {}", "against", "basis"))
    axis = charts.points("Points against the reference")
    return _lines(nights, rows, "change", axis, 170, ("change_low", "change_high"), zero=True)


def _gpu_hours(nights: pl.DataFrame) -> alt.LayerChart:
    bars = alt.Chart(nights.select("night", "gpu_hours").drop_nulls())
    y = alt.Y("gpu_hours:Q", axis=alt.Axis(title="GPU hours", tickCount=3))
    bar = bars.mark_bar(color=charts.GREY, size=min(24, 0.7 * WIDTH / len(nights))).encode(y)
    return alt.LayerChart(layer=[bar], height=70)


def _lines(
    nights: pl.DataFrame,
    means: pl.DataFrame,
    value: str,
    axis: alt.Axis,
    height: int,
    ends: tuple[str, str] | None = None,
    *,
    zero: bool = False,
    legend: bool = False,
) -> alt.LayerChart:
    """Only means of one basis are joined, and only those of judged nights. The others stand alone, hollow."""
    names = alt.Scale(domain=means["name"].unique(maintain_order=True).to_list())
    colour = alt.Color("name:N", scale=names, legend=_LEGEND if legend else None)
    scale = alt.Scale(zero=zero, padding=6, nice=False)
    place = nights.select("night").with_row_index("place")
    rows = means.drop_nulls(value).join(place, on="night").sort("place")
    rows = rows.select("night", "place", "name", "basis", "state", *(ends or ()), value=value)
    judged, y = pl.col("state") != "unjudged", alt.Y("value:Q", axis=axis, scale=scale)
    base = alt.Chart(rows.filter(judged)).encode(colour, detail="basis:N")
    alone = pl.len().over("name", "basis") == 1
    layers = []
    if ends:
        span = alt.Y(f"{ends[0]}:Q", axis=axis, scale=scale), alt.Y2(ends[1])
        layers.append(base.mark_area(opacity=0.13).encode(*span))
        layers.append(alt.Chart(rows.filter(alone | ~judged)).mark_rule(opacity=0.4).encode(colour, *span))
    dots = rows.filter(judged, alone | (len(nights) <= _FEW))
    layers += [
        base.mark_line().encode(y, order="place:Q"),
        alt.Chart(dots).mark_point(size=30).encode(y, colour),
        alt.Chart(rows.filter(~judged)).mark_point(filled=False, size=30).encode(y, colour),
    ]
    return alt.LayerChart(layer=layers, height=height)


def _references(nights: pl.DataFrame) -> pl.DataFrame:
    return nights.filter(pl.col("is_reference") | pl.col("was_reference"))

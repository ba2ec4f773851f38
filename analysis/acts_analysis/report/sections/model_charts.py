"""The figure of accuracy, tokens, N_c and gain from model to model. This is no section itself."""

from collections.abc import Sequence
from math import ceil

import altair as alt
import polars as pl

from acts_analysis.report import charts
from acts_analysis.report.sections.curve_charts import legend, plot, rule, series

_MOST_TICKS = 14
_LEVEL_TEXT = 44  # characters of names that fit under a plot without being turned


def across_models(rows: pl.DataFrame, models: Sequence[str], names: Sequence[str], quantity: str) -> charts.Chart:
    """A plot for each measure that the rows have, with a line for each `name`.

    The rows are those of `model_summary` on one task, with the columns of `curves.thresholds`.
    """
    short = _short(models)
    grid = pl.DataFrame({"model": models, "x": short}).join(pl.DataFrame({"name": names}), how="cross")
    rows = grid.join(rows, on=["model", "name"], how="left", maintain_order="left")  # a gap breaks a line
    x, color = _axis(short), legend(names)

    def lines(y: str, low: str, high: str, axis: alt.Axis, zero: bool = False) -> list[alt.Chart]:
        return series(rows.select("name", "x", y=y, low=low, high=high), x, axis, color, zero)

    plots = [lines("value", "ci_low", "ci_high", charts.percent(quantity))]
    if rows["n_c"].count():
        plots.append(_thresholds(rows, x, color))
    for name, title in (("tokens", "generated tokens"), ("thinking", "thinking tokens")):
        if rows[name].sum():
            plots.append(lines(name, f"{name}_low", f"{name}_high", alt.Axis(title=title, tickCount=5), zero=True))
    if rows["gain"].count():
        plots.append([rule(), *lines("gain", "gain_low", "gain_high", charts.points("gain over its baseline, points"))])
    return alt.ConcatChart(concat=[plot(*layers, height=190) for layers in plots], columns=2)


def _thresholds(rows: pl.DataFrame, x: alt.X, color: alt.Color) -> list[alt.Chart]:
    """On an axis that is even in log N. An open interval runs to the end of the grid."""
    counts, known = pl.col("grid").str.split(" ").cast(pl.List(pl.Float64)), pl.col("n_c").is_not_null()
    has_interval = known & pl.col("gap_low").is_not_null()
    rows = rows.select(
        *["name", "x", "threshold_like"],
        y=pl.col("n_c").log(2),
        low=pl.when(has_interval).then(pl.coalesce("n_c_low", counts.list.min())).log(2),
        high=pl.when(has_interval).then(pl.coalesce("n_c_high", counts.list.max())).log(2),
    )
    label = "format(pow(2, datum.value), '.2~r')"
    axis = alt.Axis(title="N_c, demonstrations", labelExpr=label, tickCount=5, style="log2")
    sure = rows.with_columns(pl.when("threshold_like").then("y"))
    every, others = (alt.Chart(own).encode(x, color=color) for own in (rows, rows.filter(~pl.col("threshold_like"))))
    scale = alt.Scale(zero=False)
    return [
        *series(sure.drop("low", "high"), x, axis, color),
        every.mark_rule(opacity=0.4).encode(alt.Y("low:Q", axis=axis, scale=scale), y2="high:Q"),
        others.mark_point(filled=False, size=30).encode(alt.Y("y:Q", axis=axis, scale=scale)),
    ]


def _short(models: Sequence[str]) -> list[str]:
    """Keep as few of the last parts of each path, or Hub id, as tell the models apart."""
    for parts in range(1, 4):
        names = ["/".join(model.rstrip("/").split("/")[-parts:]) for model in models]
        if len(set(names)) == len(models):
            return names
    return list(models)


def _axis(names: Sequence[str]) -> alt.X:
    """Of many models, every few are named, counting back from the last."""
    ticks = list(names[:: -ceil(len(names) / _MOST_TICKS)][::-1])
    level = max(map(len, ticks)) * len(ticks) <= _LEVEL_TEXT
    axis = alt.Axis(
        title=None, values=ticks, labelAngle=0 if level else -45, labelExpr="truncate(datum.label, 28, 'center')"
    )
    return alt.X("x:N", axis=axis, scale=alt.Scale(type="point", domain=list(names), padding=0.4))

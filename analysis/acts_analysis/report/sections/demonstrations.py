"""Accuracy and χ against the number of demonstrations, with N_c, the verdicts and the shifts."""

from collections.abc import Iterator

import altair as alt
import numpy as np
import polars as pl

from acts_analysis import curves
from acts_analysis.curves.fits import Sigmoid
from acts_analysis.curves.sweeps import NO_DEMOS
from acts_analysis.report import charts
from acts_analysis.report.blocks import Block, Column, Csv, Figure, Heading, Note, Text, panels
from acts_analysis.report.data import Data
from acts_analysis.report.sections.curve_charts import MOST_ROWS, Counts, legend, plot, rule, series
from acts_analysis.report.sections.curve_tables import short_names, table

TITLE = "Demonstrations"

_MOST_LINES = 6
_PANEL = ["model", "task"]
_VERDICTS = [
    Column("n_c", "N_c", ".1f", low="n_c_low", high="n_c_high"),
    Column("bound", "beyond the grid"),
    Column("gap", "gap, points", "+points", low="gap_low", high="gap_high"),
    Column("paper_threshold_like", "paper's rules"),
    Column("threshold_like", "threshold"),
    Column("reason", "why"),
]
_SHAPE = [
    Column("chi_max", "peak χ", ".2f"),
    Column("width", "20% to 80%, doublings", ".2f"),
    Column("width_on_grid", "on the grid", ".2f"),
    Column("instability", "resamples that move the peak, %", "points"),
    Column("paper_threshold_like", "paper's rules"),
    Column("paper_reason", "why"),
]
_EDGES = [Column("n_c", "N_c", ".1f"), Column("paper_n_c", "χ's peak", ".1f"), Column("advice", "advice")]
_SHIFTS = [
    Column("baseline", "against"),
    Column("shift", "ratio of N_c", ".2f", low="shift_low", high="shift_high"),
    Column("reason", "caution"),
]


def blocks(data: Data) -> Iterator[Block]:
    how = {"resamples": data.options.resamples, "seed": data.options.seed}
    found = data.thresholds
    if found.is_empty():
        return
    points = curves.demo_curves(data.results, **data.options.resampling)
    yield Text(
        f"Curves that show a threshold: {found['threshold_like'].sum():,} of {len(found):,}. χ is the slope of "
        "accuracy against ln N, and N_c is where it peaks; near the edge of the grid, N_c is a sigmoid's midpoint. "
        "Almost any curve has a peak, so N_c means little without a threshold."
    )
    if len(cut := points.filter(pl.col("left_out") != NO_DEMOS)):
        causes = cut.group_by("left_out").len().sort("left_out").rows()
        listed = "; ".join(f"{why} ({cells:,} of {len(points):,})" for why, cells in causes)
        yield Note(f"Some demonstration counts are kept out of N_c: {listed}.", warning=True)
    # A label keeps its colour from task to task, if there are colours enough.
    labels = sorted(set(points["label"]))
    colors = dict(zip(labels, charts.PALETTE, strict=False)) if len(labels) <= len(charts.PALETTE) else {}
    drawn = points.drop_nulls("accuracy").sort(pl.col("chi").is_null().all().over(_PANEL), maintain_order=True)
    yield from panels(drawn, lambda own: _panel(own, found.join(own, on=_PANEL, how="semi"), colors))
    caption = (
        "The gap is the mean accuracy of the last two counts less that of the first two. A dash in an interval is an "
        "open end, beyond the grid. Our verdict asks more than the PhasePilot paper's three rules, which noise often "
        "passes."
    )
    yield Csv("thresholds", found)
    yield from table(found.with_columns(bound=_bound()), _VERDICTS, caption)
    yield Csv("demo_curves", points)
    yield from table(found, _SHAPE, "Each curve's shape, and why the paper's rules pass or fail it.", folded=True)
    # Where accuracy does not rise, the peak is noise, and no grid would help.
    if len(near := found.filter("near_edge", pl.col("gap_low") > 0)):
        yield from table(near, _EDGES, "Rising curves whose peak is near the edge of the grid.", folded=len(near) > 6)
    if len(shifts := curves.threshold_shifts(data.results, data.options.baseline, **how)):
        yield Heading("Shifts")
        caption = (
            "Under 1, the configuration needs fewer demonstrations. Intervals are paired, and a dash is an open end. "
            "A configuration is listed if another differs from it in one thing only."
        )
        yield from table(shifts, _SHIFTS, caption, csv="shifts")


def _bound() -> pl.Expr:
    """What is known of an N_c that lies beyond the grid."""
    end = pl.when(pl.col("beyond_grid") == "above").then("n_c_low").otherwise("n_c_high")
    limit = pl.when(pl.col("beyond_grid") == "above").then(pl.lit("at least")).otherwise(pl.lit("at most"))
    return pl.coalesce(pl.format("{}: {} {}", "beyond_grid", limit, end.round(1)), "beyond_grid")


def _panel(points: pl.DataFrame, found: pl.DataFrame, colors: dict[str, str]) -> Iterator[Block]:
    short, shared = short_names(points["label"].to_list())
    order = list(short.values())[:MOST_ROWS]
    name = pl.col("label").replace(short).alias("name")
    points, found = (rows.with_columns(name).filter(pl.col("name").is_in(order)) for rows in (points, found))
    apart, cells = points["left_out"].is_not_null().any(), points.select("name", "label")
    if len(short) > _MOST_LINES:
        caption = "Accuracy in % at each count, and N_c with its 95% interval, grey where there is no threshold."
        caption += " A line that reaches the side is open there."
        caption += " Counts in brackets are kept out of N_c." if apart else ""
        caption += f" The first {MOST_ROWS} of {len(short):,} configurations." if len(short) > MOST_ROWS else ""
        yield Figure("demonstrations", _tiles(points, found, order), caption + shared, cells=cells)
        return
    caption = f"Accuracy{' and χ' if points['chi'].is_not_null().any() else ''} with 95% intervals."
    caption += " A vertical line is a threshold's N_c." if found["threshold_like"].any() else ""
    caption += " Hollow points are kept out of N_c." if apart else ""
    caption += (
        " A dotted curve is the least-squares sigmoid fit of a peak near the edge." if len(_sigmoids(found)) else ""
    )
    color = legend(order, colors=[colors[label] for label in short] if colors else charts.PALETTE)
    yield Figure("demonstrations", _lines(points, found, color), caption + shared, cells=cells)


def _lines(points: pl.DataFrame, found: pl.DataFrame, color: alt.Color) -> charts.Chart:
    counts = Counts(points["demos"].to_list())
    x, percent = counts.x(), charts.percent("accuracy")
    points = points.with_columns(x=counts.place("demos"))
    kept, apart = (points.filter(pl.col("left_out").is_null() == wanted) for wanted in (True, False))
    marks = alt.Chart(found.filter("threshold_like").drop_nulls("n_c").select("name", x=counts.place("n_c")))
    marks = marks.mark_rule(strokeDash=[5, 3]).encode(x, color=color)
    hollow = alt.Chart(apart.select("name", "x", y="accuracy", low="ci_low", high="ci_high")).encode(x, color=color)
    accuracy = plot(
        *series(kept.select("name", "x", y="accuracy", low="ci_low", high="ci_high"), x, percent, color),
        hollow.mark_rule(opacity=0.4).encode(alt.Y("low:Q", axis=percent), y2="high:Q"),
        hollow.mark_point(filled=False, size=40).encode(alt.Y("y:Q", axis=percent)),
        alt.Chart(_sigmoids(found)).mark_line(strokeDash=[1, 3]).encode(x, alt.Y("y:Q", axis=percent), color=color),
        marks,
    )
    if (chi := kept.drop_nulls("chi").select("name", "x", y="chi", low="chi_low", high="chi_high")).is_empty():
        return accuracy
    slope = plot(rule(), *series(chi, x, alt.Axis(title="χ, accuracy per unit of ln N", tickCount=6), color), marks)
    return alt.HConcatChart(hconcat=[accuracy, slope])


def _sigmoids(found: pl.DataFrame) -> pl.DataFrame:
    fitted = found.filter("near_edge", pl.col("gap_low") > 0, pl.col("sigmoid_n_c").is_not_null())
    rows = []
    for row in fitted.iter_rows(named=True):
        fit = Sigmoid(row["sigmoid_floor"], row["sigmoid_ceiling"], row["sigmoid_slope"], np.log(row["sigmoid_n_c"]))
        grid = np.log([int(count) for count in row["grid"].split()])
        x = np.linspace(grid[0], grid[-1], 50)
        rows += [(row["name"], *point) for point in zip(x / np.log(2), fit.at(x), strict=True)]
    return pl.DataFrame(rows, {"name": pl.String, "x": pl.Float64, "y": pl.Float64}, orient="row")


def _tiles(points: pl.DataFrame, found: pl.DataFrame, order: list[str]) -> charts.Chart:
    """Lines would tangle, so each configuration gets a row."""
    scale, height = alt.Scale(domain=order), alt.Step(17)
    number = (100 * pl.col("accuracy")).round().cast(pl.Int32).cast(pl.String)
    text = pl.when(pl.col("left_out").is_null()).then(number).otherwise("(" + number + ")")
    base = alt.Chart(points.select("name", "demos", "accuracy", text=text)).encode(
        alt.X("demos:O", axis=alt.Axis(title="demonstrations, N", labelAngle=0, orient="top", ticks=False)),
        charts.row_axis(grid=False).scale(domain=order),
    )
    shade = alt.Color("accuracy:Q", scale=alt.Scale(range=["#f7fbff", "#6db3de"], interpolate="rgb"), legend=None)
    tiles = plot(
        base.mark_rect(stroke="white").encode(shade),
        base.mark_text(color=charts.INK, fontSize=10).encode(text="text:N"),
        width=min(34 * points["demos"].n_unique(), 520),
        height=height,
    )
    counts = Counts([count for count in points["demos"] if count] or [1])
    places = {"x": counts.place("n_c")}
    for name, side in zip(("low", "high"), counts.domain, strict=True):
        places[name] = pl.when(pl.col("gap_low").is_not_null()).then(counts.place(f"n_c_{name}").fill_null(side))
    dots = alt.Chart(found.drop_nulls("paper_n_c").select("name", "threshold_like", **places)).encode(
        alt.Y("name:N", scale=scale, axis=alt.Axis(title=None, labels=False, ticks=False, domain=False, grid=True)),
        alt.Color("threshold_like:N", scale=alt.Scale(domain=[True, False], range=[charts.BLUE, charts.GREY])).legend(
            None
        ),
    )
    peaks = plot(
        dots.mark_rule(strokeWidth=1.8).encode(counts.x("low", "N_c", "top"), x2="high:Q"),
        dots.mark_point().encode(counts.x("x", "N_c", "top")),
        width=240,
        height=height,
    )
    return alt.HConcatChart(hconcat=[tiles, peaks]).resolve_scale(color="independent")

"""The scaling of N_c with depth and prompt budget, and the collapse of accuracy under τ."""

from collections.abc import Iterator

import altair as alt
import polars as pl

from acts_analysis import curves
from acts_analysis.report import charts
from acts_analysis.report.blocks import Block, Column, Csv, Figure, Heading, Note, Text, panels
from acts_analysis.report.data import Data
from acts_analysis.report.sections.curve_charts import legend, plot, series
from acts_analysis.report.sections.curve_tables import table

TITLE = "Scaling"

_FITS = [
    Column("curves", "curves"),
    Column("c", "c", ".2f"),
    Column("k0", "k₀", ",.0f"),
    Column("error", "error", ".2f"),
    Column("error_constant", "of a constant", ".2f"),
    *(Column(f"error_{name}", f"held-out {name}", ".2f") for name in ("depths", "budgets", "tasks")),
    Column("reason", "note"),
]
_DEVIATIONS = [
    Column("demos", "N"),
    Column("depths", "depths"),
    Column("mad_budget", "against B, points", "points"),
    Column("mad_tau", "against τ, points", "points"),
    Column("reason", "note"),
]
_PANEL = ["model", "task", "label"]


def blocks(data: Data) -> Iterator[Block]:
    how = {"resamples": data.options.resamples, "seed": data.options.seed}
    if len(points := curves.scaling_points(data.results, **how)):
        yield Text(
            "The PhasePilot paper proposes N_c = c·D / (1 − exp(−k/k₀)) for depth D and prompt budget k. Errors are "
            "mean absolute errors in ln N_c, so 0.1 is about 10%. A held-out error predicts each depth, budget or "
            "family of tasks from a fit to the others; the law is of use if it is under the error of a constant N_c."
        )
        fits = curves.scaling_fits(data.results, **how)
        yield from table(fits, _FITS, csv="scaling")
        yield from _doubts(points)
        fitted = points.filter(pl.col("left_out").is_null(), pl.col("predicted").is_not_null())
        yield from panels(_titled(fitted), _law, by=_PANEL)
        yield Csv("scaling_points", points)
    if len(points := curves.collapse_points(data.results)):
        yield Heading("Collapse under τ")
        yield Text(
            "B is the prompt budget less the tokens of the template and the distractors, and τ = B / (D·ln b) for the "
            "branching factor b. If depth acts only through τ, the depths' curves come together against it."
        )
        yield from panels(_titled(points), _collapse, by=_PANEL)
        deviations = curves.collapse_deviations(data.results)
        caption = "The curves' mean absolute deviation from their mean, over the range that they share."
        yield from table(deviations, _DEVIATIONS, caption, csv="collapse")
        yield Csv("collapse_points", points)


def _titled(points: pl.DataFrame) -> pl.DataFrame:
    return points.with_columns(task="family", label="configuration")


def _doubts(points: pl.DataFrame) -> Iterator[Block]:
    used = points.filter(pl.col("left_out").is_null())
    if len(used) < len(points):
        yield Note(
            f"{len(points) - len(used):,} of {len(points):,} curves are left out, since they do not rise or have "
            "N_c beyond the grid. That can hide the largest and the smallest values of N_c."
        )
    if gradual := (~used["threshold_like"]).sum():
        yield Note(f"{gradual:,} of the {len(used):,} curves that are fitted rise but show no threshold.")


def _law(points: pl.DataFrame) -> Iterator[Block]:
    """Against the budget, with a colour for each depth; or against the depth, if there is one budget."""
    budgets = points["prompt_budget"].n_unique() > 1 and not points["prompt_budget"].has_nulls()
    if budgets:
        points = points.with_columns(x="prompt_budget", name=_numbered("depth")).sort("depth")
    else:
        name = pl.col("prompt_budget").cast(pl.String).fill_null("none")
        points = points.with_columns(x="depth", name=name).sort("prompt_budget")
    color = legend(points["name"].to_list(), "depth" if budgets else "prompt budget")
    axis = alt.Axis(title="prompt budget k, tokens" if budgets else "depth D", values=points["x"].unique().to_list())
    closed = pl.col("n_c_low").is_not_null() & pl.col("n_c_high").is_not_null()
    ends = pl.col("n_c_low", "n_c_high").fill_null(pl.col("n_c"))
    base = alt.Chart(points.select("name", "x", "n_c", ends, "predicted", closed=closed)).encode(
        alt.X("x:Q", axis=axis, scale=alt.Scale(type="log", nice=False, padding=14)), color=color
    )
    scale = alt.Scale(type="log", nice=False, padding=8)
    shape = alt.Shape("closed:N", scale=alt.Scale(domain=[True, False], range=["circle", "diamond"]), legend=None)
    chart = plot(
        base.mark_line(strokeWidth=1.2).encode(alt.Y("predicted:Q", scale=scale, title="N_c")),
        base.mark_rule(opacity=0.6).encode(alt.Y("n_c_low:Q", scale=scale, title="N_c"), y2="n_c_high:Q"),
        base.mark_point().encode(alt.Y("n_c:Q", scale=scale, title="N_c"), shape),
        width=charts.WIDTH,
    )
    caption = "N_c with 95% intervals. Lines join the values of the fitted law."
    caption += "" if points.select(closed.all()).item() else " A diamond's interval is open on the side with no bar."
    yield Figure("scaling", chart, caption)


def _collapse(points: pl.DataFrame) -> Iterator[Block]:
    spread = pl.max("accuracy") - pl.min("accuracy")
    demos = points.group_by("demos").agg(pl.len(), spread).sort("len", "accuracy", "demos")["demos"][-1]
    points = points.filter(demos=demos).with_columns(name=_numbered("depth"))
    color = legend(points["name"].to_list(), "depth")
    percent, plots = charts.percent("accuracy"), []
    for column, title in (("budget", "B, tokens"), ("tau", "τ")):
        x = alt.X("x:Q", axis=alt.Axis(title=title, tickCount=6))
        plots.append(plot(*series(points.select("name", x=column, y="accuracy"), x, percent, color, zero=True)))
    caption = f"Accuracy against B and against τ at N = {demos}, the count where it varies most."
    yield Figure("collapse", alt.HConcatChart(hconcat=plots), caption)


def _numbered(column: str) -> pl.Expr:
    return pl.col(column).cast(pl.String).str.strip_suffix(".0")

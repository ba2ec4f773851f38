"""How accuracy varies among kinds of instance, and among seeds and prompts."""

from collections.abc import Iterator

import altair as alt
import polars as pl

from acts_analysis.report import charts
from acts_analysis.report.blocks import Block, Column, Csv, Figure, Heading, Note, Text
from acts_analysis.report.data import Data
from acts_analysis.report.groups import cell_panels
from acts_analysis.report.samples.listing import stratum_name
from acts_analysis.support.labels import clip
from acts_analysis.tables.breakdowns import strata
from acts_analysis.tables.repeats import spread, variance_split

_KEYS, _STRATA_ROWS = 2, 25  # a figure has a mark for each configuration and stratum
_AXES = {"seed": "seeds", "ordering": "orderings", "demo_seed": "draws of demonstrations"}

_STRATA = [
    *[Column("key", "by"), Column("stratum", "stratum"), Column("n", "instances")],
    Column("accuracy", "accuracy, %", "points", low="ci_low", high="ci_high", samples="counted"),
]
_SPREAD = [
    *[Column("over", "over"), Column("levels", "how many"), Column("mean", "mean, %", "points", low="min", high="max")],
    Column("sd", "standard deviation", "points"),
]
_SPLIT = [Column(name, name, ".0%") for name in ("instances", "orderings", "seeds")]


def strata_blocks(data: Data) -> Iterator[Block]:
    table = strata(data.results, **data.options.resampling)
    if table.is_empty():
        return
    yield Text(
        "Accuracy, or win rate, on instances that share a level, a subject or the like. Strata are small and "
        "nothing here is corrected for their number, so read a pattern as a lead to follow up."
    )
    yield from cell_panels(data, table.with_columns(members=stratum_name()), _strata, _STRATA, _STRATA_ROWS)
    yield Csv("strata", table)


def spread_blocks(data: Data) -> Iterator[Block]:
    table = spread(data.results)
    if table.is_empty():
        return
    yield Text(
        "The intervals on accuracy hold for the prompts that were run. This is how far the result moves from one seed, "
        "ordering or draw of demonstrations to another, with the lowest and highest in brackets."
    )
    named = table.with_columns(pl.col("over").replace(_AXES))
    yield from cell_panels(data, named, _spread, _SPREAD)
    yield Csv("spread", table)
    if len(split := variance_split(data.results)):
        yield Heading("Where the variance lies")
        yield Text("Shares of the variance of one sample's verdict. More seeds help only with the share among seeds.")
        yield from cell_panels(data, split, _split, _SPLIT)
        yield Csv("variance_split", split)


def _strata(rows: pl.DataFrame) -> Iterator[Block]:
    keys = rows.partition_by("key")
    for part in keys[:_KEYS]:
        key = clip(part["key"][0], 60)
        sizes = pl.format("{} ({})", "stratum", pl.col("n").max().over("stratum"))
        part = part.sort("rank", maintain_order=True).select("name", "accuracy", column=sizes)
        angle = -30 if max(part["column"].str.len_chars()) > 9 else 0
        axis = alt.Axis(title=f"{key} (instances)", orient="top", labelAngle=angle, labelLimit=200, ticks=False)
        base = alt.Chart(part.with_columns(text=(100 * pl.col("accuracy")).round(), dark=pl.col("accuracy") > 0.55))
        base = base.encode(alt.X("column:N", sort=None, axis=axis), charts.row_axis(grid=False))
        shade = alt.Color("accuracy:Q", scale=alt.Scale(domain=[0, 1], range=["#f3f8fc", "#005a8e"]), legend=None)
        ink = alt.Fill("dark:N", scale=alt.Scale(domain=[False, True], range=[charts.INK, "white"]), legend=None)
        layers = [base.mark_rect(stroke="white").encode(shade), base.mark_text(fontSize=11).encode(ink, text="text:Q")]
        width = alt.Step(40 if angle else 64)
        yield Figure(
            f"strata-{key}", alt.LayerChart(layer=layers, width=width, height=alt.Step(20)), f"By {key}, in %."
        )
    if len(keys) > _KEYS:
        yield Note(f"{_KEYS} of {len(keys)} keys are drawn.")


def _spread(rows: pl.DataFrame) -> Iterator[Block]:
    parts = []
    for index, part in enumerate(sorted(rows.partition_by("over"), key=len, reverse=True)):
        # Every part has every row, so that they line up beside one set of names.
        lined_up = rows.select("name").unique(maintain_order=True).join(part, "name", "left", maintain_order="left")
        axis = charts.percent(f"over {part['over'][0]}")
        parts.append(charts.forest(lined_up, "name", "mean", "min", "max", axis, names=index == 0))
    chart = alt.hconcat(*(part.properties(width=charts.WIDTH // len(parts)) for part in parts))
    yield Figure("spread", chart.resolve_scale(y="shared"), "The mean, and the range from lowest to highest.")


def _split(rows: pl.DataFrame) -> Iterator[Block]:
    if parts := {name: name for name in ("instances", "orderings", "seeds") if rows[name].count()}:
        chart = charts.stacked(rows, parts, charts.percent("variance"), charts.PALETTE, end=1)
        yield Figure("variance-split", chart, "A row is empty if all its verdicts were the same.")

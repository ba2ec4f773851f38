"""Each configuration against its baseline, on the same instances."""

from collections.abc import Iterator
from functools import partial

import altair as alt
import polars as pl

from acts_analysis.io.columns import CELL
from acts_analysis.report import charts
from acts_analysis.report.blocks import Block, Column, Csv, Figure, Note, Text
from acts_analysis.report.data import Data
from acts_analysis.report.groups import LOST, cell_panels, quantity
from acts_analysis.support.labels import some
from acts_analysis.tables.baselines import labels_named
from acts_analysis.tables.comparisons import comparisons, suite_comparisons

TITLE = "Differences"

_VERDICTS = {"better": charts.GREEN, "no worse": charts.BLUE, "cannot tell": charts.GREY, "worse": charts.RED}
_COLUMNS = [
    *[Column("against", "against"), Column("n", "instances")],
    Column("delta", "difference, points", "+points", low="ci_low", high="ci_high", samples="counted"),
    Column("losses", "samples lost", samples=pl.col("lost_kind"), meaning=LOST),
    Column("wins", "samples won", samples=pl.col("won_kind")),
    *[Column("p", "p", "p"), Column("p_holm", "Holm", "p"), Column("p_bonferroni", "Bonferroni", "p")],
    *[Column("verdict", "verdict"), Column("reason", "remark")],
]


def blocks(data: Data) -> Iterator[Block]:
    options, labels = data.options, data.results.cells["label"].to_list()
    if options.baseline and len(data.agreement) and not labels_named(labels, options.baseline):
        return  # it names a label that only the tasks with no gold answers have
    how = {"margin": options.margin, **options.resampling}
    table = comparisons(data.results, options.baseline, **how)
    if len(suites := suite_comparisons(data.results, options.baseline, **how)):
        table = pl.concat([table, suites], how="diagonal_relaxed")
    yield Csv("comparisons", table)
    if options.baseline is not None:
        several = data.summary.filter(pl.col("label").n_unique().over("model", "task") > 1)
        without = several.join(table, on=["model", "task"], how="anti").select("model", "task").unique().sort(pl.all())
        if len(without):
            places = some([f"{model} on {task}" for model, task in without.rows()])
            yield Note(f"Nothing is compared with the baseline {options.baseline!r} for {places}.", warning=True)
    if table.is_empty():
        return
    yield Text(
        "Each configuration less its baseline, on the instances that both have. “Better” and “worse” need a sign-flip "
        "test at 5%, after Holm's correction within the model and task. “No worse” needs the interval, which is not "
        f"corrected, to lie above −{100 * options.margin:g} points."
    )
    baselines = table.select("model", "task", label="baseline", demos="baseline_demos").unique()
    names = data.named(baselines).select("model", "task", against="name", baseline="label", baseline_demos="demos")
    table = table.join(names, on=["model", "task", "baseline", "baseline_demos"], how="left").sort(CELL)
    yield from cell_panels(data, _with_changes(data, table), partial(_draw, data), _COLUMNS)


def _with_changes(data: Data, table: pl.DataFrame) -> pl.DataFrame:
    """Count the samples that each cell lost and won against the baseline that this table gives it."""
    others = data.listing.references.drop_nulls("nearest").join(data.results.cells, on="cell")
    table = table.join(others.select(*CELL, "nearest"), on=CELL, how="left", maintain_order="left")
    is_main = pl.col("nearest").is_null()
    return data.counted(table, "lost", "won", "lost_to_nearest", "won_over_nearest").with_columns(
        losses=pl.when(is_main).then("lost").otherwise("lost_to_nearest"),
        wins=pl.when(is_main).then("won").otherwise("won_over_nearest"),
        lost_kind=pl.when(is_main).then(pl.lit("lost")).otherwise(pl.lit("lost_to_nearest")),
        won_kind=pl.when(is_main).then(pl.lit("won")).otherwise(pl.lit("won_over_nearest")),
    )


def _draw(data: Data, rows: pl.DataFrame) -> Iterator[Block]:
    rows = rows.drop_nulls("delta").sort("delta", descending=True, maintain_order=True)
    if rows.is_empty():
        return
    baselines = rows["against"].unique(maintain_order=True).to_list()
    against = baselines[0] if len(baselines) == 1 else "its own baseline"
    seen = {verdict: colour for verdict, colour in _VERDICTS.items() if verdict in rows["verdict"]}
    colour = alt.Color("group:N", scale=alt.Scale(domain=list(seen), range=list(seen.values())), legend=charts.ABOVE)
    axis = charts.points(f"{quantity(data, rows)} less that of {against}, points")
    rows = rows.with_columns(group="verdict")
    if rows["name"].is_duplicated().any():  # a suite's tasks may have different baselines
        rows = rows.with_columns(name=pl.format("{} − {}", "name", "against"))
    chart = charts.forest(rows, "name", "delta", "ci_low", "ci_high", axis, color=colour, rules=[0])
    caption = "The paired difference and its 95% interval."
    if len(baselines) > 1:
        caption += " A baseline is the nearest in demonstrations, prompt and budgets; the table names each."
    yield Figure("differences", chart, caption)

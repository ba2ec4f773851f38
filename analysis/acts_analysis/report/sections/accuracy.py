"""Each configuration's accuracy with its interval, suites, pass@k, majority@k and win rates."""

import re
from collections.abc import Iterator

import altair as alt
import polars as pl

from acts_analysis.io.columns import CELL
from acts_analysis.report import charts
from acts_analysis.report.blocks import Block, Column, Csv, Figure, Heading, Note, Text
from acts_analysis.report.data import Data
from acts_analysis.report.groups import FAILED, MEAN_TOKENS, cell_panels
from acts_analysis.support.labels import some
from acts_analysis.tables.repeats import majority_at_k, pass_at_k

TITLE = "Accuracy"

_AT_K = re.compile(r"(pass|majority)_\d+")
_CURVES = 4

_COLUMNS = [
    *[Column("n", "instances"), Column("tasks", "tasks")],
    Column("accuracy", "accuracy, %", "points", low="ci_low", high="ci_high", samples="counted"),
    Column("score", "score, %", "points", low="score_low", high="score_high", samples="counted"),
    *[MEAN_TOKENS, Column("wrong", "wrong samples", samples="wrong"), Column("interval", "interval")],
    *[FAILED, Column("ungraded", "no verdict", samples="ungraded"), Column("overflowed", "prompt cut to fit")],
]
_RATES = [
    Column("n", "instances"),
    Column("win_rate", "win rate, %", "points", low="ci_low", high="ci_high", samples="counted"),
    Column("lc_win_rate", "length-controlled, %", "points", low="lc_low", high="lc_high"),
    Column("lc_reason", "remark"),
]


def blocks(data: Data) -> Iterator[Block]:
    yield Csv("summary", data.with_suites)
    rows = data.with_suites.filter(pl.col("metric").ne_missing("win_rate"))
    if rows.is_empty():
        return
    suites = " A suite is the mean of its tasks' means." if "tasks" in rows.columns else ""
    yield Text(
        "Each instance is averaged over its seeds and orderings, and the 95% intervals are over instances. Two "
        f"intervals can overlap though the difference is real: the section Differences decides that.{suites}"
    )
    if others := rows.filter(pl.col("metric") != "accuracy")["metric"].unique().sort().to_list():
        yield Note(f"The score is the task's own metric: {some(others)}.")
    rows = rows.with_columns(
        pl.when(pl.col("metric") != "accuracy").then(pl.col("score", "score_low", "score_high")),
        *(pl.when(pl.col(c).sum().over("model", "task") > 0).then(c) for c in ("failed", "ungraded", "overflowed")),
    )
    yield from cell_panels(data, data.counted(rows, "wrong"), _accuracy, _COLUMNS)
    yield from _passes(data)


def win_rate_blocks(data: Data) -> Iterator[Block]:
    if data.win_rates.is_empty():
        return
    judges = data.win_rates["judge"].fill_null("an unnamed judge").unique().sort().to_list()
    yield Text(
        f"How often the judge, {some(judges)}, prefers the output to the reference. The length-controlled rate is a "
        "logistic fit at equal lengths. The judge's prompt in acts-ray is not the leaderboard's, so the rates differ."
    )
    yield from cell_panels(data, data.win_rates, _win_rates, [*_RATES, Column("judge", "judge")])
    yield Csv("win_rates", data.win_rates)


def _accuracy(rows: pl.DataFrame) -> Iterator[Block]:
    if len(rows := rows.drop_nulls("accuracy").sort("rank")):
        chart = charts.forest(rows, "name", "accuracy", "ci_low", "ci_high", charts.percent("accuracy"))
        yield Figure("accuracy", chart, "Accuracy and its 95% interval, highest first.")


def _win_rates(rows: pl.DataFrame) -> Iterator[Block]:
    if (rows := rows.drop_nulls("win_rate").sort("rank")).is_empty():
        return
    axis = charts.percent(f"win rate, judged by {rows['judge'][0] or 'an unnamed judge'}")
    chart = charts.forest(rows, "name", "win_rate", "ci_low", "ci_high", axis)
    caption = "The win rate and its 95% interval."
    if rows["lc_win_rate"].count():
        controlled = alt.Chart(rows.select("name", value="lc_win_rate")).mark_point(
            shape="diamond", color=charts.ORANGE
        )
        chart += controlled.encode(alt.X("value:Q", axis=axis), charts.row_axis())
        caption += " Diamonds are length-controlled."
    yield Figure("win-rate", chart, caption)


def _passes(data: Data) -> Iterator[Block]:
    passes = pass_at_k(data.results, **data.options.resampling)
    if passes.is_empty():
        return
    votes = majority_at_k(data.results, **data.options.resampling)
    yield Heading("pass@k and majority@k" if len(votes) else "pass@k")
    yield Text(
        "pass@k is the chance that at least one of k seeds is right: the most that choosing among k samples could give."
        + (" majority@k is the chance that a vote among them is right. Both are unbiased." if len(votes) else "")
    )
    wide, columns = None, []
    for name, table in {"pass": passes, "majority": votes}.items():
        ks = table["k"].unique().sort().to_list()
        values = table.select(*CELL, "k", **{name: f"{name}_at_k", f"{name}_low": "ci_low", f"{name}_high": "ci_high"})
        if ks:
            own = values.pivot("k", index=CELL)
            wide = own if wide is None else wide.join(own, on=CELL, how="left")
            columns += [
                Column(f"{name}_{k}", f"{name}@{k}, %", "points", low=f"{name}_low_{k}", high=f"{name}_high_{k}")
                for k in ks
            ]
            yield Csv(f"{name}_at_k", table)
    assert wide is not None
    yield from cell_panels(data, wide, _at_k, columns)


def _at_k(rows: pl.DataFrame) -> Iterator[Block]:
    rows = rows.sort("rank")
    series = {name: name.replace("_", "@") for name in rows.columns if _AT_K.fullmatch(name) and rows[name].count()}
    passes = {name: title for name, title in series.items() if name.startswith("pass")}
    chart = charts.dots(rows, passes, charts.percent("pass@k"), ordered=True)
    yield Figure("pass-at-k", chart, "pass@k over seeds; the table has the intervals.")
    if len(passes) < len(series):
        shown = rows.unpivot(list(series), index="name").drop_nulls()
        parts = pl.col("variable").str.split_exact("_", 1).struct
        shown = shown.select(
            "name", "value", kind=parts.field("field_0") + "@k", k=parts.field("field_1").cast(pl.Int64)
        )
        lines = alt.Chart(shown.with_columns(text="kind")).encode(
            alt.X("k:Q", scale=alt.Scale(type="log", base=2, nice=False), axis=alt.Axis(title="k, seeds", format="d")),
            alt.Y("value:Q", scale=alt.Scale(zero=False), axis=charts.percent("accuracy")),
            alt.Color("name:N", sort=None, legend=alt.Legend(title=None)),
            alt.StrokeDash("kind:N", legend=alt.Legend(title=None, symbolType="stroke", symbolSize=400)),
        )
        chart = alt.LayerChart(layer=charts.dotted(lines))
        yield Figure("majority-at-k", chart, "majority@k beside pass@k.", most=_CURVES)

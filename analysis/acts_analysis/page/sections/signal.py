"""The stopping signal: where to put a threshold, and theory beside what was observed."""

import json
from collections.abc import Iterator
from typing import Any

import altair as alt
import polars as pl

from acts_analysis import signals
from acts_analysis.columns import CELL
from acts_analysis.page import charts
from acts_analysis.page.blocks import Block, Column, Csv, Figure, Heading, Note, Table, Text, panels
from acts_analysis.page.data import Data
from acts_analysis.page.groups import cell_panels
from acts_analysis.page.labels import counted, some
from acts_analysis.signals.exits import POLICIES
from acts_analysis.signals.spikes import THRESHOLDS
from acts_analysis.signals.trees import GROUP, read_traces

TITLE = "The signal"

_DRAWN, _LISTED = 4, 12

_SEPARATION = [
    *[Column("gap", "gap Δ", ".1f"), Column("sigma", "spread σ", ".1f"), Column("midpoint", "midpoint signal", ".2g")],
    *[Column("bound", "bound exp(−Δ²/8σ²)", ".2g"), Column("false_alarm_rate", "false alarms", ".2g")],
    *[Column("miss_rate", "missed ends", ".2g"), Column("reason", "remark")],
]
_SPURIOUS = [
    *[Column("threshold", "threshold", "g"), Column("n", "n"), Column("false_alarm_rate", "spikes per token", ".2g")],
    *[Column("binomial", "binomial chance", ".1%"), Column("observed", "observed", ".1%")],
]
_ACCUMULATED = [
    *[Column("total", "total", "g"), Column("mean_signal", "mean signal", ".2g")],
    *[Column("hoeffding", "Hoeffding's bound", ".1%"), Column("observed", "observed", ".1%")],
]
_CRITIC = [
    *[Column("spikes", "spikes"), Column("q", "wrong, q", ".2f"), Column("rated", "rated")],
    *[Column("eta", "critic's accuracy η", ".2f"), Column("delta_u", "ΔU", ".2f")],
    Column("predicted", "predicted gain, points", "+points"),
    Column("measured", "measured gain, points", "+points", "measured_low", "measured_high"),
    Column("critique_tokens", "tokens for a critique", ",.0f"),
]
_REGRET = [
    *[Column("samples", "samples"), Column("exits", "exits known", ".1f"), Column("accuracy", "accuracy, %", "points")],
    *[Column("hindsight", "best exit, %", "points"), Column("regret", "regret, points", "points")],
    Column("late_tokens", "tokens past the first right exit", ",.0f"),
]


def blocks(data: Data) -> Iterator[Block]:
    # Without thinking or a policy, the signal is only the end of an answer.
    steered = pl.col("method").is_in(POLICIES) | (pl.col("think_tokens") > 0)
    groups = data.results.cells.filter(steered).select(GROUP).unique()
    chosen = [(run, rows.join(groups, on=GROUP, how="semi")) for run, rows in (data.selections if len(groups) else [])]
    trees = [(rows, traces) for run, rows in chosen if len(traces := read_traces(run, rows))]
    fired = pl.concat(signals.early_stops(rows) for _, rows in chosen) if chosen else None
    yield from _never_fired(data, fired)
    if not trees:
        return
    samples = pl.concat((rows for rows, _ in trees), how="vertical_relaxed")
    # Two runs can hold the same unit under the same id, decoded to different lengths or tokens.
    own = pl.concat(signals.own_traces(traces) for _, traces in trees).unique(["unit_id", "branch_id"], keep="first")
    yield Text(
        "The signal is the model's probability of ending its thinking, or its answer where it does not think. These "
        "figures come from its own traces, before any policy writes in them. An end is where it stopped by itself."
    )
    total = data.results.cells.join(groups, on=GROUP, how="semi").select(pl.sum("samples") + pl.sum("ungraded")).item()
    if len(samples) < total:
        yield Note(
            f"Sampled: {len(samples):,} of {total:,} samples, from {samples.n_unique(GROUP):,} of {len(groups):,} "
            "models and tasks, here and in this section's files. acts_analysis.signals can read them all."
        )
    yield from _traces(own, samples)
    yield from _exits(data, trees)
    if fired is not None and len(fired):
        yield Csv("early_stops", fired)


def _never_fired(data: Data, fired: pl.DataFrame | None) -> Iterator[Block]:
    cells = data.results.cells.filter(pl.col("method").is_in(POLICIES), pl.col("n") > 0)
    # A fork stops nothing, and a policy that passed over the model's end stops late: only events show those.
    certain = cells.filter(pl.col("method") != "fork", stopped_early=0).select(*CELL, sampled=False)
    if fired is not None:
        unseen = cells.select(*CELL, all="samples").join(fired.filter(early=0), on=CELL)
        certain = pl.concat([certain, unseen.select(*CELL, sampled=pl.col("samples") < pl.col("all"))])
    groups = data.named(certain.unique(CELL, keep="first")).partition_by(GROUP)
    for rows in groups[:_DRAWN]:
        yield Note(
            f"For {rows['model'][0]} on {rows['task'][0]}, {some(rows['name'].to_list(), 4)} never fired before the "
            f"model's own end{' in the samples examined' if rows['sampled'].any() else ''}, so the results say "
            "nothing of stopping early. Choose thresholds from this model's spikes.",
            warning=True,
        )
    if len(groups) > _DRAWN:
        yield Note(f"Some policy never fired early in {len(groups) - _DRAWN:,} more models and tasks.", warning=True)


def _traces(own: pl.DataFrame, samples: pl.DataFrame) -> Iterator[Block]:
    policies = samples.filter(pl.col("method").is_in(POLICIES))["params"].drop_nulls().unique()
    settings = [params for params in map(json.loads, policies) if params.get("watch") != "eos"]

    def used(name: str, *default: float) -> list[Any]:
        return sorted({params[name] for params in settings if name in params}) or list(default)

    thresholds = used("threshold")
    counts = signals.spike_counts(own, [*THRESHOLDS, *thresholds])
    apart = signals.separation(own)
    spurious = signals.spurious_stops(own, thresholds or (0.001, 0.01, 0.1), used("n", 1, 3, 5))
    accumulated = signals.accumulated_stops(own, used("total", 0.1, 1.0))
    order = apart.select(GROUP).rows()

    def draw(row: pl.DataFrame) -> Iterator[Block]:
        key = {name: row[name][0] for name in GROUP}
        yield Note(
            f"{counted(row['traces'][0], 'trace')}, of which {row['ends'][0]:,} reached an end. A budget cut any "
            "others short, or no method read that far."
        )
        if order.index(tuple(key.values())) < _DRAWN:
            caption = "Dashed lines are this run's thresholds. " * bool(thresholds)
            caption += "Where no trace has a spike, a policy can only fire at the model's own end."
            yield Figure("spikes", _spikes(counts.filter(**key), thresholds), caption)
        yield Table(row, _SEPARATION, _CAPTIONS["separation"])
        yield Table(spurious.filter(**key), _SPURIOUS, _CAPTIONS["spurious"])
        yield Table(accumulated.filter(**key), _ACCUMULATED, _CAPTIONS["accumulated"])

    yield from panels(apart, draw, most=_LISTED)
    yield from (Csv("spikes", counts), Csv("separation", apart))
    yield from (Csv("spurious_stops", spurious), Csv("accumulated_stops", accumulated))


_CAPTIONS = {
    "separation": "The signal's logit at ends and elsewhere, and the errors of a threshold midway between the two. "
    "The bound assumes light tails, so an observed rate can pass it.",
    "spurious": "Traces with n spikes before their end. The binomial chance assumes that spikes are independent; "
    "fewer are observed where they come in clusters.",
    "accumulated": "Traces whose signals add up to the total before their end, and the bound exp(−2ε²/n), "
    "which says little for long traces.",
}


def _spikes(counts: pl.DataFrame, thresholds: list[float]) -> charts.Chart:
    # Far below the thresholds in use every token is a spike, which would flatten the rest.
    useful = pl.col("threshold").filter(pl.col("traces_with_spike") > 0.9).max().fill_null(0)
    counts = counts.filter(
        pl.col("threshold") >= pl.min_horizontal(useful / 100, 1e-5, *thresholds), pl.col("threshold") > 0
    )
    axis = alt.Axis(title="threshold", format="~e", values=[10.0**power for power in range(-12, 1)], labelOverlap=True)
    x = alt.X("threshold:Q", scale=alt.Scale(type="log"), axis=axis)
    marks = pl.DataFrame({"threshold": [float(each) for each in thresholds if each > 0]}, {"threshold": pl.Float64})
    rules = alt.Chart(marks).mark_rule(color=charts.INK, strokeDash=[4, 3], opacity=0.6).encode(x)
    top = max(1.0, *counts["spikes_per_trace"])
    ticks = alt.Axis(title="spikes in a trace, before its end", values=[0, 1, 3, 10, 30, 100, 300, 1000, 10_000])
    y = alt.Y("spikes_per_trace:Q", scale=alt.Scale(type="symlog", domain=[0, top]), axis=ticks)
    number = alt.Chart(counts.select("threshold", "spikes_per_trace")).mark_line(point=True).encode(x, y)
    titles = {"traces_with_spike": "traces with an early spike", "ends_above": "ends above the threshold"}
    long = counts.select("threshold", *titles).rename(titles).unpivot(index="threshold").drop_nulls()
    colour = alt.Color("variable:N", sort=None, legend=charts.ABOVE)
    share = alt.Y("value:Q", axis=charts.percent("share"), scale=alt.Scale(domain=[0, 1]))
    shares = alt.Chart(long).mark_line(point=True).encode(x, share, colour)
    both = (alt.LayerChart(layer=[chart, rules], width=350, height=220) for chart in (number, shares))
    return alt.hconcat(*both).resolve_scale(color="independent")


def _exits(data: Data, trees: list[tuple[pl.DataFrame, pl.DataFrame]]) -> Iterator[Block]:
    how = {"resamples": data.options.resamples, "seed": data.options.seed}
    critic = pl.concat(signals.critic_gain(*tree, **how) for tree in trees)
    if len(critic):
        yield Heading("Is the critic worth asking?")
        yield Text(
            "Forks show whether the answer at a spike was right. The critic is accurate when it rates a right answer 5 "
            "or a wrong one lower, and ΔU is what thinking on gains after a wrong one. The predicted gain over always "
            "stopping, ΔU·[qη + (1−q)(1−η)], credits ΔU for thinking on even after a right answer; the measured gain "
            "does not. Neither subtracts the critique's cost."
        )
        if not critic["rated"].sum():
            yield Note("No forked spike was rated. Add a fork with min_score: 1, which rates and forks at every spike.")
        if critic["gated"].any():
            yield Note("A fork with min_score above 1 sees only well-rated spikes, which biases its q and η.")
        yield from cell_panels(data, critic, None, _CRITIC)
        yield Csv("critic", critic)
    regret = pl.concat(signals.regret(*tree) for tree in trees)
    if len(regret):
        yield Heading("Regret")
        yield Text(
            "An exit is an answer that any method or fork drew from the same trace under the same budgets. The best "
            "exit in hindsight is right if any is. Lucky guesses count, so no policy could close the whole gap."
        )
        yield from cell_panels(data, regret, _regret, _REGRET)
        yield Csv("regret", regret)


def _regret(rows: pl.DataFrame) -> Iterator[Block]:
    series = {"hindsight": "best exit in hindsight", "accuracy": "as it stopped"}
    chart = charts.dots(rows.sort("regret", maintain_order=True), series, charts.percent("accuracy"))
    yield Figure("regret", chart, "The line is the regret, smallest first.")

"""The stopping signal: where to put a threshold, and theory beside what was observed."""

import json
from collections.abc import Callable, Iterator
from math import inf
from typing import Any

import altair as alt
import polars as pl

from acts_analysis import signals
from acts_analysis.io.columns import CELL
from acts_analysis.report import charts
from acts_analysis.report.blocks import Block, Column, Csv, Figure, Heading, Note, Table, Text, panels
from acts_analysis.report.data import Data
from acts_analysis.report.sections.exits import exit_blocks, never_fired
from acts_analysis.signals.spikes import THRESHOLDS
from acts_analysis.signals.trees import GROUP, read_traces
from acts_analysis.support.labels import counted

TITLE = "The signal"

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
_SHARES = {
    "traces_with_spike": "traces with an early spike",
    "traces_with_spike_at_most": "at most, with those not read through",
    "ends_above": "ends above the threshold",
}
# A user's method may mean something else by one of these names.
_IS_USUAL: dict[str, Callable[[float], bool]] = {
    "threshold": lambda value: 0 <= value <= 1,
    "n": lambda value: value >= 1 and value % 1 == 0,
    "total": lambda value: 0 < value < inf,
}
_CAPTIONS = {
    "separation": "The signal's logit at ends and elsewhere, and the errors of a threshold midway between the two. "
    "The bound assumes light tails, so an observed rate can pass it.",
    "spurious": "Traces with n spikes before their end. The binomial chance assumes that spikes are independent; "
    "in a real trace they come in clusters.",
    "accumulated": "Traces whose signals add up to the total before their end, and the bound exp(−2ε²/n), "
    "which says little for long traces.",
}


def blocks(data: Data) -> Iterator[Block]:
    # Without thinking or a policy, the signal is only the end of an answer.
    steered = pl.col("is_policy") | (pl.col("think_tokens") > 0)
    groups = data.results.cells.join(data.triggers, on=CELL, how="left").filter(steered).select(GROUP).unique()
    chosen = [(run, rows.join(groups, on=GROUP, how="semi")) for run, rows in (data.selections if len(groups) else [])]
    trees = [(rows, traces) for run, rows in chosen if len(traces := read_traces(run, rows))]
    fired = pl.concat(signals.early_stops(rows) for _, rows in chosen) if chosen else None
    yield from never_fired(data, fired)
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
    yield from _boundaries([traces for _, traces in trees], samples)
    yield from exit_blocks(data, trees)
    if fired is not None and len(fired):
        yield Csv("early_stops", fired)


def _used(samples: pl.DataFrame, trigger: str, name: str) -> list[Any]:
    """Give the values of a setting among the policies that read this signal."""
    policies = samples.filter("is_policy", trigger=trigger).select("params").drop_nulls().unique()
    values = (params.get(name) for params in map(json.loads, policies["params"]))
    return sorted({value for value in values if type(value) in (int, float) and _IS_USUAL[name](value)})


def _traces(own: pl.DataFrame, samples: pl.DataFrame) -> Iterator[Block]:
    def used(name: str, *default: float) -> list[Any]:
        return _used(samples, "control", name) or list(default)

    thresholds = used("threshold")
    counts = signals.spike_counts(own, [*THRESHOLDS, *thresholds])
    apart = signals.separation(own)
    spurious = signals.spurious_stops(own, thresholds or (0.001, 0.01, 0.1), used("n", 1, 3, 5))
    accumulated = signals.accumulated_stops(own, used("total", 0.1, 1.0))

    def draw(row: pl.DataFrame) -> Iterator[Block]:
        key = {name: row[name][0] for name in GROUP}
        yield Note(
            f"{counted(row['traces'][0], 'trace')}, of which {row['ends'][0]:,} reached an end. A budget cut any "
            "others short, or no method read that far."
        )
        caption = "Dashed lines are this run's thresholds on this signal. " if thresholds else ""
        caption += "Where no trace has a spike, a policy that reads it can only fire at the model's own end."
        yield Figure("spikes", _spikes(counts.filter(**key), thresholds), caption)
        yield Table(row, _SEPARATION, _CAPTIONS["separation"])
        yield Table(spurious.filter(**key), _SPURIOUS, _CAPTIONS["spurious"])
        yield Table(accumulated.filter(**key), _ACCUMULATED, _CAPTIONS["accumulated"])

    yield from panels(apart, draw)
    yield from (Csv("spikes", counts), Csv("separation", apart))
    yield from (Csv("spurious_stops", spurious), Csv("accumulated_stops", accumulated))


def _boundaries(trees: list[pl.DataFrame], samples: pl.DataFrame) -> Iterator[Block]:
    thresholds = _used(samples, "boundary", "threshold")
    # Of two runs with the same model and task, the first.
    counts = pl.concat(signals.boundary_spikes(traces, [*THRESHOLDS, *thresholds]) for traces in trees)
    counts = counts.unique([*GROUP, "threshold"], keep="first", maintain_order=True)
    if counts.is_empty():
        return
    yield Heading("The boundary signal")
    yield Text(
        "At the end of a paragraph, this is the probability of the single newline that would have led into the close. "
        "Policies with signal: boundary read it in place of the signal above."
    )

    def draw(rows: pl.DataFrame) -> Iterator[Block]:
        traces, whole = rows.select("traces", "read_through").row(0)
        if whole < traces:
            yield Note(
                f"It is known only as far as some policy read it, which is all the way in {whole:,} of "
                f"{counted(traces, 'trace')}, so the spikes are a lower bound. prophet_lookback with signal: boundary "
                "reads it all."
            )
        shown = rows if whole < traces else rows.drop("traces_with_spike_at_most")
        caption = "Dashed lines are this run's thresholds on the boundary signal." if thresholds else ""
        yield Figure("boundary spikes", _spikes(shown, thresholds), caption)

    yield from panels(counts, draw)
    yield Csv("boundary_spikes", counts)


def _spikes(counts: pl.DataFrame, thresholds: list[float]) -> charts.Chart:
    # Far below the thresholds in use every token is a spike, which would flatten the rest.
    useful = pl.col("threshold").filter(pl.col("traces_with_spike") > 0.9).max().fill_null(0)
    counts = counts.filter(
        pl.col("threshold") >= pl.min_horizontal(useful / 100, 1e-5, *thresholds), pl.col("threshold") > 0
    )
    label = "format(datum.value, datum.value < 0.001 ? '~e' : '~g')"
    axis = alt.Axis(
        title="threshold", labelExpr=label, values=[10.0**power for power in range(-12, 1)], labelOverlap=True
    )
    x = alt.X("threshold:Q", scale=alt.Scale(type="log"), axis=axis)
    marks = pl.DataFrame({"threshold": [float(each) for each in thresholds if each > 0]}, {"threshold": pl.Float64})
    rules = alt.Chart(marks).mark_rule(color=charts.INK, strokeDash=[4, 3], opacity=0.6).encode(x)
    top = max(1.0, *counts["spikes_per_trace"])
    ticks = alt.Axis(
        title="spikes in a trace, before its end", values=[0, 1, 3, 10, 30, 100, 300, 1000, 10_000], format=",d"
    )
    y = alt.Y("spikes_per_trace:Q", scale=alt.Scale(type="symlog", domain=[0, top]), axis=ticks)
    number = alt.Chart(counts.select("threshold", "spikes_per_trace")).encode(x, y)
    titles = {name: title for name, title in _SHARES.items() if name in counts.columns}
    long = counts.select("threshold", *titles).rename(titles).unpivot(index="threshold").drop_nulls()
    colour = alt.Color("variable:N", sort=None, legend=charts.ABOVE)
    share = alt.Y("value:Q", axis=charts.percent("share"), scale=alt.Scale(domain=[0, 1]))
    shares = alt.Chart(long).encode(x, share, colour)
    both = (alt.LayerChart(layer=[*charts.dotted(chart), rules], width=350, height=220) for chart in (number, shares))
    return alt.hconcat(*both).resolve_scale(color="independent")

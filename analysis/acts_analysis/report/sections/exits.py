"""The part of the signal's section that says what stopping was worth."""

from collections.abc import Iterator

import polars as pl

from acts_analysis import signals
from acts_analysis.io.columns import CELL
from acts_analysis.report import charts
from acts_analysis.report.blocks import Block, Column, Csv, Figure, Heading, Note, Table, Text
from acts_analysis.report.data import Data
from acts_analysis.report.groups import NAME, cell_panels
from acts_analysis.support.labels import some

_CRITIC = [
    *[Column("spikes", "spikes"), Column("q", "wrong, q", ".2f"), Column("rated", "rated")],
    *[Column("eta", "critic's accuracy η", ".2f"), Column("delta_u", "ΔU", ".2f")],
    Column("predicted", "predicted gain, points", "+points"),
    Column("measured", "measured gain, points", "+points", low="measured_low", high="measured_high"),
    Column("critique_tokens", "probe tokens for a critique", ",.0f"),
]
_REGRET = [
    *[Column("samples", "samples"), Column("exits", "exits known", ".1f"), Column("accuracy", "accuracy, %", "points")],
    *[Column("hindsight", "best exit, %", "points"), Column("regret", "regret, points", "points")],
    Column("late_tokens", "thinking tokens past the first right exit", ",.0f"),
]
_ADVICE = {
    **dict.fromkeys(["control", "eos"], "Choose thresholds from this model's spikes."),
    "boundary": "Choose boundary thresholds from the spikes of the boundary signal.",
    "landmark": "A policy that reads no signal needs a lower bar, or more places to check.",
}


def never_fired(data: Data, fired: pl.DataFrame | None) -> Iterator[Block]:
    """`fired` is `early_stops` of the samples that were read."""
    cells = data.results.cells.join(data.triggers, on=CELL).filter("is_policy", pl.col("n") > 0)
    # A fork stops nothing, and a policy that passed over the model's end stops late: only events show those.
    idle = cells.filter(~pl.col("forking"), stopped_by_policy=0).select(*CELL, sampled=False)
    if fired is not None:
        unseen = cells.select(*CELL, all="samples").join(fired.filter(early=0), on=CELL)
        idle = pl.concat([idle, unseen.select(*CELL, sampled=pl.col("samples") < pl.col("all"))])
    idle = data.named(idle.unique(CELL, keep="first").join(cells.select(*CELL, "method", "trigger"), on=CELL))
    for rows in idle.partition_by("model"):
        model, tasks = rows["model"][0], rows["task"].unique(maintain_order=True).to_list()
        names = rows["name"].unique(maintain_order=True).to_list()
        methods = some(rows["method"].unique(maintain_order=True).to_list())
        which = some(names) if len(names) <= 3 else f"{len(names):,} configurations of {methods}"
        where = tasks[0] if len(tasks) == 1 else f"one or more of {some(tasks, 3)}"
        examined = " in the samples examined" if rows["sampled"].any() else ""
        advice = " ".join(dict.fromkeys(text for trigger, text in _ADVICE.items() if trigger in rows["trigger"]))
        yield Note(
            f"For {model} on {where}, {which} never fired before the model's own end{examined}, and so cannot show "
            f"what stopping early is worth. {advice}",
            warning=True,
        )
    if len(idle):
        columns = [Column("model", "model"), Column("task", "task"), NAME]
        yield Table(idle, columns, "The configurations that never fired early", folded=True)


def exit_blocks(data: Data, trees: list[tuple[pl.DataFrame, pl.DataFrame]]) -> Iterator[Block]:
    how = {"resamples": data.options.resamples, "seed": data.options.seed}
    critic = pl.concat(signals.critic_gain(samples, traces, **how) for samples, traces in trees)
    if len(critic):
        yield Heading("Is the critic worth asking?")
        yield Text(
            "Forks show whether the answer at a spike, or at a landmark in its place, was right. The critic is "
            "accurate when its likeliest rating is 5 for a right answer or lower for a wrong one, whatever "
            "min_confidence is, and ΔU is what thinking on gains after a wrong one. The predicted gain over always "
            "stopping, ΔU·[qη + (1−q)(1−η)], credits ΔU for thinking on even after a right answer; the measured gain "
            "does not. Neither subtracts the critique's cost."
        )
        if not critic["rated"].sum():
            yield Note("No forked spike was rated. Add a fork with min_score: 1, which rates and forks at every spike.")
        if critic["gated"].any():
            yield Note(
                "A fork with min_confidence, or min_score above 1, sees only well-rated spikes, which biases q and η."
            )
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

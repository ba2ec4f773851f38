"""What stopping was worth: how often policies fired, what the critic added, and regret."""

from typing import Annotated

import numpy as np
import polars as pl

from acts_analysis.io.columns import CELL
from acts_analysis.signals.trees import TreeSamples, TreeTraces
from acts_analysis.signals.triggers import setting
from acts_analysis.stats.intervals import MIN_INSTANCES, percentile, resampled_means
from acts_analysis.support.argument_types import Probability, Resamples, Seed
from acts_analysis.support.arguments import Wanted, checked

APPROVAL = 5

_POINT = ["unit_id", "thinking", "position"]  # a place in a tree: the branch that was being read, and how far
_Price = Annotated[Probability, Wanted(words="a share of accuracy from 0 to 1, such as 0.001")]


@checked
def early_stops(samples: TreeSamples) -> pl.DataFrame:
    """For each policy, the share of samples where it stopped or forked before the model first tried to stop."""

    def first(kind: str) -> pl.Expr:
        events = pl.col("events").list.filter(pl.element().struct["kind"] == kind)
        return events.list.eval(pl.element().struct["position"]).list.min()

    fired = pl.min_horizontal(first("fork"), pl.when(pl.col("stop_reason") == "policy").then(first("stop")))
    # A policy that watches the answer has the end of the thinking among its attempts, and cannot outlast the answer.
    watches_answer = setting("watch").eq_missing("eos")
    attempt = pl.when(~watches_answer).then(first("attempt"))
    early = (fired < attempt.fill_null(2**31 - 1)).fill_null(False)
    policies = samples.filter("is_policy")
    return policies.group_by(CELL).agg(samples=pl.len().cast(pl.Int64), early=early.mean()).sort(CELL)


@checked
def critic_gain(
    samples: TreeSamples, traces: TreeTraces, cost: _Price = 0.0, resamples: Resamples = 1000, seed: Seed = 0
) -> pl.DataFrame:
    """Measure each configuration that forks, over the spikes where it forked and then thought on.

    `q` is the share whose answer was wrong. The other figures cover the spikes that any method had rated. `eta` is how
    often the critic gave 5 to a right answer or less to a wrong one, and `delta_u` what thinking on gained after a
    wrong one. `predicted` is ΔU·[qη + (1−q)(1−η)] − `cost`. `measured` is the gain in accuracy, less `cost`, from
    thinking on unless the rating is 5, over always stopping. `gated` marks forks that the rating itself selected.
    """
    branches = _branches(traces)
    answers = _answers(samples.filter("forking"), branches).drop_nulls("right")
    last = pl.col("order") == pl.col("order").max()
    spikes = (
        answers.with_columns(
            end=pl.col("position").max().over("sample_id"),
            onward=pl.col("right").filter(last).first().over("sample_id"),
        )
        .filter(pl.col("position") < pl.col("end"))
        .group_by(*CELL, "sample_id", "instance_hash", *_POINT)
        .agg(pl.mean("right"), pl.first("onward", "params"))
        .join(_ratings(branches), on=_POINT, how="left")
    )
    right, onward, approved = pl.col("right"), pl.col("onward"), pl.col("approved")
    spikes = spikes.with_columns(gain=(1 - approved) * (onward - right)).sort(*CELL, "sample_id", "position")
    wrong = pl.when(approved.is_not_null()).then(1 - right)
    gated = (setting("min_score").cast(pl.Int32) > 1) | (setting("min_confidence").cast(pl.Float64) > 0)
    cells = spikes.group_by(CELL, maintain_order=True).agg(
        gated=gated.fill_null(False).first(),
        spikes=pl.len().cast(pl.Int64),
        q=(1 - right).mean(),
        rated=approved.count().cast(pl.Int64),
        q_rated=wrong.mean(),
        eta=(approved * right + (1 - approved) * (1 - right)).mean(),
        delta_u=((wrong * onward).sum() / wrong.sum()).fill_nan(None),
        critique_tokens=pl.mean("critique_tokens"),
        measured=pl.mean("gain") - cost,
    )
    q, eta = pl.col("q_rated"), pl.col("eta")
    ends = [_interval(rows, resamples, seed) for rows in spikes.partition_by(CELL, maintain_order=True)]
    return cells.with_columns(
        *(pl.DataFrame(ends, {"measured_low": pl.Float64, "measured_high": pl.Float64}, orient="row") - cost),
        predicted=pl.col("delta_u") * (q * eta + (1 - q) * (1 - eta)) - cost,
    )


@checked
def regret(samples: TreeSamples, traces: TreeTraces) -> pl.DataFrame:
    """Each configuration's accuracy beside that of the best exit in hindsight.

    An exit is an answer that any method, forks included, drew from the same trace under the same budgets. The best one
    is right if any is. `late_tokens` is the mean thinking past the first right exit, where there is one.
    """
    answers = _answers(samples, _branches(traces)).drop_nulls(["right", "correct"])
    answers = answers.filter(pl.col("trace").n_unique().over("sample_id") == 1)  # a vote over traces stops none
    trace = ["unit_id", "trace", "think_budget", "answer_budget"]
    exits = answers.group_by(trace).agg(
        exits=pl.struct("branch_id", "position").n_unique(),
        hindsight=pl.max("right"),
        earliest=pl.col("position").filter(pl.col("right") == 1).min(),
    )
    stops = answers.group_by(*CELL, "sample_id", *trace).agg(pl.first("correct"), pl.max("position"))
    return (
        stops.join(exits, on=trace, nulls_equal=True)
        .group_by(CELL)
        .agg(
            pl.len().cast(pl.Int64).alias("samples"),
            pl.mean("exits", "hindsight"),
            accuracy=pl.mean("correct"),
            regret=(pl.col("hindsight") - pl.col("correct")).mean(),
            late_tokens=(pl.col("position") - pl.col("earliest")).clip(0).mean(),
        )
        .filter(pl.col("exits") > 1)
        .sort(CELL)
    )


def _branches(traces: pl.DataFrame) -> pl.DataFrame:
    """Each branch, with the `trace` it grew from, and the tokens between the prompt and the point where it leaves."""
    firsts = traces.filter(start=0).unique(["unit_id", "branch_id"])
    firsts = firsts.select(
        "unit_id", "branch_id", "parent_id", "offset", "kind", "rating", written=pl.col("injected").list.len()
    )
    level = firsts.filter(kind="start").with_columns(trace="branch_id", at=pl.lit(0, pl.Int64))
    levels = [level]
    while len(level) and len(levels) <= len(firsts):
        parents = level.select("unit_id", "trace", parent_id="branch_id", at=pl.col("at") + pl.col("written"))
        level = firsts.join(parents, on=["unit_id", "parent_id"]).with_columns(at=pl.col("at") + pl.col("offset"))
        levels.append(level)
    return pl.concat(levels)


def _answers(samples: pl.DataFrame, branches: pl.DataFrame) -> pl.DataFrame:
    """One row for each candidate, with the point of the tree at which its thinking ended."""
    candidate = pl.col("candidates").struct
    kept = [*CELL, "sample_id", "unit_id", "instance_hash", "params", "think_budget", "answer_budget", "correct"]
    return (
        samples.filter(pl.col("candidates").list.len() > 0, pl.col("metric").ne_missing("win_rate"))
        .select(*kept, "candidates")
        .explode("candidates")
        .select(*kept, candidate["branch_id"], candidate["position"], right=candidate["correct"].cast(pl.Float64))
        .with_row_index("order")
        .join(branches, on=["unit_id", "branch_id"])
        # After a control token that the model sampled, the answer may go on in the same branch.
        .with_columns(thinking=pl.when(pl.col("kind") == "answer").then("parent_id").otherwise("branch_id"))
    )


def _ratings(branches: pl.DataFrame) -> pl.DataFrame:
    critiques = branches.filter(pl.col("rating").is_not_null())
    return critiques.group_by("unit_id", thinking="parent_id", position=pl.col("at").cast(pl.Int32)).agg(
        approved=(pl.col("rating") == APPROVAL).mean(), critique_tokens=pl.mean("written") + 1
    )


def _interval(spikes: pl.DataFrame, resamples: int, seed: int) -> tuple[float | None, float | None]:
    """Spikes of one instance are alike, so whole instances are resampled."""
    sums = spikes.drop_nulls("gain").group_by("instance_hash").agg(pl.sum("gain"), pl.len()).sort("instance_hash")
    if len(sums) < MIN_INSTANCES or not spikes["gain"].abs().sum():
        return None, None
    draws = resampled_means(sums.drop("instance_hash").to_numpy().astype(np.float64), resamples, seed)
    low, high = percentile(draws[:, 0] / draws[:, 1])
    return float(low), float(high)

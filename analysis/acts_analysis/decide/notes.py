"""A report in sentences: its answer, and what a reader must know before quoting its figures."""

from collections.abc import Iterator
from math import ceil
from typing import Any, NamedTuple

import polars as pl

from acts_analysis.results.frames import Source
from acts_analysis.stats.intervals import MIN_INSTANCES, MIN_OUTCOMES
from acts_analysis.support.labels import counted, money, some

COSTS = {
    "tokens": "tokens",
    "tokens_with_prompt": "tokens with the prompt",
    "calls": "calls",
    "steps": "sequential steps",
    "latency": "seconds",
    "price": "price of a sample",
}

OFTEN_CUT = 0.25

Row = dict[str, Any]


class Line(NamedTuple):
    question: str
    name: str  # of a configuration, if one is the answer
    detail: str


def points(share: float, *, up: bool = False) -> str:
    """Write a share in points. A bound is rounded `up`, so that what is printed still holds."""
    value = ceil(1000 * share - 1e-9) / 10 if up else 100 * share
    return f"{value:g} point{'' if value == 1 else 's'}"


def best_line(row: Row) -> Line:
    """The most accurate configuration of a row of `answers`, in words."""
    if row["best"] is None:
        return Line("Most accurate", "", row["reason"])
    return _best(row)._replace(question="Only result" if row["verdict"] == "only one" else "Most accurate")


def policy_name(row: Row) -> str:
    """Name the cell of a row that has `label` and `demos`."""
    return cell_name({"label": row["label"], "label_demos": row["demos"]}, "label")


def cell_name(row: Row, which: str) -> str:
    demos = row[f"{which}_demos"]
    return f"{row[which]}, with {counted(demos, 'demo')}" if demos else row[which]


def lacking(row: Row) -> str:
    parts = {
        "missing": ("sample", "not run yet"),
        "failed": ("sample", "failed"),
        "ungraded": ("sample", "with no verdict"),
        "skipped": ("prompt", "skipped as too long"),
        "empty_cells": ("configuration", "with no result"),
        "unranked": ("configuration", "too incomplete to rank"),
        "unshared": ("instance", "left out of the ranking, which only some configurations have"),
    }
    return "; ".join(f"{counted(row[key], noun)} {what}" for key, (noun, what) in parts.items() if row[key])


def _best(row: Row) -> Line:
    value = f"{row['best_value']:.1%} [{100 * row['best_low']:.1f}, {100 * row['best_high']:.1f}]"
    measure = "Win rate" if row["metric"] == "win_rate" else "Accuracy"
    detail = f"{measure} {value} on {counted(row['n'], 'instance')}{_spent(row, 'best')}."
    # Only this way round: the best was picked for being high, so a gap to it proves little.
    if row["tied"]:
        others = row["cells"] - row["empty_cells"] - row["unranked"] - 1
        which = "The other one" if others == 1 else f"All {others:,} others"
        which = which if row["tied"] == others else f"At least {row['tied']:,} of the {others:,} others"
        detail += f" {which} could be as good."
    return Line("Best", cell_name(row, "best"), detail)


def _spent(row: Row, which: str) -> str:
    cost = row[f"{which}_cost"]
    return "" if cost is None else f", at {amount(cost, row['cost'])} {unit(row['cost'])}"


def amount(value: float, cost: str, *, like: float | None = None) -> str:
    """Write a value of a cost, with the digits that suit it, or else `like`."""
    return money(value) if cost == "price" else f"{value:,.{0 if (like or value) >= 10 else 2}f}"


def unit(cost: str) -> str:
    """Give the words that follow an amount."""
    return "a sample, at the job's prices" if cost == "price" else COSTS[cost]


def source_notes(source: Source) -> Iterator[str]:
    planned = source.manifest.samples_planned if source.manifest else source.rows
    if source.manifest and source.manifest.contests:
        yield (
            "This run was tuned, so each policy has only the instances that it ran on before it was dropped. The "
            "certificate allows for that. The other intervals do not, and are only a guide."
        )
    elif (missing := planned - source.rows) > 0:
        yield (
            f"{source.path} is unfinished, with {missing:,} of {planned:,} samples missing. "
            "Short samples finish first, so its figures may be biased."
        )
    tasks = source.manifest.raw["tasks"] if source.manifest else []
    gaps = [f"{task['name']}: {gap}." for task in tasks if task["split"] == "test" for gap in task["gaps"]]
    yield from (f"This may not be the whole benchmark. {gap}" for gap in gaps)
    if source.manifest and "pruned" in source.manifest.raw:
        yield f"The traces of {source.path} were pruned, so its signal and its thinking are not shown."
    if source.manifest and source.manifest.is_recorded:
        yield from _pool_notes(source.manifest.raw)
    if others := source.other_splits:
        yield f"Left out of test figures because their split is not 'test': {others:,} of the samples in {source.path}."


def _pool_notes(manifest: dict[str, Any]) -> Iterator[str]:
    yield "These are recorded traces, and each seed is a shuffle of them. Intervals are over instances, not shuffles."
    if any(pool["probe_every"] for model in manifest["models"] for pool in model["pools"].values()):
        yield (
            "The pool did not record what its probes cost, so they are free here, as is an answer after a cap or an "
            "early stop. Policies that use them cost more on a live model."
        )


def agreement_notes(table: pl.DataFrame) -> Iterator[str]:
    if simulated := _names(table.filter("simulated")["model"]):
        yield f"Simulated, not from a real model: the agreement of {simulated}."
    if failed := table["failed"].sum():
        yield f"Counted as another answer because they failed to run: {failed:,} of the samples with no gold answer."
    if ungraded := table["ungraded"].sum():
        yield f"Left out of the agreement, since the grader failed on them: {ungraded:,} of the samples."


def summary_notes(summary: pl.DataFrame) -> Iterator[str]:
    if simulated := _names(summary.filter("simulated")["model"]):
        yield f"Simulated, not from a real model: the results of {simulated}."
    if not summary["n"].sum():
        yield "No test sample has a verdict, so there are no figures."
    if failed := summary["failed"].sum():
        yield (
            f"Counted as wrong because they failed to run: {failed:,} of the samples. "
            "Where a baseline's sample failed, comparisons with it leave that instance out."
        )
    if ungraded := summary["ungraded"].sum():
        yield f"Left out with no verdict (a grading fault, or not judged yet): {ungraded:,} of the samples."
    if skipped := len(summary.filter(pl.col("skipped") > 0)):
        yield f"Prompts that were too long were skipped in {skipped:,} of {len(summary):,} rows, which may bias them."
    if cut := len(summary.filter(pl.col("overflowed") > 0)):
        yield f"Prompts were shortened, or lost demonstrations, to fit their cap in {cut:,} of {len(summary):,} rows."
    if often := len(summary.filter(pl.col("truncated") > OFTEN_CUT)):
        yield (
            f"A budget cut off over {OFTEN_CUT:.0%} of the samples in {often:,} of {len(summary):,} rows. "
            "Their accuracy says as much about the budget as about the method or the prompt."
        )
    if uneven := _names(summary.filter((pl.col("n") < pl.col("n").max()).over("task"))["task"]):
        yield f"The rows of {uneven} cover different numbers of instances, so they do not compare directly."
    if tasks := _names(summary.drop_nulls("clusters")["task"]):
        yield f"Intervals and tests on {tasks} take whole clusters of instances, which are not independent."
    if wilson := len(summary.filter((pl.col("interval") == "wilson") | (pl.col("score_interval") == "wilson"))):
        clusters = " Instances in one cluster count as one." if summary["clusters"].count() else ""
        yield (
            f"Wilson intervals replace the bootstrap in {wilson:,} of {len(summary):,} rows, which have fewer than "
            f"{MIN_INSTANCES} instances, or fewer than {MIN_OUTCOMES} instances' worth of right or of wrong answers."
            f"{clusters}"
        )


def win_rate_notes(rates: pl.DataFrame) -> Iterator[str]:
    for task, judge in rates.select("task", "judge").unique(maintain_order=True).rows():
        yield (
            f"Win rates on {task} were judged by {judge or 'an unnamed judge'}. "
            "They do not compare with the leaderboard, unless its own judge and prompt gave them."
        )
    fitted = rates.filter(pl.col("lc_win_rate").is_not_null())
    if len(fitted):
        yield "Length-controlled win rates come from a plain logistic fit, not the leaderboard's penalised one."
    if tasks := _names(fitted.filter(lc_terms="length only")["task"]):
        yield f"The length control on {tasks} has no difficulty term, which needs a difficulty for every instance."
    for reason, count in rates["lc_reason"].drop_nulls().value_counts().sort("lc_reason").rows():
        yield f"The length control is incomplete in {count:,} of {len(rates):,} rows: {reason}."


def _names(names: pl.Series) -> str:
    return some(names.unique().sort().to_list())

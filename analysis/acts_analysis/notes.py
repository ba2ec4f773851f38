"""What a reader must know before quoting a report's figures."""

from collections.abc import Iterator

import polars as pl

from acts_analysis.intervals import MIN_INSTANCES, MIN_OUTCOMES


def summary_notes(summary: pl.DataFrame) -> Iterator[str]:
    if simulated := _names(summary.filter("simulated")["model"]):
        yield f"Simulated, not from a real model: the results of {simulated}."
    if not summary["samples"].sum():
        yield "No test sample has a verdict, so there are no figures."
    if failed := summary["failed"].sum():
        yield f"Left out because they failed to run: {failed:,} of the samples."
    if ungraded := summary["ungraded"].sum():
        yield f"Left out with no verdict (a grading fault, or not judged yet): {ungraded:,} of the samples."
    if uneven := _names(summary.filter((pl.col("n") < pl.col("n").max()).over("task"))["task"]):
        yield f"The rows of {uneven} cover different numbers of instances, so they do not compare directly."
    if wilson := len(summary.filter((pl.col("interval") == "wilson") | (pl.col("score_interval") == "wilson"))):
        yield (
            f"Wilson intervals replace the bootstrap in {wilson:,} of {len(summary):,} rows, which have fewer than "
            f"{MIN_INSTANCES} instances, or fewer than {MIN_OUTCOMES} instances' worth of right or of wrong answers."
        )


def win_rate_notes(rates: pl.DataFrame) -> Iterator[str]:
    for task, judge in rates.select("task", "judge").unique(maintain_order=True).rows():
        yield (
            f"Win rates on {task} were judged by {judge or 'an unnamed judge'}. "
            "Only those from the official judge compare with the leaderboard."
        )
    fitted = rates.filter(pl.col("lc_win_rate").is_not_null())
    if len(fitted):
        yield "Length-controlled win rates come from a plain logistic fit, not the leaderboard's penalised one."
    if tasks := _names(fitted.filter(lc_terms="length only")["task"]):
        yield f"The length control on {tasks} has no difficulty term, which needs a difficulty for every instance."
    for reason, count in rates["lc_reason"].drop_nulls().value_counts().sort("lc_reason").rows():
        yield f"The length control is incomplete in {count:,} of {len(rates):,} rows: {reason}."


def _names(names: pl.Series) -> str:
    distinct = names.unique().sort().to_list()
    return ", ".join(distinct[:5]) + (f" and {len(distinct) - 5} more" if len(distinct) > 5 else "")

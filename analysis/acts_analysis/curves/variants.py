"""Paired differences between prompts that differ in one thing: the style, an ablation, an audit or the scaffold."""

import polars as pl

from acts_analysis.curves.settings import described, twins, without
from acts_analysis.io.columns import CELL
from acts_analysis.results.frames import Results
from acts_analysis.results.reader import Samples, as_results
from acts_analysis.support.argument_types import Interval, Resamples, Seed
from acts_analysis.support.arguments import checked
from acts_analysis.tables.comparisons import compare_cells

_AUTO = pl.col("set_demos").eq_missing("auto")
_SHOWN = [
    "baseline",
    "baseline_demos",
    "n",
    "accuracy",
    "baseline_accuracy",
    "delta",
    "ci_low",
    "ci_high",
    "p",
    "p_holm",
]


@checked
def phasepilot_gains(
    samples: Samples, *, resamples: Resamples = 1000, seed: Seed = 0, interval: Interval = "percentile"
) -> pl.DataFrame:
    """The accuracy of `phasepilot` less that of `cot` in the same configuration, with the task's depth and rate."""
    results = as_results(samples)
    cells = described(results)
    table = _compare(results, cells, _against_cot(cells), resamples, seed, interval)
    return table.select(*CELL, without("task", "depth", "rate").alias("family"), "depth", "rate", *_SHOWN, "overflowed")


@checked
def ablations(
    samples: Samples, *, resamples: Resamples = 1000, seed: Seed = 0, interval: Interval = "percentile"
) -> pl.DataFrame:
    """Each ablation less the whole prompt, each fixed N less `demos: auto`, and a generated query state less none."""
    results = as_results(samples)
    cells = described(results)
    fixed = twins(cells.filter(_AUTO), cells.filter(~_AUTO), ["set_demos", "set_proxy"], pl.lit(True))
    fixed = fixed.select(cell="baseline_cell", baseline_cell="cell", variant=pl.lit("fixed N"))
    state = _switched(cells, "query_state").with_columns(variant="query_state=" + pl.col("variant"))
    table = _compare(results, cells, pl.concat([_switched(cells, "ablation"), state, fixed]), resamples, seed, interval)
    return table.select(*CELL, pl.col("variant").alias("ablation"), *_SHOWN, "overflowed")


@checked
def audits(
    samples: Samples, *, resamples: Resamples = 1000, seed: Seed = 0, interval: Interval = "percentile"
) -> pl.DataFrame:
    """Each leakage audit less the unchanged prompt."""
    return _one_switch(as_results(samples), "audit", resamples, seed, interval)


@checked
def transfers(
    samples: Samples, *, resamples: Resamples = 1000, seed: Seed = 0, interval: Interval = "percentile"
) -> pl.DataFrame:
    """Each task with another's scaffold, less the same with its own."""
    return _one_switch(as_results(samples), "scaffold", resamples, seed, interval)


def _against_cot(cells: pl.DataFrame) -> pl.DataFrame:
    ours, theirs = (cells.filter(style=style) for style in ("phasepilot", "cot"))
    alike = twins(ours, theirs, ["style"], _AUTO)
    # With no `cot` that chose its own count, a chosen count meets each fixed one.
    alone = ours.filter(_AUTO).join(alike, on="cell", how="anti")
    return pl.concat([alike, twins(alone, theirs.filter(~_AUTO), ["style", "set_demos", "set_proxy"], _AUTO)])


def _switched(cells: pl.DataFrame, switch: str) -> pl.DataFrame:
    value = pl.col(f"set_{switch}")
    pairs = twins(cells.filter(value.is_not_null()), cells.filter(value.is_null()), [f"set_{switch}"], _AUTO)
    return pairs.join(cells.select("cell", variant=value), on="cell", maintain_order="left")


def _one_switch(results: Results, switch: str, resamples: int, seed: int, interval: str) -> pl.DataFrame:
    cells = described(results)
    table = _compare(results, cells, _switched(cells, switch), resamples, seed, interval)
    return table.select(*CELL, pl.col("variant").alias(switch), *_SHOWN, "overflowed")


def _compare(
    results: Results, cells: pl.DataFrame, pairs: pl.DataFrame, resamples: int, seed: int, interval: str
) -> pl.DataFrame:
    cut = (pl.col("skipped") + pl.col("dropped_demos") + pl.col("shortened")) > 0
    theirs = cells.select(baseline_cell="cell", baseline="label", baseline_demos="demos", baseline_cut=cut)
    named = pairs.join(cells.select("cell", *CELL, "depth", "rate", cut=cut), on="cell").join(
        theirs, on="baseline_cell"
    )
    compared = compare_cells(
        results, pairs.select("cell", "baseline_cell").unique(), resamples=resamples, seed=seed, interval=interval
    )
    keys = [*CELL, "baseline", "baseline_demos"]
    return (
        named.join(compared.rename({"value": "accuracy", "baseline_value": "baseline_accuracy"}), on=keys)
        .with_columns(overflowed=pl.col("cut") | pl.col("baseline_cut"))
        .sort(keys)
    )

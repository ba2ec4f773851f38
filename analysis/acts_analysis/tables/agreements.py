"""Where there are no gold answers: how often each configuration gives the answer that its baseline gives."""

from dataclasses import replace

import polars as pl

from acts_analysis.io.columns import CELL
from acts_analysis.results.frames import Results
from acts_analysis.results.reader import Samples, as_results
from acts_analysis.stats.intervals import estimate_means
from acts_analysis.support.argument_types import Interval, Label, Resamples, Seed
from acts_analysis.support.arguments import checked
from acts_analysis.tables.baselines import main_baselines
from acts_analysis.tables.estimates import estimate_columns

_COLUMNS = [
    *[*CELL, "n", "baseline", "baseline_demos", "agreement", "ci_low", "ci_high", "interval", "answered"],
    *["mean_tokens", "mean_steps", "saving", "samples", "failed", "ungraded", "missing", "simulated"],
]


@checked
def agreement(
    samples: Samples,
    baseline: Label | None = None,
    resamples: Resamples = 1000,
    seed: Seed = 0,
    *,
    interval: Interval = "percentile",
) -> pl.DataFrame:
    """For each cell of a task with no gold answers, its cost, and the share of its answers that are its baseline's.

    Two samples of one instance and seed are compared. Two missing answers differ, and a failed sample has none.
    """
    results = against_baselines(as_results(samples), baseline)
    cells = results.cells
    estimates = estimate_means(results.means(cells), resamples, seed, interval, results.clusters(cells))
    answered = results.answers.group_by("cell").agg(answered=pl.col("answer").is_not_null().mean())
    theirs = cells.select(reference="cell", baseline="label", baseline_demos="demos", baseline_tokens="tokens")
    return (
        cells.with_columns(estimate_columns(estimates, "agreement", "ci_low", "ci_high", "interval"))
        .join(answered, on="cell", how="left")
        .join(theirs, on="reference", how="left")
        .with_columns(
            mean_tokens="tokens",
            mean_steps="steps",
            saving=pl.when(pl.col("baseline_tokens") > 0).then(1 - pl.col("tokens") / pl.col("baseline_tokens")),
        )
        .select(_COLUMNS)
        .sort(CELL)
    )


def against_baselines(results: Results, baseline: str | None) -> Results:
    """Give the results of the unlabelled cells, with agreement as their `value`, and their baseline as `reference`.

    Where no single cell is the baseline, the values are null.
    """
    cells = results.unlabelled_cells
    found = main_baselines(results.all_cells, baseline)
    single = {key: own[0]["cell"] for key, own in found.items() if len(own) == 1}
    references = list(map(single.get, cells["model", "task"].rows()))
    cells = cells.with_columns(reference=pl.Series(references, dtype=pl.UInt32))
    shares = _shares(results.answers, cells.select("cell", "reference"))
    instances = results.instances.drop("value").join(shares, on=["cell", "instance"], how="left", maintain_order="left")
    means = shares.group_by("cell").agg(pl.col("value").sort().mean())
    cells = cells.drop("value").join(means, on="cell", how="left", maintain_order="left")
    return replace(results, cells=cells, instances=instances, unlabelled_cells=results.unlabelled_cells.clear())


def _shares(answers: pl.DataFrame, references: pl.DataFrame) -> pl.DataFrame:
    """A baseline with fewer seeds or orderings, as a greedy one has, lends its own in turn."""
    repeats = ["ordering", "seed"]
    theirs = answers.select("instance", *repeats, reference="cell", theirs="answer").join(
        references, on="reference", how="semi"
    )
    counts = theirs.group_by("reference").agg((pl.max(name) + 1).alias(f"{name}s") for name in repeats)
    own = answers.join(references, on="cell").join(counts, on="reference")
    own = own.with_columns(pl.col(name) % pl.col(f"{name}s") for name in repeats)
    same = (pl.col("answer") == pl.col("theirs")).fill_null(False) | (pl.col("cell") == pl.col("reference"))
    return own.join(theirs, on=["reference", "instance", *repeats]).group_by("cell", "instance").agg(value=same.mean())

"""One row for each model, task, label and demonstration count: accuracy, its interval, and cost."""

import numpy as np
import polars as pl

from acts_analysis.io.columns import CELL
from acts_analysis.results.frames import Results
from acts_analysis.results.reader import Samples, as_results
from acts_analysis.stats.intervals import estimate_means
from acts_analysis.support.argument_types import Interval, Resamples, Seed
from acts_analysis.support.arguments import checked
from acts_analysis.tables.estimates import estimate_columns

COLUMNS = [
    *CELL,
    *["n", "accuracy", "ci_low", "ci_high", "mean_tokens", "interval"],
    *["metric", "score", "score_low", "score_high", "score_interval"],
    *["samples", "failed", "ungraded", "truncated", "stopped_by_policy", "simulated"],
    *["p95_tokens", "skipped", "overflowed", "clusters"],
]
ACCURACY = ["accuracy", "ci_low", "ci_high", "interval"]
SCORE = ["score", "score_low", "score_high", "score_interval"]

LEFT_OUT = ["missing", "skipped", "failed", "ungraded"]


@checked
def summarize(
    samples: Samples, resamples: Resamples = 1000, seed: Seed = 0, *, interval: Interval = "percentile"
) -> pl.DataFrame:
    """Average each test instance over its samples, then give each cell's mean over instances with a 95% interval."""
    results = as_results(samples)
    cells = shown_cells(results)
    verdicts, scores = results.means(cells, "correct"), results.means(cells, "score")
    correct = estimate_means(verdicts, resamples, seed, interval, results.clusters(cells, "correct"))
    differing = [index for index, own in enumerate(scores) if not np.array_equal(own, verdicts[index])]
    clusters = results.clusters(cells[differing], "score")
    estimates = estimate_means([scores[index] for index in differing], resamples, seed, interval, clusters)
    others = dict(zip(differing, estimates, strict=True))
    score = [others.get(index, estimate) for index, estimate in enumerate(correct)]
    return cells.with_columns(*estimate_columns(correct, *ACCURACY), *estimate_columns(score, *SCORE)).select(COLUMNS)


@checked
def coverage(samples: Samples) -> pl.DataFrame:
    """The cells that lack samples, and why. `skipped` counts prompts; the other columns but `n` count samples."""
    cells = as_results(samples).cells.filter(pl.sum_horizontal(LEFT_OUT) > 0)
    return cells.select(*CELL, "n", "planned", "samples", *LEFT_OUT)


def shown_cells(results: Results) -> pl.DataFrame:
    """All cells but those that are only planned."""
    cells = results.cells.filter(pl.sum_horizontal("samples", "failed", "ungraded", "skipped") > 0)
    counts = [None if own is None else len(own) for own in results.clusters(cells)]
    return cells.with_columns(
        mean_tokens="tokens",
        overflowed=pl.col("shortened") + pl.col("dropped_demos"),
        clusters=pl.Series(counts, dtype=pl.Int64),
    )

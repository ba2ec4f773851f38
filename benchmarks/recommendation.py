"""The bias and coverage of `recommend`, on simulated policies with a known truth. docs/tuning.md sums up its tables.

python benchmarks/recommendation.py [--runs 200] [--only coverage|more]
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from acts_analysis import recommend
from acts_analysis.results.reader import as_results
from acts_analysis.stats.intervals import MARGIN, wilson

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from simulated_sweeps import policies, with_truth

GOALS = {"400 tokens": {"max_tokens": 400}, "2 points": {"max_loss": MARGIN}}
RAMP = 0.95 - 0.35 * np.linspace(1, 0, 25) ** 3  # the cheapest policies lose much, and the dearest nothing
# True accuracies from the cheapest to the baseline, the share of a verdict that is the instance's, and the instances.
CASES = {
    "50 alike at 70%": (np.full(50, 0.7), 0.5, (32, 200)),
    "25 alike at 85%, independent": (np.full(25, 0.85), 0.0, (16, 32)),
    "25 from 60% to 95%": (RAMP, 0.7, (16, 32, 500)),
    "24 at 92%, baseline 95%": (np.array([*[0.92] * 24, 0.95]), 0.9, (16, 32, 500)),
}


def covers(truth: str, low: str, high: str) -> pl.Expr:
    return pl.col(truth).is_between(low, high).mean()


def coverage(runs: int) -> Iterator[dict]:
    """The naive figure is the named policy's on all instances, with its Wilson interval."""
    cases = [(name, truth, shared, n) for name, (truth, shared, sizes) in CASES.items() for n in sizes]
    for seed, (name, truth, shared, n) in enumerate(cases):
        results = as_results(policies(truth, n, runs, correlation=shared, seed=seed))
        for goal, limit in GOALS.items():
            found = with_truth(recommend(results, **limit), truth)
            naive = [wilson(value, n) for value in found["naive_value"]]
            found = found.with_columns(low=np.array([e.low for e in naive]), high=np.array([e.high for e in naive]))
            best = truth[np.linspace(100, 600, len(truth)) <= 400].max() if "max_tokens" in limit else truth[-1]
            figures = found.select(
                naive_bias=(pl.col("naive_value") - pl.col("truth")).mean(),
                bias=(pl.col("value") - pl.col("truth")).mean(),
                naive_covers=covers("truth", "low", "high"),
                covers=covers("truth", "value_low", "value_high"),
                delta_covers=covers("true_delta", "ci_low", "ci_high"),
                tokens_cover=covers("true_tokens", "spent_low", "spent_high"),
                clear=(pl.col("verdict") == "clear").mean(),
                wrongly_clear=((pl.col("verdict") == "clear") & (pl.col("truth") < best - MARGIN)).mean(),
            )
            yield {"policies": name, "n": n, "goal": goal} | (100 * figures).row(0, named=True)


def more(runs: int) -> Iterator[dict]:
    """How often a run with the median of the advised counts is clear."""
    truth = np.array([0.7, 0.8, 0.9, 0.95, 0.95, 0.95, 0.95, 0.95])
    for shared in (0.9, 0.99):
        for goal, limit in GOALS.items():
            advised = recommend(policies(truth, 32, runs, correlation=shared), **limit)["more_instances"].drop_nulls()
            low, median, high = (int(each) for each in np.quantile(advised, [0.1, 0.5, 0.9]))
            again = recommend(policies(truth, 32 + median, runs // 4, correlation=shared, seed=1), **limit)
            clear = 100 * (again["verdict"] == "clear").sum() / len(again)
            yield {"shared": shared, "goal": goal, "10%": low, "median": median, "90%": high, "then clear": clear}


def main() -> None:
    studies = {study.__name__: study for study in (coverage, more)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--only", choices=studies)
    arguments = parser.parse_args()
    with pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=200, fmt_str_lengths=60, float_precision=2):
        for name, study in studies.items():
            if arguments.only in (None, name):
                print(name, pl.DataFrame(study(arguments.runs)), sep="\n", flush=True)


if __name__ == "__main__":
    main()

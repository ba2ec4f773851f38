"""How well `thresholds` recovers planted curves. docs/phasepilot.md sums up its tables.

python benchmarks/threshold_recovery.py [--trials 200] [--only sigmoids|edges|nulls|limits|scaling]
"""

import argparse
import sys
from collections.abc import Iterator
from itertools import count, product
from pathlib import Path

import numpy as np
import polars as pl

from acts_analysis.curves import scaling_fits, thresholds

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from simulated_sweeps import GRID, noisy, sigmoid

NOISE = {"independent": {}, "correlated": {"correlation": 0.5, "seeds": 3}, "nested": {"correlation": 1.0}}
DOUBLINGS = np.log2(GRID)
NULLS = {
    "flat": [np.full(7, level) for level in (0.05, 0.5, 0.9)],
    "line in ln N": [0.2 + rise * DOUBLINGS / 6 for rise in (0.1, 0.2, 0.4, 0.7)],
    "1 − exp(−N/K)": [0.9 - 0.7 * np.exp(-GRID / k) for k in (1, 2, 3, 4, 8, 16)],
    "N / (N + K)": [0.1 + 0.8 * GRID / (GRID + k) for k in (1, 2, 4, 8)],
    "line in ln N, then level": [0.2 + 0.6 * np.minimum(DOUBLINGS / knee, 1) for knee in (1, 2, 3, 4)],
}
# Each breaks an assumption of the verdict.
LIMITS = {
    "tanh(N/K), K = 5": (0.2 + 0.7 * np.tanh(GRID / 5), 0),
    "line in N, level from 8": (0.2 + 0.7 * np.minimum(GRID / 8, 1), 0),
    "line in ln N, each count off by 3 points": (0.2 + 0.3 * DOUBLINGS / 6, 0.03),
}


def judged(curves: np.ndarray, n: int, seed: int, **noise: float) -> pl.DataFrame:
    return thresholds(noisy(curves, n, seed=seed, **noise), seed=seed)


def covered(found: pl.DataFrame, truth: float | np.ndarray) -> float:
    low, high = found["n_c_low"].fill_null(0).to_numpy(), found["n_c_high"].fill_null(np.inf).to_numpy()
    return float(((low <= truth) & (truth <= high)).mean())


def edges(trials: int, seeds: Iterator[int]) -> Iterator[dict]:
    """N_c across the grid and beyond it, with a third of the trials under each kind of noise.

    A curve that gets no number counts as an infinite error.
    """
    cases = [(slope, 0.2, 0.8) for slope in (2, 3, 4, 6, 8)] + [(4, 0.1, 0.9), (4, 0.1, 0.6), (4, 0.5, 0.9)]
    places = (0.5, 1, 1.2, 1.5, 2, 3, 8, 22, 30, 34, 45, 54, 64, 128)
    for (slope, floor, ceiling), truth in product(cases, places):
        curves = np.tile(sigmoid(truth, slope, floor, ceiling), (trials // len(NOISE), 1))
        found = pl.concat(judged(curves, 500, next(seeds), **noise) for noise in NOISE.values())
        yield {"slope": slope, "rise": f"{floor} to {ceiling}", "N_c": float(truth)} | {
            "median error": (found["n_c"] / truth - 1).abs().fill_null(np.inf).median(),
            "the paper's": (found["paper_n_c"] / truth - 1).abs().median(),
            "covered": covered(found, truth),
            "no number": found["n_c"].is_null().mean(),
            "an open end": (found["n_c_low"].is_null() | found["n_c_high"].is_null()).mean(),
            "high / low": (found["n_c_high"] / found["n_c_low"]).median(),
        }


def sigmoids(trials: int, seeds: Iterator[int]) -> Iterator[dict]:
    """N_c is uniform in ln N from 4 to 16, two steps inside the grid."""
    cases = [(slope, 0.2, 0.8) for slope in (4, 6, 8, 12, 20, 100)] + [(4, 0.1, 0.9), (4, 0.5, 0.9), (4, 0.4, 0.7)]
    for (slope, floor, ceiling), (name, noise) in product(cases, NOISE.items()):
        truth = 4 * 4 ** np.random.default_rng(next(seeds)).random(trials)
        found = judged(np.array([sigmoid(n_c, slope, floor, ceiling) for n_c in truth]), 500, next(seeds), **noise)
        error = (found["n_c"] / truth - 1).abs()
        yield {"slope": slope, "rise": f"{floor} to {ceiling}", "noise": name} | {
            "within 15%": (error <= 0.15).mean(),
            "median error": error.median(),
            "sigmoid within 15%": ((found["sigmoid_n_c"] / truth - 1).abs() <= 0.15).mean(),
            "covered": covered(found, truth),
            "high / low": (found["n_c_high"] / found["n_c_low"]).median(),
            "called": found["threshold_like"].mean(),
        }


def nulls(trials: int, seeds: Iterator[int]) -> Iterator[dict]:
    """Every shape at 20, 100 and 500 instances under each kind of noise."""
    for name, curves in NULLS.items():
        rates = pl.concat(
            judged(np.repeat(curves, trials // 2, axis=0), n, next(seeds), **noise)
            .with_columns(shape=pl.int_range(pl.len()) // (trials // 2), n=n, noise=pl.lit(kind))
            .select("shape", "n", "noise", ours="threshold_like", paper="paper_threshold_like", unguarded=_unguarded())
            for n, (kind, noise) in product((20, 100, 500), NOISE.items())
        )
        by_case = rates.group_by("shape", "n").agg(pl.mean("ours", "paper", "unguarded"))
        for (n,), cases in by_case.sort("n").group_by("n", maintain_order=True):
            yield {"curve": name, "instances": n, "sweeps": len(rates.filter(n=n))} | {
                f"{verdict}{kind}": getattr(cases[verdict], summary)()
                for verdict in ("ours", "unguarded", "paper")
                for kind, summary in (("", "mean"), (", worst", "max"))
            }


def _unguarded() -> pl.Expr:
    """Our verdict without its test against saturating curves."""
    shaped = pl.col("paper_threshold_like") & (pl.col("steps_from_edge") > 0)
    return (shaped & (pl.col("gap_low") > 0) & (pl.col("p_line") <= 0.05)).fill_null(False)


def limits(trials: int, seeds: Iterator[int]) -> Iterator[dict]:
    for name, (curve, jitter) in LIMITS.items():
        found = judged(np.tile(curve, (trials, 1)), 500, next(seeds), jitter=jitter)
        yield {"curve": name, "called": found["threshold_like"].mean()}
    # The fewest instances that get a verdict, one kind of noise at a time: an average could hide the worst.
    for (knee, curve), (name, noise) in product(enumerate(NULLS["line in ln N, then level"], 1), NOISE.items()):
        found = judged(np.tile(curve, (4 * trials, 1)), 20, next(seeds), **noise)
        yield {"curve": f"level from {2**knee}, 20 instances, {name}", "called": found["threshold_like"].mean()}


def scaling(trials: int, seeds: Iterator[int]) -> Iterator[dict]:
    """c = 1.5 and k₀ = 800, at four depths and four budgets."""
    design = list(product((3, 4, 5, 6), (512, 1024, 2048, 4096)))
    curves = np.array([sigmoid(1.5 * depth / -np.expm1(-k / 800)) for depth, k in design])
    facts = pl.DataFrame(
        [(f"{index:04}", f"t(depth={depth})", f"cot prompt={k}", k) for index, (depth, k) in enumerate(design)],
        ["task", "name", "label", "prompt_budget"],
        orient="row",
    )
    runs = (noisy(curves, 500, seed=next(seeds)).drop("label").join(facts, on="task") for _ in range(trials // 5))
    fits = pl.concat(scaling_fits(rows.with_columns(task="name", overflow=pl.lit("shorten"))) for rows in runs)
    for name in ("c", "k0", "error_depths", "error_budgets"):
        yield {"value": name, "fits": len(fits), "mean": fits[name].mean(), "sd": fits[name].std()}


def main() -> None:
    studies = {study.__name__: study for study in (sigmoids, nulls, limits, scaling, edges)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--only", choices=studies)
    arguments = parser.parse_args()
    with pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=200, fmt_str_lengths=60, float_precision=3):
        for number, (name, study) in enumerate(studies.items()):
            if arguments.only in (None, name):
                print(name, pl.DataFrame(study(arguments.trials, count(1000 * number))), sep="\n", flush=True)


if __name__ == "__main__":
    main()

"""How often comparisons of models find a planted change, and how often they report one that is not there.

python benchmarks/model_recovery.py [--trials 200]
"""

import argparse
import sys
from pathlib import Path

import polars as pl

from acts_analysis import curves, model_comparisons, read_results

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from simulated_checkpoints import checkpoints

CLAIMS = ["better", "worse", "shorter", "longer", "lower", "higher"]


def measure(n_c: float, thinking: float, *, models: int, instances: int, trials: int) -> dict[str, object]:
    """The first model has N_c = 8 and thinks for 1,000 tokens, and the others as given. A trial is a task."""
    truth = {"step-0": (8, 1000)} | {f"step-{step}": (n_c, thinking) for step in range(1, models)}
    results = read_results(checkpoints(truth, instances, tasks=trials, seed=instances + models))
    pooled, shifts = model_comparisons(results, pooled=True), curves.model_shifts(results)

    def claimed(table: pl.DataFrame, verdict: str) -> float:
        return table.group_by("task").agg(pl.col(verdict).is_in(CLAIMS).any())[verdict].mean()

    def covered(table: pl.DataFrame, name: str, value: float) -> float:
        low, high = (table[f"{name}_{end}"] for end in ("low", "high"))
        return ((low <= value).fill_null(True) & (high >= value).fill_null(True)).mean()

    return {
        "n_c": n_c,
        "thinking": thinking,
        "models": models,
        "instances": instances,
        "accuracy claimed": claimed(pooled, "verdict"),
        "thinking claimed": claimed(pooled, "thinking_verdict"),
        "N_c claimed": claimed(shifts, "verdict"),
        "thinking covered": covered(pooled, "thinking", thinking / 1000 - 1),
        "shift covered": covered(shifts, "shift", n_c / 8),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200)
    trials = parser.parse_args().trials
    cases = [(8, 1000, 2, 100), (8, 1000, 8, 100), (8, 1000, 8, 300), (4, 900, 2, 100), (4, 900, 2, 300)]
    rows = [
        measure(n_c, thinking, models=models, instances=instances, trials=trials)
        for n_c, thinking, models, instances in cases
    ]
    with pl.Config(tbl_cols=-1, tbl_width_chars=200):
        print(pl.DataFrame(rows))

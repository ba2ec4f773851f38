"""How often the gate fails a night, with and without a real drop. docs/nightly.md has its table.

python benchmarks/gate_power.py [--trials 1000]
"""

import argparse
import sys
from pathlib import Path

import numpy as np

from acts_analysis.decide.changes import find_changes
from acts_analysis.results.reader import read_inputs

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from simulated_nights import twelve_cells

CHANGES = {"none": [0] * 12, "all 4 points down": [0.04] * 12, "one 12 points down": [0.12] + [0] * 11}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    trials, rng = parser.parse_args().trials, np.random.default_rng(0)
    print(
        "| Change | Policies change on | Fails | Without the pooled test | At half the level |\n|---|---|---|---|---|"
    )
    for shared in (False, True):
        for name, drops in CHANGES.items():
            fails = np.zeros(3)
            for _ in range(trials):
                results = read_inputs(twelve_cells(rng, drops, shared=shared))
                whole, half = (find_changes(results, old_runs=old_runs).drops for old_runs in (1, 2))
                fails += [len(whole) > 0, whole["task"].count() > 0, len(half) > 0]
            shares = " | ".join(f"{share:.1%}" for share in fails / trials)
            print(f"| {name} | {'the same' if shared else 'their own'} instances | {shares} |", flush=True)


if __name__ == "__main__":
    main()

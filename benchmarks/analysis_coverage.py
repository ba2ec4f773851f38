"""How often intervals cover a known truth, and how often tests reject when nothing differs.

python benchmarks/analysis_coverage.py [--experiments 10000] [--tables 1000]
"""

import argparse
from collections.abc import Iterator

import numpy as np

from acts_analysis.stats.basics import Floats
from acts_analysis.stats.intervals import estimate_means
from acts_analysis.stats.sign_flip import ALPHA, holm
from acts_analysis.tables.differences import difference_intervals, paired_differences

BATCH = 200  # experiments that share a seed, and so a weight matrix
SEEDS = 3


def chances(rng: np.random.Generator, accuracy: float, shape: tuple[int, ...]) -> Floats:
    """Each instance has a chance of its own, so that its seeds agree more often than not."""
    return rng.beta(accuracy, 1 - accuracy, shape)


def means(rng: np.random.Generator, chance: Floats, seeds: int = SEEDS) -> Floats:
    return rng.binomial(seeds, chance) / seeds


def batches(experiments: int) -> Iterator[tuple[int, np.random.Generator]]:
    for seed in range(max(1, experiments // BATCH)):
        yield seed, np.random.default_rng([seed, 1])


def accuracy_coverage(n: int, accuracy: float, interval: str, experiments: int) -> float:
    covered = []
    for seed, rng in batches(experiments):
        estimates = estimate_means(list(means(rng, chances(rng, accuracy, (BATCH, n)))), 1000, seed, interval)
        covered += [each.low <= accuracy <= each.high for each in estimates]
    return float(np.mean(covered))


def difference_coverage(n: int, accuracy: float, loss: float, shared: bool, experiments: int) -> float:
    """A policy loses a share of the right answers. With a shared trace, it differs in nothing else."""
    covered = []
    for seed, rng in batches(experiments):
        chance = chances(rng, accuracy, (BATCH, n))
        right = rng.binomial(SEEDS, chance)
        kept = rng.binomial(right if shared else rng.binomial(SEEDS, chance), 1 - loss / accuracy)
        table = difference_intervals(list((kept - right) / SEEDS), 1000, seed)
        covered += list((table["ci_low"] <= -loss) & (-loss <= table["ci_high"]))
    return float(np.mean(covered))


def false_alarms(n: int, comparisons: int, seeds: int, tables: int) -> tuple[float, float]:
    """The share of tables with a rejection after Holm's correction: by the sign-flip p, and by the bootstrap p."""
    alarms = []
    for seed in range(tables):
        rng = np.random.default_rng([seed, 2])
        cells = means(rng, np.tile(chances(rng, 0.6, (n,)), (comparisons + 1, 1)), seeds)
        table = paired_differences(list(cells[1:] - cells[0]), 1000, seed // 20)
        alarms.append([holm(table[name]).min() <= ALPHA for name in ("p", "p_bootstrap")])
    ours, bootstrap = np.mean(alarms, axis=0)
    return ours, bootstrap


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--experiments", type=int, default=10_000)
    parser.add_argument("--tables", type=int, default=1000)
    given = parser.parse_args()
    for n, accuracy in [(500, 0.6), (500, 0.9), (500, 0.97), (500, 0.995), (100, 0.85), (30, 0.6), (30, 0.95)]:
        shares = [accuracy_coverage(n, accuracy, interval, given.experiments) for interval in ("percentile", "bca")]
        print(f"accuracy {accuracy} on {n} instances: percentile {shares[0]:.1%}, BCa {shares[1]:.1%}", flush=True)
    for n, loss, shared in [
        (500, 0.03, False),
        (500, 0.03, True),
        (500, 0.002, True),
        (30, 0.03, False),
        (30, 0.03, True),
    ]:
        share = difference_coverage(n, 0.6, loss, shared, given.experiments)
        print(
            f"a loss of {loss} on {n} instances, {'shared' if shared else 'separate'} traces: {share:.1%}", flush=True
        )
    for n, comparisons, seeds in [(30, 50, 3), (500, 50, 3), (500, 1, 3)]:
        ours, bootstrap = false_alarms(n, comparisons, seeds, given.tables)
        print(f"{comparisons} null comparisons on {n} instances: sign-flip {ours:.1%}, bootstrap p {bootstrap:.1%}")


if __name__ == "__main__":
    main()

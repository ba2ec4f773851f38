"""The chance that a vote among k of a prompt's samples is right, over every way of choosing those k."""

from collections.abc import Sequence
from functools import lru_cache, partial
from math import comb

import numpy as np
from scipy.linalg import toeplitz

from acts_analysis.stats.basics import Floats


def majority_chances(answers: Sequence[tuple[int, int]], n: int, most: int) -> Floats:
    """Give it for each k from 0 to `most`. A tie is broken at random, as by the order of the draws.

    `answers` has, for each distinct answer, how many of the n samples gave it and how many of those were right. The
    other samples gave none, and do not vote. The subsets are counted as the coefficients of polynomials.
    """

    ways = partial(_ways, n=n, most=most)

    def times(by_ties: Floats, factor: Floats) -> Floats:
        return by_ties @ np.triu(toeplitz(factor))

    chances, degrees = np.zeros(most + 1), np.arange(most + 1)
    for winner, (count, right) in enumerate(answers):
        own = ways(count)
        for votes in range(1, min(count, most) + 1) if right else ():
            rivals = [other for index, (other, _) in enumerate(answers) if index != winner and other >= votes]
            by_ties = ways(n - count - sum(rivals))[None]  # a row for each number of rivals with as many votes
            for factor in map(ways, rivals):
                fewer, level = times(by_ties, factor * (degrees < votes)), times(by_ties, factor * (degrees == votes))
                by_ties = (np.pad(fewer, ((0, 1), (0, 0))) + np.pad(level, ((1, 0), (0, 0))))[: most // votes]
            wins = (by_ties / np.arange(1, len(by_ties) + 1)[:, None]).sum(axis=0)
            chances[votes:] += right / count * own[votes] * wins[: most + 1 - votes]
    return (chances / ways(n)).clip(0, 1)


@lru_cache(4096)
def _ways(count: int, *, n: int, most: int) -> Floats:
    """The ways to take 0, 1, 2, … of so many samples, scaled so that none overflows."""
    return np.array([comb(count, taken) / n**taken for taken in range(most + 1)])

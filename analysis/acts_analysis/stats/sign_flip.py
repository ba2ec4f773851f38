"""The two-sided sign-flip test of paired differences, and corrections for testing many."""

from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from math import ceil, lcm

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from acts_analysis.stats.basics import TIE, Floats
from acts_analysis.stats.clusters import Clusterings
from acts_analysis.stats.intervals import stacked

ALPHA = 0.05
SMALLEST_P = 1e-12  # the exact sum is good to about 1e-15

_FLIPS = 10_000
_SETTLED = 50  # after this many flips as extreme as the data, p is known to about 14%
_MAX_LATTICE = 100_000
_MAX_MAGNITUDES = 64


def sign_flip(differences: Sequence[Floats], tests: int, seed: int = 0, clusters: Clusterings = ()) -> Floats:
    """For each array, the chance of a sum as far from 0 if every difference were as likely to have the other sign.

    Differences of accuracy are multiples of one fraction, so all flips can be counted. Others get random flips: enough
    for a p ten times smaller than the level that a correction for `tests` tests asks for. A cluster flips whole.
    """
    if clusters:
        differences = [
            each if own is None else own.totals(each) for each, own in zip(differences, clusters, strict=True)
        ]
    p = np.array([_exact(each) for each in differences], dtype=np.float64)
    for indices, matrix in stacked(differences, np.flatnonzero(np.isnan(p))):
        p[indices] = _sampled(matrix, ceil(10 * tests / ALPHA), seed)
    return p


def holm(p: ArrayLike) -> Floats:
    """Holm's adjusted p-values, in the order given."""
    given = np.asarray(p, dtype=np.float64)
    order = np.argsort(given)
    adjusted = np.empty_like(given)
    adjusted[order] = np.maximum.accumulate(given[order] * np.arange(len(given), 0, -1))
    return adjusted.clip(max=1)


def _exact(differences: Floats) -> float:
    """NaN if the differences have no small common unit."""
    moved = differences[np.abs(differences) > TIE]
    if abs(moved.sum()) < TIE:
        return 1.0
    magnitudes, counts = np.unique(np.abs(moved).round(10), return_counts=True)
    if len(magnitudes) > _MAX_MAGNITUDES or None in (denominators := [_denominator(m) for m in magnitudes.tolist()]):
        return np.nan
    unit = lcm(*filter(None, denominators))
    if unit > _MAX_LATTICE / (magnitudes @ counts):
        return np.nan
    steps = np.rint(magnitudes * unit)
    total, rises = int(steps @ counts), int(np.rint(moved[moved > 0] * unit).sum())
    # The sum of the positive steps is a sum of scaled binomials, whose transform is a product of powers of cosines.
    size = fft.next_fast_len(total + 1, real=True)
    half_angles = np.pi / size * np.arange(size // 2 + 1)
    cosines = np.cos(np.outer(steps, half_angles))
    signs = 1 - 2 * (counts @ (cosines < 0) % 2)
    transform = signs * np.exp(counts @ np.log(np.abs(cosines)) - 1j * total * half_angles)
    tail = fft.irfft(transform, size)[: min(rises, total - rises) + 1].sum()
    return float(np.clip(round(2 * tail, 14), SMALLEST_P, 1))


@lru_cache(maxsize=4096)
def _denominator(magnitude: float) -> int | None:
    fraction = Fraction(magnitude).limit_denominator(1000)
    return fraction.denominator if abs(fraction - magnitude) < TIE else None


def _sampled(matrix: Floats, most: int, seed: int) -> Floats:
    """Only the columns whose p may be small go on beyond the first flips."""
    rng, n = np.random.default_rng(seed), len(matrix)
    observed = np.abs(matrix.sum(axis=0)) - TIE
    extreme, flips = np.zeros((2, matrix.shape[1]))
    active, done, step = np.arange(matrix.shape[1]), 0, max(1, min(_FLIPS // 4, 2_000_000 // n))
    while len(active):
        bits = np.unpackbits(rng.integers(0, 256, (step, (n + 7) // 8), dtype=np.uint8), axis=1, count=n)
        sums = 2 * (bits.astype(np.float64) @ matrix[:, active]) - matrix[:, active].sum(axis=0)
        extreme[active] += (np.abs(sums) >= observed[active]).sum(axis=0)
        flips[active] = done = done + step
        if done >= _FLIPS:
            active = active[(extreme[active] < _SETTLED) & (done < most)]
    # The data are one of the flips, so p is never 0; nor can it be less than the share that all flips would give.
    floor = 2.0 ** (1 - (np.abs(matrix) > TIE).sum(axis=0))
    return np.maximum((extreme + 1) / (flips + 1), floor).clip(max=1)

"""Evidence that a mean difference is above minus a tolerance, which holds whenever one stops looking.

It is a betting e-process (Waudby-Smith and Ramdas 2024): the wealth of a bettor who stakes a fixed share on each
difference, averaged over twelve shares. If the true loss is the tolerance or more, it reaches a bar b with a chance of
at most 1/b. All of it is in logarithms.
"""

from collections.abc import Callable
from math import log

import numpy as np

from acts_analysis.stats.basics import Floats

STAKES = 1 - np.geomspace(0.02, 0.98, 12)
_HALVINGS = 14  # a bound is then exact to under 0.01 points, and errs upward


def gains(differences: Floats, tolerance: float) -> Floats:
    """Give the growth at each stake, along a new last axis, for differences from -1 to 1."""
    return np.log1p(((differences + tolerance) / (1 - tolerance))[..., None] * STAKES)


def evidence(wealth: Floats) -> Floats:
    """Average the sums of gains over the stakes."""
    most = wealth.max(axis=-1)
    return most + np.log(np.exp(wealth - most[..., None]).mean(axis=-1))


def bar_for(candidates: int, addition: int) -> float:
    """Give the bar of each of so many candidates. Those of a run's first round and of all its additions sum to 5%."""
    return log(candidates / 0.04 if not addition else candidates / 0.01) + addition * log(2)


def loss_bound(differences: Floats, bar: float) -> float:
    """Give the smallest tolerance at which the evidence has reached the bar at some point."""
    if not len(differences):
        return 1.0
    return _smallest(lambda tolerance: evidence(gains(differences, tolerance).cumsum(axis=0)).max() >= bar)


def expected_bound(count: int, bar: float, *, falls: float, rises: float) -> float:
    """Give about the bound after so many instances, of which these shares have a difference of -1 and of +1."""
    shares = count * np.array([falls, 1 - falls - rises, rises])
    return _smallest(lambda tolerance: bool(evidence(shares @ gains(np.array([-1.0, 0, 1]), tolerance)) >= bar))


def _smallest(is_enough: Callable[[float], bool]) -> float:
    low, high = 0.0, 1.0
    if is_enough(low):
        return low
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        low, high = (low, middle) if is_enough(middle) else (middle, high)
    return high

"""N_c of one curve: χ's peak well inside the grid, a sigmoid's midpoint near its edge, and no number beyond it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from acts_analysis.curves import shape
from acts_analysis.curves.midpoint import Midpoint
from acts_analysis.stats.basics import TAIL, Floats

GRID_BIAS = 0.05


class Ends(NamedTuple):
    """An interval. An end is None where it is open or unknown."""

    low: float | None = None
    high: float | None = None


class Draws(NamedTuple):
    """ln N_c in each resample, and how much earlier or later it could lie for all that the grid shows."""

    log_n: Floats
    earliest: Floats
    latest: Floats


@dataclass(frozen=True, eq=False)
class Estimate:
    """This is what is estimated of a curve that has a peak. `noise` holds the variance of each point's accuracy."""

    x: Floats
    curve: Floats
    noise: Floats

    @cached_property
    def peak(self) -> shape.Peak:
        return shape.peak(self.x, self.curve[None])

    @property
    def paper_n_c(self) -> float:
        return shape.count(self.peak.log_n[0])

    @property
    def steps_from_edge(self) -> int:
        place = int(self.peak.place[0])
        return min(place, len(self.x) - 1 - place)

    @property
    def near_edge(self) -> bool:
        return self.steps_from_edge <= 1

    @property
    def n_c(self) -> float | None:
        return None if self.why_open else shape.count(self._log_n)

    @property
    def beyond_grid(self) -> Literal["below", "above"] | None:
        if self._unplaced or self.x[0] <= self._log_n <= self.x[-1]:
            return None
        return "below" if self._log_n < self.x[0] else "above"

    @property
    def why_open(self) -> str | None:
        """Why N_c is no number, if it is none."""
        first, last = (f"{shape.count(end):.0f}" for end in self.x[[0, -1]])
        if self._unplaced:
            return f"N_c could lie on either side of the grid from {first} to {last}"
        return self.beyond_grid and f"N_c lies {self.beyond_grid} the grid from {first} to {last}"

    def draws(self, resampled: Floats, seed: int) -> Draws:
        """The draws of two curves vary apart, beyond their shared resamples, only if their seeds differ."""
        if not self.near_edge:
            return peak_draws(self.x, resampled)
        shares = (np.random.default_rng(seed).permutation(len(resampled)) + 0.5) / len(resampled)
        possible = self._midpoint.quantiles(shares)
        return Draws(log_n=self._midpoint.medians(resampled), earliest=possible, latest=possible)

    def interval(self, draws: Draws) -> Ends:
        return Ends() if self._unplaced else on_grid(self.x, widened(self._log_n, draws))

    @cached_property
    def _midpoint(self) -> Midpoint:
        return Midpoint(self.x, self.curve, float(self.noise.mean()))

    @cached_property
    def _log_n(self) -> float:
        return float((self._midpoint.quantiles(np.array([0.5])) if self.near_edge else self.peak.log_n)[0])

    @cached_property
    def _unplaced(self) -> bool:
        if not self.near_edge:
            return False
        low, high = self._midpoint.quantiles(np.array([TAIL, 1 - TAIL]))
        return bool(low < self.x[0] and high > self.x[-1])


def point_noise(variance: Floats, n: Floats | float) -> Floats:
    """The variance of a mean of n instances. Where all agree, the next might not."""
    return (variance + 1 / n) / n


def peak_draws(x: Floats, resampled: Floats) -> Draws:
    log_n = shape.peak(x, resampled).log_n
    earliest, latest = shape.middles(x, resampled, log_n)
    # A peak at an edge says only that the rise is there or beyond.
    earliest, latest = np.where(log_n <= x[0], x[0] - 1, earliest), np.where(log_n >= x[-1], x[-1] + 1, latest)
    return Draws(log_n=log_n, earliest=earliest, latest=latest)


def interval(resampled: Floats) -> tuple[float, float]:
    low, high = np.quantile(resampled, [TAIL, 1 - TAIL])
    return float(low), float(high)


def widened(log_value: float, draws: Draws) -> tuple[float, float]:
    """The interval of N_c, or of a ratio of two, from logarithms. No resample sees the grid's own bias.

    That bias is small for a gradual rise well inside the grid. For any other, the earliest and the latest hold it.
    """
    low, high = interval(draws.log_n)
    low, high = shape.count(min(low, log_value)) * (1 - GRID_BIAS), shape.count(max(high, log_value)) * (1 + GRID_BIAS)
    return min(low, shape.count(interval(draws.earliest)[0])), max(high, shape.count(interval(draws.latest)[1]))


def on_grid(x: Floats, ends: tuple[float, float]) -> Ends:
    """Nothing was measured outside the grid, so an interval that leaves it is open there."""
    (low, high), first, last = ends, shape.count(x[0]), shape.count(x[-1])
    return Ends(low=None if low < first else min(low, last), high=None if high > last else max(high, first))

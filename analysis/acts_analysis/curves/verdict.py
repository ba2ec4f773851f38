"""Whether a curve is a threshold."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from acts_analysis.curves import fits, shape
from acts_analysis.curves.estimate import Estimate, interval
from acts_analysis.stats.basics import TAIL, Floats, Z

LEVEL = 0.05
MIN_POINTS = 5
MIN_INSTANCES = 20  # with fewer, resamples differ too little to show the noise


class Criteria(NamedTuple):
    """The paper's three limits."""

    peak_ratio: float = 1.5
    width: float = 2.0
    instability: float = 0.2


@dataclass(frozen=True, kw_only=True)
class Measures:
    """The measures that need resamples are None for a curve with too few instances."""

    points: int
    steps_from_edge: int
    chi_max: float
    chi_mean: float
    width: float
    width_on_grid: float
    gap: float
    gap_low: float | None = None
    gap_high: float | None = None
    instability: float | None = None
    p_line: float | None = None
    p_saturating: float | None = None


def measure(estimate: Estimate, resampled: Floats | None, n: float) -> Measures:
    """For a curve with n instances at each count, or n clusters of them."""
    x, curve = estimate.x, estimate.curve
    width, width_on_grid = shape.widths(x, curve)
    plain = Measures(
        points=len(x),
        steps_from_edge=estimate.steps_from_edge,
        chi_max=float(estimate.peak.height[0]),
        chi_mean=float(shape.susceptibility(x, curve).mean()),
        width=width,
        width_on_grid=width_on_grid,
        gap=float(shape.gap(curve)),
    )
    if resampled is None:
        return plain
    gap_low, gap_high = interval(shape.gap(resampled))
    # Resamples of few instances understate the noise, as a normal interval does beside Student's.
    noisier = curve + (resampled - curve) * (n / (n - 1)) ** 0.5 * stdtrit(n - 1, 1 - TAIL) / Z
    return replace(
        plain,
        gap_low=gap_low,
        gap_high=gap_high,
        instability=float((np.abs(shape.peak(x, resampled).place - estimate.peak.place) > 1).mean()),
        p_line=fits.p_line(x, curve, noisier),
        p_saturating=fits.p_saturating(x, curve, noisier),
    )


def paper_objections(found: Measures, limits: Criteria) -> Iterator[str]:
    if found.chi_max < limits.peak_ratio * found.chi_mean - shape.TINY:
        yield f"χ peaks at {found.chi_max / found.chi_mean:.2f} times its mean, under {limits.peak_ratio:g}"
    if found.width > limits.width:
        yield f"the rise takes {found.width:.2f} doublings of N, over {limits.width:g}"
    if found.instability is not None and found.instability > limits.instability:
        yield f"{found.instability:.0%} of resamples move the peak by more than a grid step"


def our_objections(found: Measures) -> Iterator[str]:
    """What ours asks beyond the paper's."""
    if found.points < MIN_POINTS:
        yield f"a verdict needs {MIN_POINTS} counts, and the curve has {found.points}"
    if not found.steps_from_edge:
        yield "χ peaks at the edge of the grid"
    if found.gap_low is None or found.p_line is None or found.p_saturating is None:
        yield f"an interval and a verdict need {MIN_INSTANCES} instances or clusters at each count"
    elif found.gap_low <= shape.TINY:
        yield "the interval of the gap is not above zero"
    elif found.p_line > LEVEL:
        yield f"a straight line in ln N is not rejected (p = {found.p_line:.2g})"
    elif found.p_saturating > LEVEL:
        yield f"a saturating curve is not rejected (p = {found.p_saturating:.2g})"


def objections(found: Measures, limits: Criteria) -> list[str]:
    return [*our_objections(found), *paper_objections(found, limits)]

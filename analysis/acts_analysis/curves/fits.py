"""Curves fitted to accuracy against x = ln N: the shapes that a threshold must beat, and other estimators of N_c."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares
from scipy.special import expit

from acts_analysis.curves.shape import TINY, first_highest
from acts_analysis.stats.basics import Floats

_SLOPES = np.array([1, 1.5, 2, 3, 4, 6, 10.0])
_MAX_SLOPE = 20.0  # on any practical grid, a step
_BANDWIDTH = 0.75  # of the smoother, in mean grid steps


class Sigmoid(NamedTuple):
    """floor + (ceiling − floor)·σ(slope·(x − middle))"""

    floor: float
    ceiling: float
    slope: float
    middle: float
    error: float | None = None  # the standard error of `middle`, if the grid determines one

    def at(self, x: Floats) -> Floats:
        return self.floor + (self.ceiling - self.floor) * expit(self.slope * (x - self.middle))


def p_line(x: Floats, curve: Floats, resampled: Floats) -> float:
    """How often a straight line in ln N, with the resamples' noise, strays from a line as far as the curve does."""
    design = np.stack([np.ones_like(x), x], axis=1)
    residual = np.eye(len(x)) - design @ np.linalg.pinv(design)
    return _p(np.square(curve @ residual).sum(), np.square((resampled - curve) @ residual).sum(axis=1))


def p_saturating(x: Floats, curve: Floats, resampled: Floats) -> float:
    """How often the best saturating curve, with the resamples' noise, favours a sigmoid as much as the curve does.

    Saturating curves are 1 − exp(−N/K), and a line in ln N that levels off at K. Each added demonstration helps
    less than the one before, yet in ln N they can look as steep as a threshold.
    """
    # A knee on a count is a corner of the family, which no knee nearby fits.
    knees = np.union1d(np.linspace(x[0] - 1, x[-1] + 2, 120), x)[:, None]
    saturating = _unit(np.concatenate([-np.expm1(-np.exp(x - knees)), np.minimum(x, knees)]))
    sigmoids = _unit(_sigmoids(x)[2])
    best = saturating[(saturating @ curve).argmax()]
    curves = np.vstack([curve, best * max(best @ curve, 0) + resampled - curve])
    lead = _explained(curves, sigmoids) - _explained(curves, saturating)
    return _p(lead[0], lead[1:])


def sigmoid(x: Floats, curve: Floats, resampled: Floats | None) -> Sigmoid | None:
    """The least-squares sigmoid that stays within 0 and 1, if there are four points and it rises within the grid."""
    if len(x) < 4:
        return None
    slopes, middles, shapes = _sigmoids(x)
    best = (_unit(shapes) @ curve).argmax()
    rise, floor = np.polyfit(shapes[best], curve, 1)
    start = [*np.clip([floor, floor + rise], 0, 1), slopes[best], middles[best]]
    bounds = [0, 0, 0.1, x[0] - 2], [1, 1, _MAX_SLOPE, x[-1] + 2]
    found = least_squares(
        lambda p: Sigmoid(*p).at(x) - curve, start, lambda p: _jacobian(x, *p), bounds, x_scale=[1, 1, 10, 1], ftol=1e-6
    )
    fit = Sigmoid(*found.x.tolist())
    if np.ptp(fit.at(x)) < 1e-4 or fit.ceiling < fit.floor or not x[0] <= fit.middle <= x[-1]:
        return None
    if resampled is None:
        return fit
    # The delta method, with the covariance of the resamples: the same instances are scored at every N.
    influence = np.linalg.pinv(found.jac, rcond=1e-15)[3]
    error = float((resampled @ influence).std())
    return fit._replace(error=error if TINY < error < x[-1] - x[0] else None)


def smoothed_peak(x: Floats, curves: Floats) -> Floats:
    """Where the slope of a local linear fit with a Gaussian kernel is highest."""
    places = np.linspace(x[0], x[-1], 24 * (len(x) - 1) + 1)
    distance = np.abs(x - places[:, None])
    # Across a hole in the grid the kernel widens, so that it always holds two points.
    width = np.maximum(_BANDWIDTH * np.diff(x).mean(), np.sort(distance, axis=1)[:, 1:2] / 2)
    weight = np.exp(-np.square(distance / width) / 2)
    offset = x - (weight * x).sum(axis=1, keepdims=True) / weight.sum(axis=1, keepdims=True)
    slope = weight * offset / (weight * offset**2).sum(axis=1, keepdims=True)
    return places[np.concatenate([first_highest(slopes) for slopes in _products(curves, slope)])]


def change_point(x: Floats, curves: Floats) -> Floats:
    """The middle of the grid step where a rise from one level to another fits best."""
    middles = (x[:-1] + x[1:]) / 2
    return middles[first_highest(curves @ _unit((x > middles[:, None]).astype(np.float64)).T)]


def _p(observed: float, under_null: Floats) -> float:
    return float(1 + (under_null >= observed - TINY**2).sum()) / (1 + len(under_null))


def _sigmoids(x: Floats) -> tuple[Floats, Floats, Floats]:
    slopes, middles = (axis.ravel() for axis in np.meshgrid(_SLOPES, np.linspace(x[0], x[-1], 37)))
    return slopes, middles, expit(slopes[:, None] * (x - middles[:, None]))


def _unit(shapes: Floats) -> Floats:
    """Centred and scaled, so that a shape's product with a curve is the root of the sum of squares that it explains."""
    centred = shapes - shapes.mean(axis=1, keepdims=True)
    return centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), TINY)


def _explained(curves: Floats, shapes: Floats) -> Floats:
    return np.square(np.concatenate([block.max(axis=1) for block in _products(curves, shapes)]).clip(0))


def _products(curves: Floats, shapes: Floats) -> Iterator[Floats]:
    """In blocks small enough that BLAS starts no threads, which would cost more than the product."""
    columns = np.ascontiguousarray(shapes.T)
    return (curves[start : start + 100] @ columns for start in range(0, len(curves), 100))


def _jacobian(x: Floats, floor: float, ceiling: float, slope: float, middle: float) -> Floats:
    share = expit(slope * (x - middle))
    steepness = (ceiling - floor) * share * (1 - share)
    return np.stack([1 - share, share, steepness * (x - middle), -steepness * slope], axis=1)

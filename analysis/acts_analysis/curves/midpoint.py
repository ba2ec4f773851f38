"""The midpoint of a sigmoid of which the grid may show only a part.

Near an edge, sigmoids with very different midpoints fit about equally well, and least squares picks among them by
noise. So every sigmoid between 0 and 1 is weighed by its likelihood, and the midpoint is the median of that posterior.
"""

import numpy as np

from acts_analysis.curves.shape import TINY
from acts_analysis.stats.basics import Floats

_SLOPES = np.geomspace(1, 32, 16)  # in ln N
_LOG_PRIOR = -np.square(np.log(_SLOPES / 4)) / 2  # ln slope is normal about ln 4, with a deviation of 1
_BEYOND = np.log(4)  # how far outside the grid a midpoint may lie
_PLACES = 240
_PARAMETERS = 4
_BLOCK = 50  # curves at once, so that BLAS starts no threads


class Midpoint:
    """The posterior of one curve's midpoint, in x = ln N. `noise` is the variance of a point's accuracy."""

    def __init__(self, x: Floats, curve: Floats, noise: float) -> None:
        self._edges = np.linspace(x[0] - _BEYOND, x[-1] + _BEYOND, _PLACES + 1)
        middles = (self._edges[:-1] + self._edges[1:]) / 2
        shapes = 1 / (1 + np.exp(_SLOPES[:, None, None] * (middles[:, None] - x))).reshape(-1, len(x))
        mean = shapes.mean(axis=1).clip(TINY, 1 - TINY)
        centred = shapes - shapes.mean(axis=1, keepdims=True)
        length = np.maximum(np.linalg.norm(centred, axis=1), TINY)
        self._units = np.ascontiguousarray((centred / length[:, None]).T)
        # The largest rise that keeps the floor and the ceiling between 0 and 1, give or take the noise of the level.
        slack = (noise / len(x)) ** 0.5
        rise = np.minimum((curve.mean() + slack) / mean, (1 - curve.mean() + slack) / (1 - mean))
        self._most = rise * length
        # A curve that no sigmoid fits is noisier than its instances show.
        misfit = len(x) * curve.var() - self._explained(curve[None]).max()
        self._noise = max(noise, misfit / max(len(x) - _PARAMETERS, 1))
        # Laplace's approximation integrates the rise out: a shape gains by the range of rises with which it fits.
        fitting = np.minimum(rise, (2 * np.pi * self._noise) ** 0.5 / length)
        self._log_weights = np.repeat(_LOG_PRIOR, _PLACES) + np.log(fitting)
        (self._shares,) = self._cumulative(curve[None])

    def quantiles(self, shares: Floats) -> Floats:
        return np.interp(shares, self._shares, self._edges)

    def medians(self, resampled: Floats) -> Floats:
        """The midpoint of each resample of the curve."""
        blocks = (self._cumulative(resampled[start : start + _BLOCK]) for start in range(0, len(resampled), _BLOCK))
        return np.array([np.interp(0.5, shares, self._edges) for block in blocks for shares in block])

    def _explained(self, curves: Floats) -> Floats:
        """The sum of squares that each shape explains of each curve, with the best rise that is allowed."""
        product = curves @ self._units
        allowed = product.clip(0, self._most)
        return allowed * (2 * product - allowed)

    def _cumulative(self, curves: Floats) -> Floats:
        """For each curve, the share of the posterior below each of `_edges`."""
        logs = self._explained(curves) / (2 * self._noise) + self._log_weights
        weights = np.exp((logs - logs.max(axis=1, keepdims=True)).clip(-50).astype(np.float32))
        totals = weights.reshape(len(curves), -1, _PLACES).sum(axis=1).cumsum(axis=1, dtype=np.float64)
        return np.pad(totals / totals[:, -1:], [(0, 0), (1, 0)])

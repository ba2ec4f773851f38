"""The measures of a curve's shape. Each takes x = ln N and one curve in each row, so resamples cost one call."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from acts_analysis.stats.basics import Floats

MIN_POINTS = 3
TINY = 1e-9  # accuracies closer than this differ only by rounding
LOW, HIGH = 0.2, 0.8
_UNSEEN = 0.02  # a share of the rise that may be there, though no instance shows it


class Peak(NamedTuple):
    place: NDArray[np.intp]  # on the grid
    height: Floats
    log_n: Floats  # refined between grid values


def susceptibility(x: Floats, curves: Floats) -> Floats:
    """χ: central differences in ln N, one-sided at the ends."""
    places = np.arange(len(x))
    before, after = np.maximum(places - 1, 0), np.minimum(places + 1, len(x) - 1)
    return (curves[..., after] - curves[..., before]) / (x[after] - x[before])


def first_highest(values: Floats) -> NDArray[np.intp]:
    """Where each row is highest. A tie goes to the first place, whatever rounding made of it."""
    return (values >= values.max(axis=-1, keepdims=True) - TINY).argmax(axis=-1)


def peak(x: Floats, curves: Floats) -> Peak:
    """χ's peak, and the vertex of the parabola through it and its neighbours. A peak at an edge is not refined."""
    chi, rows = susceptibility(x, curves), np.arange(len(curves))
    place = first_highest(chi)
    middle = place.clip(1, len(x) - 2)
    left, right = x[middle] - x[middle - 1], x[middle + 1] - x[middle]
    rise = (chi[rows, middle] - chi[rows, middle - 1]) / left
    fall = (chi[rows, middle] - chi[rows, middle + 1]) / right
    # A parabola's slope is linear, and equals each chord's at that chord's midpoint.
    share = np.divide(rise, rise + fall, out=np.zeros(len(curves)), where=rise + fall > 0).clip(0, 1)
    vertex = x[middle] - left / 2 + share * (left + right) / 2
    return Peak(place=place, height=chi[rows, place], log_n=np.where(place == middle, vertex, x[place]))


def middles(x: Floats, curves: Floats, log_n: Floats) -> tuple[Floats, Floats]:
    """The earliest and the latest middle of a sigmoid through the two points around each row's `log_n`.

    The parabola puts a rise that fits within one step at that step's centre, wherever it is. Only the shares of the
    rise at the step's two ends place it, and as they near 0 and 1 these bounds open to the whole step.
    """
    places, rows = np.arange(len(x)), np.arange(len(curves))
    left = (np.searchsorted(x, log_n) - 1).clip(0, len(x) - 2)
    below, above = places < np.maximum(left, 1)[:, None], places > np.minimum(left + 1, len(x) - 2)[:, None]
    floor, ceiling = curves.mean(axis=1, where=below), curves.mean(axis=1, where=above)
    rise = np.maximum(ceiling - floor, TINY)
    done, to_come = (curves[rows, left] - floor) / rise, (ceiling - curves[rows, left + 1]) / rise

    def middle(done: Floats, to_come: Floats) -> Floats:
        before, after = (np.log(1 / share.clip(1e-300, 0.5 - TINY) - 1) for share in (done, to_come))
        return x[left] + (x[left + 1] - x[left]) * before / (before + after)

    return middle(np.maximum(done, _UNSEEN), to_come), middle(done, np.maximum(to_come, _UNSEEN))


def gap(curves: Floats) -> Floats:
    return curves[..., -2:].mean(axis=-1) - curves[..., :2].mean(axis=-1)


def reaches(curve: Floats, share: float) -> NDArray[np.bool_]:
    """Mark the points of one curve that lie at or above this share of its range."""
    return curve >= curve.min() + share * np.ptp(curve) - TINY


def widths(x: Floats, curve: Floats) -> tuple[float, float]:
    """log₂ N₈₀ − log₂ N₂₀ of one curve: interpolated, and on the grid."""
    (low, low_on_grid), (high, high_on_grid) = _crossing(x, curve, LOW), _crossing(x, curve, HIGH)
    return round((high - low) / np.log(2), 12), round((high_on_grid - low_on_grid) / np.log(2), 12)


def _crossing(x: Floats, curve: Floats, share: float) -> tuple[float, float]:
    first = int(reaches(curve, share).argmax())
    step = slice(max(first - 1, 0), first + 1)
    return float(np.interp(curve.min() + share * np.ptp(curve), curve[step], x[step])), float(x[first])


def why_no_peak(x: Floats, curve: Floats) -> str | None:
    """Why this curve has no N_c, if it has none."""
    if len(x) < MIN_POINTS:
        return f"N_c needs {MIN_POINTS} usable counts of 1 or more, and the curve has {len(x)}"
    if np.ptp(curve) <= TINY:
        return "the curve is flat"
    if susceptibility(x, curve).max() <= TINY:
        return "χ is nowhere above zero"
    return None


def count(log_n: float) -> float:
    """N from ln N, rounded so that a grid value comes back exactly."""
    return round(float(np.exp(log_n)), 9)


def log_ratio(one: float | None, other: float | None) -> float | None:
    return float(np.log(one / other)) if one and other else None

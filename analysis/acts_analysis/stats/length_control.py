"""The win rate that a logistic fit predicts if both outputs had the same length."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from acts_analysis.stats.basics import TAIL, Floats
from acts_analysis.stats.clusters import Clusters, or_alone
from acts_analysis.stats.intervals import MIN_INSTANCES, MIN_OUTCOMES, has_both_outcomes, weights

_MAX_STEPS = 50
_MAX_STEP = 3.0  # a full Newton step can overshoot
_MAX_COEFFICIENT = 40.0  # the features are of order 1, so beyond this the curve is a step


@dataclass(frozen=True, kw_only=True)
class Judgments:
    """The arrays have one entry for each judged sample, except `finished`."""

    instance: NDArray[np.int64]  # numbered from 0
    preference: Floats
    length_gap: Floats
    difficulty: Floats | None
    finished: Floats  # for each instance, the share of its samples that did not fail
    clusters: Clusters | None


class Controlled(NamedTuple):
    value: float | None = None
    low: float | None = None
    high: float | None = None
    reason: str | None = None  # why there is no value, or no interval


def length_controlled(judgments: Judgments, resamples: int, seed: int) -> Controlled:
    """A failed sample has no length, so it stays out of the fit, and is a loss at any length."""
    instance, gap, finished = judgments.instance, judgments.length_gap, judgments.finished
    sizes = np.bincount(instance)
    share = 1 / sizes[instance]  # an instance weighs the same however many samples it has
    if not has_both_outcomes(np.bincount(instance, share * judgments.preference).astype(np.float64)[sizes > 0]):
        return Controlled(reason=f"the fit needs {MIN_OUTCOMES} instances' worth of wins and of losses")
    if gap.min() == gap.max():
        return Controlled(reason="the length difference does not vary")
    if gap.min() > 0 or gap.max() < 0:
        side = "longer" if gap.min() > 0 else "shorter"
        return Controlled(reason=f"every output is {side} than its reference, so equal length was never seen")
    share = share * finished[instance]
    (value,), (fitted,) = _fit(judgments, share[None, :], start=None)
    value *= finished.mean()
    if np.isnan(value):
        return Controlled(reason="the fit has no finite solution: its terms separate the wins from the losses")
    clusters = or_alone(judgments.clusters, len(finished))
    if clusters.count < MIN_INSTANCES:
        unit = "instances" if judgments.clusters is None else "clusters"
        return Controlled(float(value), reason=f"an interval needs {MIN_INSTANCES} {unit}")

    def rates_of(block: Floats) -> Floats:
        drawn = block[:, clusters.index]
        return _fit(judgments, drawn[:, instance] * share, fitted)[0] * (drawn @ finished / drawn.sum(axis=1))

    rates = np.concatenate([rates_of(block) for block in weights(len(clusters), resamples, seed, 8 * len(instance))])
    if (unfitted := np.isnan(rates).mean()) >= TAIL:
        return Controlled(float(value), reason=f"no interval: {unfitted:.0%} of the resamples have no finite fit")
    # Dropping the resamples with no fit would narrow the interval, so they count against both of its ends.
    low = np.quantile(np.nan_to_num(rates, nan=0.0), TAIL)
    high = np.quantile(np.nan_to_num(rates, nan=1.0), 1 - TAIL)
    return Controlled(float(value), float(low), float(high))


def _fit(judgments: Judgments, weight: Floats, start: Floats | None) -> tuple[Floats, Floats]:
    """One fit for each row of sample weights: its rate at equal length (NaN if it has none), and its coefficients."""
    gap, n = judgments.length_gap, weight.sum(axis=1, keepdims=True)
    centre = (weight * gap).sum(axis=1, keepdims=True) / n
    deviation = np.sqrt((weight * (gap - centre) ** 2).sum(axis=1, keepdims=True) / (n - 1))
    varies = deviation[:, 0] > 1e-9
    terms = [np.tanh(gap / np.where(varies[:, None], deviation, 1)), np.ones_like(weight)]
    if (difficulty := judgments.difficulty) is not None:
        terms.append(np.broadcast_to((difficulty - difficulty.mean()) / difficulty.std(), weight.shape))
    features = np.stack(terms, axis=1)  # fit × term × sample
    coefficients, converged = _newton(features, judgments.preference, weight, start)
    at_equal_length = expit((coefficients[:, None, 1:] @ features[:, 1:])[:, 0])
    rates = (weight * at_equal_length).sum(axis=1) / n[:, 0]
    return np.where(converged & varies, rates, np.nan), coefficients


def _newton(features: Floats, target: Floats, weight: Floats, start: Floats | None) -> tuple[Floats, NDArray[np.bool_]]:
    """Unpenalised logistic regressions on fractional targets, all at once."""
    fits, terms, _ = features.shape
    coefficients = np.zeros((fits, terms)) if start is None else np.tile(start, (fits, 1))
    converged = np.zeros(fits, dtype=np.bool_)
    active = np.arange(fits)
    for _ in range(_MAX_STEPS):
        x, w = features[active], weight[active]
        predicted = expit((coefficients[active, None, :] @ x)[:, 0])
        gradient = x @ (w * (target - predicted))[:, :, None]
        curvature = (x * (w * predicted * (1 - predicted))[:, None, :]) @ x.transpose(0, 2, 1)
        # With no curvature in some direction, the data do not fix the coefficients.
        solvable = np.linalg.eigvalsh(curvature)[:, 0] > 1e-8
        active = active[solvable]
        step = np.linalg.solve(curvature[solvable], gradient[solvable])[:, :, 0]
        size = np.abs(step).max(axis=1, keepdims=True)
        coefficients[active] += step * _MAX_STEP / np.maximum(size, _MAX_STEP)
        done = size[:, 0] < 1e-5  # convergence is quadratic, so about 1e-10 is left
        converged[active[done]] = True
        active = active[~done]
        if not len(active):
            break
    return coefficients, converged & (np.abs(coefficients).max(axis=1) < _MAX_COEFFICIENT)

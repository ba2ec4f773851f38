"""Whether N_c and the verdict survive another estimator, another grid and other criteria."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from acts_analysis.curves import fits, shape, verdict
from acts_analysis.curves.critical import listed
from acts_analysis.curves.sweeps import KEY, Sweep, sweeps
from acts_analysis.intervals import Z
from acts_analysis.results import Samples, as_results

_ESTIMATORS = KEY | {"estimator": pl.String} | dict.fromkeys(["n_c", "n_c_low", "n_c_high", "log_ratio"], pl.Float64)
_SUBGRIDS = KEY | {"subgrid": pl.String, "grid": pl.String, "n_c": pl.Float64, "log_ratio": pl.Float64}
_CRITERIA = KEY | {"criterion": pl.String, "factor": pl.Float64}
_VERDICTS = dict.fromkeys(["threshold_like", "paper_threshold_like", "changed", "paper_changed"], pl.Boolean)


def threshold_estimators(samples: Samples, *, resamples: int = 1000, seed: int = 0) -> pl.DataFrame:
    """N_c by χ's peak, a smoothed derivative, a change point and a sigmoid. `log_ratio` is to the first of these."""
    rows = [
        (*sweep.key, name, n_c, low, high, n_c and np.log(n_c / sweep.measures.n_c))
        for sweep in _peaked(samples, resamples, seed)
        for name, n_c, low, high in _estimates(sweep)
    ]
    return pl.DataFrame(rows, _ESTIMATORS, orient="row")


def threshold_subgrids(samples: Samples, *, resamples: int = 1000, seed: int = 0) -> pl.DataFrame:
    """N_c without each count in turn, and on every other count. `log_ratio` is to the whole grid's."""
    rows = []
    for sweep in _peaked(samples, resamples, seed):
        places = np.arange(len(sweep.demos))
        grids = {f"without {demos}": places != place for place, demos in enumerate(sweep.demos)}
        grids |= {f"every other from {sweep.demos[first]}": places % 2 == first for first in (0, 1)}
        for name, kept in grids.items():
            if kept.sum() > shape.MIN_POINTS:  # with three points, the peak is always at an edge
                x, curve = sweep.x[kept], sweep.curve[kept]
                n_c = None if shape.why_no_peak(x, curve) else shape.count(shape.peak(x, curve[None]).log_n[0])
                grid = listed(np.compress(kept, sweep.demos).tolist())
                rows.append((*sweep.key, name, grid, n_c, n_c and np.log(n_c / sweep.measures.n_c)))
    return pl.DataFrame(rows, _SUBGRIDS, orient="row")


def threshold_criteria(samples: Samples, *, resamples: int = 1000, seed: int = 0) -> pl.DataFrame:
    """Both verdicts with each of the paper's three limits multiplied by 0.75 and by 1.25, and with all moved at once.

    For `all`, a factor of 1.25 makes every limit stricter by a quarter, and 0.75 looser.
    """
    usual = verdict.Criteria()
    moved: dict[tuple[str, float], verdict.Criteria] = {}
    for factor in (0.75, 1.25):
        moved |= {(name, factor): usual._replace(**{name: limit * factor}) for name, limit in usual._asdict().items()}
        down = 2 - factor
        moved["all", factor] = verdict.Criteria(usual.peak_ratio * factor, usual.width * down, usual.instability * down)
    rows = []
    for sweep in _peaked(samples, resamples, seed):
        before = _verdicts(sweep.measures, usual)
        for change, limits in sorted(moved.items()):
            after = _verdicts(sweep.measures, limits)
            rows.append((*sweep.key, *change, *after, after[0] != before[0], after[1] != before[1]))
    return pl.DataFrame(rows, _CRITERIA | _VERDICTS, orient="row")


def _peaked(samples: Samples, resamples: int, seed: int) -> list[Sweep]:
    return [sweep for sweep in sweeps(as_results(samples), resamples, seed) if not sweep.no_peak]


def _verdicts(found: verdict.Measures, limits: verdict.Criteria) -> tuple[bool, bool]:
    return not verdict.objections(found, limits), not any(verdict.paper_objections(found, limits))


def _estimates(sweep: Sweep) -> Iterator[tuple[Any, ...]]:
    found, x = sweep.measures, sweep.x
    yield "peak", found.n_c, found.n_c_low, found.n_c_high
    for name, estimator in (("smoothed", fits.smoothed_peak), ("change point", fits.change_point)):
        log_n = estimator(x, sweep.curve[None])[0]
        if sweep.resampled is None:
            yield name, shape.count(log_n), None, None
        elif estimator is fits.smoothed_peak:
            yield name, shape.count(log_n), *verdict.widened(log_n, estimator(x, sweep.resampled))
        else:  # a change point is known only to lie between two counts
            low, high = verdict.interval(estimator(x, sweep.resampled))
            ends = x[x < min(low, log_n)][-1], x[x > max(high, log_n)][0]
            yield name, shape.count(log_n), *map(shape.count, ends)
    if (fit := sweep.sigmoid) is None:
        yield "sigmoid", None, None, None
    else:
        margins = (fit.error and shape.count(fit.middle + side * Z * fit.error) for side in (-1, 1))
        yield "sigmoid", shape.count(fit.middle), *margins

"""Whether N_c and the verdict survive another estimator, another grid and other criteria."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from acts_analysis.curves import fits, shape, verdict
from acts_analysis.curves.critical import listed
from acts_analysis.curves.estimate import Draws, Ends, Estimate, interval, on_grid, peak_draws, widened
from acts_analysis.curves.records import Record, table
from acts_analysis.curves.sweeps import KEY, Sweep, sweeps
from acts_analysis.results.reader import Samples, as_results
from acts_analysis.stats.basics import Z
from acts_analysis.support.argument_types import Resamples, Seed
from acts_analysis.support.arguments import checked

_ESTIMATORS = KEY | {"estimator": pl.String} | dict.fromkeys(["n_c", "n_c_low", "n_c_high", "log_ratio"], pl.Float64)
_SUBGRIDS = KEY | {"subgrid": pl.String, "grid": pl.String, "n_c": pl.Float64, "log_ratio": pl.Float64}
_CRITERIA = KEY | {"criterion": pl.String, "factor": pl.Float64}
_VERDICTS = dict.fromkeys(["threshold_like", "paper_threshold_like", "changed", "paper_changed"], pl.Boolean)


@checked
def threshold_estimators(samples: Samples, *, resamples: Resamples = 1000, seed: Seed = 0) -> pl.DataFrame:
    """N_c by χ's peak, a smoothed derivative, a change point and a least-squares sigmoid.

    `log_ratio` is to the `n_c` of `thresholds`. An estimator that runs into the edge of the grid gives no number.
    """
    rows = (
        sweep.key._asdict() | found | {"log_ratio": shape.log_ratio(found["n_c"], sweep.estimate.n_c)}
        for sweep in _peaked(samples, resamples, seed)
        for found in _estimates(sweep)
    )
    return table(rows, _ESTIMATORS)


@checked
def threshold_subgrids(samples: Samples, *, resamples: Resamples = 1000, seed: Seed = 0) -> pl.DataFrame:
    """N_c without each count in turn, and on every other count. `log_ratio` is to the whole grid's."""
    rows = []
    for sweep in _peaked(samples, resamples, seed):
        places = np.arange(len(sweep.demos))
        grids = {f"without {demos}": places != place for place, demos in enumerate(sweep.demos)}
        grids |= {f"every other from {sweep.demos[first]}": places % 2 == first for first in (0, 1)}
        for name, kept in grids.items():
            if kept.sum() > shape.MIN_POINTS:  # with three points, the peak is always at an edge
                x, curve = sweep.x[kept], sweep.curve[kept]
                n_c = None if shape.why_no_peak(x, curve) else Estimate(x=x, curve=curve, noise=sweep.noise[kept]).n_c
                found = {"subgrid": name, "grid": listed(np.compress(kept, sweep.demos).tolist()), "n_c": n_c}
                rows.append(sweep.key._asdict() | found | {"log_ratio": shape.log_ratio(n_c, sweep.estimate.n_c)})
    return table(rows, _SUBGRIDS)


@checked
def threshold_criteria(samples: Samples, *, resamples: Resamples = 1000, seed: Seed = 0) -> pl.DataFrame:
    """Both verdicts with each of the paper's three limits multiplied by 0.75 and by 1.25, and with all moved at once.

    For `all`, a factor of 1.25 makes every limit stricter by a quarter, and 0.75 looser.
    """
    usual = verdict.Criteria()
    moved: dict[tuple[str, float], verdict.Criteria] = {}
    for factor in (0.75, 1.25):
        moved |= {(name, factor): usual._replace(**{name: limit * factor}) for name, limit in usual._asdict().items()}
        down = 2 - factor
        moved["all", factor] = verdict.Criteria(
            peak_ratio=usual.peak_ratio * factor, width=usual.width * down, instability=usual.instability * down
        )
    rows = []
    for sweep in _peaked(samples, resamples, seed):
        before = _verdicts(sweep.measures, usual)
        for (criterion, factor), limits in sorted(moved.items()):
            after = _verdicts(sweep.measures, limits)
            row = sweep.key._asdict() | {"criterion": criterion, "factor": factor} | after
            row["changed"] = after["threshold_like"] != before["threshold_like"]
            row["paper_changed"] = after["paper_threshold_like"] != before["paper_threshold_like"]
            rows.append(row)
    return table(rows, _CRITERIA | _VERDICTS)


def _peaked(samples: Samples, resamples: int, seed: int) -> list[Sweep]:
    return [sweep for sweep in sweeps(as_results(samples), resamples, seed) if not sweep.no_peak]


def _verdicts(found: verdict.Measures, limits: verdict.Criteria) -> Record:
    return {
        "threshold_like": not verdict.objections(found, limits),
        "paper_threshold_like": not any(verdict.paper_objections(found, limits)),
    }


def _estimates(sweep: Sweep) -> Iterator[Record]:
    x, resampled = sweep.x, sweep.resampled

    def record(name: str, log_n: float | None, ends: tuple[float, float] | None) -> Record:
        low, high = on_grid(x, ends) if ends else Ends()
        n_c = shape.count(log_n) if log_n is not None and x[0] < log_n < x[-1] else None
        return {"estimator": name, "n_c": n_c, "n_c_low": low, "n_c_high": high}

    peak = sweep.estimate.peak.log_n[0]
    smoothed, change = (estimator(x, sweep.curve[None])[0] for estimator in (fits.smoothed_peak, fits.change_point))
    ends = {}
    if resampled is not None:
        ends["peak"] = widened(peak, peak_draws(x, resampled))
        peaks = fits.smoothed_peak(x, resampled)
        ends["smoothed"] = widened(smoothed, Draws(log_n=peaks, earliest=peaks, latest=peaks))
        # A change point is known only to lie between two counts.
        low, high = interval(fits.change_point(x, resampled))
        ends["change point"] = shape.count(x[x < min(low, change)][-1]), shape.count(x[x > max(high, change)][0])
    if (fit := sweep.sigmoid) and fit.error:
        ends["sigmoid"] = shape.count(fit.middle - Z * fit.error), shape.count(fit.middle + Z * fit.error)
    places = {"peak": peak, "smoothed": smoothed, "change point": change, "sigmoid": fit.middle if fit else None}
    return (record(name, log_n, ends.get(name)) for name, log_n in places.items())

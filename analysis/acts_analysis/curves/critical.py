"""Accuracy and χ at each demonstration count, and each curve's N_c and verdict."""

from dataclasses import asdict

import polars as pl

from acts_analysis.curves import shape, verdict
from acts_analysis.curves.records import Record, table
from acts_analysis.curves.sweeps import KEY, Sweep, sweeps, swept_cells
from acts_analysis.io.columns import CELL
from acts_analysis.results.reader import Samples, as_results
from acts_analysis.stats.intervals import estimate_means, percentile
from acts_analysis.support.argument_types import Interval, Resamples, Seed
from acts_analysis.support.arguments import checked
from acts_analysis.tables.estimates import estimate_columns

_CHI = KEY | {"demos": pl.Int32} | dict.fromkeys(["chi", "chi_low", "chi_high"], pl.Float64)
_THRESHOLDS = (
    KEY
    | dict.fromkeys(["n_c", "n_c_low", "n_c_high", "chi_max", "width", "gap"], pl.Float64)
    | {"threshold_like": pl.Boolean, "reason": pl.String, "paper_threshold_like": pl.Boolean, "paper_reason": pl.String}
    | {"beyond_grid": pl.String, "paper_n_c": pl.Float64}
    | {"near_edge": pl.Boolean, "steps_from_edge": pl.Int32, "advice": pl.String}
    | dict.fromkeys(["sigmoid_n_c", "sigmoid_error", "sigmoid_slope", "sigmoid_floor", "sigmoid_ceiling"], pl.Float64)
    | dict.fromkeys(["width_on_grid", "gap_low", "gap_high", "chi_mean", "instability"], pl.Float64)
    | dict.fromkeys(["p_line", "p_saturating"], pl.Float64)
    | {"n": pl.Int64, "grid": pl.String, "left_out": pl.String}
)


@checked
def demo_curves(
    samples: Samples, *, resamples: Resamples = 1000, seed: Seed = 0, interval: Interval = "percentile"
) -> pl.DataFrame:
    """Accuracy and χ, with intervals, at each count of each label that has several.

    A count that is kept out of N_c has no χ, and `left_out` says why.
    """
    results = as_results(samples)
    cells = swept_cells(results)
    estimates = estimate_means(results.means(cells), resamples, seed, interval, results.clusters(cells))
    rows = [point for sweep in sweeps(results, resamples, seed) for point in _chi(sweep)]
    return (
        cells.select(*CELL, "n", *estimate_columns(estimates, "accuracy", "ci_low", "ci_high", "interval"))
        .join(table(rows, _CHI), on=CELL, how="left", maintain_order="left")
        .with_columns(shortened=cells["shortened"] > 0, left_out=cells["left_out"])
    )


@checked
def thresholds(samples: Samples, *, resamples: Resamples = 1000, seed: Seed = 0) -> pl.DataFrame:
    """For each model, task and label with several demonstration counts: N_c, the curve's shape, and two verdicts."""
    return table(map(_row, sweeps(as_results(samples), resamples, seed)), _THRESHOLDS)


def _chi(sweep: Sweep) -> list[Record]:
    if len(sweep.demos) < shape.MIN_POINTS:
        return []
    columns: Record = {"demos": sweep.demos, "chi": shape.susceptibility(sweep.x, sweep.curve)}
    if sweep.resampled is not None:
        columns["chi_low"], columns["chi_high"] = percentile(shape.susceptibility(sweep.x, sweep.resampled))
    return [sweep.key._asdict() | point for point in pl.DataFrame(columns).to_dicts()]


def _row(sweep: Sweep) -> Record:
    row = sweep.key._asdict()
    row |= {"n": sweep.cells["n"].min(), "grid": listed(sweep.demos), "left_out": listed(sweep.left_out)}
    if why := sweep.no_peak:
        if len(sweep.demos) >= shape.MIN_POINTS:
            row |= {"chi_max": shape.susceptibility(sweep.x, sweep.curve).max(), "gap": shape.gap(sweep.curve)}
        return row | {"threshold_like": False, "reason": why, "paper_threshold_like": False, "paper_reason": why}
    found, limits = sweep.measures, verdict.Criteria()
    ours, theirs = verdict.objections(found, limits), list(verdict.paper_objections(found, limits))
    rise = f"accuracy rises by {100 * found.gap:.1f} points, most of them within {found.width:.1f} doublings of N"
    estimate = sweep.estimate
    row |= {"n_c": estimate.n_c, "n_c_low": sweep.ends.low, "n_c_high": sweep.ends.high}
    row |= {"beyond_grid": estimate.beyond_grid, "paper_n_c": estimate.paper_n_c}
    if fit := sweep.sigmoid:
        row |= {f"sigmoid_{name}": value for name, value in fit._asdict().items()}
        row |= {"sigmoid_n_c": shape.count(fit.middle)}
    return (
        row
        | asdict(found)
        | {"threshold_like": not ours, "reason": "; ".join(ours) or rise}
        | {"paper_threshold_like": not theirs, "paper_reason": "; ".join(theirs) or "none of the three rules objects"}
        | {"near_edge": estimate.near_edge, "advice": _advice(sweep)}
    )


def _advice(sweep: Sweep) -> str | None:
    if not (estimate := sweep.estimate).near_edge:
        return None
    place, demos = int(estimate.peak.place[0]), sweep.demos
    above, remedies = len(demos) - 1 - place, []
    if place <= 1:
        lowest = max(1, demos[place] // 4)
        remedies.append(f"extend it down to {lowest}" if lowest < demos[0] else f"add counts near {demos[place]}")
        if demos[0] == 1 and demos[1] == 2:
            remedies[-1] = "no grid starts below 1, so use a harder task"
    if above <= 1:
        room = ", with a larger prompt budget" if any(count > demos[-1] for count in sweep.left_out) else ""
        remedies.append(f"extend it up to {max(4 * demos[place], 2 * demos[-1])}{room}")
    where = "one step from" if estimate.steps_from_edge else "at"
    cause = estimate.why_open or f"χ peaks {where} the edge of the grid, so N_c is a sigmoid's midpoint"
    return f"{cause}: {'; '.join(remedies)}"


def listed(demos: list[int]) -> str | None:
    return " ".join(map(str, demos)) or None

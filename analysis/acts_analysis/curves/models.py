"""How far one model's N_c lies from another's, on the same task and label."""

from math import erfc, log, sqrt

import polars as pl

from acts_analysis.curves import verdict
from acts_analysis.curves.records import Record, table
from acts_analysis.curves.shifts import shift_between
from acts_analysis.curves.signals import CURVE, Key
from acts_analysis.curves.sweeps import KEY, Sweep, sweeps
from acts_analysis.results.frames import Results
from acts_analysis.results.reader import Samples, as_results
from acts_analysis.stats.basics import Z
from acts_analysis.stats.sign_flip import ALPHA
from acts_analysis.support.argument_types import ModelName, Resamples, Seed
from acts_analysis.support.arguments import checked
from acts_analysis.tables.comparisons import HOLM
from acts_analysis.tables.model_comparisons import MOST_LACKING
from acts_analysis.tables.models import model_pairs

_NUMBERS = ["n_c", "baseline_n_c", "shift", "shift_low", "shift_high", "p"]
_COLUMNS = KEY | {"baseline_model": pl.String} | dict.fromkeys(_NUMBERS, pl.Float64) | {"reason": pl.String}


@checked
def model_shifts(
    samples: Samples, baseline: ModelName | None = None, *, resamples: Resamples = 1000, seed: Seed = 0
) -> pl.DataFrame:
    """Each curve's N_c over that of the model `baseline`, by default the first, with a paired interval.

    `verdict` is `lower` or `higher` only between two thresholds, and is corrected over all the rows of a task.
    """
    results = as_results(samples)
    found = {sweep.key: sweep for sweep in sweeps(results, resamples, seed)}
    lacking, rows = _lacking(results), []
    for row in model_pairs(results, baseline).unique(CURVE, maintain_order=True).to_dicts():
        key = Key(model=row["model"], task=row["task"], label=row["label"])
        one, other = found.get(key), found.get(key._replace(model=row["baseline_model"]))
        if one and other:
            row |= shift_between(results, one, other, resamples=resamples, seed=seed, noun="model")
            sides = {"the model": one, "the baseline": other}
            doubts = [f"{name} has failed or absent samples" for name, side in sides.items() if side.key in lacking]
            p = _p(row) if not doubts and all(map(_is_threshold, sides.values())) else None
            rows.append(row | {"p": p, "reason": "; ".join(filter(None, [row["reason"], *doubts])) or None})
    shifts = table(rows, _COLUMNS).with_row_index().sort("p", nulls_last=True)
    shifts = shifts.with_columns(p_holm=HOLM.over("task")).sort("index")
    side = pl.when(pl.col("shift") < 1).then(pl.lit("lower")).otherwise(pl.lit("higher"))
    told = pl.when(pl.col("p_holm") <= ALPHA).then(side).otherwise(pl.lit("cannot tell"))
    return shifts.select(pl.exclude("index", "reason"), verdict=told, reason="reason")


def _lacking(results: Results) -> set[Key]:
    """Failures count as wrong, so where they gather at some counts they move N_c, and could seem to lower it."""
    cells = results.cells.filter(pl.sum_horizontal("failed", "missing", "ungraded") > MOST_LACKING * pl.col("samples"))
    return {Key(**row) for row in cells.select(CURVE).to_dicts()}


def _is_threshold(sweep: Sweep) -> bool:
    return not sweep.no_peak and not verdict.objections(sweep.measures, verdict.Criteria())


def _p(row: Record) -> float | None:
    """The normal p that the interval's end toward 1 implies. The resamples are too few for a corrected level."""
    if row.get("shift") is None or (end := row.get("shift_high" if row["shift"] < 1 else "shift_low")) is None:
        return None
    return erfc(Z * abs(log(row["shift"]) / log(row["shift"] / end)) / sqrt(2))

"""Chooses the number of demonstrations from a development sweep."""

from typing import NamedTuple

import numpy as np
import polars as pl

from acts_analysis.curves import shape
from acts_analysis.curves.estimate import Estimate, point_noise
from acts_analysis.curves.records import table
from acts_analysis.curves.signals import CURVE, Proxy, Rows, instance_values, source_column
from acts_analysis.io.columns import CELL
from acts_analysis.support.arguments import checked, shown
from acts_analysis.support.errors import AnalysisError

_COLUMNS = {**dict.fromkeys(CURVE, pl.String), "demos": pl.Int32, "n_c": pl.Float64, "reason": pl.String}
_NAMES = {None: "accuracy", "agreement": "agreement", "margin": "the margin", "format": "the format score"}


class Choice(NamedTuple):
    demos: int
    reason: str
    n_c: float | None = None


@checked
def choose_demos(rows: Rows, proxy: Proxy | None = None) -> pl.DataFrame:
    """For each model, task and label: the smallest count at or above N_c that reaches 80% of the observed range.

    The curve is accuracy's, or that of `proxy` (agreement, margin or format), which never reads `correct`. Pass
    development rows only. Where the rule has no answer, `reason` says what was done.
    """
    curves = signal_cells(rows, proxy).partition_by(CURVE)
    return table((cells.row(0, named=True) | choose_among(cells, proxy)._asdict() for cells in curves), _COLUMNS)


def signal_cells(rows: pl.DataFrame, proxy: str | None) -> pl.DataFrame:
    """Each cell's `value` and `variance`, the most `samples` of an instance, and if it `overflowed` or is `usable`."""
    _check_rows(rows, source_column(proxy))
    ordered = pl.col("value").sort()  # so that the order of the rows changes no sum
    values = instance_values(rows, proxy).group_by(CELL).agg(ordered.mean(), pl.max("samples"), variance=ordered.var(0))
    usable = ~pl.col("overflowed") & (pl.col("demos") > 0) & pl.col("value").is_not_null()
    cells = _cells(rows).join(values, on=CELL, how="left")
    return cells.with_columns(pl.col(CURVE).cast(pl.String), usable=usable).sort(CELL)


def choose_among(cells: pl.DataFrame, proxy: str | None) -> Choice:
    """The choice among one curve's rows of `signal_cells`."""
    usable = cells.filter("usable")
    if usable.is_empty():
        smallest = cells["demos"][0]
        cause = f"no count of 1 or more has whole prompts and a value of {_NAMES[proxy]}"
        return Choice(demos=smallest, reason=f"{cause}; {smallest} is the smallest on the grid")
    choice = _rule(usable, _NAMES[proxy])
    notes = [choice.reason]
    if overflowed := cells.filter("overflowed")["demos"].to_list():
        notes.append(f"left out for dropped demonstrations or absent instances: {', '.join(map(str, overflowed))}")
    if unmeasured := cells.filter(~pl.col("overflowed"), pl.col("value").is_null())["demos"].to_list():
        notes.append(f"left out for want of results: {', '.join(map(str, unmeasured))}")
    if source_column(proxy) == "answer" and (alone := usable.filter(pl.col("samples") == 1)["demos"].to_list()):
        notes.append(f"at {', '.join(map(str, alone))} an instance has one sample, which agrees with itself: add seeds")
    return choice._replace(reason="; ".join(notes))


def _check_rows(rows: pl.DataFrame, source: str) -> None:
    if source not in rows.columns:
        raise AnalysisError(f"`rows` should hold the values to choose by, got a frame with no column {source!r}")
    if len(demos := rows["demos"].drop_nulls()) and not demos.dtype.is_numeric():
        raise AnalysisError(f"`rows` should have numbers in 'demos', got {shown(demos[0])}")
    values = rows[source].drop_nulls()
    if source != "answer" and len(others := values.filter(values.cast(pl.Float64, strict=False).is_null())):
        raise AnalysisError(f"`rows` should have numbers or Booleans in {source!r}, got {shown(others[0])}")
    if "split" in rows.columns and rows["split"].n_unique() > 1:
        raise AnalysisError("`rows` are of several splits; keep one, such as those whose split is 'dev'")


def _rule(cells: pl.DataFrame, name: str) -> Choice:
    demos, curve, variance, n = cells.select("demos", "value", "variance", "n").to_numpy().T
    x, high = np.log(demos), shape.reaches(curve, shape.HIGH)
    first, enough = int(demos[high][0]), f"where {name} reaches 80% of its range"
    if len(demos) == 1:
        return Choice(demos=first, reason=f"{first} is the only usable count of 1 or more")
    if np.ptp(curve) <= shape.TINY:
        return Choice(demos=first, reason=f"{name} is the same at every count, so {first} is the cheapest")
    if why := shape.why_no_peak(x, curve):
        return Choice(demos=first, reason=f"{why}; {first} is the smallest count {enough}")
    estimate = Estimate(x=x, curve=curve, noise=point_noise(variance, n))
    if (n_c := estimate.n_c) is None:
        more = "; a longer grid may do better" if estimate.beyond_grid == "above" else ""
        return Choice(demos=first, reason=f"{estimate.why_open}; {first} is the smallest count {enough}{more}")
    if not len(qualified := demos[high & (demos >= n_c)]):
        reason = f"no count at or above N_c = {n_c:.3g} qualifies; {first} is the smallest {enough}"
        return Choice(demos=first, reason=reason, n_c=n_c)
    chosen = int(qualified[0])
    more = "; the grid ends there, so more may help" if chosen == demos[-1] else ""
    reason = f"{chosen} is the smallest count at or above N_c = {n_c:.3g} {enough}{more}"
    return Choice(demos=chosen, reason=reason, n_c=n_c)


def _cells(rows: pl.DataFrame) -> pl.DataFrame:
    dropped = pl.lit(False)
    if "demos_used" in rows.columns:
        dropped |= pl.col("demos_used") < pl.col("demos")
    if "overflow" in rows.columns:
        dropped |= pl.col("overflow").cast(pl.String) == "drop_demos"
    cells = rows.with_columns(dropped=dropped).group_by(CELL).agg(pl.any("dropped"), n=pl.n_unique("instance_id"))
    # A skipped prompt has no row, and a failed sample has one.
    return cells.with_columns(overflowed=pl.col("dropped") | (pl.col("n") < pl.max("n").over(CURVE)))

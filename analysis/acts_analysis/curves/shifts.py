"""How far one label's N_c lies from another's."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from acts_analysis.curves import baselines, verdict
from acts_analysis.curves.estimate import Draws, widened
from acts_analysis.curves.records import Record, table
from acts_analysis.curves.settings import described
from acts_analysis.curves.signals import CURVE, Key
from acts_analysis.curves.sweeps import KEY, Sweep, paired, sweeps
from acts_analysis.results.frames import Results
from acts_analysis.results.reader import Samples, as_results
from acts_analysis.support.argument_types import Label, Resamples, Seed
from acts_analysis.support.arguments import checked
from acts_analysis.support.errors import AnalysisError
from acts_analysis.support.names import no_such

_COLUMNS = (
    KEY
    | {"baseline": pl.String}
    | dict.fromkeys(["shift", "shift_low", "shift_high", "n_c", "baseline_n_c"], pl.Float64)
    | {"reason": pl.String}
)


@checked
def threshold_shifts(
    samples: Samples, baseline: Label | None = None, *, resamples: Resamples = 1000, seed: Seed = 0
) -> pl.DataFrame:
    """Each label's N_c over its baseline's, with a paired interval. Under 1, it needs fewer demonstrations.

    A baseline differs in one thing only: a switch, the style or the method. A label with none has no row. One that
    `baseline` names, in full or by its beginning, may differ in the budget or the sampling instead.
    """
    results = as_results(samples)
    labels = results.cells["label"].unique().sort()
    if baseline is not None and not labels.str.starts_with(baseline).any():
        raise AnalysisError(no_such("`baseline`", "a label or its beginning", baseline, labels))
    found = {sweep.key: sweep for sweep in sweeps(results, resamples, seed)}
    curves = described(results).filter(pl.len().over(CURVE) > 1).unique(CURVE, keep="last", maintain_order=True)
    rows = []
    for group in curves.partition_by("model", "task"):
        for curve, against in _pairs(group.to_dicts(), baseline):
            key = Key(model=curve["model"], task=curve["task"], label=curve["label"])
            row = key._asdict() | {"baseline": against["label"]}
            if len(things := baselines.differences(curve, against)) > 1:
                rows.append(row | {"reason": f"the two differ in more than one thing: {', '.join(things)}"})
            else:
                other = found[key._replace(label=against["label"])]
                rows.append(row | shift_between(results, found[key], other, resamples=resamples, seed=seed))
    return table(rows, _COLUMNS)


def _pairs(curves: list[Record], baseline: str | None) -> Iterator[tuple[Record, Record]]:
    begun = [curve for curve in curves if baseline and curve["label"].startswith(baseline)]
    named = [curve for curve in begun if curve["label"] == baseline] or begun
    for curve in curves:
        if curve not in named:
            against = baselines.named_baseline(curve, named) or baselines.usual_baseline(curve, curves)
            against = against or next(iter(named), None)  # so that a row says why the user's choice gives no shift
        else:
            against = baselines.usual_baseline(curve, named)
        if against:
            yield curve, against


def shift_between(
    results: Results, one: Sweep, other: Sweep, *, resamples: int, seed: int, noun: str = "label"
) -> Record:
    """One curve's N_c over the other's, with its interval and any doubt. `noun` is what sets the first apart."""
    sides = {f"the {noun}": one, "the baseline": other}
    row: Record = {"n_c": one.n_c, "baseline_n_c": other.n_c}
    if one.n_c is None or other.n_c is None:
        causes = {name: sweep.no_peak or sweep.estimate.why_open for name, sweep in sides.items()}
        return row | {"reason": "; ".join(f"{name} has no N_c: {why}" for name, why in causes.items() if why)}
    row["shift"] = one.n_c / other.n_c
    doubts = [f"{name} {doubt}" for name, sweep in sides.items() if (doubt := _doubt(sweep))]
    if both := paired(results, one, other, resamples, seed):
        ours, theirs = one.estimate.draws(both[0], seed), other.estimate.draws(both[1], seed + 1)
        ratios = Draws(
            log_n=ours.log_n - theirs.log_n,
            earliest=ours.earliest - theirs.latest,
            latest=ours.latest - theirs.earliest,
        )
        low, high = widened(np.log(row["shift"]), ratios)
        # An end that rests on an open end of either N_c is open too.
        row["shift_low"] = low if one.ends.low and other.ends.high else None
        row["shift_high"] = high if one.ends.high and other.ends.low else None
    else:
        doubts.append(f"an interval needs {verdict.MIN_INSTANCES} instances or clusters at each count")
    return row | {"reason": "; ".join(doubts) or None}


def _doubt(sweep: Sweep) -> str | None:
    if sweep.resampled is not None and None in sweep.ends:
        return "may have N_c beyond the grid"
    if verdict.objections(sweep.measures, verdict.Criteria()):
        return "shows no threshold"
    return "peaks near the edge of the grid" if sweep.estimate.near_edge else None

"""How the signal behaves on the model's own traces, beside what theory predicts of it."""

from collections.abc import Iterator, Sequence
from math import exp
from typing import Annotated, Any, NamedTuple

import numpy as np
import polars as pl
from scipy.special import bdtrc, expit, logit

from acts_analysis.signals.trees import GROUP, TreeTraces
from acts_analysis.stats.basics import Floats
from acts_analysis.support.argument_types import Amount, Positive, Probability
from acts_analysis.support.arguments import Wanted, checked

THRESHOLDS = (*(10.0**power for power in range(-10, -4)), 3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.25, 0.5, 0.9)

Thresholds = Annotated[
    Sequence[Probability], Wanted(words="a list of one or more probabilities from 0 to 1", holds=bool)
]
_Counts = Annotated[Sequence[Positive], Wanted(words="a list of one or more whole numbers from 1", holds=bool)]
_Totals = Annotated[Sequence[Amount], Wanted(words="a list of one or more numbers above 0", holds=bool)]
_OwnTraces = Annotated[pl.DataFrame, Wanted(words="the frame that own_traces gives", columns=(*GROUP, "signal", "end"))]

# Signals are stored as 32-bit floats, which round to exactly 0 or 1, where the logit is infinite.
_LOWEST, _HIGHEST = 1e-30, 1 - 2.0**-24
_KEYS = dict.fromkeys(GROUP, pl.String)


class _Group(NamedTuple):
    key: tuple[Any, ...]
    signal: Floats  # at every token before an end, of all traces
    trace: Any  # the number of each such token's trace
    lengths: Any
    ends: Floats  # at the tokens where the model stopped

    def per_trace(self, values: Any) -> Floats:
        return np.bincount(self.trace, values, minlength=len(self.lengths)).astype(np.float64)


@checked
def own_traces(traces: TreeTraces) -> pl.DataFrame:
    """What the model writes when left alone: `signal` at each token before its first stop attempt, and `end` at it.

    `end` is null if a budget cut the trace short, or if no method read that far.
    """
    starts = traces.filter(pl.col("kind") == "start", pl.col("signal").is_not_null()).sort("start")
    segment_end = pl.col("tokens").list.len()
    rows = []
    columns = ["tokens", "signal", "watch"]
    for key, segments in starts.filter(segment_end > 0).group_by(*GROUP, "unit_id", "branch_id"):
        tokens, signal, watch = (segments[name].explode().to_numpy() for name in columns)
        stops = np.flatnonzero(np.isin(tokens, watch))
        end = float(signal[stops[0]]) if len(stops) else None
        rows.append((*key, pl.Series(signal[: stops[0]] if len(stops) else signal, dtype=pl.Float32), end))
    keys = [*GROUP, "unit_id", "branch_id"]
    schema = dict.fromkeys(keys, pl.String()) | {"signal": pl.List(pl.Float32), "end": pl.Float64()}
    return pl.DataFrame(rows, schema, orient="row").sort(keys)


@checked
def spike_counts(own: _OwnTraces, thresholds: Thresholds = THRESHOLDS) -> pl.DataFrame:
    """At each threshold, the spikes before the model's own end, and the share of the ends that pass it."""
    rows = []
    for group in _groups(own):
        for threshold in sorted(set(thresholds)):
            spikes = group.per_trace(group.signal > threshold)
            shares = (_mean(each) for each in (spikes, spikes > 0, group.signal > threshold, group.ends > threshold))
            rows.append((*group.key, threshold, len(spikes), *shares))
    values = dict.fromkeys(["spikes_per_trace", "traces_with_spike", "false_alarm_rate", "ends_above"], pl.Float64)
    return pl.DataFrame(rows, _KEYS | {"threshold": pl.Float64, "traces": pl.Int64} | values, orient="row")


@checked
def separation(own: _OwnTraces) -> pl.DataFrame:
    """The gap Δ and spread σ of the signal's logit at ends and elsewhere, and the bound exp(−Δ²/8σ²).

    The bound is on both error rates of the `midpoint` threshold, and σ is the larger of the two standard deviations.
    """
    rows = []
    for group in _groups(own):
        ends, others = (logit(np.clip(each, _LOWEST, _HIGHEST)) for each in (group.ends, group.signal))
        row = dict(zip(GROUP, group.key, strict=True)) | {"traces": len(group.lengths), "ends": len(ends)}
        row |= {"tokens": len(others), "logit_at_ends": _mean(ends), "logit_elsewhere": _mean(others)}
        if min(len(ends), len(others)) < 2:
            rows.append(row | {"reason": "fewer than two " + ("traces ended" if len(ends) < 2 else "other tokens")})
            continue
        gap, sigma = float(ends.mean() - others.mean()), float(max(ends.std(ddof=1), others.std(ddof=1)))
        middle = float(ends.mean() + others.mean()) / 2
        row |= {"gap": gap, "sigma": sigma, "midpoint": float(expit(middle))}
        row |= {"false_alarm_rate": _mean(others > middle), "miss_rate": _mean(ends <= middle)}
        if gap <= 0:
            rows.append(row | {"reason": "the signal is no higher at ends"})
        else:
            rows.append(row | {"bound": exp(-(gap**2) / (8 * sigma**2)) if sigma else 0.0})
    values = ["logit_at_ends", "logit_elsewhere", "gap", "sigma", "midpoint", "bound", "false_alarm_rate", "miss_rate"]
    schema = _KEYS | dict.fromkeys(["traces", "ends", "tokens"], pl.Int64) | dict.fromkeys(values, pl.Float64)
    return pl.DataFrame(rows, schema | {"reason": pl.String})


@checked
def spurious_stops(
    own: _OwnTraces, thresholds: Thresholds = (0.001, 0.01, 0.1), counts: _Counts = (1, 3, 5)
) -> pl.DataFrame:
    """The share of traces with n spikes before their end, beside the binomial chance if spikes were independent.

    That chance is worked out at each trace's own length, and then averaged.
    """
    rows = []
    for group in _groups(own):
        for threshold in sorted(set(thresholds)):
            spikes, rate = group.per_trace(group.signal > threshold), _mean(group.signal > threshold) or 0.0
            for n in sorted(set(counts)):
                chances = np.where(group.lengths >= n, bdtrc(n - 1, np.maximum(group.lengths, n), rate), 0.0)
                rows.append((*group.key, threshold, n, len(spikes), rate, _mean(chances), _mean(spikes >= n)))
    values = dict.fromkeys(["false_alarm_rate", "binomial", "observed"], pl.Float64)
    schema = _KEYS | {"threshold": pl.Float64, "n": pl.Int64, "traces": pl.Int64} | values
    return pl.DataFrame(rows, schema, orient="row")


@checked
def accumulated_stops(own: _OwnTraces, totals: _Totals = (0.1, 1.0, 3.0)) -> pl.DataFrame:
    """The share of traces whose signals add up to `total` before their end, beside Hoeffding's exp(−2ε²/n).

    n is a trace's length, and ε is `total` less n times the mean signal. Where ε is not positive, the bound is 1.
    """
    rows = []
    for group in _groups(own):
        sums, mean, n = group.per_trace(group.signal), _mean(group.signal) or 0.0, group.lengths
        for total in sorted(set(totals)):
            bounds = np.exp(-2 * np.maximum(total - mean * n, 0) ** 2 / np.maximum(n, 1)) * (n > 0)
            rows.append((*group.key, total, len(sums), mean, _mean(bounds), _mean(sums >= total)))
    values = dict.fromkeys(["mean_signal", "hoeffding", "observed"], pl.Float64)
    return pl.DataFrame(rows, _KEYS | {"total": pl.Float64, "traces": pl.Int64} | values, orient="row")


def _groups(own: pl.DataFrame) -> Iterator[_Group]:
    for key, rows in own.sort(GROUP, maintain_order=True).group_by(GROUP, maintain_order=True):
        lengths = rows["signal"].list.len().to_numpy().astype(np.int64)
        signal = rows["signal"].explode().drop_nulls().to_numpy().astype(np.float64)
        trace = np.repeat(np.arange(len(rows)), lengths)
        yield _Group(key, signal, trace, lengths, rows["end"].drop_nulls().to_numpy())


def _mean(values: Any) -> float | None:
    return float(values.mean()) if len(values) else None

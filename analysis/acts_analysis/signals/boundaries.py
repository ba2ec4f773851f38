"""The boundary signal, which is stored only at the paragraph ends where some policy read it."""

import numpy as np
import polars as pl

from acts_analysis.signals.spikes import THRESHOLDS, Thresholds
from acts_analysis.signals.trees import GROUP, TreeTraces
from acts_analysis.support.arguments import checked

_TRACE = [*GROUP, "unit_id", "branch_id"]
_SCHEMA = pl.Schema(
    dict.fromkeys(GROUP, pl.String)
    | {"threshold": pl.Float64, "traces": pl.Int64, "read_through": pl.Int64}
    | dict.fromkeys(["spikes_per_trace", "traces_with_spike", "traces_with_spike_at_most"], pl.Float64)
)


@checked
def boundary_spikes(traces: TreeTraces, thresholds: Thresholds = THRESHOLDS) -> pl.DataFrame:
    """At each threshold, the boundary signal's spikes before the model's own end, where any policy read that signal.

    A policy reads no further than its stop. So the spikes are a lower bound unless all traces were `read_through`, and
    `traces_with_spike_at_most` adds the traces that may have one in their unread part.
    """
    if not {"watched", "pieces"} <= set(traces.columns):
        return pl.DataFrame(schema=_SCHEMA)
    rows = []
    for key, own in _own_readings(traces).group_by(GROUP, maintain_order=True):
        for threshold in sorted(set(thresholds)):
            spikes = own["values"].list.eval(pl.element() > threshold).list.sum().to_numpy()
            shares = spikes.mean(), (spikes > 0).mean(), ((spikes > 0) | own["unread"].to_numpy()).mean()
            rows.append((*key, threshold, len(own), (~own["unread"]).sum(), *shares))
    return pl.DataFrame(rows, _SCHEMA, orient="row")


def readings(traces: pl.DataFrame) -> pl.DataFrame:
    """The `value` at each `offset` of a branch, which is that of the token that ends a paragraph."""
    probes = traces.filter(pl.col("kind") == "boundary", pl.col("watched").list.len() > 0)
    value = pl.col("watched").list.first().cast(pl.Float64)
    return probes.select(*GROUP, "unit_id", "offset", branch_id="parent_id", value=value).unique([*_TRACE, "offset"])


def _own_readings(traces: pl.DataFrame) -> pl.DataFrame:
    """For each of the model's own traces: the `values` before its end, and whether a later paragraph is `unread`."""
    read = readings(traces)
    found = read.partition_by(_TRACE, as_dict=True)
    starts = traces.filter(pl.col("kind") == "start", pl.col("tokens").list.len() > 0).join(read, GROUP, how="semi")
    rows = []
    for key, segments in starts.sort("start").group_by(_TRACE):
        tokens, watch, pieces = (segments[name].explode() for name in ("tokens", "watch", "pieces"))
        stops = np.flatnonzero(np.isin(tokens.to_numpy(), watch.to_numpy()))
        end = int(stops[0]) if len(stops) else len(tokens)
        own = found.get(key, read.clear()).filter(pl.col("offset") < end)
        # A budget ends a trace before the signal at its last token is read.
        rest = pieces[max(own["offset"], default=-1) + 1 : end if len(stops) else end - 1]
        rows.append((*key, own["value"].to_list(), rest.str.ends_with("\n\n").any()))
    schema = dict.fromkeys(_TRACE, pl.String()) | {"values": pl.List(pl.Float64), "unread": pl.Boolean()}
    return pl.DataFrame(rows, schema, orient="row").sort(_TRACE)

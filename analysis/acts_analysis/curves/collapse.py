"""Whether accuracy at a fixed N depends on the budget and the depth only through τ = B / (D·ln b)."""

import numpy as np
import polars as pl

from acts_analysis.curves.records import table
from acts_analysis.curves.scaling import STUDY, studies
from acts_analysis.io.columns import CELL
from acts_analysis.results.reader import Samples, as_results
from acts_analysis.stats.basics import Floats
from acts_analysis.support.arguments import checked

GROUP = [*STUDY, "family", "demos"]

_COLUMNS = dict.fromkeys([*STUDY, "family"], pl.String) | {
    "demos": pl.Int32,
    "depths": pl.Int64,
    "mad_budget": pl.Float64,
    "mad_tau": pl.Float64,
    "reason": pl.String,
}


@checked
def collapse_points(samples: Samples) -> pl.DataFrame:
    """Accuracy with `budget` (B) and `tau`, at each count that has two depths of a family at two budgets each.

    B is the prompt budget less the template's and the distractors' tokens. Only a run's manifest records those; in a
    bare frame they count as 0.
    """
    overhead = pl.col("template_tokens").fill_null(0) + pl.col("distractor_tokens").fill_null(0)
    budget = (pl.col("prompt_budget") - overhead).clip(0)
    whole = (pl.col("skipped") == 0) & (pl.col("dropped_demos") == 0)
    return (
        studies(as_results(samples))
        .filter(whole, pl.col("n") > 0, pl.col("prompt_budget").is_not_null(), pl.col("set_demos").is_null())
        .with_columns(budget=budget, tau=budget / (pl.col("depth") * pl.col("branching").fill_null(2).clip(2).log()))
        .filter(pl.n_unique("budget").over(*GROUP, "depth") > 1)
        .filter(pl.n_unique("depth").over(GROUP) > 1)
        .sort(*GROUP, "depth", "budget", "label")
        .select(*CELL, "configuration", "family", "depth", "prompt_budget", "budget", "tau", "n", accuracy="value")
    )


@checked
def collapse_deviations(samples: Samples) -> pl.DataFrame:
    """The mean absolute deviation of the depths' curves from their mean, against B and against τ.

    Each is taken over the range that the curves share. A smaller `mad_tau` means that they collapse.
    """
    rows = []
    for points in collapse_points(samples).partition_by(GROUP):
        depths = points.partition_by("depth")
        deviations = {
            name: _deviation([(depth[axis].to_numpy(), depth["accuracy"].to_numpy()) for depth in depths])
            for name, axis in (("B", "budget"), ("τ", "tau"))
        }
        apart = " or ".join(name for name, deviation in deviations.items() if deviation is None)
        reason = f"the depths share no range of {apart}; use a wider range of budgets" if apart else None
        found = {"depths": len(depths), "mad_budget": deviations["B"], "mad_tau": deviations["τ"], "reason": reason}
        rows.append(points.select(GROUP).row(0, named=True) | found)
    return table(rows, _COLUMNS)


def _deviation(curves: list[tuple[Floats, Floats]]) -> float | None:
    low, high = max(x[0] for x, _ in curves), min(x[-1] for x, _ in curves)
    if high <= low:
        return None
    places = low + (high - low) * (np.arange(200) + 0.5) / 200
    heights = np.stack([np.interp(places, *_merged(x, y)) for x, y in curves])
    return float(np.abs(heights - heights.mean(axis=0)).mean())


def _merged(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Several budgets can be floored to 0."""
    places, group = np.unique(x, return_inverse=True)
    return places, np.bincount(group, y) / np.bincount(group)

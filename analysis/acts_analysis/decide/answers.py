"""The answer for each model and task: what scored best, and what costs least without being worse."""

from math import comb
from typing import Any

import numpy as np
import polars as pl
from scipy.special import ndtri

from acts_analysis.results.frames import Results
from acts_analysis.results.reader import Samples, as_results
from acts_analysis.stats.basics import TAIL, TIE
from acts_analysis.stats.intervals import MARGIN, estimate_means
from acts_analysis.stats.paired import padded
from acts_analysis.support.argument_types import Interval, Loss, Resamples, Seed
from acts_analysis.support.arguments import checked
from acts_analysis.support.labels import counted
from acts_analysis.tables.comparisons import is_no_worse, shared_clusters, shared_means
from acts_analysis.tables.differences import difference_intervals
from acts_analysis.tables.frontiers import default_cost
from acts_analysis.tables.ranking import Ranking, rankings
from acts_analysis.tables.summary import LEFT_OUT

_SCHEMA = pl.Schema(
    dict.fromkeys(["model", "task", "metric", "cost", "best"], pl.String)
    | {"best_demos": pl.Int32}
    | dict.fromkeys(["best_value", "best_low", "best_high", "best_cost"], pl.Float64)
    | {"n": pl.Int64, "tied": pl.Int64, "cheapest": pl.String, "cheapest_demos": pl.Int32}
    | dict.fromkeys(["cheapest_value", "cheapest_cost", "delta", "ci_low", "ci_high", "saving"], pl.Float64)
    | dict.fromkeys(["verdict", "reason"], pl.String)
    | dict.fromkeys(["cells", "empty_cells", "unranked", "unshared", *LEFT_OUT], pl.Int64)
    | {"simulated": pl.Boolean}
)
_CHEAPEST = ["cheapest", "cheapest_demos", "cheapest_value", "cheapest_cost", "delta", "ci_low", "ci_high", "saving"]


@checked
def answers(
    samples: Samples,
    margin: Loss = MARGIN,
    *,
    resamples: Resamples = 1000,
    seed: Seed = 0,
    interval: Interval = "percentile",
) -> pl.DataFrame:
    """The best cell, and the cheapest whose paired interval against it lies above `-margin`, or why there is none.

    Cells are ranked on the instances that all of them have, and the figures are of those instances.
    """
    how = resamples, seed, interval
    rows = [_row(cells, ranking, margin, how) for cells, ranking in rankings(as_results(samples))]
    return pl.DataFrame([list(row.values()) for row in rows], _SCHEMA, orient="row")


def lacks(cells: pl.DataFrame, ranking: Ranking) -> dict[str, Any]:
    """Count what the cells of one model and task lack."""
    counts = cells.select(pl.col(LEFT_OUT).sum(), cells=pl.len(), empty_cells=(pl.col("n") == 0).sum())
    return counts.row(0, named=True) | {"unranked": ranking.unranked, "unshared": ranking.unshared}


def _row(cells: pl.DataFrame, ranking: Ranking, margin: float, how: tuple[int, int, str]) -> dict[str, Any]:
    """A row of `answers`, for the cells of one model and task. `how` has the resamples, the seed and the interval."""
    row = cells.select(pl.first("model", "task"), pl.col("simulated").any(), pl.min("metric")).row(0, named=True)
    row |= lacks(cells, ranking)
    if len(ranking.results.cells):
        row |= _answer(ranking.results, margin, how)
    else:
        reason = "No instance has a verdict in every configuration." if ranking.unshared else "No sample has a verdict."
        row |= {"n": 0, "verdict": "no data", "reason": reason}
    if ranking.lacks and row["verdict"] in ("cheaper", "best is cheapest"):
        row = {name: value for name, value in row.items() if name not in _CHEAPEST}
        row |= {"verdict": "cannot tell", "reason": "The results are incomplete."}
    return {name: row.get(name) for name in _SCHEMA}


def _answer(results: Results, margin: float, how: tuple[int, int, str]) -> dict[str, Any]:
    cost = default_cost(results.cells)
    cells = results.cells.with_columns(spent=pl.col(cost) if cost else pl.lit(None, pl.Float64))
    cells = cells.sort(-pl.col("value").round(9), "spent", "label", "demos", nulls_last=True)
    best, others = cells.row(0, named=True), cells[1:]
    row = {"metric": best["metric"], "cost": cost, "n": best["n"]}
    if len(others) and not best["value"]:
        reason = f"None: every ranked configuration scored 0 on {counted(best['n'], 'instance')}."
        return row | {"verdict": "none right", "reason": reason}
    (estimate,) = estimate_means(results.means(cells[:1]), *how, results.clusters(cells[:1]))
    others = _against_best(results, cells, cost, margin, how)
    row |= {
        "best": best["label"],
        "best_demos": best["demos"],
        "best_value": estimate.value,
        "best_low": estimate.low,
        "best_high": estimate.high,
        "best_cost": best["spent"],
        "tied": (others["at_best"] >= 0).sum(),
    }
    if others.is_empty():
        return row | {
            "verdict": "only one",
            "reason": "There is no other configuration with enough results to compare.",
        }
    if best["spent"] is None:
        return row | {"verdict": "no cost", "reason": "The samples have no token counts or other costs."}
    cheaper = others.filter(pl.col("spent") < best["spent"] * (1 - TIE), "saves").sort("spent", maintain_order=True)
    within = f"within {100 * margin:g} points of the best"
    if len(shown := cheaper.filter("no_worse")):
        chosen = shown.row(0, named=True)
        return row | _cheapest(chosen, best) | {"verdict": "cheaper", "reason": f"It is shown to be {within}."}
    if undecided := (cheaper["at_best"] >= -margin).sum():
        why = f"{counted(best['n'], 'instance')} {'is' if best['n'] == 1 else 'are'} too few to tell"
        why = "but the best scores so little that losing it all is too" if best["value"] <= margin + TIE else why
        reason = f"{counted(int(undecided), 'cheaper configuration')} may or may not be {within}; {why}."
        return row | {"verdict": "cannot tell", "reason": reason}
    reason = f"No cheaper configuration is {within}." if len(cheaper) else "No other configuration costs less."
    return row | _cheapest(best, best) | {"verdict": "best is cheapest", "reason": reason}


def _against_best(
    results: Results, cells: pl.DataFrame, cost: str | None, margin: float, how: tuple[int, int, str]
) -> pl.DataFrame:
    """All cells but the first, each with its difference from the first.

    The best's failures must flatter neither side. They are left out to show that another is no worse or `saves`, and
    count as wrong in `at_best`, the most that another could be ahead.
    """
    others, best = cells[1:], cells[[0] * (len(cells) - 1)]
    differences = [ours - theirs for ours, theirs in shared_means(results, others, best)]
    intervals = difference_intervals(differences, *how, shared_clusters(results, others, best))
    spent = shared_means(results, others, best, cost) if cost and cells["failed"][0] else []
    saves = pl.Series([bool(np.nansum(ours - theirs) < 0) for ours, theirs in spent], dtype=pl.Boolean)
    # The best is partly the luckiest, so to call another worse takes a bound that holds for all pairs at once.
    z, values = ndtri(1 - TAIL / max(1, comb(len(cells), 2))), results.matrix(cells)
    centre, error = padded(values[:, 1:] - values[:, :1], results.clusters(cells[:1])[0])
    return others.with_columns(
        *intervals.select("delta", "ci_low", "ci_high"),
        at_best=pl.Series(centre + z * error),
        saves=saves if spent else True,
        baseline_value=cells["value"][0],
    ).with_columns(no_worse=is_no_worse(margin) & (pl.col("value") >= pl.col("baseline_value") - margin - TIE))


def _cheapest(chosen: dict[str, Any], best: dict[str, Any]) -> dict[str, Any]:
    return {
        "cheapest": chosen["label"],
        "cheapest_demos": chosen["demos"],
        "cheapest_value": chosen["value"],
        "cheapest_cost": chosen["spent"],
        **{name: chosen.get(name) for name in ("delta", "ci_low", "ci_high")},
        "saving": 1 - chosen["spent"] / best["spent"] if best["spent"] else 0.0,
    }

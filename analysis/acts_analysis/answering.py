"""The answer for each model and task: what scored best, and what costs least without being worse."""

from math import comb
from typing import Any

import polars as pl
from scipy.special import ndtri

from acts_analysis.comparing import shared_means
from acts_analysis.frontier import default_cost
from acts_analysis.intervals import MARGIN, TAIL, check_margin, check_resampling, estimate_means
from acts_analysis.paired import difference_intervals, padded
from acts_analysis.results import Results, Samples, as_results
from acts_analysis.summary import LEFT_OUT

# A cell with less than this share of the fullest one's instances is not ranked: short and easy samples finish first.
MIN_SHARE = 0.9

_SCHEMA = pl.Schema(
    dict.fromkeys(["model", "task", "metric", "cost", "best"], pl.String)
    | {"best_demos": pl.Int32}
    | dict.fromkeys(["best_value", "best_low", "best_high", "best_cost"], pl.Float64)
    | {"n": pl.Int64, "tied": pl.Int64, "cheapest": pl.String, "cheapest_demos": pl.Int32}
    | dict.fromkeys(["cheapest_value", "cheapest_cost", "delta", "ci_low", "ci_high", "saving"], pl.Float64)
    | dict.fromkeys(["verdict", "reason"], pl.String)
    | dict.fromkeys(["cells", "empty_cells", "unranked", *LEFT_OUT], pl.Int64)
    | {"simulated": pl.Boolean}
)


def answers(
    samples: Samples, margin: float = MARGIN, *, resamples: int = 1000, seed: int = 0, interval: str = "percentile"
) -> pl.DataFrame:
    """The best cell, and the cheapest whose paired interval against it lies above `-margin`, or why there is none."""
    check_resampling(resamples, seed, interval)
    check_margin(margin)
    results = as_results(samples)
    rows = []
    for cells in results.cells.partition_by("model", "task"):
        ranked = rankable(cells)
        row = cells.select(
            pl.col("model", "task").first(),
            pl.col(LEFT_OUT).sum(),
            pl.col("simulated").any(),
            pl.col("metric").min(),
            cells=pl.len(),
            empty_cells=(pl.col("n") == 0).sum(),
            unranked=(pl.col("n") > 0).sum() - len(ranked),
        ).row(0, named=True)
        if len(ranked):
            row |= _answer(results, ranked, margin, (resamples, seed, interval))
        else:
            row |= {"n": 0, "verdict": "no data", "reason": "No sample has a verdict."}
        rows.append([row.get(name) for name in _SCHEMA])
    return pl.DataFrame(rows, _SCHEMA, orient="row")


def rankable(cells: pl.DataFrame) -> pl.DataFrame:
    """Of the cells of one model and task."""
    return cells.filter(pl.col("samples").sum() > 0, pl.col("n") > 0, pl.col("n") >= MIN_SHARE * pl.col("n").max())


def _answer(results: Results, cells: pl.DataFrame, margin: float, how: tuple[int, int, str]) -> dict[str, Any]:
    cost = default_cost(cells)
    cells = cells.with_columns(spent=pl.col(cost) if cost else pl.lit(None, pl.Float64))
    cells = cells.sort(-pl.col("value").round(9), "spent", "label", "demos", nulls_last=True)
    best, others = cells.row(0, named=True), cells[1:]
    (estimate,) = estimate_means(results.means(cells[:1]), *how)
    differences = [ours - theirs for ours, theirs in shared_means(results, others, cells[[0] * len(others)])]
    # The best is partly the luckiest, so to call another worse takes a bound that holds for all pairs at once.
    z = ndtri(1 - TAIL / max(1, comb(len(cells), 2)))
    at_best = pl.Series([centre + z * error for centre, error in map(padded, differences)], dtype=pl.Float64)
    intervals = difference_intervals(differences, *how)
    others = others.with_columns(*intervals.select("delta", "ci_low", "ci_high"), at_best=at_best)
    row = {
        "metric": best["metric"],
        "cost": cost,
        "best": best["label"],
        "best_demos": best["demos"],
        "n": best["n"],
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
    cheaper = others.filter(pl.col("spent") < best["spent"] * (1 - 1e-9)).sort("spent", maintain_order=True)
    within = f"within {100 * margin:g} points of the best"
    if len(shown := cheaper.filter(pl.col("ci_low") > -margin)):
        chosen = shown.row(0, named=True)
        return row | _cheapest(chosen, best) | {"verdict": "cheaper", "reason": f"It is shown to be {within}."}
    if undecided := (cheaper["at_best"] >= -margin).sum():
        count = "1 cheaper configuration" if undecided == 1 else f"{undecided:,} cheaper configurations"
        reason = f"{count} may or may not be {within}; {best['n']:,} instances are too few to tell."
        return row | {"verdict": "cannot tell", "reason": reason.replace(" 1 instances are", " 1 instance is")}
    reason = f"No cheaper configuration is {within}." if len(cheaper) else "No other configuration costs less."
    return row | _cheapest(best, best) | {"verdict": "best is cheapest", "reason": reason}


def _cheapest(chosen: dict[str, Any], best: dict[str, Any]) -> dict[str, Any]:
    return {
        "cheapest": chosen["label"],
        "cheapest_demos": chosen["demos"],
        "cheapest_value": chosen["value"],
        "cheapest_cost": chosen["spent"],
        **{name: chosen.get(name) for name in ("delta", "ci_low", "ci_high")},
        "saving": 1 - chosen["spent"] / best["spent"] if best["spent"] else 0.0,
    }

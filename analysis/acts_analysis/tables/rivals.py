"""Each policy against the two plain ways to spend as little: a smaller thinking cap, and a smaller fixed vote."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from acts_analysis.io.columns import CELL
from acts_analysis.results.frames import Cost, Results
from acts_analysis.results.reader import Samples, as_results
from acts_analysis.stats.basics import TAIL, TIE, Floats
from acts_analysis.stats.intervals import MARGIN, resampled_means
from acts_analysis.support.argument_types import Loss, Resamples, Seed
from acts_analysis.support.arguments import checked
from acts_analysis.tables.differences import difference_intervals
from acts_analysis.tables.frontiers import default_cost

Cell = dict[str, Any]

_CAP, _VOTE = "baseline", "self_consistency"  # the methods that are the rivals
_REMEDIES = {"cap": "`baseline` at a smaller `budget.think`", "vote": "`self_consistency` with such `samples`"}
_PROMPT = ["model", "task", "demos", "prompt", "prompt_params", "sampling"]  # what a fair rival shares
# Accuracy bends with cost, so a line between two rivals that are further apart than this may lie well under the curve.
_WIDEST_GAP = 3

_SCHEMA = pl.Schema(
    dict.fromkeys(["model", "task", "label"], pl.String)
    | {"demos": pl.Int32, "rival": pl.String, "cost": pl.String, "n": pl.Int64}
    | dict.fromkeys(["spent", "accuracy", "rival_accuracy", "gain", "ci_low", "ci_high"], pl.Float64)
    | dict.fromkeys(["verdict", "cheaper", "dearer", "reason"], pl.String)
)


@checked
def rivals(
    samples: Samples, resamples: Resamples = 1000, seed: Seed = 0, *, cost: Cost | None = None, margin: Loss = MARGIN
) -> pl.DataFrame:
    """For each policy and each `rival`, `cap` and `vote`, its `gain` in accuracy at the same mean cost.

    The rival's accuracy is read off the line, over the logarithm of the cost, between the two plain configurations of
    the run that cost just less and just more. The 95% interval is paired, and allows for the costs being estimates.
    """
    results, rows = as_results(samples), list[Cell]()
    cells = results.cells.filter(pl.col("n") > 0, pl.col("method").is_not_null(), pl.col("answer_budget").is_not_null())
    for group in cells.partition_by(_PROMPT):
        if (own_cost := cost or default_cost(group)) and len(group := group.drop_nulls(own_cost)):
            rows += _compare_all(results, group, own_cost, margin, (resamples, seed))
    return pl.DataFrame([[row.get(name) for name in _SCHEMA] for row in rows], _SCHEMA, orient="row").sort(
        *CELL, "rival"
    )


def _compare_all(
    results: Results, group: pl.DataFrame, cost: str, margin: float, resampling: tuple[int, int]
) -> Iterator[Cell]:
    cells = [
        cell | {"index": at, "settings": json.loads(cell["params"] or "{}")} for at, cell in enumerate(group.to_dicts())
    ]
    values, costs = (results.matrix(group, column, common=False) for column in ("value", cost))
    numbers, caps = results.numbers(group, common=False), _caps(cells)
    for cell in (cell for cell in cells if cell["method"] != _CAP):
        for rival, plain in {"cap": caps, "vote": _votes(cells, cell)}.items():
            if cell in plain:
                continue
            columns = [cell["index"], *(each["index"] for each in plain)]
            shared = ~np.isnan(values[:, columns] + costs[:, columns]).any(axis=1)
            row = {name: cell[name] for name in CELL} | {"rival": rival, "cost": cost, "n": int(shared.sum())}
            if row["n"]:
                own = values[shared][:, columns], costs[shared][:, columns]
                row |= _compare(*own, plain, rival, margin, (*resampling, results.clusters_of(numbers[shared])))
            yield {"verdict": "no rival", "reason": "They share no instance."} | row


def _caps(cells: list[Cell]) -> list[Cell]:
    """Baselines may differ in how they end a capped thinking. Take the way with the most caps, or else the plainest."""
    ways: dict[str, list[Cell]] = {}
    for cell in (cell for cell in cells if cell["method"] == _CAP):
        ways.setdefault(cell["params"], []).append(cell)

    def rank(way: list[Cell]) -> tuple[object, ...]:
        return len(way), way[0]["settings"].get("force_answer", True), -len(way[0]["settings"])

    return max(ways.values(), key=rank, default=[])


def _votes(cells: list[Cell], policy: Cell) -> list[Cell]:
    """The fixed votes at the policy's own budgets. The baseline is the vote of one."""
    return [
        cell
        for cell in cells
        if all(cell[name] == policy[name] for name in ("think_budget", "answer_budget"))
        and (
            (cell["method"] == _VOTE and cell["settings"].keys() == {"samples"})
            or (cell["method"] == _CAP and cell["settings"] == {"force_answer": True})
        )
    ]


def _compare(values: Floats, costs: Floats, plain: list[Cell], rival: str, margin: float, how: Any) -> Cell:
    """The first column is the policy's, and the others are those of `plain`."""
    spent = costs.mean(axis=0).clip(TIE)
    row: Cell = {"spent": spent[0], "accuracy": values[:, 0].mean()}
    below = [at for at in range(1, len(spent)) if spent[at] <= spent[0] * (1 + TIE)]
    above = [at for at in range(1, len(spent)) if spent[at] >= spent[0] * (1 - TIE)]
    if not below or not above:
        side = "as much" if below else "as little"
        is_possible = (rival == "cap") != bool(below) or not plain
        return row | {
            "reason": f"No plain {rival} costs {side}" + (f"; add {_REMEDIES[rival]}." if is_possible else ".")
        }
    low, high = max(below, key=spent.__getitem__), min(above, key=spent.__getitem__)
    share = float(_share(spent[None, [0, low, high]])[0])
    mixed = (1 - share) * values[:, low] + share * values[:, high]
    gain, *ends = _gain(values[:, [0, low, high]], costs[:, [0, low, high]], values[:, 0] - mixed, *how)
    row |= {"rival_accuracy": mixed.mean(), "gain": gain, "ci_low": ends[0], "ci_high": ends[1], "reason": None}
    row |= {"cheaper": plain[low - 1]["label"], "dearer": plain[high - 1]["label"]}
    verdict = "better" if ends[0] > 0 else "worse" if ends[1] < 0 else "cannot tell"
    if verdict == "cannot tell" and -margin < ends[0] and ends[1] < margin:
        verdict = "as good"
    if verdict != "worse" and spent[high] > _WIDEST_GAP * spent[low]:
        gap = f"The nearest {rival}s differ {spent[high] / spent[low]:.0f}-fold in cost, so the gain may be too high"
        return row | {"verdict": "cannot tell", "reason": f"{gap}; add one between them."}
    return row | {"verdict": verdict}


def _gain(values: Floats, costs: Floats, differences: Floats, resamples: int, seed: int, clusters: Any) -> Floats:
    """Give the wider ends of two intervals: the usual paired one, and one that draws the line anew in each resample."""
    table = difference_intervals([differences], resamples, seed, clusters=[clusters])
    gain, low, high = table.select("delta", pl.col("ci_low").fill_null(-1), pl.col("ci_high").fill_null(1)).row(0)
    means, spent = (resampled_means(each, resamples, seed, clusters) for each in (values, costs))
    share = _share(spent.clip(TIE))
    ends = np.quantile(means[:, 0] - (1 - share) * means[:, 1] - share * means[:, 2], [TAIL, 1 - TAIL])
    return np.array([gain, min(low, ends[0]), max(high, ends[1])])


def _share(spent: Floats) -> Floats:
    """For rows of the policy's, the cheaper and the dearer cost, how far along the line the policy is."""
    own, low, high = np.log(spent).T
    return np.divide(own - low, high - low, out=np.zeros(len(spent)), where=high - low > TIE).clip(0, 1)

"""The policy to deploy for each model and task, for a token budget or for a tolerated loss."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from acts_analysis.decide import crossfit, separation
from acts_analysis.decide.answers import lacks
from acts_analysis.decide.certificate import CHEAPER, certified
from acts_analysis.decide.crossfit import Scores
from acts_analysis.decide.notes import COSTS, cell_name, lacking
from acts_analysis.decide.policy import MAPPINGS, settings
from acts_analysis.io.metrics import NO_GOLD
from acts_analysis.results.frames import Cost, Results
from acts_analysis.results.reader import Samples, as_results
from acts_analysis.stats.basics import TIE
from acts_analysis.stats.intervals import MARGIN
from acts_analysis.support.argument_types import Amount, Column, Label, Loss, Seed
from acts_analysis.support.arguments import checked
from acts_analysis.support.errors import AnalysisError
from acts_analysis.support.labels import counted
from acts_analysis.tables.agreements import against_baselines
from acts_analysis.tables.baselines import ask_for_baseline, main_baselines
from acts_analysis.tables.frontiers import default_cost
from acts_analysis.tables.ranking import Ranking, rankings

Row = dict[str, Any]

_UNCLEAR = "unclear baseline"

_SCHEMA = pl.Schema(
    dict.fromkeys(["model", "task", "verdict", "reason", "label"], pl.String)
    | {"demos": pl.Int32}
    | dict.fromkeys([*MAPPINGS, "grader", "profile", "metric"], pl.String)
    | dict.fromkeys(["value", "value_low", "value_high", "naive_value"], pl.Float64)
    | {"baseline": pl.String, "baseline_demos": pl.Int32}
    | dict.fromkeys(["delta", "ci_low", "ci_high"], pl.Float64)
    | {"cost": pl.String}
    | dict.fromkeys(["spent", "spent_low", "spent_high", "saving", "agreement", "max_tokens", "max_loss"], pl.Float64)
    | {"loss_bound": pl.Float64}
    | {"cheaper": CHEAPER}
    | dict.fromkeys(["n", "candidates", "more_instances"], pl.Int64)
    | {"simulated": pl.Boolean, "notes": pl.List(pl.String)}
)


@checked
def recommend(
    samples: Samples,
    *,
    max_tokens: Amount | None = None,
    max_loss: Loss | None = None,
    baseline: Label | None = None,
    cost: Cost | None = None,
    cluster: Column | None = None,
    seed: Seed = 0,
) -> pl.DataFrame:
    """For each model and task, the policy to deploy, with figures from instances that had no part in choosing it.

    With `max_tokens`, it is the most accurate whose mean `total_tokens` is at most that. Otherwise it is the cheapest
    that loses at most `max_loss` against the baseline: a share, by default 0.02, which is 2 points. `cost` is what
    makes one cheaper, such as `steps`; by default the price, or else tokens. `cluster` is as in `read_results`. On a
    task with no gold answers, the value is agreement with the baseline. On a tuned run, its certificate decides.
    """
    if max_tokens is not None and max_loss is not None:
        raise AnalysisError("give either a token budget (`max_tokens`) or a tolerated loss (`max_loss`), not both")
    if max_tokens is not None and cost not in (None, "tokens"):
        raise AnalysisError(f"`max_tokens` counts tokens, so give `max_loss` to minimise the `cost` {cost!r}")
    results = as_results(samples, cluster)
    if results.all_cells.is_empty():
        others = sum(source.other_splits for source in results.sources)
        cause = f": {others:,} are left out because their split is not 'test'" if others else ""
        raise AnalysisError(f"there are no test samples to recommend from{cause}")
    table = recommendations(results, max_tokens=max_tokens, max_loss=max_loss, baseline=baseline, cost=cost, seed=seed)
    for reason in table.filter(verdict=_UNCLEAR)["reason"]:
        raise AnalysisError(reason)
    return table


def recommendations(
    results: Results,
    *,
    max_tokens: float | None = None,
    max_loss: float | None,
    baseline: str | None,
    cost: str | None = None,
    seed: int,
) -> pl.DataFrame:
    """Do as `recommend`, but give a row that says so where the baseline is unclear."""
    rows, tuned = [], []
    for index, manifest in enumerate(source.manifest for source in results.sources):
        for contest in manifest.contests if manifest else ():
            if max_tokens:
                raise AnalysisError("a tuned run has a certificate for a loss, and none for a token budget")
            cells = results.all_cells.filter(source=index, model=contest.model, task=contest.task)
            if manifest and len(cells):
                rows.append(certified(contest, cells, manifest, max_loss=max_loss, baseline=baseline, cost=cost))
                tuned.append(index)
    results, loss = results.where(~pl.col("source").is_in(tuned)), MARGIN if max_loss is None else max_loss
    baselines, unlabelled = main_baselines(results.all_cells, baseline), against_baselines(results, baseline)
    for cells, ranking in [*rankings(results), *rankings(unlabelled)]:
        row = cells.select(pl.first("model", "task"), pl.min("metric"), pl.col("simulated").any()).row(0, named=True)
        row |= {"max_tokens": max_tokens, "max_loss": None if max_tokens else loss, "notes": []}
        possible = baselines[row["model"], row["task"]]
        if reference := possible[0] if len(possible) == 1 else None:
            row |= {"baseline": reference["label"], "baseline_demos": reference["demos"]}
        needs_one = row["metric"] == NO_GOLD
        if len(possible) > 1 and (needs_one or not max_tokens):
            row |= _none(_UNCLEAR, ask_for_baseline(possible))
        elif needs_one and not reference:
            row |= _none(
                "no baseline", "The baseline was not run on this model and task, so nothing can agree with it."
            )
        else:
            row |= _recommend(ranking, reference, max_tokens, loss, cost, seed)
            row["notes"] += _notes(row, cells, ranking)
            if len(possible) > 1:
                row["notes"].append(f"No difference is given, since {ask_for_baseline(possible)}.")
        rows.append(row)
    return pl.DataFrame([[row.get(name) for name in _SCHEMA] for row in rows], _SCHEMA, orient="row")


def _recommend(
    ranking: Ranking, reference: Row | None, budget: float | None, loss: float, cost: str | None, seed: int
) -> Row:
    results, cells = ranking.results, ranking.results.cells
    if cells.is_empty():
        return _none("no data", "The candidates share no instance." if ranking.unshared else "No sample has a verdict.")
    if cells["metric"].eq_missing("win_rate").n_unique() > 1:
        return _none("no data", "Some configurations have a win rate and others an accuracy, which do not compare.")
    cost = "tokens" if budget else cost or default_cost(cells)
    if cost is None or not cells[cost].count():
        lack = (
            "token counts or other costs" if cost is None else "token counts" if budget else f"count of {COSTS[cost]}"
        )
        return _none("no cost", f"The samples have no {lack}.")
    # One that only ever failed has no cost either, but is known to be no candidate.
    costless = {"configuration": len(cells.filter(pl.col(cost).is_null(), pl.col("samples") > 0))}
    cells = cells.drop_nulls(cost)
    base = cells["cell"].index_of(reference["cell"]) if reference else None
    if base is None and not budget:
        why = "has too few results, or no cost" if reference else "was not run on this model and task"
        return _none("no baseline", f"The baseline {why}, so no loss can be measured.")
    values, costs, failed = (results.matrix(cells, column, common=False) for column in ("value", cost, "failed"))
    scores = Scores(values, costs, failed, results.items["cluster"].to_numpy()[results.numbers(cells)])
    scores = scores.where(~np.isnan(costs.sum(axis=1)))
    costless["instance"] = len(values) - len(scores)
    left_out = [f"{counted(count, noun)} with no count of {COSTS[cost]}" for noun, count in costless.items() if count]
    row: Row = {"n": len(scores), "cost": cost, "notes": [f"Left out: {text}." for text in left_out]}
    if few := _too_few(scores):
        return row | _none("no data", f"{few[0]}, and the candidates share {few[1]}.")
    names = [cell_name({"cell": label, "cell_demos": demos}, "cell") for label, demos in cells["label", "demos"].rows()]
    if budget:
        row |= _for_budget(scores, names, base, budget, seed)
    else:
        assert base is not None
        row |= _for_loss(scores, names, base, loss, seed)
    if "chosen" not in row:
        return row
    if gaps := ranking.lacks + left_out:
        row |= _in_doubt(f"It is only a best guess, since the results are incomplete: {'; '.join(gaps)}.")
    cell = cells.row(row.pop("chosen"), named=True)
    deployed = settings(cell, results.sources[cell["source"]].manifest)
    return row | deployed | {name: cell[name] for name in ("label", "demos", "metric")}


def _for_budget(scores: Scores, names: list[str], base: int | None, budget: float, seed: int) -> Row:
    spent = scores.costs.mean(axis=0)
    fits = spent <= budget * (1 + TIE)
    row: Row = {"candidates": int(fits.sum())}
    if not fits.any():
        least = f"{names[int(spent.argmin())]}, at {spent.min():,.1f}"
        return row | _none("none fits", f"No configuration fits in {budget:,g} tokens. The cheapest is {least}.")
    if not scores.values[:, fits].any():
        return row | _none("none right", f"No configuration that fits in {budget:,g} tokens gets anything right.")
    fitted = crossfit.cross_fit(scores, crossfit.most_accurate(scores, fits), seed)
    return row | _measured(scores, fitted, base, seed) | separation.within_budget(scores, fits, fitted.chosen)._asdict()


def _for_loss(scores: Scores, names: list[str], base: int, loss: float, seed: int) -> Row:
    compared = scores.against(base)
    if few := _too_few(compared):
        return _none("no baseline", f"{few[0]}, and the baseline ran without failing on {few[1]}.")
    if not (right := compared.values[:, base].mean()):
        return _none("none right", "The baseline gets nothing right, so no loss can be measured against it.")
    if scores_little := right <= loss + TIE:  # then a policy that gets nothing right would pass
        loss = 0.0
    # A failure's charge counts against the candidate, so one that is cheaper only without it is not.
    dearer = ~crossfit.cheaper_than(scores.costs, base) & (np.arange(len(names)) != base)
    compared = replace(compared, costs=np.where(dearer, compared.costs.max(), compared.costs))
    fitted = crossfit.cross_fit(compared, crossfit.cheapest_within(compared, base, loss), seed)
    row: Row = {"candidates": int(crossfit.cheaper_than(compared.costs, base).sum()) + 1}
    row |= _measured(scores, fitted, base, seed)
    row |= separation.within_loss(compared, names, base, fitted.chosen, loss, row.get("ci_low"))._asdict()
    if row["verdict"] == "clear" and not _holds_despite_failures(scores, names, base, fitted, loss, seed):
        failures = counted(len(scores) - len(compared), "instance")
        row |= _in_doubt(f"It is only a best guess, since it depends on the {failures} where the baseline failed.")
    if scores_little:
        row["reason"] += f" No loss is tolerated, since the baseline's {right:.1%} is itself within the tolerance."
    return row


def _holds_despite_failures(
    scores: Scores, names: list[str], base: int, fitted: crossfit.Fitted, loss: float, seed: int
) -> bool:
    """Whether the choice is still clear if all of the baseline's failed samples would have gone against it."""
    if not scores.failed[:, base].any():
        return True
    if fitted.chosen == base:
        return separation.within_loss(scores, names, base, base, loss, None).verdict == "clear"
    values = scores.values.copy()
    values[:, base] = (values[:, base] + scores.failed[:, base]).clip(max=1)
    return crossfit.held_out_difference(replace(scores, values=values), base, fitted, seed)[1] > -loss


def _too_few(scores: Scores) -> tuple[str, str] | None:
    """What a held-out figure needs, and what there is, if that is less."""
    unit, count = ("instance", len(scores)) if (own := scores.clusters) is None else ("cluster", len(own))
    return (f"It takes one {unit} to choose and another to measure", counted(count, unit)) if count < 2 else None


def _measured(scores: Scores, fitted: crossfit.Fitted, base: int | None, seed: int) -> Row:
    row: Row = {"chosen": fitted.chosen, "agreement": fitted.agreement}
    row["naive_value"] = scores.values[:, fitted.chosen].mean()
    row |= zip(["value", "value_low", "value_high"], crossfit.held_out_mean(scores, fitted, seed), strict=True)
    row |= zip(["spent", "spent_low", "spent_high"], crossfit.mean_cost(scores, fitted), strict=True)
    if base == fitted.chosen:
        row["loss_bound"] = 0.0
    elif base is not None and len(compared := scores.against(base)):
        change = crossfit.held_out_difference(compared, base, fitted, seed)
        row |= zip(["delta", "ci_low", "ci_high"], change, strict=True)
        spent = compared.costs.mean(axis=0)
        row["loss_bound"] = max(0.0, -change[1])
        row["saving"] = 1 - spent[fitted.chosen] / spent[base] if spent[base] else None
    return row


def _notes(row: Row, cells: pl.DataFrame, ranking: Ranking) -> Iterator[str]:
    counts = lacks(cells, ranking)
    if gaps := lacking(counts):
        bias = " Short samples finish first, so the figures may be biased." if counts["missing"] else ""
        yield f"Missing or failed: {gaps}.{bias}"
    if row.get("label") is None:
        return
    if row["max_tokens"]:
        if row["spent_high"] > row["max_tokens"] * (1 + TIE):
            yield "On other instances its mean may exceed the budget."
        if default_cost(cells.with_columns(price=pl.lit(None, pl.Float64))) == "tokens_with_prompt":
            yield "The budget leaves out the prompt, whose length differs among the candidates."


def _in_doubt(reason: str) -> Row:
    return {"verdict": "cannot tell", "reason": reason, "more_instances": None}


def _none(verdict: str, reason: str) -> Row:
    return {"verdict": verdict, "reason": reason}

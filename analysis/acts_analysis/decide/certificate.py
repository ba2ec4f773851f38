"""The recommendation of a tuned run, which its certificate alone decides."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from acts_analysis.decide.notes import points, policy_name
from acts_analysis.decide.policy import settings
from acts_analysis.io.manifest import Manifest
from acts_analysis.io.tuning import Contest, Standing
from acts_analysis.stats.basics import TIE
from acts_analysis.support.errors import AnalysisError
from acts_analysis.support.labels import some
from acts_analysis.tables.baselines import labels_named

Row = dict[str, Any]

CHEAPER = pl.List(
    pl.Struct(
        {"label": pl.String, "demos": pl.Int32, "saving": pl.Float64, "loss_bound": pl.Float64}
        | {"delta": pl.Float64, "n": pl.Int64, "fate": pl.String}
    )
)


def saving(standing: Standing) -> float | None:
    if standing.spent is None or not standing.baseline_spent:
        return None
    return 1 - standing.spent / standing.baseline_spent


def cheaper_ones(contest: Contest) -> list[Standing]:
    """Give the candidates that cost less than the baseline, the cheapest first."""
    return sorted(
        (each for each in contest.standings if (saving(each) or 0) > TIE), key=lambda each: -(saving(each) or 0)
    )


def certified(
    contest: Contest,
    cells: pl.DataFrame,
    manifest: Manifest,
    *,
    max_loss: float | None,
    baseline: str | None,
    cost: str | None,
) -> Row:
    """All the bounds hold together, so any tolerance may be asked for afterwards."""
    names = {each: (label, demos) for each, label, demos in manifest.configs["config_id", "label", "demos"].rows()}
    label, demos = names[contest.baseline]
    if (baseline and not labels_named([label], baseline)) or cost not in (None, contest.cost):
        raise AnalysisError(
            f"this run was tuned for {contest.cost} against {label!r}; run `acts tune` for anything else"
        )
    loss, cheaper = contest.max_loss if max_loss is None else max_loss, cheaper_ones(contest)
    within = [] if contest.void else [each for each in cheaper if each.loss_bound <= loss]
    listed: list[Row] = [
        dict(zip(("label", "demos"), names[each.config_id], strict=True))
        | {"saving": saving(each), "loss_bound": 1.0 if contest.void else each.loss_bound}
        | {"delta": each.delta, "n": each.n, "fate": "certified" if each in within else each.fate}
        for each in cheaper
    ]
    row: Row = {"model": contest.model, "task": contest.task, "baseline": label, "baseline_demos": demos}
    row |= {"max_loss": loss, "cost": contest.cost, "cheaper": listed, "candidates": len(listed) + 1}
    row |= {"simulated": cells["simulated"].any(), "notes": list(_notes(contest, cheaper, names))}
    row["metric"] = "accuracy" if contest.terms["labels"] else "agreement"
    if within:
        chosen = within[0]
        label, demos = names[chosen.config_id]
        row |= {
            "verdict": "certified",
            "loss_bound": chosen.loss_bound,
            "saving": saving(chosen),
            "delta": chosen.delta,
        }
        row |= {"value": chosen.value, "spent": chosen.spent, "n": chosen.n}
        row["reason"] = f"It is the cheapest that is certified to be within {points(loss)} of the baseline."
    else:
        longest = max(contest.standings, key=lambda each: each.n, default=None)
        row |= {"verdict": "not certified", "loss_bound": min((each["loss_bound"] for each in listed), default=1.0)}
        row |= {
            "value": contest.baseline_value,
            "spent": longest and longest.baseline_spent,
            "n": longest and longest.n,
        }
        row["reason"] = _why_not(contest, listed, loss)
    cell = cells.filter(label=label, demos=demos).row(0, named=True)
    return row | settings(cell, manifest) | {"label": label, "demos": demos}


def _why_not(contest: Contest, cheaper: list[Row], loss: float) -> str:
    if contest.void:
        return f"Nothing can be certified, since {contest.void}."
    if not cheaper:
        has_results = any(each.n for each in contest.standings)
        return "No candidate costs less than the baseline." if has_results else "No candidate has been judged."
    nearest = min(cheaper, key=lambda each: each["loss_bound"])
    name = policy_name(nearest)
    return (
        f"No cheaper policy is certified within {points(loss)}. The nearest is {name}, which saves "
        f"{nearest['saving']:.0%} and loses at most {points(nearest['loss_bound'], up=True)}."
    )


def _notes(contest: Contest, cheaper: list[Standing], names: dict[str, tuple[str, int]]) -> Iterator[str]:
    if not contest.is_finished:
        yield "The tune was stopped before its end. Its bounds hold; run it again to go on."
    elif later := len(contest.order) - contest.reached.end:
        yield (
            f"It ended before the {later:,} instances that were added later, so it says nothing of those. If they are "
            "unlike the others, tune in a new folder."
        )
    if unseen := [names[each.config_id][0] for each in contest.standings if each.start >= len(contest.order)]:
        yield f"A policy that is added later is judged only on instances not yet seen, so add some for {some(unseen)}."
    if not contest.terms["labels"] and (
        apart := [names[each.config_id][0] for each in cheaper if not each.shares_traces]
    ):
        yield f"These do not share the baseline's traces, so their answers also differ by chance: {some(apart)}."

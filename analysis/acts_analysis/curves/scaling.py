"""How N_c grows with a task's depth and falls with the prompt budget."""

import numpy as np
import polars as pl

from acts_analysis.curves.critical import thresholds
from acts_analysis.curves.law import Law, fit_law
from acts_analysis.curves.records import Record, table
from acts_analysis.curves.settings import DECODING, PROMPT, described, without
from acts_analysis.curves.signals import CURVE
from acts_analysis.curves.sweeps import swept_cells
from acts_analysis.results.frames import Results
from acts_analysis.results.reader import Samples, as_results
from acts_analysis.stats.basics import Floats
from acts_analysis.support.argument_types import Resamples, Seed
from acts_analysis.support.arguments import checked

STUDY = ["model", "configuration"]
ALL = "all"

_HELD_OUT = {"depths": "depth", "budgets": "prompt_budget", "tasks": "family"}
_FITS = (
    dict.fromkeys([*STUDY, "family"], pl.String)
    | {"curves": pl.Int64}
    | dict.fromkeys(["c", "k0", "error", "error_constant", *(f"error_{name}" for name in _HELD_OUT)], pl.Float64)
    | {"reason": pl.String}
)


@checked
def scaling_points(samples: Samples, *, resamples: Resamples = 1000, seed: Seed = 0) -> pl.DataFrame:
    """The N_c of each curve whose task has a depth, and what its family's law predicts, or why it is `left_out`."""
    results = as_results(samples)
    shortened = pl.col("shortened").filter(pl.col("left_out").is_null()).sum() > 0
    curves = swept_cells(results).group_by(CURVE).agg(shortened)
    facts = studies(results).select(*CURVE, "configuration", "family", "depth", "prompt_budget").unique(CURVE)
    left_out = (
        pl.when(pl.col("paper_n_c").is_null())
        .then("reason")
        .when(pl.col("gap_low").fill_null(0) <= 0)
        .then(pl.lit("accuracy is not shown to rise"))
        .when(pl.col("n_c").is_null())
        .then("advice")
    )
    points = (
        facts.join(curves, on=CURVE)
        .join(thresholds(results, resamples=resamples, seed=seed), on=CURVE)
        .select(*facts.columns, "shortened", "n_c", "n_c_low", "n_c_high", "threshold_like", left_out=left_out)
        .with_columns(varied=pl.struct("depth", "prompt_budget").n_unique().over(*STUDY, "family") > 1)
        .filter(pl.col("varied").any().over(STUDY))
        .drop("varied")
        .sort(*STUDY, "family", "depth", "prompt_budget", *CURVE)
    )
    predicted: list[float | None] = []
    for family in points.partition_by(*STUDY, "family"):
        usable = family.filter(pl.col("left_out").is_null())
        predicted += np.exp(_predict(_fit(usable), family)).tolist() if len(usable) > 1 else [None] * len(family)
    return points.with_columns(predicted=pl.Series(predicted, dtype=pl.Float64))


@checked
def scaling_fits(samples: Samples, *, resamples: Resamples = 1000, seed: Seed = 0) -> pl.DataFrame:
    """c and k₀ of N_c = c·D / (1 − exp(−k/k₀)) for each family of tasks and for `all`, with mean errors in ln N_c.

    `error_depths`, `error_budgets` and `error_tasks` predict each depth, budget or family from a fit to the others.
    """
    rows = []
    for study in scaling_points(samples, resamples=resamples, seed=seed).partition_by(STUDY):
        families = {points["family"][0]: points for points in study.partition_by("family")}
        pooled = {ALL: study} if len(families) > 1 else {}
        key = study.select(STUDY).row(0, named=True)
        rows += [key | {"family": name} | _summary(points) for name, points in [*pooled.items(), *families.items()]]
    return table(rows, _FITS)


def studies(results: Results) -> pl.DataFrame:
    """Cells whose task has a depth. A `configuration` is a label less its prompt budget and overflow rule."""
    cells = described(results).filter(pl.col("depth") > 0)
    same = [*DECODING, *PROMPT]
    cells = cells.with_columns(name=without("label", "prompt", "overflow").min().over(same))
    # Users' own labels need not show every setting, so two configurations can be left with one name.
    number = pl.min("cell").over(same).alias("number")
    cells = cells.with_columns(number).with_columns(pl.col("number").rank("dense").over("model", "name"))
    numbered = pl.when(pl.col("number") > 1).then(pl.format("{} ({})", "name", "number")).otherwise("name")
    return cells.with_columns(configuration=numbered)


def _summary(points: pl.DataFrame) -> Record:
    usable = points.filter(pl.col("left_out").is_null())
    if len(usable) < 2:
        why = f"a fit needs two curves that rise and have N_c inside the grid, and {len(usable)} of {len(points)} do"
        return {"curves": len(usable), "reason": why}
    law, observed = _fit(usable), np.log(usable["n_c"].to_numpy())
    return {
        "curves": len(usable),
        "c": law.c,
        "k0": law.k0,
        "error": np.abs(observed - _predict(law, usable)).mean(),
        "error_constant": np.abs(observed - observed.mean()).mean(),
        **{f"error_{name}": _held_out(usable, column) for name, column in _HELD_OUT.items()},
        "reason": law.note,
    }


def _held_out(points: pl.DataFrame, column: str) -> float | None:
    levels = points.partition_by(column)
    if len(levels) < 2:
        return None
    errors = [
        np.log(level["n_c"].to_numpy()) - _predict(_fit(pl.concat(levels[:index] + levels[index + 1 :])), level)
        for index, level in enumerate(levels)
    ]
    return float(np.abs(np.concatenate(errors)).mean())


def _fit(points: pl.DataFrame) -> Law:
    return fit_law(points["depth"].to_numpy(), _budgets(points), points["n_c"].to_numpy(), points["shortened"].any())


def _predict(law: Law, points: pl.DataFrame) -> Floats:
    return law.log_n_c(points["depth"].to_numpy(), _budgets(points))


def _budgets(points: pl.DataFrame) -> Floats:
    return np.nan_to_num(points["prompt_budget"].to_numpy().astype(np.float64).clip(1), nan=np.inf)

"""A history as flat tables, the latest night last."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import polars as pl

from acts_analysis.decide.history import History, Row
from acts_analysis.decide.history_notes import standing

_NIGHT = {"night": pl.String, "state": pl.String}
_MODEL = dict.fromkeys(["line", "model", "id", "revision"], pl.String)
_MEAN = (
    {"metric": pl.String}
    | dict.fromkeys(["basis", "n", "without_verdict"], pl.Int64)
    | dict.fromkeys(["accuracy", "ci_low", "ci_high", "tokens"], pl.Float64)
)
_CHANGE = (
    {"against": pl.String}
    | dict.fromkeys(["change", "change_low", "change_high", "p_holm", "token_change"], pl.Float64)
    | {"verdict": pl.String}
)
_STANDING = (
    dict.fromkeys(["outcome", "standing", "against"], pl.String)
    | dict.fromkeys(["accepted", "is_reference", "was_reference", "pruned"], pl.Boolean)
    | {"gpu_hours": pl.Float64, "reasons": pl.String}
)
_CELL = {"task": pl.String, "label": pl.String, "demos": pl.Int64, "series": pl.String}


class Tables(NamedTuple):
    nights: pl.DataFrame
    models: pl.DataFrame
    tasks: pl.DataFrame
    configurations: pl.DataFrame


def tabulate(history: History) -> Tables:
    nights: list[Row] = [
        night | {"standing": standing(night) or None, "reasons": "; ".join(night["reasons"]) or None}
        for night in history.nights
    ]
    models = [night | model for night in nights for model in night["models"]]
    tasks, cells = ([model | row for model in models for row in model[level]] for level in ("tasks", "configurations"))
    return Tables(
        nights=_table(nights, _NIGHT | _STANDING),
        models=_table(models, _NIGHT | _MODEL | _MEAN | _CHANGE),
        tasks=_table(tasks, _NIGHT | _MODEL | {"task": pl.String} | _MEAN),
        configurations=_table(cells, _NIGHT | _MODEL | _CELL | _MEAN | _CHANGE),
    )


def _table(rows: Iterable[Mapping[str, Any]], schema: Mapping[str, Any]) -> pl.DataFrame:
    return pl.DataFrame([[row[key] for key in schema] for row in rows], dict(schema), orient="row")

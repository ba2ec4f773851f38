"""The kinds of sample that a reader can ask for. A number in a table links to one of them."""

from typing import NamedTuple

import polars as pl

from acts_analysis.io.columns import ANSWERED, FAILED, GRADED, IS_JUDGED

# A sample is set against the decision's baseline, and against the one of its comparison where that is another.
REFERENCES = ("baseline", "nearest")

VALUE = pl.when(FAILED).then(0.0).when(GRADED & IS_JUDGED).then("score").when(GRADED).then(pl.col("correct") * 1.0)
_MARKED = GRADED & ~IS_JUDGED


class Kind(NamedTuple):
    title: str
    holds: pl.Expr


def _counted(title: str, holds: pl.Expr) -> Kind:
    return Kind(title, (pl.col("counted") & holds).fill_null(False))


def _other_answer() -> pl.Expr:
    """Two missing answers differ, as in the tables."""
    return pl.col("baseline_id").is_not_null() & (pl.col("answer_hash") != pl.col("baseline_answer")).fill_null(True)


KINDS = {
    "counted": _counted("counted in the figures", pl.lit(True)),
    "lost": _counted("worse than the baseline", pl.col("value") < pl.col("baseline_value")),
    "won": _counted("better than the baseline", pl.col("value") > pl.col("baseline_value")),
    "lost_to_nearest": _counted("worse than its nearest baseline", pl.col("value") < pl.col("nearest_value")),
    "won_over_nearest": _counted("better than its nearest baseline", pl.col("value") > pl.col("nearest_value")),
    "differs": _counted("another answer than the baseline's", pl.col("compares_answers") & _other_answer()),
    "right": _counted("right", _MARKED & pl.col("correct")),
    "wrong": _counted("wrong", _MARKED & ~pl.col("correct")),
    "wrong_answer": _counted("wrong: another answer", _MARKED & (pl.col("error_class") == "wrong")),
    "wrong_format": _counted("wrong: no answer found", _MARKED & (pl.col("error_class") == "format")),
    "wrong_cut": _counted("wrong: cut off", _MARKED & (pl.col("error_class") == "truncated")),
    "lenient": _counted("right, in another format", _MARKED & pl.col("correct") & ~pl.col("correct_strict")),
    "stopped": _counted("stopped by the policy", (GRADED | ANSWERED) & (pl.col("stop_reason") == "policy")),
    "cut": _counted("cut off by a budget", (GRADED | ANSWERED) & pl.col("truncated")),
    "failed": _counted("failed to run", FAILED),
    "ungraded": _counted("with no verdict", ~FAILED & ~GRADED & ~ANSWERED),
    "uncounted": Kind("left out of the figures", ~pl.col("counted")),
}


def flag(kind: str) -> str:
    """Name the column of a listing that says which samples are of this kind."""
    return f"is_{kind}"

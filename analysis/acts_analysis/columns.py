"""Brings a table of samples, ours or another harness's, to known columns and types."""

from collections.abc import Sequence

import polars as pl

from acts_analysis.errors import AnalysisError

CELL = ["model", "task", "label", "demos"]
REQUIRED = ["task", "instance_id", "label", "correct"]

DEFAULTS = {
    "model": pl.lit("unknown"),
    "demos": pl.lit(0, pl.Int32),
    "split": pl.lit("test"),
    "metric": pl.lit("accuracy"),
    "score": pl.col("correct").cast(pl.Float64),
    "total_tokens": pl.lit(None, pl.Int64),
    "stop_reason": pl.lit(None, pl.String),
    "truncated": pl.lit(None, pl.Boolean),
    "simulated": pl.lit(False),
    "error": pl.lit(None, pl.String),
}
KNOWN = [*REQUIRED, *DEFAULTS]

_FLAGS = {"true": True, "1": True, "1.0": True, "false": False, "0": False, "0.0": False}


def standardize(samples: pl.DataFrame) -> pl.DataFrame:
    """Check and convert the known columns, and add those that are absent. Other columns pass through."""
    require(samples.columns, REQUIRED)
    if not {"metric", "score"} <= set(samples.columns):
        # Alone, either could mean anything: a reward, a log-probability, the name of a matcher.
        samples = samples.drop("metric", "score", strict=False)
    samples = samples.with_columns(_convert(samples[name]) for name in KNOWN if name in samples.columns)
    for name in [*CELL, "instance_id", "split"]:
        if name in samples.columns and samples[name].has_nulls():
            raise AnalysisError(f"row {samples[name].is_null().arg_true()[0] + 1}: {name!r} is empty")
    return samples.with_columns(**{name: value for name, value in DEFAULTS.items() if name not in samples.columns})


def require(present: Sequence[str], needed: Sequence[str]) -> None:
    if absent := [name for name in needed if name not in present]:
        found = ", ".join(map(repr, present)) or "none"
        raise AnalysisError(f"no column {' or '.join(map(repr, absent))}; its columns are {found:.300}")


def _convert(given: pl.Series) -> pl.Series:
    if given.dtype.is_nested():
        raise AnalysisError(f"{given.name!r} should hold one value in each row, got {given.dtype}")
    if given.name in ("correct", "truncated", "simulated"):
        return _flags(given)
    if given.name in ("demos", "total_tokens", "score"):
        return _numbers(given)
    if given.dtype == pl.Categorical:
        return given
    return given.cast(pl.String).replace("", None)


def _flags(given: pl.Series) -> pl.Series:
    if given.dtype == pl.Boolean:
        return given
    text = _trimmed(given)
    flags = text.str.to_lowercase().replace_strict(_FLAGS, default=None, return_dtype=pl.Boolean)
    _refuse(text, flags.is_null(), "true, false, 1 or 0")
    return flags


def _numbers(given: pl.Series) -> pl.Series:
    given = given if given.dtype.is_numeric() else _trimmed(given)
    numbers = given.cast(pl.Float64, strict=False)
    if given.name == "score":
        _refuse(given, ~numbers.is_between(0, 1), "a number from 0 to 1")
        return numbers
    _refuse(given, ~(numbers.is_between(0, 2**31 - 1) & (numbers % 1 == 0)), "a whole number, 0 or more")
    return numbers.cast(pl.Int32 if given.name == "demos" else pl.Int64)


def _trimmed(given: pl.Series) -> pl.Series:
    return given.cast(pl.String).str.strip_chars().replace("", None)


def _refuse(given: pl.Series, bad: pl.Series, expected: str) -> None:
    rows = (given.is_not_null() & bad.fill_null(True)).arg_true()
    if len(rows):
        raise AnalysisError(f"row {rows[0] + 1}: {given.name!r} should be {expected}, got {given[rows[0]]!r:.80}")

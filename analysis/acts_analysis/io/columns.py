"""Brings a table of samples, ours or another harness's, to known columns and types."""

from collections.abc import Sequence

import polars as pl

from acts_analysis.support.errors import AnalysisError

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

# Figures come from these where a table has them. In another harness's table the names may mean something else, so a
# value of the wrong kind is taken as absent.
OPTIONAL = pl.Schema(
    dict.fromkeys(["correct_strict", "schema_adherent"], pl.Boolean)
    | dict.fromkeys(["prompt_tokens", "think_tokens", "answer_tokens", "probe_tokens", "demos_used"], pl.Int64)
    | dict.fromkeys(["calls", "steps", "verifier_calls", "verifier_tokens"], pl.Int64)
    | dict.fromkeys(["latency_s", "format_score"], pl.Float64)
    | dict.fromkeys(["instance_hash", "meta", "error_class", "step_error", "overflow", "cluster"], pl.String)
)
REPEATS = ["demo_seed", "ordering", "seed"]
# What a cell ran. A run has these in its manifest.
SETTINGS = pl.Schema(
    dict.fromkeys(["suite", "method", "params", "prompt", "prompt_params", "sampling"], pl.String)
    | dict.fromkeys(["think_budget", "answer_budget", "prompt_budget"], pl.Int64)
)

IS_TEST = pl.col("split") == "test"
FAILED = pl.col("error").is_not_null()
IS_JUDGED = pl.col("metric").eq_missing("win_rate")
# A judge's preference is a verdict in itself; every other metric comes with `correct`.
GRADED = ~FAILED & pl.col("score").is_not_null() & (pl.col("correct").is_not_null() | IS_JUDGED)

_FLAGS = {"true": True, "1": True, "1.0": True, "false": False, "0": False, "0.0": False}
_ABSENT = ["", "nan", "na", "n/a", "<na>", "null", "none"]  # as NumPy, pandas, R and SQL write it


def standardize(samples: pl.DataFrame, before: int = 0) -> pl.DataFrame:
    """Check and convert the known columns, and add those that are absent. Other columns pass through.

    `before` counts the file's earlier rows, for the row number in a message.
    """
    require(samples.columns, REQUIRED)
    if not {"metric", "score"} <= set(samples.columns):
        # Alone, either could mean anything: a reward, a log-probability, the name of a matcher.
        samples = samples.drop("metric", "score", strict=False)
    samples = samples.with_columns(_convert(samples[name], before) for name in KNOWN if name in samples.columns)
    for name in [*CELL, "instance_id", "split"]:
        if name in samples.columns and samples[name].has_nulls():
            raise AnalysisError(f"row {samples[name].is_null().arg_true()[0] + before + 1}: {name!r} is empty")
    return samples.with_columns(**{name: value for name, value in DEFAULTS.items() if name not in samples.columns})


def optional(samples: pl.DataFrame, name: str, dtype: pl.DataType) -> pl.Series:
    """A column as that type, with nulls where it is absent or holds something else."""
    given = samples.get_column(name, default=None)
    if given is not None and given.dtype == pl.Struct and dtype == pl.String:
        return given.struct.json_encode()
    if given is None or given.dtype.is_nested() or given.dtype == pl.Object or given.null_count() == len(given):
        return pl.repeat(None, len(samples), dtype=dtype, eager=True).alias(name)
    if dtype == pl.Boolean:
        return given if given.dtype == pl.Boolean else _as_flags(given)
    if dtype == pl.String:
        return given.cast(pl.String)
    if _is_counts(given):
        return given.cast(dtype)
    if not given.dtype.is_integer():
        given = (given if given.dtype.is_float() else _trimmed(given)).cast(pl.Float64, strict=False)
    return (
        given.to_frame().select(pl.when(pl.first().is_between(0, 2**31 - 1)).then(pl.first())).to_series().cast(dtype)
    )


def name_cell(cells: pl.DataFrame) -> str:
    """The first of these cells, for a message."""
    return "model {!r}, task {!r}, label {!r} with {} demos".format(*cells.select(CELL).row(0))


def require(present: Sequence[str], needed: Sequence[str]) -> None:
    if absent := [name for name in needed if name not in present]:
        found = ", ".join(map(repr, present)) or "none"
        raise AnalysisError(f"no column {' or '.join(map(repr, absent))}; its columns are {found:.300}")


def _convert(given: pl.Series, before: int) -> pl.Series:
    if given.dtype.is_nested():
        raise AnalysisError(f"{given.name!r} should hold one value in each row, got {given.dtype}")
    if given.name in ("correct", "truncated", "simulated"):
        return _flags(given, before)
    if given.name in ("demos", "total_tokens", "score"):
        return _numbers(given, before)
    if given.name == "error":  # a failure counts as wrong, so a word for "none" must not pass for one
        return _without(given.cast(pl.String), [*_ABSENT, "false"])
    if given.dtype == pl.Categorical:
        return given
    given = given.cast(pl.String)
    return given.replace("", None) if (given == "").any() else given


def _flags(given: pl.Series, before: int) -> pl.Series:
    if given.dtype == pl.Boolean:
        return given
    flags = _as_flags(given)
    _refuse(_trimmed(given), flags.is_null(), "true, false, 1 or 0", before)
    return flags


def _as_flags(given: pl.Series) -> pl.Series:
    return _trimmed(given).str.to_lowercase().replace_strict(_FLAGS, default=None, return_dtype=pl.Boolean)


def _numbers(given: pl.Series, before: int) -> pl.Series:
    given = given if given.dtype.is_numeric() else _trimmed(given)
    given = given.fill_nan(None) if given.dtype.is_float() else given
    whole = pl.Int32 if given.name == "demos" else pl.Int64
    if given.name != "score" and _is_counts(given):
        return given.cast(whole)
    numbers = given.cast(pl.Float64, strict=False)
    if given.name == "score":
        _refuse(given, ~numbers.is_between(0, 1), "a number from 0 to 1", before)
        return numbers
    _refuse(given, ~(numbers.is_between(0, 2**31 - 1) & (numbers % 1 == 0)), "a whole number, 0 or more", before)
    return numbers.cast(whole)


def _is_counts(given: pl.Series) -> bool:
    """Whether all are whole numbers in range, which its two ends show."""
    return given.dtype.is_integer() and all(end in range(2**31) for end in (given.min() or 0, given.max() or 0))


def _trimmed(given: pl.Series) -> pl.Series:
    return _without(given.cast(pl.String).str.strip_chars(), _ABSENT)


def _without(texts: pl.Series, words: list[str]) -> pl.Series:
    """Has nulls in place of these words, in any case."""
    distinct = texts.drop_nulls().unique()
    found = distinct.filter(distinct.str.strip_chars().str.to_lowercase().is_in(words))
    return texts.replace(found.to_list(), None) if len(found) else texts


def _refuse(given: pl.Series, bad: pl.Series, expected: str, before: int) -> None:
    rows = (given.is_not_null() & bad.fill_null(True)).arg_true()
    if len(rows):
        place = f"row {before + rows[0] + 1}"
        raise AnalysisError(f"{place}: {given.name!r} should be {expected}, got {given[rows[0]]!r:.80}")

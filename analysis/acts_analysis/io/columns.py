"""Brings a table of samples, ours or another harness's, to known columns and types."""

import unicodedata
from collections.abc import Callable, Sequence

import polars as pl

from acts_analysis.io.files.frames import Place, row_place
from acts_analysis.io.metrics import NO_GOLD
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
    dict.fromkeys(["correct_strict", "schema_adherent", "reuses_traces"], pl.Boolean)
    | dict.fromkeys(["prompt_tokens", "think_tokens", "answer_tokens", "probe_tokens", "demos_used"], pl.Int64)
    | dict.fromkeys(["calls", "steps", "verifier_calls", "verifier_tokens"], pl.Int64)
    | dict.fromkeys(["latency_s", "price", "format_score"], pl.Float64)
    | dict.fromkeys(["instance_hash", "meta", "error_class", "step_error", "overflow", "cluster"], pl.String)
    | dict.fromkeys(["answer_group", "grade_error"], pl.String)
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
IS_UNLABELLED = pl.col("metric").eq_missing(NO_GOLD)
ANSWERED = IS_UNLABELLED & ~FAILED & pl.col("grade_error").is_null()  # as complete as such a sample can be

_ABSENT = ["", "nan", "na", "n/a", "<na>", "null", "none"]  # as NumPy, pandas, R and SQL write it
NO_ERROR = [*_ABSENT, "false", "0", "0.0", "-", "{}", "[]"]  # a failure counts as wrong, so these must not pass for one
_GROUPED = r"^[1-9]\d{0,2}([, \xa0\u202f']\d{3})+(\.0*)?$"
_POINT_OR_GROUP = r"^[1-9]\d{0,2}\.\d{3}$"


def standardize(samples: pl.DataFrame, before: int = 0, place: Place = row_place) -> pl.DataFrame:
    """Check and convert the known columns, and add those that are absent. Other columns pass through.

    For a message, `before` counts the table's earlier rows, and `place` says where a row of it is.
    """

    def where(index: int) -> str:
        return place(before + index)

    require(samples.columns, REQUIRED)
    if not {"metric", "score"} <= set(samples.columns):
        # Alone, either could mean anything: a reward, a log-probability, the name of a matcher.
        samples = samples.drop("metric", "score", strict=False)
    samples = samples.with_columns(_convert(samples[name], where) for name in KNOWN if name in samples.columns)
    for name in [*CELL, "instance_id", "split"]:
        if name in samples.columns and samples[name].has_nulls():
            raise AnalysisError(f"{where(samples[name].is_null().arg_true()[0])}: {name!r} is empty")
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
        given = given.cast(pl.Float64) if given.dtype.is_float() else _parsed(_trimmed(given), dtype.is_integer())
    return (
        given.to_frame().select(pl.when(pl.first().is_between(0, 2**31 - 1)).then(pl.first())).to_series().cast(dtype)
    )


def level(samples: pl.DataFrame, name: str) -> pl.Series:
    """Give a seed or an ordering. Another harness's may be any text or number; they need only be told apart."""
    if name not in samples.columns or samples.schema[name].is_nested():
        return pl.zeros(len(samples), pl.Int32, eager=True).alias(name)
    if samples.schema[name] == pl.Int32:
        return samples[name].fill_null(0)
    text = pl.col(name).cast(pl.String).fill_null("0")
    return samples.select(pl.coalesce(text.cast(pl.Int32, strict=False), (text.hash() % 2**31).cast(pl.Int32)))[name]


def name_cell(cells: pl.DataFrame) -> str:
    """The first of these cells, for a message."""
    return "model {!r}, task {!r}, label {!r} with {} demos".format(*cells.select(CELL).row(0))


def require(present: Sequence[str], needed: Sequence[str]) -> None:
    if absent := [name for name in needed if name not in present]:
        found = ", ".join(map(repr, present)) or "none"
        raise AnalysisError(f"no column {' or '.join(map(repr, absent))}; its columns are {found:.300}")


def _convert(given: pl.Series, where: Place) -> pl.Series:
    if given.dtype.is_nested():
        raise AnalysisError(f"{given.name!r} should hold one value in each row, got {given.dtype}")
    if given.name in ("correct", "truncated", "simulated"):
        return _flags(given, where)
    if given.name in ("demos", "total_tokens", "score"):
        return _numbers(given, where)
    if given.name == "error":
        return _without(given.cast(pl.String), NO_ERROR)
    if given.dtype == pl.Categorical:
        return given
    given = given.cast(pl.String)
    if given.name != "instance_id":
        return _respelled(given, str.lower if given.name in ("split", "metric") else str)
    return given.replace("", None) if (given == "").any() else given


def _respelled(names: pl.Series, case: Callable[[str], str]) -> pl.Series:
    """Gives one spelling to names that look the same."""
    spelled = {name: case(unicodedata.normalize("NFC", name).strip()) or None for name in names.drop_nulls().unique()}
    changed = {name: spelling for name, spelling in spelled.items() if name != spelling}
    return names.replace(changed) if changed else names


def _flags(given: pl.Series, where: Place) -> pl.Series:
    if given.dtype == pl.Boolean:
        return given
    flags = _as_flags(given)
    _refuse(_trimmed(given), flags.is_null(), "true, false, 1 or 0", where)
    return flags


def _as_flags(given: pl.Series) -> pl.Series:
    """Reads true and false, and one and zero in any notation. Anything else is null."""
    digits = _trimmed(given).str.to_lowercase().replace({"true": "1", "false": "0"}).str.replace(",", ".", literal=True)
    numbers = digits.cast(pl.Float64, strict=False)
    return numbers.replace_strict({1.0: True, 0.0: False}, default=None, return_dtype=pl.Boolean)


def _numbers(given: pl.Series, where: Place) -> pl.Series:
    given = given if given.dtype.is_numeric() else _trimmed(given)
    given = given.fill_nan(None) if given.dtype.is_float() else given
    whole = pl.Int32 if given.name == "demos" else pl.Int64
    if given.name != "score" and _is_counts(given):
        return given.cast(whole)
    numbers = given.cast(pl.Float64) if given.dtype.is_numeric() else _parsed(given, given.name != "score")
    if given.name == "score":
        _refuse(given, ~numbers.is_between(0, 1), "a number from 0 to 1", where)
        return numbers
    _refuse(given, ~(numbers.is_between(0, 2**31 - 1) & (numbers % 1 == 0)), "a whole number, such as 1500", where)
    return numbers.cast(whole)


def _parsed(texts: pl.Series, whole: bool) -> pl.Series:
    """Reads numbers as any country's spreadsheet shows them. What is none, or could be two, is null."""
    numbers, text = texts.cast(pl.Float64, strict=False), pl.first()
    if numbers.null_count() > texts.null_count():
        is_grouped = text.str.contains(_GROUPED) if whole else text.str.contains(r",.*\.")
        plain = pl.when(is_grouped).then(text.str.replace_all(r"[^\d.]", "")).otherwise(text.str.replace(",", "."))
        scale = pl.when(text.str.ends_with("%")).then(100).otherwise(1)
        parsed = plain.str.strip_suffix("%").str.strip_chars().cast(pl.Float64, strict=False) / scale
        numbers = texts.to_frame().select(parsed).to_series().alias(texts.name)
    if whole and (has_point := texts.str.contains(".", literal=True)).any():
        # 1.000 is one in a column that was printed with three decimals, and may be a thousand in any other.
        either = texts.str.contains(_POINT_OR_GROUP)
        if not has_point.all() or (numbers.filter(either) % 1 != 0).any():
            numbers = numbers.set(either.fill_null(False), None)
    return numbers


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


def _refuse(given: pl.Series, bad: pl.Series, expected: str, where: Place) -> None:
    rows = (given.is_not_null() & bad.fill_null(True)).arg_true()
    if len(rows):
        raise AnalysisError(f"{where(rows[0])}: {given.name!r} should be {expected}, got {given[rows[0]]!r:.80}")
